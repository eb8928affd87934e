//! Finds the typed lines with which a process went on to another chat. Every list here is oldest first.

use jiff::SignedDuration;

use super::chat::{Chat, Opening};
use super::gist::Gist;
use super::typed::Typed;
use crate::engine::pairing::CLOCK_SLACK;

/// What was typed shows in a chat within this long, hooks included.
const LONGEST_DELAY: SignedDuration = SignedDuration::from_secs(10);

pub struct Switch<'a> {
    pub command: &'a Typed,
    /// `None` if the new chat cannot be found.
    pub opening: Option<Opening<'a>>,
}

/// Takes the chats that `/clear` began out of `created`.
pub fn take_cleared<'a>(created: &mut Vec<Opening<'a>>, typed: &[&'a Typed]) -> Vec<Switch<'a>> {
    let mut switches = Vec::new();
    for &command in typed
        .iter()
        .filter(|entry| entry.message == Gist::ClearCommand)
    {
        let follows = |opening: &Opening<'_>| {
            let delay = opening.at.duration_since(command.timestamp);
            opening.chat.id != command.session_id && (-CLOCK_SLACK..LONGEST_DELAY).contains(&delay)
        };
        let index = created.iter().position(follows);
        let opening = index.map(|index| created.remove(index));
        switches.push(Switch { command, opening });
    }
    switches
}

/// Gives each opening to the last `/resume` before it. The user may browse for any time, but a prompt shows that
/// the browsing is over.
pub fn resumed<'a>(openings: &[Opening<'a>], typed: &[&'a Typed]) -> Vec<Switch<'a>> {
    let mut commands = typed.to_vec();
    commands.retain(|entry| entry.message == Gist::ResumeCommand);
    let mut switches = Vec::new();
    for &opening in openings {
        let is_pending = |command: &&Typed| {
            let is_prompt_between = |entry: &&Typed| {
                entry.message == Gist::Other
                    && entry.session_id == command.session_id
                    && entry.timestamp > command.timestamp
                    && opening.at.duration_since(entry.timestamp) > LONGEST_DELAY
            };
            command.timestamp <= opening.at && !typed.iter().any(is_prompt_between)
        };
        if let Some(index) = commands.iter().rposition(is_pending) {
            switches.push(Switch {
                command: commands.remove(index),
                opening: Some(opening),
            });
        }
    }
    switches
}

/// A chat that has lost its header begins again with the first line that is logged under its id.
pub fn without_header<'a>(chats: &'a [Chat], typed: &[&'a Typed]) -> Vec<Switch<'a>> {
    let switch = |chat: &'a Chat| {
        let command = *typed.iter().find(|entry| entry.session_id == chat.id)?;
        let at = command.timestamp;
        Some(Switch {
            command,
            opening: Some(Opening { chat, at }),
        })
    };
    let lost = chats.iter().filter(|chat| chat.created_at.is_none());
    lost.filter_map(switch).collect()
}
