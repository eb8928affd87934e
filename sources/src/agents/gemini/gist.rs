//! Tells the few texts that Gemini CLI gives a meaning from all others, and keeps none of them.

use plugins_api::Failure;
use serde::de::{IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::engine::failure;

/// What a message's content, or a typed line, amounts to.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Gist {
    /// Is given to the model in the user's name, and starts no turn.
    Background,
    ToolResult,
    Cancelled,
    ApiError(Failure),
    /// The made-up reply to a summary of the chat.
    Compressed,
    ClearCommand,
    ResumeCommand,
    QuitCommand,
    OtherCommand,
    #[default]
    Other,
}

const BEGINNINGS: [(&str, Gist); 6] = [
    ("<session_context>", Gist::Background),
    ("<hook_context>", Gist::Background),
    ("I ran the following shell command:", Gist::Background),
    ("Request cancelled.", Gist::Cancelled),
    ("User cancelled the request.", Gist::Cancelled),
    (
        "Got it. Thanks for the additional context!",
        Gist::Compressed,
    ),
];

impl Gist {
    fn of(text: &str) -> Self {
        match text.split_ascii_whitespace().next() {
            Some("/clear" | "/new") => Self::ClearCommand,
            Some("/resume" | "/chat") => Self::ResumeCommand,
            Some("/quit" | "/exit") => Self::QuitCommand,
            Some(word) if word.starts_with('/') => Self::OtherCommand,
            Some("[API") => Self::ApiError(failure::classify(None, text)),
            _ => BEGINNINGS
                .iter()
                .find(|(beginning, _)| text.starts_with(beginning))
                .map_or(Self::Other, |(_, gist)| *gist),
        }
    }
}

impl<'de> Deserialize<'de> for Gist {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        input.deserialize_any(GistVisitor)
    }
}

#[derive(Deserialize)]
#[serde(field_identifier, rename_all = "camelCase")]
enum PartKey {
    Text,
    FunctionResponse,
    #[serde(other)]
    Other,
}

struct GistVisitor;

impl<'de> Visitor<'de> for GistVisitor {
    type Value = Gist;

    fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("text, a part or a list of parts")
    }

    fn visit_str<E>(self, text: &str) -> Result<Gist, E> {
        Ok(Gist::of(text))
    }

    fn visit_unit<E>(self) -> Result<Gist, E> {
        Ok(Gist::Other)
    }

    /// The first part decides.
    fn visit_seq<A: SeqAccess<'de>>(self, mut parts: A) -> Result<Gist, A::Error> {
        let first = parts.next_element()?;
        IgnoredAny.visit_seq(parts)?;
        Ok(first.unwrap_or_default())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut part: A) -> Result<Gist, A::Error> {
        let mut gist = Gist::Other;
        while let Some(key) = part.next_key()? {
            match key {
                PartKey::Text => gist = part.next_value()?,
                PartKey::FunctionResponse => {
                    part.next_value::<IgnoredAny>()?;
                    gist = Gist::ToolResult;
                }
                PartKey::Other => _ = part.next_value::<IgnoredAny>()?,
            }
        }
        Ok(gist)
    }
}
