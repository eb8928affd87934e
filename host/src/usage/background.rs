//! What a running instance does for usage. The work is done by a short-lived process of low priority, so that the
//! instance's own memory stays flat.

use std::time::Duration;

use anyhow::Result;
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kit::program;
use kit::system::local_zone;
use plugins_api::Snapshot;
use tokio::task::JoinSet;

use crate::settings::Settings;

/// The hidden flag of `usage` that a running instance gives it.
pub const FLAG: &str = "background";
const DAILY: SignedDuration = SignedDuration::from_hours(24);
/// The least time between two counts for the card.
const TODAY_SPACING: SignedDuration = SignedDuration::from_secs(60);
const LONGEST_COUNT: Duration = Duration::from_secs(3600);

/// What today's total depends on.
#[derive(Clone, Copy, PartialEq)]
struct Basis {
    day: Date,
    rules_digest: u64,
    /// Of all listed sessions together.
    tokens: u64,
}

pub struct Background {
    started_at: Timestamp,
    zone: Option<TimeZone>,
    /// When the last count began, and on what basis.
    last: Option<(Timestamp, Basis)>,
    /// Dropping it ends the process.
    running: JoinSet<Result<Vec<u8>>>,
    today: Option<(Basis, String)>,
}

impl Background {
    pub fn new(now: Timestamp) -> Self {
        Self {
            started_at: now,
            zone: None,
            last: None,
            running: JoinSet::new(),
            today: None,
        }
    }

    fn day(&mut self, now: Timestamp) -> Date {
        self.zone
            .get_or_insert_with(local_zone)
            .to_datetime(now)
            .date()
    }

    /// Today's public total, unless it was counted on another day or under other rules.
    pub fn today(&mut self, settings: &Settings, now: Timestamp) -> Option<String> {
        let (basis, label) = self.today.clone()?;
        (basis.day == self.day(now) && basis.rules_digest == settings.rules_digest).then_some(label)
    }

    /// Starts a count if one is due.
    pub fn consider(&mut self, settings: &Settings, snapshot: &Snapshot, now: Timestamp) {
        let usage = &settings.config.usage;
        let keeps_history = usage.keep_history
            && match self.last {
                Some((at, _)) => now.duration_since(at).abs() >= DAILY,
                None => {
                    now.duration_since(self.started_at).as_secs()
                        >= usage.first_count_seconds.into()
                }
            };
        if !self.running.is_empty() || !keeps_history && !settings.shows_today() {
            return;
        }
        let tokens = snapshot
            .sessions
            .iter()
            .filter_map(|session| session.tokens);
        let tokens = tokens.fold(0, |sum: u64, tokens| sum.wrapping_add(tokens.total));
        let basis = Basis {
            day: self.day(now),
            rules_digest: settings.rules_digest,
            tokens,
        };
        let is_outdated = self.last.is_none_or(|(at, old)| {
            Basis { tokens, ..old } != basis
                || old.tokens != tokens && now.duration_since(at).abs() >= TODAY_SPACING
        });
        if keeps_history || is_outdated {
            self.last = Some((now, basis));
            self.running.spawn(run_usage(&[]));
        }
    }

    /// Returns when a count has ended. Cancel-safe.
    pub async fn finished(&mut self) {
        let Some(result) = self.running.join_next().await else {
            return std::future::pending().await;
        };
        let label = result
            .ok()
            .and_then(Result::ok)
            .map(|output| kit::text::name(&String::from_utf8_lossy(&output)));
        self.today = self.last.map(|(_, basis)| basis).zip(label);
    }
}

/// Runs our own `usage` at low priority. Without arguments it prints today's public total.
pub async fn run_usage(arguments: &[&str]) -> Result<Vec<u8>> {
    let mut command = program::quiet(std::env::current_exe()?);
    command
        .args(["usage", &format!("--{FLAG}")])
        .args(arguments);
    #[cfg(windows)]
    command.creation_flags(0x0800_0040); // CREATE_NO_WINDOW | IDLE_PRIORITY_CLASS
    program::output(&mut command, LONGEST_COUNT).await
}

/// Called by that process before it starts any thread, since on Linux each inherits it.
pub fn lower_priority() {
    #[cfg(unix)]
    rustix::process::nice(19).ok();
}
