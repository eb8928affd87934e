//! Tokens, cost and context.

use std::ops::AddAssign;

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
}

impl Cost {
    pub fn total(&self) -> f64 {
        round_usd(self.input + self.cached_input + self.cache_write + self.output)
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
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Tier {
    #[default]
    Standard,
    Fast,
    Ultrafast,
    /// A tier whose prices we do not know.
    Other,
}

/// The request sizes, in input tokens, above which some model's rates change.
pub const SIZE_STEPS: [u64; 2] = [100_000, 272_000];

/// The sum of responses that are all priced alike.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Bucket {
    pub model: Option<String>,
    pub tier: Tier,
    /// The largest of [`SIZE_STEPS`] that each request's input exceeded, or 0.
    pub input_over: u64,
    pub tokens: Tokens,
    /// The part of `tokens.cache_write` that went to the one-hour cache.
    pub cache_write_hour: u64,
    /// The cost as the agent itself recorded it.
    pub recorded: Option<Cost>,
}

/// One billed response.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Response {
    pub tier: Tier,
    pub tokens: Tokens,
    pub cache_write_hour: u64,
    pub recorded: Option<Cost>,
}

/// Usage summed by everything that affects a price, so that each response is priced exactly in constant memory.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Ledger(pub Vec<Bucket>);

impl Ledger {
    /// Past this many buckets, further models are counted as one unknown model.
    const MOST_BUCKETS: usize = 256;

    pub fn record(&mut self, model: Option<&str>, response: Response) {
        let Response {
            tier,
            tokens,
            cache_write_hour,
            recorded,
        } = response;
        if tokens.total > 0 {
            let input_over = SIZE_STEPS
                .into_iter()
                .rfind(|&step| tokens.input > step)
                .unwrap_or(0);
            self.add(
                model,
                &Bucket {
                    model: None,
                    tier,
                    input_over,
                    tokens,
                    cache_write_hour,
                    recorded,
                },
            );
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        for bucket in &other.0 {
            self.add(bucket.model.as_deref(), bucket);
        }
    }

    fn add(&mut self, model: Option<&str>, more: &Bucket) {
        let key = |bucket: &Bucket| (bucket.tier, bucket.input_over, bucket.recorded.is_some());
        let full = self.0.len() >= Self::MOST_BUCKETS;
        match self
            .0
            .iter_mut()
            .find(|bucket| key(bucket) == key(more) && bucket.model.as_deref() == model)
        {
            Some(bucket) => {
                bucket.tokens += more.tokens;
                bucket.cache_write_hour = bucket
                    .cache_write_hour
                    .saturating_add(more.cache_write_hour);
                if let Some((sum, cost)) = bucket.recorded.as_mut().zip(more.recorded) {
                    *sum += cost;
                }
            }
            None if full && model.is_some() => self.add(None, more),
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
