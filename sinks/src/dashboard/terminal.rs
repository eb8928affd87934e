//! Takes over the terminal, draws rows on it, and gives it back.

use std::env;
use std::io::{Stdout, stdout};

use anyhow::Result;
use crossterm::event::{DisableBracketedPaste, EnableBracketedPaste};
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::layout::Size;
use ratatui::style::Color;
use ratatui::text::Text;

use super::theme::Row;

pub struct FullScreen {
    terminal: Terminal<CrosstermBackend<Stdout>>,
    has_colours: bool,
    /// The rows that are on the screen.
    drawn: Option<Vec<Row>>,
    _takeover: Takeover,
}

impl FullScreen {
    pub fn open() -> Result<Self> {
        let takeover = Takeover::begin()?;
        Ok(Self {
            terminal: Terminal::new(CrosstermBackend::new(stdout()))?,
            has_colours: env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            drawn: None,
            _takeover: takeover,
        })
    }

    pub fn size(&self) -> Result<Size> {
        Ok(self.terminal.size()?)
    }

    /// Does nothing if the same rows are on the screen already.
    pub fn draw(&mut self, rows: Vec<Row>) -> Result<()> {
        if self.drawn.as_ref() == Some(&rows) {
            return Ok(());
        }
        self.terminal.draw(|frame| {
            frame.render_widget(Text::from(rows.clone()), frame.area());
            if !self.has_colours {
                for cell in &mut frame.buffer_mut().content {
                    cell.set_fg(Color::Reset).set_bg(Color::Reset);
                }
            }
        })?;
        self.drawn = Some(rows);
        Ok(())
    }

    /// Makes the next `draw` draw even the same rows.
    pub fn forget_drawn(&mut self) {
        self.drawn = None;
    }
}

/// Gives the terminal back however the dashboard ends, a panic included.
struct Takeover;

impl Takeover {
    fn begin() -> Result<Self> {
        terminal::enable_raw_mode()?;
        let takeover = Self;
        execute!(stdout(), EnterAlternateScreen, cursor::Hide)?;
        // This keeps pasted text from being taken for keys. Older Windows consoles lack it.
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
