//! What each sink is to deliver now. Nothing here touches a file or a clock.

use std::collections::{BTreeMap, BTreeSet};

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use plugins_api::config::Notifications;
use plugins_api::{Alert, AlertKind, Recipient, Snapshot, Stamp};

use super::derive::NEWS;
use super::memory::{Memory, Record, State, Subject};
use super::wording;
use crate::resolve::clock::Clock;
use crate::settings::Settings;

/// An alert is taken back only once it has been over, or its session out of sight, for this long.
const SURELY_OVER: SignedDuration = SignedDuration::from_secs(3);
const SURELY_GONE: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Board {
    /// Oldest first. The sink's ledger says which of them it has sent.
    pub due: Vec<Alert>,
    /// The ids of the alerts that are not to be taken back.
    pub standing: BTreeSet<String>,
    /// The config file as it was when the settings behind these words were read.
    pub config_stamp: Option<Stamp>,
}

/// An alert sink that is set up.
#[derive(Clone, Copy)]
pub struct Channel {
    pub name: &'static str,
    pub recipient: Recipient,
}

impl Channel {
    fn due_at(self, record: &Record, settings: &Notifications) -> Timestamp {
        let seconds = match self.recipient {
            Recipient::Desktop(_) => 0,
            Recipient::Away(_) => settings.away_seconds,
        };
        record.raised_at + SignedDuration::from_secs(seconds.into())
    }

    fn is_due(self, record: &Record, settings: &Notifications, clock: &Clock) -> bool {
        let kind = record.cause.kind();
        let applies = match (record.state, self.recipient) {
            (State::Stands | State::Lasts, _) => true,
            // The desktop hears of each long turn's end, even one that leaves nothing to look at.
            (_, Recipient::Desktop(_)) => kind == AlertKind::Done && stands(record, clock),
            (_, Recipient::Away(_)) => false,
        };
        let due_at = self.due_at(record, settings);
        let is_news = kind.is_request() || kind == AlertKind::LimitLow || clock.now < due_at + NEWS;
        applies
            && is_news
            && !record.is_muted
            && !record.missed_by.contains(self.name)
            && !clock.before(due_at)
    }

    pub fn board(
        self,
        memory: &Memory,
        snapshot: &Snapshot,
        settings: &Settings,
        zone: &TimeZone,
        clock: &Clock,
    ) -> Board {
        let mut due: Vec<(&Subject, &Record)> = memory.records.iter().collect();
        due.retain(|(_, record)| self.is_due(record, &settings.config.notifications, clock));
        due.sort_by_key(|(_, record)| (record.raised_at, record.at));
        let sessions = snapshot.sessions.iter();
        let sessions: BTreeMap<_, _> = sessions
            .map(|session| (Subject::of_session(session), session))
            .collect();
        let alert = |(subject, record)| {
            let session = sessions.get::<Subject>(subject).copied();
            match self.recipient {
                Recipient::Desktop(_) => wording::local(record, session, zone, clock.now),
                Recipient::Away(_) => wording::public(record, session, settings),
            }
        };
        let standing = memory
            .records
            .values()
            .filter(|record| stands(record, clock));
        Board {
            due: due.into_iter().map(alert).collect(),
            standing: standing.map(|record| record.id.clone()).collect(),
            config_stamp: settings.origin.stamp,
        }
    }
}

fn stands(record: &Record, clock: &Clock) -> bool {
    match record.state {
        State::Stands | State::Lasts => true,
        State::Absent(since) => clock.within(SURELY_GONE, Some(since)),
        State::Over(since) => clock.within(SURELY_OVER, Some(since)),
    }
}

/// A sink that has just been turned on gets nothing that was due before.
pub fn note_channels(
    memory: &mut Memory,
    channels: &[Channel],
    settings: &Notifications,
    now: Timestamp,
) {
    for channel in channels
        .iter()
        .filter(|channel| !memory.channels.contains(channel.name))
    {
        for record in memory.records.values_mut() {
            if channel.due_at(record, settings) < now {
                record.missed_by.insert(channel.name.into());
            }
        }
    }
    memory.channels = channels.iter().map(|channel| channel.name.into()).collect();
}
