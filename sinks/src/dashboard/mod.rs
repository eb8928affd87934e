//! The terminal dashboard. `input` reads keys, `keys` applies them to the `app`, `view` draws that into a buffer, and
//! `terminal` shows the buffer.

mod app;
mod dialog;
mod fitting;
mod history;
mod inbox;
mod input;
mod keys;
mod panes;
mod preview;
mod spending;
mod state;
mod switches;
mod terminal;
mod theme;
mod view;

use std::io::{IsTerminal, stdin};
use std::time::Duration;

use anyhow::Result;
use app::{App, Request};
use async_trait::async_trait;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use input::Events;
use jiff::Timestamp;
use kit::system::local_zone;
use kit::wake::next_multiple;
use plugins_api::config::Config;
use plugins_api::{Command, Context, Local, Mode, Sink, SinkPlugin};
use state::State;
use terminal::FullScreen;
use tokio::time::sleep_until;
use view::{Logo, Pace};

const NAME: &str = "dashboard";

inventory::submit! {
    SinkPlugin::local(NAME, "The terminal dashboard", create)
        .settings::<Settings>()
        .only_in(&[Mode::Screen])
}

#[derive(Clone, Copy, serde::Deserialize, schemars::JsonSchema)]
#[serde(default)]
struct Settings {
    /// Shows each session's title, and its pending request or last reply. Turn it off to share your screen.
    previews: bool,
}

impl Settings {
    /// A section that cannot be read shows nothing that it may have been meant to hide.
    fn of(config: &Config) -> Self {
        config.section(NAME).unwrap_or(Self { previews: false })
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { previews: true }
    }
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
        let mut events = input::events().await;
        let mut terminal = FullScreen::open()?;
        let result = self.show(&mut port, &mut events, &mut terminal).await;
        if events.is_closed() || !stdin().is_terminal() {
            port.ask(Command::Quit).await.ok();
            return Ok(());
        }
        result
    }
}

impl Dashboard {
    /// Returns when the program stops or the terminal is gone.
    async fn show(
        &mut self,
        port: &mut Local,
        events: &mut Events,
        terminal: &mut FullScreen,
    ) -> Result<()> {
        let state = State::new(self.context.config(), local_zone());
        let mut app = App::new(state, port.feed.latest(), Timestamp::now());
        let mut logo = Logo::default();
        let mut outcomes = FuturesUnordered::new();
        let mut pressed: Option<Request> = None;
        loop {
            app.configure(self.context.config.borrow_and_update().clone());
            logo.load(&self.context, &app.state.config.display);
            let now = Timestamp::now();
            let pace = terminal.draw(|buffer| view::draw(&mut app, &mut logo, buffer, now))?;
            if app.take_alert() {
                terminal.ring()?;
            }
            for request in pressed.take().into_iter().chain(app.wanted(now)) {
                let outcome = port.ask(request.command());
                outcomes.push(async { (request, outcome.await) });
            }
            tokio::select! {
                biased;
                event = events.recv() => match event {
                    Some(event) => pressed = app.handle(event, Timestamp::now()).map(Request::Key),
                    None => return Ok(()),
                },
                Some((request, outcome)) = outcomes.next() => app.receive(request, outcome, Timestamp::now()),
                snapshot = port.feed.next() => match snapshot {
                    Some(snapshot) => app.update(snapshot, Timestamp::now()),
                    None => return Ok(()),
                },
                Ok(()) = self.context.config.changed() => {}
                () = next_redraw(pace) => {}
            }
            if !stdin().is_terminal() {
                return Ok(());
            }
        }
    }
}

/// Ends early if the terminal is gone. crossterm does not report that, but reads on in a busy loop.
async fn next_redraw(pace: Pace) {
    for _ in 0..pace.seconds() {
        sleep_until(next_multiple(Duration::from_secs(1))).await;
        if !stdin().is_terminal() {
            return;
        }
    }
}

#[cfg(test)]
mod tests;
