//! Model names, context windows and list prices, from `data/models.json`.

use std::sync::LazyLock;

use plugins_api::{Bucket, Cost, Tier};
use serde::Deserialize;

/// Per million tokens: input, cached input, cache write, output. Without a cache rate, the input rate applies.
#[derive(Clone, Copy, Debug, Deserialize)]
pub struct Rates(pub f64, pub Option<f64>, pub Option<f64>, pub f64);

impl Rates {
    pub fn cost(self, bucket: &Bucket) -> Cost {
        /// Anthropic prices a write to its one-hour cache at this multiple of input.
        const HOUR_WRITE: f64 = 2.0;
        let Self(input, cached, write, output) = self;
        let usd = |tokens: u64, rate: f64| plugins_api::round_usd(tokens as f64 * rate / 1e6);
        let hour = bucket
            .sum
            .cache_write_hour
            .min(bucket.sum.tokens.cache_write);
        Cost {
            input: usd(bucket.sum.tokens.plain_input(), input),
            cached_input: usd(bucket.sum.tokens.cached_input, cached.unwrap_or(input)),
            cache_write: usd(bucket.sum.tokens.cache_write - hour, write.unwrap_or(input))
                + usd(hour, HOUR_WRITE * input),
            output: usd(bucket.sum.tokens.output, output),
        }
    }
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Model {
    id: &'static str,
    pub name: &'static str,
    /// The usable context window, where it is not Codex's usual one.
    pub window: Option<u64>,
    standard: Option<Rates>,
    fast: Option<Rates>,
    ultrafast: Option<Rates>,
    /// The `long_` rates apply to the whole of a request with more input than this.
    long_over: Option<u64>,
    long_standard: Option<Rates>,
    long_fast: Option<Rates>,
    long_ultrafast: Option<Rates>,
}

impl Model {
    pub fn rates(&self, bucket: &Bucket) -> Option<Rates> {
        let (short, long) = match bucket.sum.tier {
            Tier::Ultrafast if self.ultrafast.is_some() => (self.ultrafast, self.long_ultrafast),
            // Codex records the tier that was asked for, and does not send one that the model lacks.
            Tier::Standard | Tier::Ultrafast => (self.standard, self.long_standard),
            Tier::Fast => (self.fast, self.long_fast),
            Tier::Other => return None,
        };
        if self.long_over.is_some_and(|over| bucket.input_over >= over) {
            long
        } else {
            short
        }
    }
}

#[derive(Deserialize)]
#[serde(bound = "'de: 'static")]
struct Catalog {
    models: Vec<Model>,
}

static CATALOG: LazyLock<Catalog> = LazyLock::new(|| {
    serde_json::from_str(include_str!("../data/models.json")).expect("the catalog is tested")
});

/// The model of this id, under any provider's prefix or date. Never by a part of the id: models with like names
/// differ a hundredfold in price.
pub fn model(id: &str) -> Option<&'static Model> {
    let find = |id: &str| CATALOG.models.iter().find(|model| same_id(model.id, id));
    find(id).or_else(|| find(&bare_id(id)))
}

/// The highest version in ids such as `gpt-5.5-pro`, for the family `gpt`.
pub fn newest_version(family: &str) -> f32 {
    let version = |model: &Model| {
        model
            .id
            .strip_prefix(family)?
            .split('-')
            .nth(1)?
            .parse()
            .ok()
    };
    CATALOG
        .models
        .iter()
        .filter_map(version)
        .fold(0.0, f32::max)
}

/// Some providers write `claude-sonnet-4.6` for `claude-sonnet-4-6`.
fn same_id(a: &str, b: &str) -> bool {
    let plain = |byte: u8| {
        if byte == b'.' {
            b'-'
        } else {
            byte.to_ascii_lowercase()
        }
    };
    a.len() == b.len() && a.bytes().map(plain).eq(b.bytes().map(plain))
}

/// `claude-opus-4-5`, from `us.anthropic.claude-opus-4-5-20251101-v1:0` or `anthropic/claude-opus-4-5@20251101`.
fn bare_id(id: &str) -> String {
    let id = id.trim().to_ascii_lowercase();
    let id = id.rsplit('/').next().unwrap_or_default();
    let id = id.split(['@', '[']).next().unwrap_or_default();
    let vendor_end = ["anthropic.", "openai."]
        .iter()
        .find_map(|vendor| Some(id.find(vendor)? + vendor.len()));
    let id = &id[vendor_end.unwrap_or(0)..];
    let endings = ["-v#:#", "-v#", "-########", "-####-##-##"];
    endings
        .iter()
        .fold(id, |id, shape| without_ending(id, shape))
        .into()
}

/// `#` in `shape` stands for a digit.
fn without_ending<'a>(id: &'a str, shape: &str) -> &'a str {
    let fits = |(byte, wanted): (u8, u8)| {
        if wanted == b'#' {
            byte.is_ascii_digit()
        } else {
            byte == wanted
        }
    };
    match id.split_at_checked(id.len().saturating_sub(shape.len())) {
        Some((rest, ending)) if !rest.is_empty() && ending.bytes().zip(shape.bytes()).all(fits) => {
            rest
        }
        _ => id,
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_model_is_known_under_any_prefix_or_date() {
        for (id, name) in [
            (
                "us.anthropic.claude-opus-4-5-20251101-v1:0",
                Some("Claude Opus 4.5"),
            ),
            ("claude-opus-4-5@20251101", Some("Claude Opus 4.5")),
            ("anthropic/claude-sonnet-4.6", Some("Claude Sonnet 4.6")),
            ("claude-opus-4-6[1m]", Some("Claude Opus 4.6")),
            ("azure/GPT-5-2025-08-07 ", Some("GPT-5")),
            ("gpt-5-acme", None),
        ] {
            assert_eq!(super::model(id).map(|model| model.name), name, "{id}");
        }
    }

    #[test]
    fn ledgers_split_requests_at_every_size_that_changes_a_price() {
        let sizes: Vec<u64> = super::CATALOG
            .models
            .iter()
            .filter_map(|model| model.long_over)
            .collect();
        assert!(
            !sizes.is_empty()
                && sizes
                    .iter()
                    .all(|size| plugins_api::SIZE_STEPS.contains(size))
        );
    }
}
