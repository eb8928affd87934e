//! Today's total, for templates.

use accounting::store::StoredLog;
use accounting::{Period, Query, sum};
use anyhow::Result;
use jiff::Timestamp;
use kit::label;
use kit::system::local_zone;
use plugins_api::config::RuleMode;
use plugins_api::{Context, SessionKey};

use super::with_store;
use crate::privacy::Examiner;
use crate::ruled_sessions::RuledSessions;

/// Who will see the total.
#[derive(Clone, Copy, PartialEq)]
pub enum Audience {
    User,
    /// It leaves out the sessions whose figures the folder rules keep off the card.
    Public,
}

/// `$14.20`, or nothing if nothing with a price was spent.
pub fn label(context: &Context, audience: Audience) -> Result<String> {
    let period = Period::today(Timestamp::now(), local_zone());
    let query = Query {
        keys: Vec::new(),
        period,
        agent: None,
        project: None,
    };
    let report = with_store(context, query.period.start(), &mut |_| {}, |store, gaps| {
        let (mut examiner, ruled) = (Examiner::new(&context.home), RuledSessions::read(context));
        let mut is_wanted = |log: &StoredLog| {
            audience == Audience::User || is_public(context, log, &mut examiner, &ruled)
        };
        sum::report_where(context, store, &query, gaps, &mut is_wanted)
    })?;
    let total = report.total();
    let spent = total.cost_usd.filter(|&usd| usd > 0.0);
    Ok(spent
        .map(|usd| label::cost(usd, total.cost_partial))
        .unwrap_or_default())
}

fn is_public(
    context: &Context,
    log: &StoredLog,
    examiner: &mut Examiner,
    ruled: &RuledSessions,
) -> bool {
    let config = context.config();
    let rules = &config.privacy.projects;
    if rules.is_empty() {
        return true;
    }
    let key = SessionKey {
        provider: log.agent.clone(),
        host: None,
        id: log.session.clone(),
    };
    let mut applying: Vec<_> = ruled.recall(&key, rules).into_iter().cloned().collect();
    applying.extend(
        log.folders
            .iter()
            .flat_map(|folder| examiner.rules_for(folder, rules)),
    );
    let is_traced = log
        .folders
        .first()
        .is_some_and(|folder| examiner.is_traced(folder));
    applying.iter().all(|rule| rule.mode == RuleMode::Alias) && (is_traced || !applying.is_empty())
}
