//! The words in a line of a chat, for a preview alone.

use serde_json::Value;

use crate::engine::preview::{Passage, items};

pub fn of(line: &Value) -> Vec<Passage> {
    match line["type"].as_str() {
        Some("user") => vec![Passage::Prompt],
        Some("gemini" | "error") => Passage::reply(&line["content"])
            .into_iter()
            .chain(items(&line["toolCalls"]).filter_map(of_call))
            .collect(),
        _ => Vec::new(),
    }
}

/// A reply is written again whenever one of its calls gets a new status.
fn of_call(call: &Value) -> Option<Passage> {
    match call["status"].as_str()? {
        "success" | "error" | "cancelled" => Passage::call_ended(&call["id"]),
        _ => Passage::call(&call["id"], &call["name"], &call["args"]),
    }
}
