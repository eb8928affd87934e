//! What one of Claude's replies used.

use plugins_api::{Response, Tier, Tokens};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Usage {
    /// Without the cache.
    input_tokens: u64,
    output_tokens: u64,
    cache_read_input_tokens: Option<u64>,
    cache_creation_input_tokens: Option<u64>,
    cache_creation: Option<Details>,
    output_tokens_details: Option<Details>,
    speed: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Details {
    ephemeral_1h_input_tokens: u64,
    thinking_tokens: u64,
}

impl Usage {
    pub fn response(&self) -> Response {
        let cached = self.cache_read_input_tokens.unwrap_or(0);
        let written = self.cache_creation_input_tokens.unwrap_or(0);
        let input = self
            .input_tokens
            .saturating_add(cached)
            .saturating_add(written);
        let thinking = self
            .output_tokens_details
            .unwrap_or_default()
            .thinking_tokens;
        Response {
            tier: if self.speed.as_deref() == Some("fast") {
                Tier::Fast
            } else {
                Tier::Standard
            },
            tokens: Tokens::new(input, cached, written, self.output_tokens, thinking),
            cache_write_hour: self
                .cache_creation
                .unwrap_or_default()
                .ephemeral_1h_input_tokens,
            ..Response::default()
        }
    }
}
