//! One billed response, as the store keeps it.

use std::sync::Arc;

use jiff::Timestamp;
use plugins_api::{Response, Tier, Tokens};
use serde::{Deserialize, Serialize};

/// Every zone's days begin on a quarter hour.
const QUARTER_SECONDS: i64 = 900;

/// Counted from 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Quarter(pub i64);

impl Quarter {
    pub fn of(time: Timestamp) -> Self {
        Self(time.as_second().div_euclid(QUARTER_SECONDS))
    }

    pub fn start(self) -> Timestamp {
        Timestamp::from_second(self.0.saturating_mul(QUARTER_SECONDS)).unwrap_or_default()
    }
}

/// The fields and their order are the store's format: lists of these are saved with `postcard`.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// A digest of the response's id, or of its place in its log.
    #[serde(with = "postcard::fixint::le")]
    pub id: u64,
    pub origin: Origin,
    tier: StoredTier,
    is_regional: bool,
    input: u64,
    cached_input: u64,
    cache_write: u64,
    cache_write_hour: u64,
    output: u64,
    reasoning: u64,
    web_searches: u64,
}

/// Of two records with one id, the earlier variant is the original.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Origin {
    Named,
    /// It had no id of its own.
    Unnamed,
    Copied,
}

/// Apart from [`Tier`], so that a change there cannot change what was stored.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
enum StoredTier {
    Standard,
    Fast,
    Ultrafast,
    Other,
}

impl Record {
    pub fn new(id: u64, origin: Origin, response: &Response) -> Self {
        Self {
            id,
            origin,
            tier: match response.tier {
                Tier::Standard => StoredTier::Standard,
                Tier::Fast => StoredTier::Fast,
                Tier::Ultrafast => StoredTier::Ultrafast,
                Tier::Other => StoredTier::Other,
            },
            is_regional: response.is_regional,
            input: response.tokens.input,
            cached_input: response.tokens.cached_input,
            cache_write: response.tokens.cache_write,
            cache_write_hour: response.cache_write_hour,
            output: response.tokens.output,
            reasoning: response.tokens.reasoning,
            web_searches: response.web_searches,
        }
    }

    pub fn tokens(&self) -> Tokens {
        Tokens::new(
            self.input,
            self.cached_input,
            self.cache_write,
            self.output,
            self.reasoning,
        )
    }

    pub fn response(&self) -> Response {
        Response {
            tier: match self.tier {
                StoredTier::Standard => Tier::Standard,
                StoredTier::Fast => Tier::Fast,
                StoredTier::Ultrafast => Tier::Ultrafast,
                StoredTier::Other => Tier::Other,
            },
            is_regional: self.is_regional,
            tokens: self.tokens(),
            cache_write_hour: self.cache_write_hour,
            web_searches: self.web_searches,
            recorded: None,
        }
    }
}

/// A record, with the row of the store that it belongs in.
#[derive(Clone, Debug, PartialEq)]
pub struct Placed {
    pub quarter: Quarter,
    /// Empty if unknown.
    pub model: Arc<str>,
    pub record: Record,
}
