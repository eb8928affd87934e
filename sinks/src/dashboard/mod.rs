//! The terminal dashboard. `state` takes keys, `screen` makes rows of a state, and `terminal` draws them.

mod dialog;
mod history;
mod layout;
mod logo;
mod pager;
mod panels;
mod screen;
mod state;
mod table;
mod terminal;
mod theme;

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use crossterm::event::{Event, EventStream, KeyEventKind};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use kit::system::local_zone;
use kit::wake::next_multiple;
use logo::Logo;
use plugins_api::{Command, Context, Local, Mode, Sink, SinkPlugin};
use state::State;
use terminal::FullScreen;
use tokio::time::sleep_until;

inventory::submit! {
    SinkPlugin::local("dashboard", "The terminal dashboard", create)
        .only_in(&[Mode::Screen])
}

struct Dashboard {
    context: Context,
}

fn create(context: &Context) -> Result<Box<dyn Sink<Local>>> {
    Ok(Box::new(Dashboard {
        context: context.clone(),
    }))
}

#[async_trait(?Send)]
impl Sink<Local> for Dashboard {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let mut terminal = FullScreen::open()?;
        let mut state = State::new(port.feed.latest(), self.context.config(), local_zone());
        let mut events = EventStream::new();
        let mut outcomes = FuturesUnordered::new();
        let mut logo = Logo::default();
        loop {
            state.config = self.context.config.borrow_and_update().clone();
            logo.load(&self.context, &state.config.display);
            let size = terminal.size()?;
            terminal.draw(screen::lines(
                &mut state,
                &mut logo,
                size.width.into(),
                size.height.into(),
                Timestamp::now(),
            ))?;
            tokio::select! {
                biased;
                event = events.next() => {
                    let Some(Ok(event)) = event else {
                        // The terminal is gone.
                        port.ask(Command::Quit).await.ok();
                        return Ok(());
                    };
                    if let Some(command) = handle(event, &mut state, &mut terminal) {
                        outcomes.push(port.ask(command));
                    }
                }
                Some(outcome) = outcomes.next() => state.say(outcome, Timestamp::now()),
                snapshot = port.feed.next() => match snapshot {
                    Some(snapshot) => state.update(snapshot, Timestamp::now()),
                    None => return Ok(()),
                },
                () = sleep_until(next_multiple(Duration::from_secs(1))) => {}
            }
        }
    }
}

fn handle(event: Event, state: &mut State, terminal: &mut FullScreen) -> Option<Command> {
    match event {
        Event::Key(key) if key.kind == KeyEventKind::Press => {
            return state.press(key, Timestamp::now());
        }
        Event::Paste(text) => state.paste(&text),
        Event::Resize(..) => terminal.forget_drawn(),
        _ => {}
    }
    None
}

#[cfg(test)]
mod tests;
