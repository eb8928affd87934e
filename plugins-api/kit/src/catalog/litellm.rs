//! Reads LiteLLM's `model_prices_and_context_window.json`.

use std::collections::{BTreeMap, BTreeSet};

use anyhow::{Context, Result, ensure};
use jiff::civil::Date;
use plugins_api::{SIZE_STEPS, Tier};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use super::model::Row;
use super::price::{Price, Rates};

/// LiteLLM's name for each maker, with the beginnings of the ids of its own models. Some resell others' too.
const MAKERS: [(&str, &str); 10] = [
    ("anthropic", "claude-"),
    ("dashscope", "qwen qwq"),
    ("deepseek", "deepseek-"),
    ("gemini", "gemini-"),
    ("minimax", "minimax-"),
    ("mistral", "codestral devstral magistral ministral mistral"),
    ("moonshot", "kimi-"),
    ("openai", "gpt- codex- o1 o3 o4"),
    ("xai", "grok-"),
    ("zai", "glm-"),
];
/// An id with one of these words is not of a model that coding agents run.
const OTHER_USES: &str = "audio beta computer exp experimental gemma healthcare image law live omni realtime \
    research robotics rosalind search tts vision";
const LONGEST_ID: usize = 64;
const TIER_SUFFIXES: [(Tier, &str); 3] = [
    (Tier::Standard, ""),
    (Tier::Fast, "_priority"),
    (Tier::Ultrafast, "_ultrafast"),
];
/// LiteLLM lists Claude's fast mode for only some of the models that have it.
const CLAUDE_FAST_FACTOR: f64 = 2.0;

type Entry = Map<String, Value>;

/// The entries by key. Each is decoded only while it is read, as there are thousands.
pub(super) struct Published<'a>(BTreeMap<String, &'a RawValue>);

impl<'a> Published<'a> {
    pub fn parse(json: &'a [u8]) -> Result<Self> {
        let entries = serde_json::from_slice(json).context("it is not a whole JSON object")?;
        Ok(Self(entries))
    }

    /// The models that their own makers sell, without names.
    pub fn makers_rows(&self) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        for key in self.0.keys() {
            let Some(entry) = self.entry(key) else {
                continue;
            };
            if let Some(id) = makers_id(key, &entry) {
                rows.push(row(&id, &entry).with_context(|| format!("{id} cannot be right"))?);
            }
        }
        rows.retain(|row| !row.prices.is_empty());
        Ok(rows)
    }

    /// The entry of this key, whoever sells it, as the model `id`.
    pub fn row_as(&self, key: &str, id: &str) -> Result<Option<Row>> {
        let row = self.entry(key).map(|entry| row(id, &entry)).transpose();
        row.with_context(|| format!("{key} cannot be right"))
    }

    fn entry(&self, key: &str) -> Option<Entry> {
        serde_json::from_str(self.0.get(key)?.get()).ok()
    }
}

/// A name made of this id may be shown on the card, so only a plain slug passes.
fn makers_id(key: &str, entry: &Entry) -> Option<String> {
    let provider = entry.get("litellm_provider")?.as_str()?;
    let (_, families) = MAKERS.iter().find(|(maker, _)| *maker == provider)?;
    let id = key.strip_prefix(&format!("{provider}/")).unwrap_or(key);
    let id = id.to_ascii_lowercase();
    let is_chat = matches!(entry.get("mode")?.as_str()?, "chat" | "responses");
    let is_own = families.split(' ').any(|family| id.starts_with(family));
    let is_slug_letter = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '.');
    let is_slug = id.len() <= LONGEST_ID && id.chars().all(is_slug_letter);
    let is_other_use = |word: &str| OTHER_USES.split_ascii_whitespace().any(|it| it == word);
    (is_chat && is_own && is_slug && !id.split('-').any(is_other_use)).then_some(id)
}

fn row(id: &str, entry: &Entry) -> Result<Row> {
    let mut in_force = entry.clone();
    let mut prices = period(id, &in_force, None)?;
    for (from, changes) in scheduled_changes(entry)? {
        in_force.extend(changes.clone());
        prices.extend(period(id, &in_force, Some(from))?);
    }
    let largest = entry.get("max_input_tokens").and_then(Value::as_u64);
    let window = held_window(id, &prices).or(largest);
    Ok(Row {
        id: id.into(),
        window: window.filter(|&window| window > 0),
        prices,
        ..Row::default()
    })
}

