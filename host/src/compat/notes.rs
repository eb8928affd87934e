//! The original program's remarks on how a Codex session's labels came about.

use plugins_api::{Session, Snapshot};

pub fn notes(session: &Session, snapshot: &Snapshot) -> Vec<String> {
    let mut notes = Vec::new();
    let is_spark = session
        .model
        .as_deref()
        .is_some_and(|model| model.starts_with("gpt-5.3-codex-spark"));
    let plan = snapshot
        .account_of(session)
        .and_then(|account| account.plan.as_ref());
    if let Some(plan) = plan.filter(|plan| is_spark && !plan.id.starts_with("pro")) {
        notes.push(format!(
            "Anomaly: Spark is Pro-only, but the plan is {}",
            plan.label
        ));
    }
    if session.is_fast_by_default {
        notes.push("Fast mode is Codex's default; this thread recorded no tier, so it is priced as standard".into());
    }
    notes
}
