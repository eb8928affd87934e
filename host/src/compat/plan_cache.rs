//! `discord-presence-plan-cache.json`: the last plan that Codex reported, in the original program's format.

use std::path::PathBuf;

use jiff::Timestamp;
use kit::files::{self, Keep};
use kit::text;
use plugins_api::config::PlanTier;
use plugins_api::{Context, PlanSource};
use serde::Deserialize;
use serde_json::json;

use crate::resolve::EarlierPlan;

#[derive(Deserialize)]
struct Cache {
    tier: Option<String>,
    raw_plan_type: Option<String>,
}

fn path(context: &Context) -> PathBuf {
    context.codex_home.join("discord-presence-plan-cache.json")
}

pub fn read(context: &Context) -> Option<EarlierPlan> {
    let cache: Cache = files::read_json(&path(context))?;
    let id = [cache.raw_plan_type, cache.tier]
        .into_iter()
        .flatten()
        .find(|id| !id.is_empty() && id != "unknown")?;
    Some(EarlierPlan {
        id: text::name(&id),
        source: PlanSource::Cache,
    })
}

/// A cache that cannot be written costs nothing until the next start.
pub fn write(context: &Context, id: &str, observed_at: Timestamp) {
    let tier = if PlanTier::ALL.iter().any(|tier| tier.id() == id) {
        id
    } else {
        "unknown"
    };
    let cache = json!({"tier": tier, "source": "telemetry", "observed_at": observed_at, "raw_plan_type": id});
    files::replace(
        &path(context),
        format!("{cache:#}\n").as_bytes(),
        Keep::Settings,
    )
    .ok();
}
