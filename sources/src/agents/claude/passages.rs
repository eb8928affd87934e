//! The words in a line of a transcript, for a preview alone.

use serde_json::Value;

use crate::engine::preview::{Passage, items};

pub fn of(line: &Value) -> Vec<Passage> {
    let blocks = items(&line["message"]["content"]);
    match line["type"].as_str() {
        _ if line["isSidechain"] == true || line["isMeta"] == true => Vec::new(),
        Some("assistant") => blocks.filter_map(of_reply_block).collect(),
        Some("user") => {
            let ended = blocks.filter_map(|block| Passage::call_ended(&block["tool_use_id"]));
            let mut passages: Vec<_> = ended.collect();
            if passages.is_empty() {
                passages.push(Passage::Prompt);
            }
            passages
        }
        _ => Vec::new(),
    }
}

fn of_reply_block(block: &Value) -> Option<Passage> {
    match block["type"].as_str()? {
        "tool_use" => Passage::call(&block["id"], &block["name"], &block["input"]),
        _ => Passage::reply(&block["text"]),
    }
}
