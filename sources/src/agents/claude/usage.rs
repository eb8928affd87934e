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
    inference_geo: Option<String>,
    server_tool_use: Option<Details>,
    /// The requests that made up the reply. The figures above leave out those of an advisor or a compaction.
    iterations: Option<Vec<Usage>>,
    /// These two are an iteration's.
    r#type: Option<String>,
    model: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize)]
#[serde(default)]
struct Details {
    ephemeral_1h_input_tokens: u64,
    thinking_tokens: u64,
    web_search_requests: u64,
}

/// One request to a model.
pub struct Request<'a> {
    /// `None` for the reply's own.
    pub model: Option<&'a str>,
    pub response: Response,
}

impl Usage {
    /// With one iteration or none, the reply's own figures are the fuller.
    fn parts(&self) -> &[Self] {
        match &self.iterations {
            Some(iterations) if iterations.len() > 1 => iterations,
            _ => std::slice::from_ref(self),
        }
    }

    fn is_main(&self) -> bool {
        self.r#type.as_deref().is_none_or(|kind| kind == "message")
    }

    pub fn tier(&self) -> Tier {
        if self.speed.as_deref() == Some("fast") {
            Tier::Fast
        } else {
            Tier::Standard
        }
    }

    /// The input of the last request to the session's own model.
    pub fn context(&self) -> u64 {
        self.parts()
            .iter()
            .rfind(|part| part.is_main())
            .map_or(0, |part| part.tokens(0).input)
    }

    /// Each is priced by its own size and model. What only the whole reply tells goes with the last.
    pub fn requests(&self) -> impl Iterator<Item = Request<'_>> {
        let last = self.parts().len() - 1;
        self.parts().iter().enumerate().map(move |(index, part)| {
            let of_whole =
                |details: Option<Details>| details.filter(|_| index == last).unwrap_or_default();
            let response = Response {
                tier: if part.is_main() {
                    self.tier()
                } else {
                    part.tier()
                },
                is_regional: self.inference_geo.as_deref() == Some("us"),
                tokens: part.tokens(of_whole(self.output_tokens_details).thinking_tokens),
                cache_write_hour: part
                    .cache_creation
                    .unwrap_or_default()
                    .ephemeral_1h_input_tokens,
                web_searches: of_whole(self.server_tool_use).web_search_requests,
                recorded: None,
            };
            Request {
                model: part.model.as_deref(),
                response,
            }
        })
    }

    fn tokens(&self, thinking: u64) -> Tokens {
        let cached = self.cache_read_input_tokens.unwrap_or(0);
        let written = self.cache_creation_input_tokens.unwrap_or(0);
        let input = self
            .input_tokens
            .saturating_add(cached)
            .saturating_add(written);
        Tokens::new(input, cached, written, self.output_tokens, thinking)
    }
}
