//! A message, as any of the stores writes it. No field holds its text.

use jiff::Timestamp;
use kit::catalog;
use plugins_api::{Cost, Failure, Response, Tokens};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::session::time;
use super::tool_call::{Part, ToolCall};
use crate::engine::failure;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Author {
    User,
    Model,
    /// OpenCode 2 marks the end of a turn.
    TurnEnd,
    Other,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outcome {
    Open,
    /// It called tools, and another reply follows unless the user refused one.
    CalledTools(Timestamp),
    Finished(Timestamp),
    Aborted(Timestamp),
    Failed(Failure, Timestamp),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Message {
    pub id: String,
    pub author: Author,
    pub created_at: Timestamp,
    pub outcome: Outcome,
    pub model: Option<String>,
    pub effort: Option<String>,
    /// It sums up the conversation, and may use another model than the session's.
    pub is_compaction: bool,
    /// A reply has none until its tools have ended.
    pub response: Option<Response>,
    pub calls: Vec<ToolCall>,
}

/// The messages that could be read, and the number of those that could not.
#[derive(Default)]
pub struct Messages {
    pub list: Vec<Message>,
    pub damaged: u64,
}

impl Messages {
    /// `kind` is OpenCode 2's, which is not in the JSON.
    pub fn add(&mut self, id: String, kind: Option<&str>, json: &[u8]) {
        match serde_json::from_str::<Data<'_>>(&String::from_utf8_lossy(json)) {
            Ok(data) => self.list.push(data.into_message(id, kind)),
            Err(_) => self.damaged += 1,
        }
    }
}

#[derive(Deserialize)]
struct Data<'a> {
    role: Option<String>,
    time: Times,
    #[serde(rename = "modelID")]
    model_id: Option<String>,
    model: Option<Model>,
    variant: Option<String>,
    tokens: Option<Counts>,
    cost: Option<f64>,
    finish: Option<String>,
    error: Option<ReplyError>,
    /// How a turn of OpenCode 2 ended.
    outcome: Option<String>,
    /// `true` in a compaction, and of another type elsewhere.
    #[serde(borrow)]
    summary: Option<&'a RawValue>,
    /// The parts of a reply of OpenCode 2.
    #[serde(borrow)]
    content: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Times {
    created: i64,
    completed: Option<i64>,
}

#[derive(Default, Deserialize)]
struct Model {
    #[serde(alias = "modelID")]
    id: Option<String>,
    variant: Option<String>,
}

#[derive(Deserialize)]
struct ReplyError {
    name: Option<String>,
    data: Option<ErrorData>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ErrorData {
    status_code: Option<u16>,
}

impl ReplyError {
    fn outcome(&self, at: Timestamp) -> Outcome {
        let status = self.data.as_ref().and_then(|data| data.status_code);
        match self.name.as_deref().unwrap_or_default() {
            "MessageAbortedError" => Outcome::Aborted(at),
            name => Outcome::Failed(failure::classify(status, name), at),
        }
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Counts {
    total: Option<f64>,
    /// These are not whole numbers by type, and some versions wrote negative ones.
    input: f64,
    output: f64,
    reasoning: f64,
    cache: CacheCounts,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct CacheCounts {
    read: f64,
    write: f64,
}

impl Data<'_> {
    fn into_message(mut self, id: String, kind: Option<&str>) -> Message {
        let chosen = self.model.take().unwrap_or_default();
        let model = self.model_id.take().or(chosen.id);
        let effort = self.variant.take().or(chosen.variant);
        let parts = self
            .content
            .map(|content| serde_json::from_str::<Vec<Part<'_>>>(content.get()));
        let parts = parts.and_then(Result::ok).unwrap_or_default();
        Message {
            id,
            author: match kind.or(self.role.as_deref()) {
                Some("user") => Author::User,
                Some("assistant" | "compaction") => Author::Model,
                Some("idle") => Author::TurnEnd,
                _ => Author::Other,
            },
            created_at: time(self.time.created),
            outcome: self.outcome(),
            effort: effort.filter(|effort| effort != "default"),
            is_compaction: kind == Some("compaction")
                || self.summary.is_some_and(|summary| summary.get() == "true"),
            response: self.response(model.as_deref()),
            calls: parts
                .into_iter()
                .filter_map(Part::into_timed_call)
                .collect(),
            model,
        }
    }

    fn outcome(&self) -> Outcome {
        let created = time(self.time.created);
        match self.outcome.as_deref() {
            Some("succeeded") => return Outcome::Finished(created),
            Some("failed") => return Outcome::Failed(Failure::Error, created),
            _ => {}
        }
        let Some(at) = self.time.completed.map(time) else {
            return Outcome::Open;
        };
        match (&self.error, self.finish.as_deref()) {
            (Some(error), _) => error.outcome(at),
            (None, Some("tool-calls")) => Outcome::CalledTools(at),
            _ => Outcome::Finished(at),
        }
    }

    fn response(&self, model: Option<&str>) -> Option<Response> {
        let tokens = self.tokens.as_ref()?.tokens();
        // OpenCode's figure is 0 under a subscription, so it only stands in for a price that we lack.
        let is_unlisted = || {
            model
                .and_then(|model| catalog::model(&model.to_lowercase()))
                .is_none()
        };
        let recorded = self.cost.filter(|usd| *usd > 0.0 && is_unlisted());
        (tokens.total > 0).then(|| Response {
            tokens,
            recorded: recorded.map(|usd| spread_over(tokens, usd)),
            ..Response::default()
        })
    }
}

impl Counts {
    fn tokens(&self) -> Tokens {
        let input = self.input + self.cache.read + self.cache.write;
        // Version 1.1 counted reasoning inside the output, which shows in its total.
        let output = if self.total == Some(input + self.output) {
            self.output
        } else {
            self.output + self.reasoning
        };
        Tokens::new(
            input as u64,
            self.cache.read as u64,
            self.cache.write as u64,
            output as u64,
            self.reasoning as u64,
        )
    }
}

/// OpenCode records only the sum, so its parts are estimates.
fn spread_over(tokens: Tokens, usd: f64) -> Cost {
    let share = |count: u64| usd * count as f64 / tokens.total as f64;
    Cost {
        input: share(tokens.plain_input()),
        cached_input: share(tokens.cached_input),
        cache_write: share(tokens.cache_write),
        output: share(tokens.output),
        ..Cost::default()
    }
}
