//! A line to type on.

use crossterm::event::KeyCode;
use kit::text;

const LONGEST: usize = 10_000;

#[derive(Default)]
pub struct Field {
    pub text: String,
}

impl Field {
    /// Returns whether the key is one that types.
    pub fn press(&mut self, key: KeyCode) -> bool {
        match key {
            KeyCode::Backspace => _ = self.text.pop(),
            KeyCode::Char(c) if c.is_control() || self.text.len() >= LONGEST => {}
            KeyCode::Char(c) => self.text.push(c),
            _ => return false,
        }
        true
    }

    pub fn paste(&mut self, pasted: &str) {
        self.text += &text::clean(pasted, LONGEST.saturating_sub(self.text.len()));
    }
}
