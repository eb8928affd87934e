//! Takes over the terminal, shows a buffer on it, and gives it back.

use std::env;
use std::io::{BufWriter, Stdout, stdout};

use anyhow::Result;
use crossterm::event::{
    DisableBracketedPaste, DisableMouseCapture, EnableBracketedPaste, EnableMouseCapture,
};
use crossterm::style::Print;
use crossterm::terminal::{self, EnterAlternateScreen, LeaveAlternateScreen};
use crossterm::{cursor, execute};
use ratatui::Terminal;
use ratatui::backend::CrosstermBackend;
use ratatui::buffer::Buffer;
use ratatui::style::Color;

/// Enough for most frames to reach the terminal in one write, which keeps them from tearing.
const WRITE_BYTES: usize = 32 * 1024;

pub struct FullScreen {
    terminal: Terminal<CrosstermBackend<BufWriter<Stdout>>>,
    has_colours: bool,
    shown: Buffer,
    _takeover: Takeover,
}

impl FullScreen {
    pub fn open() -> Result<Self> {
        let takeover = Takeover::begin()?;
        let output = BufWriter::with_capacity(WRITE_BYTES, stdout());
        Ok(Self {
            terminal: Terminal::new(CrosstermBackend::new(output))?,
            has_colours: env::var_os("NO_COLOR").is_none_or(|value| value.is_empty()),
            shown: Buffer::default(),
            _takeover: takeover,
        })
    }

    /// Writes the cells that have changed, and not a byte if none has.
    pub fn draw<T>(&mut self, render: impl FnOnce(&mut Buffer) -> T) -> Result<T> {
        self.terminal.autoresize()?;
        let buffer = self.terminal.current_buffer_mut();
        buffer.reset();
        let rendered = render(buffer);
        if !self.has_colours {
            for cell in &mut buffer.content {
                cell.set_fg(Color::Reset).set_bg(Color::Reset);
            }
        }
        if *buffer != self.shown {
            self.shown.clone_from(buffer);
            self.terminal.apply_buffer()?;
        }
        Ok(rendered)
    }

    pub fn ring(&mut self) -> Result<()> {
        Ok(execute!(stdout(), Print('\x07'))?)
    }
}

/// Gives the terminal back however the dashboard ends, a panic included.
struct Takeover;

impl Takeover {
    fn begin() -> Result<Self> {
        terminal::enable_raw_mode()?;
        let takeover = Self;
        execute!(stdout(), EnterAlternateScreen, cursor::Hide)?;
        // Older Windows consoles lack these two, and the dashboard works without them.
        execute!(stdout(), EnableBracketedPaste).ok();
        execute!(stdout(), EnableMouseCapture).ok();
        Ok(takeover)
    }
}

impl Drop for Takeover {
    fn drop(&mut self) {
        execute!(stdout(), DisableMouseCapture).ok();
        execute!(stdout(), DisableBracketedPaste).ok();
        execute!(stdout(), LeaveAlternateScreen, cursor::Show).ok();
        terminal::disable_raw_mode().ok();
    }
}
