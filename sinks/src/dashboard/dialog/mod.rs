//! The windows that open over a tab and take every key until they close.

mod answer;
mod field;
mod help;
mod menu;
mod pager;
mod prompt;

pub use answer::Answer;
use crossterm::event::KeyCode;
pub use help::help;
pub use menu::Menu;
pub use pager::{Pager, TextKind};
use plugins_api::{Command, Snapshot};
pub use prompt::Prompt;
use ratatui::text::Span;

pub enum Dialog {
    Help(Pager),
    Menu(Menu),
    Prompt(Prompt),
    Answer(Answer),
}

pub enum AfterKey {
    Stay,
    Close,
    /// Another dialog takes this one's place.
    Open(Box<Dialog>),
    /// Closes the dialog too.
    Send(Command),
}

/// A dialog that is a text, with what to do about it below.
pub struct Page<'a> {
    pub title: &'a str,
    pub body: &'a mut Pager,
    /// Each is wrapped by itself.
    pub hints: Vec<Span<'static>>,
    /// What has been typed, if anything can be.
    pub input: Option<&'a str>,
    pub must_be_read: bool,
}

impl Dialog {
    pub fn press(&mut self, key: KeyCode, snapshot: &Snapshot) -> AfterKey {
        match (self, key) {
            (_, KeyCode::Esc)
            | (Self::Help(_), KeyCode::Enter)
            | (Self::Help(_) | Self::Menu(_), KeyCode::Char('q' | '?' | 'p')) => AfterKey::Close,
            (Self::Help(pager), _) => {
                pager.cursor.press(key);
                AfterKey::Stay
            }
            (Self::Menu(menu), _) => menu.press(key),
            (Self::Prompt(prompt), _) => prompt.press(key),
            (Self::Answer(answer), _) => answer.press(key, snapshot),
        }
    }

    pub fn paste(&mut self, pasted: &str) {
        match self {
            Self::Prompt(prompt) => prompt.paste(pasted),
            Self::Answer(answer) => answer.paste(pasted),
            Self::Help(_) | Self::Menu(_) => {}
        }
    }
}
