//! From a session's verdict to how much of it may be published.

use std::sync::Arc;

use kit::text;
use plugins_api::config::{FolderRule, RuleMode};
use plugins_api::{Claim, Exposure, Standing, Verdict};

use crate::ruled_sessions::RuledSessions;
use crate::settings::Settings;

/// One verdict for two claims about a session: what either holds back is held back.
pub fn combine(mut first: Verdict, second: Verdict) -> Verdict {
    first.rules.extend(second.rules);
    first.public_files.extend(second.public_files);
    first.is_certain &= second.is_certain;
    first.is_pending |= second.is_pending;
    first
}

/// Marks a verdict that was reached under other rules than the present ones. Its source is about to give another.
pub fn check_age(claim: &mut Claim, settings: &Settings) {
    if let Some(verdict) = claim
        .verdict
        .as_mut()
        .filter(|verdict| verdict.rules_digest != settings.rules_digest)
    {
        verdict.rules.clear();
        verdict.is_pending = !settings.config.privacy.projects.is_empty();
    }
}

/// A rule that has applied to a session applies for as long as the config has it.
pub fn keep_applied_rules(claim: &mut Claim, settings: &Settings, ruled: &mut Arc<RuledSessions>) {
    let rules = &settings.config.privacy.projects;
    // A process that has no session is known only by its pid, which another will get.
    if rules.is_empty() || claim.standing != Standing::Session {
        return;
    }
    let earlier = ruled.recall(&claim.key(), rules);
    let mut verdict = claim.verdict.take().unwrap_or_default();
    for rule in rules {
        if earlier.contains(&rule) {
            verdict.rules.push(rule.clone());
        } else if verdict.rules.contains(rule) {
            Arc::make_mut(ruled).remember(&claim.key(), rule);
        }
    }
    claim.verdict = Some(verdict);
}

pub fn exposure(claim: &Claim, verdict: &Verdict, settings: &Settings) -> Exposure {
    let config = &settings.config;
    let is_never_published = claim
        .host
        .as_deref()
        .is_some_and(|host| !config.remote.publishes(host));
    match verdict.rules.iter().max_by_key(|rule| strictness(rule)) {
        Some(rule) => match rule.mode {
            RuleMode::Hide => Exposure::Hidden,
            RuleMode::Private => Exposure::Private,
            RuleMode::Alias => {
                Exposure::Alias(text::name(rule.alias.as_deref().unwrap_or_default()))
            }
        },
        None if verdict.is_certain || config.privacy.projects.is_empty() || is_never_published => {
            Exposure::Shown
        }
        // It could be in any rule's folder.
        None => Exposure::Private,
    }
}

/// Among aliases, that of the deeper folder wins.
fn strictness(rule: &FolderRule) -> impl Ord {
    let below_home = rule.path.trim_start().starts_with('~');
    let depth = rule
        .path
        .split(['/', '\\'])
        .filter(|part| !matches!(*part, "" | "**"))
        .count();
    (
        rule.mode.strictness(),
        if below_home { depth + 1 } else { depth },
    )
}
