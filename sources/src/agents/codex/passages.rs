//! The words in a line of a rollout, for a preview alone.

use serde_json::Value;

use crate::engine::preview::{Passage, items};

pub fn of(line: &Value) -> Vec<Passage> {
    let item = &line["payload"];
    let call = |input: &Value| Passage::call(&item["call_id"], &item["name"], input);
    Vec::from_iter(match item["type"].as_str().unwrap_or_default() {
        "message" if item["role"] == "assistant" => {
            let parts = items(&item["content"]);
            return parts
                .filter_map(|part| Passage::reply(&part["text"]))
                .collect();
        }
        "task_started" | "turn_started" | "turn_aborted" => Some(Passage::Prompt),
        "task_complete" | "turn_complete" => {
            Passage::reply(&item["error"]["message"]).or(Some(Passage::Prompt))
        }
        "custom_tool_call" => call(&item["input"]),
        "function_call" => {
            let arguments = item["arguments"].as_str().unwrap_or_default();
            call(&serde_json::from_str(arguments).unwrap_or_default())
        }
        "function_call_output" | "custom_tool_call_output" => Passage::call_ended(&item["call_id"]),
        _ => None,
    })
}
