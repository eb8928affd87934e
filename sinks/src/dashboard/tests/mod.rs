//! The dashboard without a terminal: keys in, and screens and commands out.

mod answers;
mod sample;
mod screens;
mod working;

use std::sync::Arc;

use crossterm::event::{Event, KeyCode, KeyModifiers, MouseButton, MouseEvent, MouseEventKind};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use plugins_api::{Command, Snapshot};
use ratatui::buffer::Buffer;
use ratatui::layout::Rect;
use sample::at;
use unicode_width::UnicodeWidthStr;

use super::app::{App, Request};
use super::state::State;
use super::view::{self, Logo, Pace};

/// Draws after each event, as the real loop does.
struct Window {
    app: App,
    logo: Logo,
    buffer: Buffer,
    now: Timestamp,
    pace: Pace,
    sent: Vec<Command>,
}

impl Window {
    fn new(snapshot: Snapshot, width: u16, height: u16) -> Self {
        let state = State::new(Arc::default(), TimeZone::UTC);
        let mut window = Self {
            app: App::new(state, Arc::new(snapshot), at(0)),
            logo: Logo::default(),
            buffer: Buffer::empty(Rect::new(0, 0, width, height)),
            now: at(0),
            pace: Pace::Minutes,
            sent: Vec::new(),
        };
        window.draw();
        window
    }

    fn draw(&mut self) -> &mut Self {
        self.buffer.reset();
        self.pace = view::draw(&mut self.app, &mut self.logo, &mut self.buffer, self.now);
        self
    }

    fn change(&mut self, change: impl FnOnce(&mut Snapshot)) -> &mut Self {
        let mut snapshot = self.app.state.snapshot.clone();
        change(Arc::make_mut(&mut snapshot));
        self.app.update(snapshot, self.now);
        self.draw()
    }

    /// Answers what the dashboard asks of the host, and returns what that was.
    fn serve(&mut self) -> Vec<Command> {
        let mut asked = Vec::new();
        for request in self.app.wanted(self.now) {
            asked.push(request.command());
            let outcome = match request {
                Request::Usage => sample::usage(),
                _ => sample::REPLY.into(),
            };
            self.app.receive(request, Ok(outcome), self.now);
        }
        self.draw();
        asked
    }

    fn event(&mut self, event: Event) -> &mut Self {
        self.sent.extend(self.app.handle(event, self.now));
        self.draw()
    }

    fn key(&mut self, code: KeyCode) -> &mut Self {
        self.event(Event::Key(code.into()))
    }

    fn press(&mut self, keys: &str) -> &mut Self {
        for key in keys.chars() {
            self.key(match key {
                '\r' => KeyCode::Enter,
                '\t' => KeyCode::Tab,
                '\x1b' => KeyCode::Esc,
                _ => KeyCode::Char(key),
            });
        }
        self
    }

    /// Uses the mouse where the screen first shows `text`.
    fn point(&mut self, kind: MouseEventKind, text: &str) -> &mut Self {
        let screen = self.screen();
        let find = |(line, row): (&str, u16)| Some((line[..line.find(text)?].width(), row));
        let (column, row) = screen.lines().zip(0..).find_map(find).expect(&screen);
        self.event(Event::Mouse(MouseEvent {
            kind,
            column: column as u16,
            row,
            modifiers: KeyModifiers::NONE,
        }))
    }

    fn click(&mut self, text: &str) -> &mut Self {
        self.point(MouseEventKind::Down(MouseButton::Left), text)
    }

    fn screen(&self) -> String {
        let mut screen = String::new();
        for row in self.buffer.area.rows() {
            let mut line = String::new();
            for position in row.positions() {
                // A wide character covers the cell after it.
                if line.width() <= position.x.into() {
                    line += self.buffer[position].symbol();
                }
            }
            screen += line.trim_end();
            screen.push('\n');
        }
        screen
    }

    #[track_caller]
    fn shows(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(screen.contains(text), "{text:?} is not in\n{screen}");
        self
    }

    #[track_caller]
    fn lacks(&mut self, text: &str) -> &mut Self {
        let screen = self.screen();
        assert!(!screen.contains(text), "{text:?} is in\n{screen}");
        self
    }

    fn selected(&self) -> &str {
        &self.app.selected().unwrap().id
    }
}
