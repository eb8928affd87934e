//! The words in a session's last messages, for a preview alone.

use anyhow::Result;
use serde_json::Value;

use super::database::{Database, Layout};
use super::tables;
use crate::engine::preview::{Passage, items};

const MOST_MESSAGES: u32 = 16;

/// Oldest first.
pub fn of(database: &Database, session: &str) -> Result<Vec<Passage>> {
    let mut passages = Vec::new();
    for message in tables::last_messages(database, session, MOST_MESSAGES)? {
        let data = &message.data;
        if message.kind == "user" || data["role"] == "user" {
            passages.push(Passage::Prompt);
            continue;
        }
        let parts = match message.layout {
            Layout::V1 => &tables::parts(database, &message.id)?,
            Layout::V2 => &data["content"],
        };
        passages.extend(items(parts).filter_map(of_part));
        let error = &data["error"];
        passages.extend(
            Passage::reply(&error["data"]["message"]).or(Passage::reply(&error["message"])),
        );
    }
    Ok(passages)
}

fn of_part(part: &Value) -> Option<Passage> {
    let either = |first: &str, second: &str| part.get(first).or(part.get(second));
    match part["type"].as_str()? {
        "text" => Passage::reply(&part["text"]),
        "tool" if part["state"]["status"] == "running" => Passage::call(
            either("callID", "id")?,
            either("tool", "name")?,
            &part["state"]["input"],
        ),
        _ => None,
    }
}
