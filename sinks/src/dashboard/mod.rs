//! The terminal dashboard. This file owns the terminal; `state` takes keys, and `screen` makes lines of a state.

mod dialog;
mod history;
mod logo;
mod panels;
mod screen;
mod state;
mod table;
mod theme;

use std::io::stdout;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use crossterm::event::{
    DisableBracketedPaste, EnableBracketedPaste, Event, EventStream, KeyEventKind,
};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use kit::system::local_zone;
use kit::wake::next_multiple;
use logo::Logo;
use plugins_api::{Command, Context, Local, Mode, Sink, SinkPlugin};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::style::Color;
use ratatui::text::Text;
use state::State;

inventory::submit! {
    SinkPlugin::local("dashboard", "The terminal dashboard", |context| Ok(Box::new(Dashboard(context.clone()))))
        .only_in(&[Mode::Dashboard, Mode::Demo])
}

struct Dashboard(Context);

/// Gives the terminal back however the dashboard ends, a panic included.
struct Takeover;

impl Takeover {
    fn begin() -> Result<Self> {
        terminal::enable_raw_mode()?;
        let takeover = Self;
        execute!(stdout(), EnterAlternateScreen, cursor::Hide)?;
        // So that pasted text is not taken for keys. Older Windows consoles lack it.
        execute!(stdout(), EnableBracketedPaste).ok();
        Ok(takeover)
    }
}

impl Drop for Takeover {
    fn drop(&mut self) {
        execute!(stdout(), DisableBracketedPaste).ok();
        execute!(stdout(), LeaveAlternateScreen, cursor::Show).ok();
        terminal::disable_raw_mode().ok();
    }
}

#[async_trait(?Send)]
impl Sink<Local> for Dashboard {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let _takeover = Takeover::begin()?;
        let mut terminal = Terminal::new(CrosstermBackend::new(stdout()))?;
        let colours = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        let mut state = State::new(port.feed.latest(), self.0.config(), local_zone());
        let (mut events, mut outcomes, mut logo, mut drawn) = (
            EventStream::new(),
            FuturesUnordered::new(),
            Logo::default(),
            None,
        );
        loop {
            state.config = self.0.config.borrow_and_update().clone();
            logo.load(&self.0, &state.config.display);
            let size = terminal.size()?;
            let lines = screen::lines(
                &mut state,
                &mut logo,
                size.width.into(),
                size.height.into(),
                Timestamp::now(),
            );
            if drawn.as_ref() != Some(&lines) {
                terminal.draw(|frame| {
                    frame.render_widget(Text::from(lines.clone()), frame.area());
                    for cell in frame.buffer_mut().content.iter_mut().filter(|_| !colours) {
                        cell.set_fg(Color::Reset).set_bg(Color::Reset);
                    }
                })?;
                drawn = Some(lines);
            }
            tokio::select! {
                biased;
                event = events.next() => {
                    let command = match event {
                        Some(Ok(Event::Key(key))) if key.kind == KeyEventKind::Press => state.press(key, Timestamp::now()),
                        Some(Ok(Event::Paste(text))) => state.paste(&text),
                        Some(Ok(Event::Resize(..))) => drawn.take().and(None),
                        Some(Ok(_)) => None,
                        // The terminal is gone.
                        _ => return port.ask(Command::Quit).await.map(drop).or(Ok(())),
                    };
                    outcomes.extend(command.map(|command| port.ask(command)));
                }
                Some(outcome) = outcomes.next() => state.say(outcome, Timestamp::now()),
                snapshot = port.feed.next() => match snapshot {
                    Some(snapshot) => state.update(snapshot, Timestamp::now()),
                    None => return Ok(()),
                },
                () = tokio::time::sleep_until(next_multiple(Duration::from_secs(1))) => {}
            }
        }
    }
}

#[cfg(test)]
mod tests;
