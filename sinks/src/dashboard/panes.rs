//! Where the user is: the tab, the pane that takes the arrow keys, and the place in each pane.

use std::ops::{Index, IndexMut, Range};

use crossterm::event::KeyCode;
use ratatui::layout::{Position, Rect};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Tab {
    Sessions,
    Usage,
    Discord,
}

impl Tab {
    pub const ALL: [Self; 3] = [Self::Sessions, Self::Usage, Self::Discord];

    /// From left to right.
    pub fn panes(self) -> [Pane; 2] {
        match self {
            Self::Sessions => [Pane::Sessions, Pane::Preview],
            Self::Usage => [Pane::Projects, Pane::Models],
            Self::Discord => [Pane::Switches, Pane::Rules],
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Pane {
    #[default]
    Sessions,
    Preview,
    Projects,
    Models,
    Switches,
    Rules,
}

impl Pane {
    pub fn tab(self) -> Tab {
        match self {
            Self::Sessions | Self::Preview => Tab::Sessions,
            Self::Projects | Self::Models => Tab::Usage,
            Self::Switches | Self::Rules => Tab::Discord,
        }
    }
}

/// What the mouse can point at.
#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Tab(Tab),
    Pane(Pane),
    Row(Pane, usize),
    /// The box in front of the switch in this row.
    Checkbox(usize),
    /// A row of the menu that is open.
    Choice(usize),
}

#[derive(Default)]
pub struct Panes {
    pub focus: Pane,
    cursors: [Cursor; 6],
    /// What was drawn last, from back to front.
    pub targets: Vec<(Rect, Target)>,
}

impl Panes {
    pub fn target_at(&self, position: Position) -> Option<Target> {
        let mut front_first = self.targets.iter().rev();
        front_first.find_map(|(area, target)| area.contains(position).then_some(*target))
    }

    pub fn is_drawn(&self, pane: Pane) -> bool {
        let mut targets = self.targets.iter();
        targets.any(|(_, target)| *target == Target::Pane(pane))
    }
}

impl Index<Pane> for Panes {
    type Output = Cursor;

    fn index(&self, pane: Pane) -> &Cursor {
        &self.cursors[pane as usize]
    }
}

impl IndexMut<Pane> for Panes {
    fn index_mut(&mut self, pane: Pane) -> &mut Cursor {
        &mut self.cursors[pane as usize]
    }
}

/// A place among rows. It learns how many there are, and how many fit, each time that they are drawn.
#[derive(Clone, Copy, Default)]
pub struct Cursor {
    /// The selected row of a table, or the first row in view of a text.
    pub row: usize,
    top: usize,
    last: usize,
    page: usize,
}

impl Cursor {
    /// The rows of a table that are in view, with the selected one among them.
    pub fn view_table(&mut self, rows: usize, height: u16) -> Range<usize> {
        self.page = height.into();
        self.last = rows.saturating_sub(1);
        self.row = self.row.min(self.last);
        self.top = self
            .top
            .max((self.row + 1).saturating_sub(self.page))
            .min(self.row)
            .min(rows.saturating_sub(self.page));
        self.top..rows.min(self.top + self.page)
    }

    /// The rows of a text that are in view.
    pub fn view_text(&mut self, rows: usize, height: u16) -> Range<usize> {
        self.page = height.into();
        self.last = rows.saturating_sub(self.page);
        self.row = self.row.min(self.last);
        self.row..rows.min(self.row + self.page)
    }

    /// Returns whether the key is one that moves.
    pub fn press(&mut self, key: KeyCode) -> bool {
        let row = match key {
            KeyCode::Up | KeyCode::Char('k') => self.row.saturating_sub(1),
            KeyCode::Down | KeyCode::Char('j') => self.row + 1,
            KeyCode::PageUp => self.row.saturating_sub(self.page),
            KeyCode::PageDown => self.row + self.page,
            KeyCode::Home | KeyCode::Char('g') => 0,
            KeyCode::End | KeyCode::Char('G') => self.last,
            _ => return false,
        };
        self.row = row.min(self.last);
        true
    }
}
