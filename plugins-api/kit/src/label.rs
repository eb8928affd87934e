//! Figures and names as people read them, the same on every surface.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use plugins_api::config::word;
use plugins_api::{Account, Check, Counts, Delivery, PlanSource, Session, Snapshot};

use crate::text::capitalized;
use crate::{catalog, text};

/// `950`, `64.2K`, `138K`, `1.2M`.
pub fn tokens(count: u64) -> String {
    let (scaled, unit) = match count {
        0..1000 => return count.to_string(),
        1000..999_500 => (count as f64 / 1e3, "K"),
        999_500..999_500_000 => (count as f64 / 1e6, "M"),
        _ => (count as f64 / 1e9, "B"),
    };
    let figure = if scaled < 99.95 {
        format!("{scaled:.1}")
    } else {
        format!("{scaled:.0}")
    };
    format!("{}{unit}", figure.strip_suffix(".0").unwrap_or(&figure))
}

/// `$0.24`; `≥$0.24` when some responses have no price.
pub fn cost(usd: f64, at_least: bool) -> String {
    let digits = if usd > 0.0 && usd < 0.005 { 4 } else { 2 };
    format!("{}${usd:.digits$}", if at_least { "≥" } else { "" })
}

pub fn session_cost(session: &Session) -> Option<String> {
    session.cost_usd.map(|usd| cost(usd, session.cost_partial))
}

/// `1 needs you`, `2 need you`.
pub fn needing_you(counts: Counts) -> Option<String> {
    match counts.needs_you {
        0 => None,
        1 => Some("1 needs you".into()),
        several => Some(format!("{several} need you")),
    }
}

/// `4 sessions: 1 needs you, 1 done, 1 working, 1 idle`.
pub fn counts(counts: Counts) -> String {
    if counts.open == 0 {
        return "No active sessions".into();
    }
    let others = [
        (counts.done, "done"),
        (counts.working, "working"),
        (counts.waiting - counts.done, "idle"),
    ];
    let present = others.iter().filter(|(number, _)| *number > 0);
    let mut states = Vec::from_iter(needing_you(counts));
    states.extend(present.map(|(number, state)| format!("{number} {state}")));
    format!(
        "{}: {}",
        count(counts.open as u64, "session"),
        states.join(", ")
    )
}

/// `Codex`, or `Codex (.codex-work)` if that agent has another account `among` those shown.
pub fn account<'a>(account: &Account, among: impl IntoIterator<Item = &'a Account>) -> String {
    let title = account.provider.title();
    let is_rival = |other: &&Account| other.provider == account.provider && other.id != account.id;
    let rivals: Vec<&Account> = among.into_iter().filter(is_rival).collect();
    let folder = |own: &Account| text::basename(own.id.home()).map(text::name);
    match folder(account) {
        _ if rivals.is_empty() => title.into(),
        Some(name)
            if rivals
                .iter()
                .all(|rival| folder(rival).as_ref() != Some(&name)) =>
        {
            format!("{title} ({name})")
        }
        _ => format!("{title} ({})", text::line(account.id.home())),
    }
}

/// How a plan came to be known.
pub fn plan_source(source: PlanSource) -> &'static str {
    match source {
        PlanSource::Manual => "set by you",
        PlanSource::Telemetry => "as reported",
        PlanSource::Memory | PlanSource::Cache => "as last reported",
    }
}

/// The Discord state in a few words: `shown 4s ago`.
pub fn discord(snapshot: &Snapshot, now: Timestamp) -> String {
    match &snapshot.discord {
        Some(Delivery::Clearing) => "clearing".into(),
        _ if snapshot.paused => "paused".into(),
        _ if snapshot.running.is_none() => "not publishing".into(),
        None => "nothing shown".into(),
        Some(Delivery::Connecting) => "connecting".into(),
        Some(Delivery::Unreachable { .. }) => "not reachable".into(),
        Some(Delivery::Rejected { .. }) => "card rejected".into(),
        Some(Delivery::Shown { at, .. }) => format!("shown {} ago", age(*at, now)),
    }
}

/// A check as one line, with its fix.
pub fn check(check: &Check) -> String {
    let fix = check
        .fix
        .as_ref()
        .map(|fix| format!(" (fix: {})", text::line(fix)));
    format!(
        "{:<7} {}{}",
        word(&check.level),
        text::line(&check.message),
        fix.unwrap_or_default()
    )
}

/// `138K tokens: 9K new input, 128K cached, 900 output`.
pub fn token_breakdown(session: &Session) -> Option<String> {
    let used = session.tokens.filter(|used| used.total > 0)?;
    let [total, new, cached, output] = [
        used.total,
        used.input.saturating_sub(used.cached_input),
        used.cached_input,
        used.output,
    ]
    .map(tokens);
    Some(format!(
        "{total} tokens: {new} new input, {cached} cached, {output} output"
    ))
}

