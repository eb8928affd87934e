//! Finds a request's tool call in the transcript, to learn when it has ended. The request has no id to find it by.

use jiff::Timestamp;
use kit::text;
use memchr::memmem::Finder;
use plugins_api::{Damage, Line};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::engine::tail::{ParseLine, Parser};

/// Of each text. The strings of a long line are cut short when it is read.
const COMPARED_CHARACTERS: usize = 1024;

#[derive(Clone, Serialize, Deserialize)]
pub struct Call {
    tool: String,
    input: Map<String, Value>,
    asked_at: Timestamp,
}

impl Call {
    pub fn new(tool: &str, input: &Map<String, Value>, asked_at: Timestamp) -> Self {
        Self {
            tool: tool.into(),
            input: comparable_fields(input),
            asked_at,
        }
    }

    /// Claude Code adds defaults to what the model wrote, so only the fields that both have count.
    fn is(&self, block: &Block) -> bool {
        let agrees =
            |(key, value): (&String, &Value)| self.input.get(key).is_none_or(|own| own == value);
        block.name == self.tool && comparable_fields(&block.input).iter().all(agrees)
    }
}

fn comparable_fields(fields: &Map<String, Value>) -> Map<String, Value> {
    let comparable_field = |(key, value): (&String, &Value)| match value.as_str() {
        // A path may be relative in the transcript, and is absolute in the request.
        Some(path) if key.ends_with("path") => (key.clone(), text::basename(path).into()),
        _ => (key.clone(), comparable(value)),
    };
    fields.iter().map(comparable_field).collect()
}

fn comparable(value: &Value) -> Value {
    match value {
        Value::String(text) => text
            .chars()
            .take(COMPARED_CHARACTERS)
            .collect::<String>()
            .into(),
        Value::Array(items) => items.iter().map(comparable).collect(),
        Value::Object(fields) => comparable_fields(fields).into(),
        other => other.clone(),
    }
}

#[derive(Deserialize)]
struct Row {
    timestamp: Timestamp,
    message: Message,
}

#[derive(Deserialize)]
struct Message {
    content: Vec<Block>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Block {
    r#type: String,
    id: String,
    name: String,
    input: Map<String, Value>,
    tool_use_id: String,
}

pub struct CallFinder {
    call: Call,
    tool_name: Finder<'static>,
    /// The ids of the calls that are like ours and have no result.
    open: Vec<String>,
    one_has_ended: bool,
}

impl CallFinder {
    pub fn new(call: Call) -> Self {
        Self {
            tool_name: Finder::new(&format!("\"{}\"", call.tool)).into_owned(),
            call,
            open: Vec::new(),
            one_has_ended: false,
        }
    }

    /// Identical calls cannot be told apart, so all of them must have ended.
    pub fn has_ended(&self) -> bool {
        self.one_has_ended && self.open.is_empty()
    }
}

impl Parser for CallFinder {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        let may_end = |id: &String| line.may_contain(&Finder::new(id));
        if !line.may_contain(&self.tool_name) && !self.open.iter().any(may_end) {
            return Ok(());
        }
        let row: Row = line.parse()?;
        for block in row.message.content {
            if block.r#type == "tool_use" && self.call.is(&block) {
                self.open.push(block.id);
            } else if self.open.contains(&block.tool_use_id) {
                self.open.retain(|id| *id != block.tool_use_id);
                // An earlier result is that of an earlier call.
                self.one_has_ended |= row.timestamp >= self.call.asked_at;
            }
        }
        Ok(())
    }

    fn skip(&mut self) {
        self.open.clear();
    }

    fn knows_present(&self) -> bool {
        self.one_has_ended || !self.open.is_empty()
    }
}
