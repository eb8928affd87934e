//! A price: when it applies, what it makes of tokens, and its cell in the table.

use std::fmt;

use jiff::civil::Date;
use plugins_api::{Cost, Response, Tier, round_usd};
use serde::Serialize;

/// Tokens cost this much more when a request is kept to one region.
pub const REGIONAL_FACTOR: f64 = 1.1;
pub const WEB_SEARCH_USD: f64 = 0.01;
/// Anthropic prices a write to its one-hour cache at this multiple of input.
const HOUR_WRITE_FACTOR: f64 = 2.0;
/// Several times the dearest rate ever listed. A higher one is a mistake, such as a wrong unit.
const HIGHEST_RATE: f64 = 5000.0;

const TIER_NAMES: [(Tier, &str); 3] = [
    (Tier::Standard, "standard"),
    (Tier::Fast, "fast"),
    (Tier::Ultrafast, "ultrafast"),
];

/// US dollars per million tokens. Without a cache rate, the input rate applies.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Rates {
    pub input: f64,
    pub cached_input: Option<f64>,
    pub cache_write: Option<f64>,
    pub output: f64,
}

impl Rates {
    /// The cost of the tokens alone, without surcharges.
    pub fn cost(self, response: &Response) -> Cost {
        let usd = |tokens: u64, rate: f64| round_usd(tokens as f64 * rate / 1e6);
        let tokens = response.tokens;
        let hour_writes = response.cache_write_hour.min(tokens.cache_write);
        let short_writes = tokens.cache_write - hour_writes;
        Cost {
            input: usd(tokens.plain_input(), self.input),
            cached_input: usd(tokens.cached_input, self.cached_input.unwrap_or(self.input)),
            cache_write: usd(short_writes, self.cache_write.unwrap_or(self.input))
                + usd(hour_writes, HOUR_WRITE_FACTOR * self.input),
            output: usd(tokens.output, self.output),
            web_search: 0.0,
        }
    }

    pub(super) fn times(self, factor: f64) -> Self {
        let scale = |rate: f64| round_usd(rate * factor);
        Self {
            input: scale(self.input),
            cached_input: self.cached_input.map(scale),
            cache_write: self.cache_write.map(scale),
            output: scale(self.output),
        }
    }

    pub(super) fn is_plausible(self) -> bool {
        let cache_rates = self.cached_input.into_iter().chain(self.cache_write);
        cache_rates
            .chain([self.input, self.output])
            .all(|rate| (0.0..=HIGHEST_RATE).contains(&rate))
    }

    fn parse(text: &str) -> Option<Self> {
        let mut parts = text.split('/');
        Some(Self {
            input: parts.next()?.parse().ok()?,
            cached_input: parts.next()?.parse().ok(),
            cache_write: parts.next()?.parse().ok(),
            output: parts.next()?.parse().ok()?,
        })
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Price {
    /// The first UTC day. The prices of one start date together replace all earlier ones.
    pub from: Option<Date>,
    pub tier: Tier,
    /// It applies to the whole of a request with more input than this: 0, or one of `SIZE_STEPS`.
    pub input_over: u64,
    /// `None` where the rates are not known.
    pub rates: Option<Rates>,
}

impl Price {
    /// Reads `TIER INPUT_OVER RATES [FROM]`.
    pub(super) fn parse(cell: &str) -> Option<Self> {
        let mut words = cell.split(' ');
        let tier_name = words.next()?;
        let (tier, _) = TIER_NAMES.iter().find(|(_, name)| *name == tier_name)?;
        Some(Self {
            tier: *tier,
            input_over: words.next()?.parse().ok()?,
            rates: Rates::parse(words.next()?),
            from: words.next().and_then(|date| date.parse().ok()),
        })
    }

    pub fn tier_name(&self) -> &'static str {
        let named = TIER_NAMES.iter().find(|(tier, _)| *tier == self.tier);
        named.map_or("other", |(_, name)| name)
    }
}

impl fmt::Display for Price {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{} {} ", self.tier_name(), self.input_over)?;
        match self.rates {
            Some(rates) => {
                let cached = or_dash(rates.cached_input);
                let written = or_dash(rates.cache_write);
                write!(out, "{}/{cached}/{written}/{}", rates.input, rates.output)?;
            }
            None => write!(out, "-")?,
        }
        self.from.map_or(Ok(()), |from| write!(out, " {from}"))
    }
}

/// The table writes a dash for what it lacks.
pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}