/// `$0.29 estimated at API prices: $0.07 new input, $0.05 cached, $0.17 output`.
pub fn cost_breakdown(session: &Session) -> Option<String> {
    session.models.first()?;
    let Some(total) = session_cost(session) else {
        return Some("no price is known for this model".into());
    };
    let mut sum = plugins_api::Cost::default();
    session
        .models
        .iter()
        .filter_map(|model| model.cost)
        .for_each(|more| sum += more);
    let [new, cached, output] =
        [sum.input + sum.cache_write, sum.cached_input, sum.output].map(|usd| cost(usd, false));
    let mut parts = format!("{new} new input, {cached} cached, {output} output");
    if sum.web_search > 0.0 {
        parts += &format!(", {} web searches", cost(sum.web_search, false));
    }
    Some(format!("{total} estimated at API prices: {parts}"))
}

/// `5s`, `3m`, `2h`, `1d`.
pub fn age(then: Timestamp, now: Timestamp) -> String {
    match now.duration_since(then).as_secs().max(0) {
        seconds @ ..60 => format!("{seconds}s"),
        seconds @ ..3600 => format!("{}m", seconds / 60),
        seconds @ ..86_400 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

/// A moment to come: `18:32` within a day, `Thu 18:32` within a week, else `Feb 3`.
pub fn moment(then: Timestamp, now: Timestamp, zone: &TimeZone) -> String {
    let format = match then.duration_since(now).as_hours() {
        ..20 => "%H:%M",
        20..156 => "%a %H:%M",
        _ => "%b %-d",
    };
    then.to_zoned_datetime(zone.clone())
        .strftime(format)
        .to_string()
}

/// `1 line`, `2 lines`.
pub fn count(n: u64, noun: &str) -> String {
    format!("{n} {noun}{}", if n == 1 { "" } else { "s" })
}

pub fn effort(id: &str) -> String {
    match id {
        "xhigh" => "Extra High".into(),
        _ => capitalized(id),
    }
}

/// `⚡ GPT-6.3-Astra (High)`.
pub fn model(session: &Session) -> Option<String> {
    let id = session.shown_model()?;
    let name = catalog::model(id).map_or(id, |model| model.name);
    let effort = session
        .effort
        .as_deref()
        .map(|id| format!(" ({})", effort(id)))
        .unwrap_or_default();
    Some(format!(
        "{}{name}{effort}",
        if session.fast { "⚡ " } else { "" }
    ))
}

/// The name of a `plan_type` or a config tier, with its monthly price if asked for and known.
pub fn plan(id: &str, show_price: bool) -> String {
    match known_plan(id) {
        Some((name, Some(price))) if show_price => format!("{name} (${price}/month)"),
        Some((name, _)) => name.into(),
        // `claude_max_20x` is `Max 20x`. The known prices are OpenAI's.
        None => match id.strip_prefix("claude_") {
            Some(name) => capitalized(&name.replace('_', " ")),
            None => capitalized(id),
        },
    }
}

pub fn is_known_plan(id: &str) -> bool {
    known_plan(id).is_some()
}

/// The name, and the price in dollars a month.
fn known_plan(id: &str) -> Option<(&'static str, Option<u32>)> {
    Some(match id {
        "free" => ("Free", Some(0)),
        "go" => ("Go", Some(8)),
        "plus" => ("Plus", Some(20)),
        "pro" => ("Pro", Some(200)),
        "pro_5x" => ("Pro 5x", Some(100)),
        "pro_20x" => ("Pro 20x", Some(200)),
        "prolite" => ("Pro 100", Some(100)),
        "promax" => ("Pro 500", Some(500)),
        "team" | "self_serve_business_usage_based" | "business" => ("Business", None),
        "self_serve_business_prolite" => ("Business Premium", None),
        "enterprise" | "ent26" | "enterprise_cbp_usage_based" | "enterprise_cbp_automation" => {
            ("Enterprise", None)
        }
        "edu" | "education" => ("Edu", None),
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn token_counts_keep_three_figures() {
        let counts = [950, 9000, 64_200, 99_990, 138_000, 999_700, 1_200_000];
        assert_eq!(
            counts.map(tokens),
            ["950", "9K", "64.2K", "100K", "138K", "1M", "1.2M"]
        );
    }

    #[test]
    fn a_tiny_cost_is_not_shown_as_nothing() {
        assert_eq!(
            [cost(0.2407, false), cost(0.0003, false), cost(1.0, true)],
            ["$0.24", "$0.0003", "≥$1.00"]
        );
    }
}
