//! What a session last said or asked, for the user's own screen. It is read on demand, and kept nowhere.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;
use kit::{files, text};
use serde_json::Value;

use super::tail::{ParseLine, last_lines, with_line};

/// How far back a log is read.
const MOST_LOG_LINES: usize = 400;
const MOST_LOG_BYTES: u64 = 4 * files::MIB;
/// More than any window shows.
const MOST_SHOWN_LINES: usize = 200;
const LONGEST_SHOWN_LINE: usize = 2000;

/// One piece of a conversation.
pub enum Passage {
    Prompt,
    /// The model's words, or the error that ended its turn.
    Reply(String),
    Call(Call),
    /// The call with this id has its result.
    CallEnded(String),
}

pub struct Call {
    id: String,
    tool: String,
    input: Value,
}

/// These take fields as a log has them, and give nothing where one is missing.
impl Passage {
    pub fn reply(words: &Value) -> Option<Self> {
        let words = words.as_str().filter(|words| !words.trim().is_empty())?;
        Some(Self::Reply(words.into()))
    }

    pub fn call(id: &Value, tool: &Value, input: &Value) -> Option<Self> {
        Some(Self::Call(Call {
            id: id.as_str()?.into(),
            tool: tool.as_str()?.into(),
            input: input.clone(),
        }))
    }

    pub fn call_ended(id: &Value) -> Option<Self> {
        Some(Self::CallEnded(id.as_str()?.into()))
    }
}

/// The items of a list, and none of anything else.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// For a file of JSON lines. `passages` gives those of one line, in their order.
pub fn of_lines(path: &Path, passages: fn(&Value) -> Vec<Passage>) -> Result<String> {
    let file = files::open(path)?;
    let size = file.metadata()?.len();
    let lines = last_lines(&file, size)
        .take(MOST_LOG_LINES)
        .take_while(|span| size - span.offset <= MOST_LOG_BYTES)
        .filter_map(|span| with_line(&file, span, |line| line.parse()).ok());
    Ok(of(lines.flat_map(|line| passages(&line).into_iter().rev())))
}

/// The calls of the present turn that have no result or, without any, the last reply.
pub fn of(newest_first: impl Iterator<Item = Passage>) -> String {
    let (mut settled, mut pending) = (HashSet::new(), Vec::new());
    let mut is_present_turn = true;
    for passage in newest_first {
        match passage {
            Passage::Prompt => is_present_turn = false,
            Passage::CallEnded(id) => _ = settled.insert(id),
            Passage::Call(call) if is_present_turn && settled.insert(call.id.clone()) => {
                pending.push(call);
            }
            Passage::Call(_) => {}
            Passage::Reply(words) if pending.is_empty() => return shown(words.trim()),
            Passage::Reply(_) => break,
        }
    }
    let calls: Vec<String> = pending.iter().rev().map(Call::describe).collect();
    shown(&calls.join("\n\n"))
}

impl Call {
    fn describe(&self) -> String {
        let mut lines = vec![self.tool.clone()];
        add_fields(&mut lines, None, &self.input);
        lines.join("\n")
    }
}

/// A line for each value, after the name of its own field.
fn add_fields(lines: &mut Vec<String>, name: Option<&str>, value: &Value) {
    let words = match value {
        Value::Null => return,
        Value::Object(fields) => {
            return fields
                .iter()
                .for_each(|(name, value)| add_fields(lines, Some(name), value));
        }
        Value::Array(values) => {
            return values
                .iter()
                .for_each(|value| add_fields(lines, name, value));
        }
        Value::String(words) => words.replace('\n', "\n    "),
        other => other.to_string(),
    };
    lines.push(match name {
        Some(name) => format!("  {name}: {words}"),
        None => format!("  {words}"),
    });
}

fn shown(words: &str) -> String {
    let line = |line: &str| {
        let start = text::shorten(line, LONGEST_SHOWN_LINE, |part| part.chars().count());
        text::visible(&start.replace('\t', "    "))
    };
    let mut lines = words.lines();
    let mut kept: Vec<String> = lines.by_ref().take(MOST_SHOWN_LINES).map(line).collect();
    kept.extend(lines.next().map(|_| "…".into()));
    kept.join("\n")
}

#[cfg(test)]
mod tests;
