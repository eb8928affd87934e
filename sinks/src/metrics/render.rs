//! The text of the two metrics files.

use jiff::Timestamp;
use kit::label;
use plugins_api::round_usd;
use serde_json::{Value, json};

use super::totals::{Sum, Totals};

pub struct Metrics {
    pub totals: Totals,
    pub active_sessions: usize,
    pub started: Timestamp,
    pub now: Timestamp,
}

pub fn json(metrics: &Metrics) -> String {
    let model = |(id, sum): (&String, &Sum)| {
        let mut entry = sum_json(sum);
        entry["model_id"] = json!(id);
        entry["session_count"] = json!(sum.sessions());
        entry
    };
    let cost = metrics.totals.all.cost;
    let report = json!({
        "daemon_started_at": metrics.started,
        "snapshot_at": metrics.now,
        "uptime_seconds": metrics.now.duration_since(metrics.started).as_secs().max(0),
        "active_sessions": metrics.active_sessions,
        "totals": sum_json(&metrics.totals.all),
        "cost_breakdown": {
            "input_cost_usd": round_usd(cost.input),
            "cached_input_cost_usd": round_usd(cost.cached_input),
            "cache_write_cost_usd": round_usd(cost.cache_write),
            "output_cost_usd": round_usd(cost.output),
            "web_search_cost_usd": round_usd(cost.web_search),
        },
        "by_model": metrics.totals.dearest_models_first().into_iter().map(model).collect::<Vec<_>>(),
    });
    format!("{report:#}\n")
}

fn sum_json(sum: &Sum) -> Value {
    let tokens = sum.tokens;
    let status = match sum.usd() {
        None => "unavailable",
        Some(_) if sum.is_exact() => "exact",
        Some(_) => "partial",
    };
    json!({
        "cost_usd": sum.usd(),
        "input_tokens": tokens.input,
        "cached_input_tokens": tokens.cached_input,
        "cache_write_tokens": tokens.cache_write,
        "output_tokens": tokens.output,
        "total_tokens": tokens.total,
        "known_cost_usd": sum.usd(),
        "pricing_status": status,
        "complete_sessions": sum.all_priced,
        "incomplete_sessions": sum.some_priced,
        "unavailable_sessions": sum.none_priced,
        "cache_hit_ratio": (tokens.input > 0).then(|| tokens.cached_input as f64 / tokens.input as f64),
    })
}

pub fn markdown(metrics: &Metrics) -> String {
    let Metrics {
        totals,
        active_sessions,
        started,
        now,
    } = metrics;
    let uptime = label::age(*started, *now);
    let all = sum_cells(&totals.all);
    let cost = totals.all.cost;
    let parts = [
        cost.input,
        cost.cached_input,
        cost.cache_write,
        cost.output,
        cost.web_search,
    ];
    let breakdown = parts.map(|usd| label::cost(usd, false)).join(" | ");
    let row = |(id, sum): (&String, &Sum)| format!("| {} | {} |\n", escape(id), sum_cells(sum));
    let models: String = totals.dearest_models_first().into_iter().map(row).collect();
    format!(
        "# Agent metrics

Sessions seen from {started:.0} to {now:.0} (uptime {uptime}); {active_sessions} active. Costs are estimates at API prices.

## Totals

| Cost | Input | Cached input | Output | Total | Sessions |
| --: | --: | --: | --: | --: | --: |
| {all} |

## Cost breakdown

| Input | Cached input | Cache write | Output | Web searches |
| --: | --: | --: | --: | --: |
| {breakdown} |

## Models

| Model | Cost | Input | Cached input | Output | Total | Sessions |
| --- | --: | --: | --: | --: | --: | --: |
{models}"
    )
}

fn sum_cells(sum: &Sum) -> String {
    let cost = sum
        .usd()
        .map_or("unknown".into(), |usd| label::cost(usd, !sum.is_exact()));
    let used = sum.tokens;
    format!(
        "{cost} | {} | {} | {} | {} | {}",
        used.input,
        used.cached_input,
        used.output,
        used.total,
        sum.sessions()
    )
}

fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_ascii_punctuation() && !"-.".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}
