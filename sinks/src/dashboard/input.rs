//! Reads the terminal's events on a thread of their own, so that a read that never returns stalls nothing else.

use std::sync::LazyLock;
use std::time::Duration;
use std::{io, iter, thread};

use crossterm::event::{self, Event, KeyCode, KeyEvent, KeyModifiers, MouseEventKind};
use tokio::sync::{Mutex, MutexGuard, mpsc};

/// Nobody types two characters as fast as this.
const PASTE_BEGINS_WITHIN: Duration = Duration::from_millis(5);
/// A long paste comes in pieces.
const PASTE_ENDS_AFTER: Duration = Duration::from_millis(100);

pub type Events = mpsc::UnboundedReceiver<Event>;

/// A read cannot be cancelled, so one thread serves each dashboard of this process in turn.
pub async fn events() -> MutexGuard<'static, Events> {
    static EVENTS: LazyLock<Mutex<Events>> = LazyLock::new(|| {
        let (sender, events) = mpsc::unbounded_channel();
        thread::spawn(move || forward(&sender));
        Mutex::new(events)
    });
    EVENTS.lock().await
}

fn forward(sender: &mpsc::UnboundedSender<Event>) -> io::Result<()> {
    loop {
        let first = event::read()?;
        if !matters(&first) {
            continue;
        }
        // crossterm has paste events only on Unix.
        let events = if cfg!(windows) {
            join_paste(first, next_within)
        } else {
            vec![first]
        };
        for event in events {
            sender.send(event).ok();
        }
    }
}

fn matters(event: &Event) -> bool {
    match event {
        Event::Key(key) => key.is_press(),
        Event::Mouse(mouse) => matches!(
            mouse.kind,
            MouseEventKind::Down(_) | MouseEventKind::ScrollUp | MouseEventKind::ScrollDown
        ),
        Event::Paste(_) | Event::Resize(..) => true,
        Event::FocusGained | Event::FocusLost => false,
    }
}

fn next_within(wait: Duration) -> Option<Event> {
    iter::from_fn(|| event::poll(wait).ok()?.then(event::read)?.ok()).find(matters)
}

/// Turns a burst of characters into a paste, so that none of them acts as a key.
fn join_paste(first: Event, mut next_within: impl FnMut(Duration) -> Option<Event>) -> Vec<Event> {
    let Some(character) = typed(&first) else {
        return vec![first];
    };
    let mut text = String::from(character);
    let mut others = Vec::new();
    let mut wait = PASTE_BEGINS_WITHIN;
    while let Some(event) = next_within(wait) {
        match typed(&event) {
            Some(character) => {
                text.push(character);
                wait = PASTE_ENDS_AFTER;
            }
            None => others.push(event),
        }
    }
    let is_paste = text.chars().count() > 1;
    others.insert(0, if is_paste { Event::Paste(text) } else { first });
    others
}

fn typed(event: &Event) -> Option<char> {
    let key = event.as_key_event()?;
    match key.code {
        KeyCode::Enter => Some('\n'),
        KeyCode::Tab => Some('\t'),
        KeyCode::Char(character) if !is_control(key) => Some(character),
        _ => None,
    }
}

/// Windows reports AltGr, which types characters, as Ctrl with Alt.
pub fn is_control(key: KeyEvent) -> bool {
    key.modifiers.contains(KeyModifiers::CONTROL) && !key.modifiers.contains(KeyModifiers::ALT)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(code: KeyCode) -> Event {
        Event::Key(code.into())
    }

    #[test]
    fn a_burst_of_characters_is_a_paste_and_a_single_one_is_a_key() {
        let join = |following: &[KeyCode]| {
            let mut following = following.iter().copied().map(key);
            join_paste(key(KeyCode::Char('v')), |_| following.next())
        };
        assert_eq!(join(&[]), [key(KeyCode::Char('v'))]);
        assert_eq!(
            join(&[KeyCode::Down]),
            [key(KeyCode::Char('v')), key(KeyCode::Down)]
        );
        assert_eq!(
            join(&[KeyCode::Char('m'), KeyCode::Enter]),
            [Event::Paste("vm\n".into())]
        );
    }
}
