//! Tokens, cost and context.

use std::ops::AddAssign;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// `input` includes `cached_input` and `cache_write`, `output` includes `reasoning`, and `total` is the two.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Tokens {
    pub input: u64,
    pub cached_input: u64,
    pub cache_write: u64,
    pub output: u64,
    pub reasoning: u64,
    pub total: u64,
}

impl Tokens {
    /// Keeps the parts within their wholes, whatever a file says.
    #[inline]
    pub fn new(
        input: u64,
        cached_input: u64,
        cache_write: u64,
        output: u64,
        reasoning: u64,
    ) -> Self {
        let cached_input = cached_input.min(input);
        Self {
            input,
            cached_input,
            cache_write: cache_write.min(input - cached_input),
            output,
            reasoning: reasoning.min(output),
            total: input.saturating_add(output),
        }
    }

    /// Input that was neither read from the cache nor written to it.
    pub fn plain_input(&self) -> u64 {
        self.input
            .saturating_sub(self.cached_input)
            .saturating_sub(self.cache_write)
    }
}

impl AddAssign for Tokens {
    #[inline]
    fn add_assign(&mut self, more: Self) {
        self.input = self.input.saturating_add(more.input);
        self.cached_input = self.cached_input.saturating_add(more.cached_input);
        self.cache_write = self.cache_write.saturating_add(more.cache_write);
        self.output = self.output.saturating_add(more.output);
        self.reasoning = self.reasoning.saturating_add(more.reasoning);
        self.total = self.total.saturating_add(more.total);
    }
}

/// US dollars at API list prices.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Cost {
    pub input: f64,
    pub cached_input: f64,
    pub cache_write: f64,
    pub output: f64,
    #[serde(skip_serializing_if = "is_zero")]
    pub web_search: f64,
}

fn is_zero(usd: &f64) -> bool {
    *usd == 0.0
}

impl Cost {
    pub fn total(&self) -> f64 {
        round_usd(self.input + self.cached_input + self.cache_write + self.output + self.web_search)
    }
}

/// Drops the noise of binary fractions, far below the smallest price.
pub fn round_usd(usd: f64) -> f64 {
    (usd * 1e9).round() / 1e9
}

impl AddAssign for Cost {
    fn add_assign(&mut self, more: Self) {
        self.input += more.input;
        self.cached_input += more.cached_input;
        self.cache_write += more.cache_write;
        self.output += more.output;
        self.web_search += more.web_search;
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    #[default]
    Standard,
    Fast,
    Ultrafast,
    /// A tier whose prices we do not know.
    Other,
}

/// The request sizes, in input tokens, above which some model's rates change.
pub const SIZE_STEPS: [u64; 6] = [32_000, 100_000, 128_000, 200_000, 256_000, 272_000];

/// One billed response.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Response {
    pub tier: Tier,
    /// It was kept to servers in one region, which costs more.
    pub is_regional: bool,
    pub tokens: Tokens,
    /// The part of `tokens.cache_write` that went to the one-hour cache.
    pub cache_write_hour: u64,
    /// Those that the provider ran, and bills by the piece.
    pub web_searches: u64,
    /// The cost as the agent itself recorded it.
    pub recorded: Option<Cost>,
}

impl Response {
    /// The largest of [`SIZE_STEPS`] that its input exceeds, or 0.
    #[inline]
    pub fn size_step(&self) -> u64 {
        SIZE_STEPS
            .into_iter()
            .rfind(|&step| self.tokens.input > step)
            .unwrap_or(0)
    }

    #[inline]
    pub fn add(&mut self, more: &Self) {
        self.tokens += more.tokens;
        self.cache_write_hour = self.cache_write_hour.saturating_add(more.cache_write_hour);
        self.web_searches = self.web_searches.saturating_add(more.web_searches);
        if let Some((sum, cost)) = self.recorded.as_mut().zip(more.recorded) {
            *sum += cost;
        }
    }
}

/// Responses that are all priced alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bucket {
    pub model: Option<String>,
    /// The [`Response::size_step`] of each.
    pub input_over: u64,
    /// When one of them was billed. All are of that UTC day, and so of one period of prices.
    pub at: Timestamp,
    pub sum: Response,
}

impl Bucket {
    #[inline]
    fn is_priced_like(&self, other: &Self) -> bool {
        let day = |bucket: &Self| bucket.at.as_second().div_euclid(86_400);
        let class = |sum: &Response| (sum.tier, sum.is_regional, sum.recorded.is_some());
        self.input_over == other.input_over
            && day(self) == day(other)
            && class(&self.sum) == class(&other.sum)
    }
}

/// Usage summed by everything that affects a price, so that each response is priced exactly without being kept.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger(pub Vec<Bucket>);

impl Ledger {
    /// Past this many buckets, further responses are counted as those of one unknown model.
    const MOST_BUCKETS: usize = 4096;

    #[inline]
    pub fn record(&mut self, model: Option<&str>, at: Timestamp, response: Response) {
        if response.tokens.total > 0 {
            self.add(
                model,
                &Bucket {
                    model: None,
                    input_over: response.size_step(),
                    at,
                    sum: response,
                },
            );
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for bucket in &other.0 {
            self.add(bucket.model.as_deref(), bucket);
        }
    }

    #[inline]
    fn add(&mut self, model: Option<&str>, more: &Bucket) {
        let is_full = self.0.len() >= Self::MOST_BUCKETS;
        // The newest buckets are the likeliest.
        let like = self
            .0
            .iter_mut()
            .rfind(|bucket| bucket.is_priced_like(more) && bucket.model.as_deref() == model);
        match like {
            Some(bucket) => bucket.sum.add(&more.sum),
            None if is_full && (model.is_some() || more.at != Timestamp::UNIX_EPOCH) => {
                self.add(
                    None,
                    &Bucket {
                        at: Timestamp::UNIX_EPOCH,
                        ..more.clone()
                    },
                );
            }
            None => self.0.push(Bucket {
                model: model.map(String::from),
                ..more.clone()
            }),
        }
    }
}

/// A session's use of one model. Responses without a price have an entry of their own, with no cost.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ModelUsage {
    pub model: Option<String>,
    pub tokens: Tokens,
    pub cost: Option<Cost>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ContextUse {
    pub used: u64,
    pub window: Option<u64>,
    pub left_percent: Option<u8>,
}

impl ContextUse {
    /// `baseline` is the part of the window that the agent does not count as the user's to spend.
    pub fn new(used: u64, window: Option<u64>, baseline: u64) -> Self {
        let baseline = if window > Some(baseline) { baseline } else { 0 };
        let left = |window: u64| {
            100.0 * window.saturating_sub(used) as f64 / window.saturating_sub(baseline) as f64
        };
        Self {
            used,
            window,
            left_percent: window.map(|window| left(window).round().min(100.0) as u8),
        }
    }
}
