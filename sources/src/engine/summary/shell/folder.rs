//! Follows the folder in force along a command line.

use plugins_api::Activity;

use super::lexer::Joint;
use super::word::Word;
use crate::engine::summary::without_file;

const LONGEST_PATH_BYTES: usize = 4096;

#[derive(Default)]
enum Place {
    /// Where the line started.
    #[default]
    Start,
    Moved(String),
    /// After a move that may not have run. It holds only for the commands that `&&` ties to it.
    MovedInChain(String),
    Unknown,
}

#[derive(Default)]
pub struct Folder {
    place: Place,
    /// What stands before the present command.
    joint: Joint,
    has_branched: bool,
}

impl Folder {
    /// Goes on to the command after `joint`.
    pub fn pass(&mut self, joint: Joint) {
        self.joint = joint;
        self.has_branched |= joint == Joint::Branch;
        match (&self.place, joint) {
            (Place::MovedInChain(_), Joint::And | Joint::Pipe) => {}
            (Place::MovedInChain(_), _) | (Place::Moved(_), Joint::Background) => self.forget(),
            _ => {}
        }
    }

    pub fn forget(&mut self) {
        self.place = Place::Unknown;
    }

    /// Follows a `cd` to `target`, which `next_joint` ties to the command after it.
    pub fn change(&mut self, target: &str, next_joint: Joint) {
        let moves_the_shell = matches!(self.joint, Joint::Sequence | Joint::And | Joint::Branch)
            && matches!(next_joint, Joint::Sequence | Joint::And);
        let path = match &self.place {
            Place::Unknown => return,
            Place::Moved(folder) | Place::MovedInChain(folder) if is_relative(target) => {
                format!("{folder}/{target}")
            }
            _ => target.into(),
        };
        self.place = if !moves_the_shell || path.len() > LONGEST_PATH_BYTES {
            Place::Unknown
        } else if self.joint == Joint::Sequence && !self.has_branched {
            Place::Moved(path)
        } else {
            Place::MovedInChain(path)
        };
    }

    /// Says where the file of `activity` really is, or leaves the file out.
    pub fn locate(&self, activity: Activity) -> Activity {
        match &self.place {
            Place::Start => activity,
            Place::Moved(folder) | Place::MovedInChain(folder) => activity.in_folder(folder),
            Place::Unknown => without_file(activity),
        }
    }
}

/// The path that a word stands for, with forward slashes, if every shell takes it as one plain path.
pub fn literal_path(word: &Word) -> Option<String> {
    let path = word.text.replace('\\', "/");
    // PowerShell reads patterns even in quotes, a comma as a list, and `Env:NAME` as a variable.
    let is_plain = !after_drive(&path)
        .unwrap_or(&path)
        .contains(['*', '?', ',', ':', '\n', '\r']);
    let is_option = path.starts_with(['-', '+', '=']);
    if word.is_literal() && is_plain && !is_option && (1..=LONGEST_PATH_BYTES).contains(&path.len())
    {
        Some(path)
    } else {
        None
    }
}

pub fn is_relative(path: &str) -> bool {
    !path.starts_with(['/', '~']) && after_drive(path).is_none()
}

fn after_drive(path: &str) -> Option<&str> {
    path.strip_prefix(|letter: char| letter.is_ascii_alphabetic())?
        .strip_prefix(":/")
}
