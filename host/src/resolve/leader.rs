//! Which session gets the card.

use std::cmp::Reverse;

use jiff::{SignedDuration, Timestamp};
use plugins_api::{Exposure, Kind, Liveness, Session, SessionKey, Timing};

use super::clock::Clock;
use crate::settings::Settings;

/// Two busy sessions do not trade the card more often than this.
const HOLD: SignedDuration = SignedDuration::from_secs(30);
/// A session that has waited this long gives the card up to one that works.
const PATIENCE: SignedDuration = SignedDuration::from_secs(10);
/// A new session's first lines come within this time, and its first card should have them all.
const OPENING: SignedDuration = SignedDuration::from_millis(500);

/// The session on the card, and since when.
#[derive(Clone, Debug)]
pub struct Lead {
    key: SessionKey,
    since: Timestamp,
}

pub fn rank(session: &Session) -> impl Ord {
    let class = match session.activity.kind {
        Kind::Idle => 2,
        Kind::Waiting => 1,
        _ => 0,
    };
    (
        Reverse(session.last_activity),
        Reverse(session.pending_calls),
        class,
        &session.id,
    )
}

pub fn may_lead(session: &Session, settings: &Settings, timing: Timing, clock: &Clock) -> bool {
    let config = &settings.config;
    session.liveness != Liveness::Ended
        && session.exposure != Exposure::Hidden
        && config.discord.providers.contains(&session.provider)
        && session
            .host
            .as_ref()
            .is_none_or(|host| config.remote.publishes(host))
        && clock.within(timing.horizon(), session.last_activity)
        && (session.model.is_some()
            || !clock.within(
                OPENING,
                session.started_at.filter(|&started| started <= clock.now),
            ))
}

/// A session in a long command writes nothing, and so would rank below one that has finished since.
fn contenders<'a>(eligible: &[&'a Session], clock: &Clock) -> Vec<&'a Session> {
    let works = |session: &Session| session.activity.kind.is_working();
    let has_live_worker = eligible
        .iter()
        .any(|session| works(session) && session.liveness == Liveness::Live);
    let contends = |session: &&Session| {
        !has_live_worker || works(session) || clock.within(PATIENCE, session.since)
    };
    eligible.iter().copied().filter(contends).collect()
}

/// The first contender, unless the last leader is still at work and has not had its time.
pub fn choose<'a>(
    eligible: &[&'a Session],
    lead: &mut Option<Lead>,
    clock: &Clock,
) -> Option<&'a Session> {
    let eligible = contenders(eligible, clock);
    if let Some(Lead { key, since }) = lead.as_ref()
        && let Some(rank) = eligible.iter().position(|session| session.key() == *key)
    {
        // `since` is in the future after the clock was set back.
        let holds = || {
            eligible[rank].activity.kind.is_working()
                && *since <= clock.now
                && clock.within(HOLD, Some(*since))
        };
        if rank == 0 || holds() {
            return Some(eligible[rank]);
        }
    }
    let first = eligible.first().copied();
    *lead = first.map(|session| Lead {
        key: session.key(),
        since: clock.now,
    });
    first
}
