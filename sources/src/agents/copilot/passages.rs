//! The words in an event, for a preview alone.

use serde_json::Value;

use crate::engine::preview::Passage;

pub fn of(event: &Value) -> Vec<Passage> {
    let data = &event["data"];
    let is_own = event["agentId"].is_null();
    Vec::from_iter(match event["type"].as_str() {
        Some("user.message" | "abort") if is_own => Some(Passage::Prompt),
        Some("assistant.message") if is_own => Passage::reply(&data["content"]),
        Some("session.error") if is_own => Passage::reply(&data["message"]),
        Some("tool.execution_start") => {
            Passage::call(&data["toolCallId"], &data["toolName"], &data["arguments"])
        }
        Some("tool.execution_complete") => Passage::call_ended(&data["toolCallId"]),
        _ => None,
    })
}
