//! The words in a line of a session's file, for a preview alone.

use serde_json::Value;

use crate::engine::preview::{Passage, items};

pub fn of(line: &Value) -> Vec<Passage> {
    let message = &line["message"];
    match message["role"].as_str() {
        Some("user") => vec![Passage::Prompt],
        Some("toolResult") => Vec::from_iter(Passage::call_ended(&message["toolCallId"])),
        Some("assistant") => items(&message["content"])
            .filter_map(of_reply_block)
            .chain(Passage::reply(&message["errorMessage"]))
            .collect(),
        _ => Vec::new(),
    }
}

fn of_reply_block(block: &Value) -> Option<Passage> {
    match block["type"].as_str()? {
        "toolCall" => Passage::call(&block["id"], &block["name"], &block["arguments"]),
        _ => Passage::reply(&block["text"]),
    }
}
