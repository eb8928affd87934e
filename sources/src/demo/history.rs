//! A made-up month of work on the demo's projects, at list prices.

use anyhow::Result;
use jiff::civil::{Date, Weekday};
use jiff::{Timestamp, ToSpan};
use kit::catalog;
use kit::system::{fingerprint, local_zone};
use plugins_api::{Tokens, round_usd};
use serde_json::{Value, json};

use super::cast::{SAMPLES, Sample};

const DAYS: i64 = 30;

#[derive(Default)]
struct Spent {
    tokens: Tokens,
    usd: f64,
}

impl Spent {
    fn as_json(&self) -> Value {
        json!({"tokens": self.tokens, "cost_usd": round_usd(self.usd), "cost_partial": false})
    }
}

/// As `usage --json --by day,agent,project,model` prints it.
pub fn as_json(now: Timestamp) -> Result<Value> {
    let today = local_zone().to_datetime(now).date();
    let first = today.checked_sub((DAYS - 1).days())?;
    let (mut rows, mut total) = (Vec::new(), Spent::default());
    for day in first.series(1.day()).take(DAYS as usize) {
        for sample in SAMPLES.iter().filter(|sample| sample.host.is_none()) {
            let responses = if day == today {
                sample.responses
            } else {
                responses_on(day, sample)
            };
            let spent = spent(sample, responses, now);
            total.tokens += spent.tokens;
            total.usd += spent.usd;
            let mut row = spent.as_json();
            row["day"] = json!(day);
            row["provider"] = json!(sample.agent);
            row["project"] = json!(sample.project);
            row["model"] = json!(sample.model);
            rows.extend((responses > 0).then_some(row));
        }
    }
    Ok(
        json!({"since": first, "until": today, "rows": rows, "total": total.as_json(), "problems": []}),
    )
}

/// Uneven, but the same in every run.
fn responses_on(day: Date, sample: &Sample) -> u64 {
    let is_weekend = matches!(day.weekday(), Weekday::Saturday | Weekday::Sunday);
    let most = if is_weekend { 8 } else { 20 + sample.responses };
    fingerprint(format!("{day} {}", sample.title)) % most
}

fn spent(sample: &Sample, responses: u64, at: Timestamp) -> Spent {
    let mut spent = Spent::default();
    for bucket in super::usage(sample.model, responses, at).0 {
        spent.tokens += bucket.sum.tokens;
        let cost = catalog::model(sample.model).and_then(|model| model.cost(&bucket));
        spent.usd += cost.map_or(0.0, |cost| cost.total());
    }
    spent
}
