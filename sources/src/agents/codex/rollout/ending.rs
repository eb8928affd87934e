//! The line that closes a turn. An error has no line of its own.

use std::sync::LazyLock;

use jiff::Timestamp;
use memchr::memmem::Finder;
use plugins_api::{Damage, Event, Failure, Line};
use serde::Deserialize;
use serde_json::Value;

use super::line::Type;
use super::record::payload;
use crate::engine::failure;
use crate::engine::tail::ParseLine;

/// With its quotes this cannot occur inside the last reply, which the line repeats.
static ERROR: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""error""#));

#[derive(Default, Deserialize)]
struct Closing {
    error: Option<TurnError>,
    /// Why it was aborted.
    reason: Option<String>,
}

#[derive(Deserialize)]
struct TurnError {
    /// A code, or an object that has the code as its key and may hold an HTTP status.
    #[serde(default)]
    codex_error_info: Value,
}

pub fn read(line_type: &Type, line: &Line<'_>, at: Timestamp) -> Result<Event<'static>, Damage> {
    let is_aborted = *line_type == Type::TurnAborted;
    let closing: Closing = if is_aborted || line.may_contain(&ERROR) {
        payload(line)?
    } else {
        Closing::default()
    };
    Ok(match (closing.error, closing.reason.as_deref()) {
        (_, Some("budget_limited")) => Event::TurnFailed(Failure::Limit, at),
        _ if is_aborted => Event::TurnStopped(at),
        (Some(error), _) => {
            let code = error.codex_error_info.to_string();
            Event::TurnFailed(failure::classify(None, &code), at)
        }
        (None, _) => Event::TurnEnded(at),
    })
}
