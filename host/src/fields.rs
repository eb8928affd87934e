//! The fields of templates. The card passes in what privacy has left; a status bar passes in everything.

use kit::label;
use plugins_api::{Counts, Limits, Session};

/// Counted only where a template names it.
pub const TODAY: &str = "today";
pub const CARD_FIELDS: [&str; 21] = [
    "activity",
    "project",
    "branch",
    "agent",
    "model",
    "plan",
    "cost",
    "tokens",
    "context",
    "limits",
    "first_limit",
    "second_limit",
    "limit_5h",
    "limit_7d",
    "credits",
    "subagents",
    "sessions",
    "working",
    "waiting",
    "needs_you",
    TODAY,
];

#[derive(Default)]
pub struct Fields {
    pub session: Option<Session>,
    pub activity: Option<String>,
    pub plan: Option<String>,
    pub limits: Option<Limits>,
    pub counts: Counts,
    pub today: Option<String>,
}

impl Fields {
    /// Empty for what is unknown, hidden or zero.
    pub fn get(&self, field: &str) -> String {
        self.find(field).unwrap_or_default()
    }

    fn find(&self, field: &str) -> Option<String> {
        let (session, limits) = (self.session.as_ref(), self.limits.as_ref());
        let count = |n: usize| (n > 0).then(|| n.to_string());
        let mut windows = limits.into_iter().flat_map(|limits| {
            limits.windows.iter().map(|window| {
                (
                    window.name(),
                    format!("{} {}%", limits.window_name(window), window.left_percent),
                )
            })
        });
        match field {
            "activity" => self.activity.clone(),
            "project" => session?.project.clone(),
            "branch" => session?.branch.clone(),
            "agent" => Some(session?.provider.title().into()),
            "model" => label::model(session?),
            TODAY => self.today.clone(),
            "plan" => self.plan.clone(),
            "cost" => label::session_cost(session?)
                .filter(|_| session.is_some_and(|session| session.cost_usd != Some(0.0))),
            "tokens" => session?
                .tokens
                .filter(|tokens| tokens.total > 0)
                .map(|tokens| label::tokens(tokens.total)),
            "context" => Some(format!("{}%", session?.context?.left_percent?)),
            "limits" => Some(
                windows
                    .map(|(_, text)| text)
                    .collect::<Vec<_>>()
                    .join(" • "),
            ),
            "first_limit" => windows.next().map(|(_, text)| text),
            "second_limit" => windows.nth(1).map(|(_, text)| text),
            "limit_5h" | "limit_7d" => windows
                .find(|(name, _)| field.strip_prefix("limit_") == Some(name))
                .map(|(_, text)| text),
            "credits" => limits?.credits.as_ref()?.label(),
            "subagents" => count(session?.subagents as usize),
            "sessions" => count(self.counts.open),
            "working" => count(self.counts.working),
            "waiting" => count(self.counts.waiting),
            "needs_you" => count(self.counts.needs_you),
            _ => None,
        }
    }
}