/// Codex and pi keep a GPT model below the size at which its rates rise, and show that size as its window.
fn held_window(id: &str, prices: &[Price]) -> Option<u64> {
    let is_held = id.starts_with("gpt-") && !id.contains("-pro");
    let mut sizes = prices.iter().map(|price| price.input_over);
    sizes.find(|&size| is_held && size > 0)
}

fn scheduled_changes(entry: &Entry) -> Result<BTreeMap<Date, &Entry>> {
    let mut by_date = BTreeMap::new();
    for changes in objects(entry, "scheduled_pricing") {
        let start = changes.get("effective_at").and_then(Value::as_str);
        let date = start.and_then(|start| start.get(..10)?.parse().ok());
        by_date.insert(date.context("a scheduled price has no date")?, changes);
    }
    Ok(by_date)
}

fn objects<'a>(entry: &'a Entry, key: &str) -> impl Iterator<Item = &'a Entry> {
    let list = entry.get(key).and_then(Value::as_array);
    list.into_iter().flatten().filter_map(Value::as_object)
}

/// The rates of one tier, by the size of input above which they apply.
type BySize = BTreeMap<u64, Option<Rates>>;

fn period(id: &str, entry: &Entry, from: Option<Date>) -> Result<Vec<Price>> {
    let mut prices = Vec::new();
    for (tier, suffix) in TIER_SUFFIXES {
        let by_size = if tier == Tier::Fast && id.starts_with("claude-") {
            let mut by_size = rates_by_size(entry, "")?;
            for rates in by_size.values_mut().flatten() {
                *rates = rates.times(CLAUDE_FAST_FACTOR);
            }
            by_size
        } else {
            rates_by_size(entry, suffix)?
        };
        if by_size.get(&0).is_some_and(Option::is_some) {
            let steps = on_size_steps(&by_size).into_iter();
            prices.extend(steps.map(|(input_over, rates)| Price {
                from,
                tier,
                input_over,
                rates,
            }));
        }
    }
    Ok(prices)
}

/// LiteLLM has two notations for sizes: keys that end in `_above_200k_tokens`, and a list of ranges.
fn rates_by_size(entry: &Entry, tier_suffix: &str) -> Result<BySize> {
    let mut by_size = BySize::from([(0, rates(entry, tier_suffix)?)]);
    for thousands in entry
        .keys()
        .filter_map(|key| thousands_in(key))
        .collect::<BTreeSet<_>>()
    {
        let suffix = format!("_above_{thousands}k_tokens{tier_suffix}");
        by_size.insert(u64::from(thousands) * 1000, rates(entry, &suffix)?);
    }
    for range in objects(entry, "tiered_pricing") {
        let start = range.get("range").and_then(|ends| ends[0].as_f64());
        let start = start.context("a range of sizes has no start")?;
        by_size.insert(start as u64, rates(range, tier_suffix)?);
    }
    Ok(by_size)
}

fn thousands_in(key: &str) -> Option<u32> {
    let size = key.strip_prefix("input_cost_per_token_above_")?;
    size.strip_suffix("k_tokens")?.parse().ok()
}

/// We know of a request only the step that it passed. Where rates change between two steps, the requests between
/// them could be of either price, and so have none.
fn on_size_steps(by_size: &BySize) -> BySize {
    let mut steps = BySize::new();
    for (&size, &rates) in by_size {
        if size == 0 || SIZE_STEPS.contains(&size) {
            steps.insert(size, rates);
            continue;
        }
        let step_below = SIZE_STEPS.into_iter().rfind(|&step| step < size);
        steps.insert(step_below.unwrap_or(0), None);
        if let Some(step_above) = SIZE_STEPS.into_iter().find(|&step| step > size) {
            steps.insert(step_above, rates);
        }
    }
    steps
}

fn rates(entry: &Entry, suffix: &str) -> Result<Option<Rates>> {
    let rate = |name: &str| {
        let key = format!("{name}{suffix}");
        let value = entry.get(&key).filter(|value| !value.is_null());
        let number = value.map(|it| it.as_f64().with_context(|| format!("{key} is no number")));
        number.transpose()
    };
    let (Some(input), Some(output)) = (
        rate("input_cost_per_token")?,
        rate("output_cost_per_token")?,
    ) else {
        return Ok(None);
    };
    let per_token = Rates {
        input,
        cached_input: rate("cache_read_input_token_cost")?,
        // A zero says that writing costs nothing beyond the input.
        cache_write: rate("cache_creation_input_token_cost")?.filter(|&rate| rate != 0.0),
        output,
    };
    let rates = per_token.times(1e6);
    ensure!(rates.is_plausible(), "a price is negative or absurdly high");
    Ok(Some(rates))
}
