//! Alerts. `derive` decides what they are, `board` which sink is due which, and `delivery` sends each once.

mod board;
mod delivery;
mod derive;
mod ledger;
mod memory;
mod store;
mod wording;

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::Result;
pub use board::Channel;
use delivery::{Boards, Courier};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use kit::system::local_zone;
use kit::wake::TICK;
use memory::{Memory, Record};
use plugins_api::config::Config;
use plugins_api::{
    AlertSink, Audience, Context, Feed, Problem, PublicSettings, Recipient, SinkPlugin, Snapshot,
};
pub use store::LastFailure;
use store::Stored;
use tokio::sync::watch;

use crate::registry;
use crate::resolve::clock::Clock;
use crate::resolve::problem;
use crate::settings::Settings;
use crate::supervise::{Reporter, Worker};

/// Slack takes about one message a second, and Discord little more.
const AWAY_SPACING: Duration = Duration::from_secs(1);

impl Channel {
    /// `None` unless the plugin is an alert sink that is on and set up.
    pub fn of(plugin: &SinkPlugin, config: &Config) -> Option<Self> {
        let Audience::Alerts(recipient) = plugin.audience else {
            return None;
        };
        let name = plugin.info.name;
        let channel = Self { name, recipient };
        (config.enables(name) && !matches!(channel.sink(config), Ok(None))).then_some(channel)
    }

    pub fn all(config: &Config) -> Vec<Self> {
        let plugins = registry::sinks().into_iter();
        plugins
            .filter_map(|plugin| Self::of(plugin, config))
            .collect()
    }

    pub fn sink(self, config: &Config) -> Result<Option<Box<dyn AlertSink>>> {
        match self.recipient {
            Recipient::Desktop(create) => Ok(config.notifications.enabled.then(create)),
            Recipient::Away(create) => create(&PublicSettings::new(config, self.name)),
        }
    }
}

/// The alerts of the instance that publishes. While no alert sink is on, no file is read or written.
pub struct Alerts {
    started_at: Timestamp,
    /// `None` before the first look.
    memory: Option<Memory>,
    boards: watch::Sender<Arc<Boards>>,
    surroundings: Option<Surroundings>,
    last_alert_at: Option<Timestamp>,
}

/// What is too slow to find out at each look.
struct Surroundings {
    config: Arc<Config>,
    read_at: Instant,
    channels: Vec<Channel>,
    problems: Vec<Problem>,
    zone: TimeZone,
}

impl Surroundings {
    fn read(context: &Context) -> Self {
        let config = context.config();
        let channels = Channel::all(&config);
        let problem = |channel: &Channel| {
            Some(problem(
                channel.name,
                &LastFailure::of(context, channel.name).check()?,
            ))
        };
        Self {
            read_at: Instant::now(),
            problems: channels.iter().filter_map(problem).collect(),
            zone: if config.notifications.enabled {
                local_zone()
            } else {
                TimeZone::UTC
            },
            channels,
            config,
        }
    }

    fn are_current(&self, config: &Arc<Config>) -> bool {
        Arc::ptr_eq(&self.config, config)
            && (self.channels.is_empty() || self.read_at.elapsed() < TICK / 2)
    }
}

impl Alerts {
    pub fn new(started_at: Timestamp) -> Self {
        Self {
            started_at,
            memory: None,
            boards: watch::Sender::default(),
            surroundings: None,
            last_alert_at: None,
        }
    }

    /// Hands the sinks what is due, and adds the state of alerts to the snapshot. Gives when to look again.
    pub fn look(
        &mut self,
        snapshot: &mut Snapshot,
        settings: &Settings,
        context: &Context,
        now: Timestamp,
    ) -> Option<Timestamp> {
        if snapshot.running.is_none() || !snapshot.scanned {
            return None;
        }
        let known = self
            .surroundings
            .take()
            .filter(|known| known.are_current(&settings.config));
        let surroundings = known.unwrap_or_else(|| Surroundings::read(context));
        let memory = self.remember(snapshot, &surroundings, context, now);
        let clock = Clock::new(now);
        let board = |channel: &Channel| {
            (
                channel.name,
                channel.board(&memory, snapshot, settings, &surroundings.zone, &clock),
            )
        };
        let boards: Boards = surroundings.channels.iter().map(board).collect();
        if **self.boards.borrow() != boards {
            self.boards.send_replace(Arc::new(boards));
        }
        snapshot.last_alert_at = self.last_alert_at;
        snapshot
            .problems
            .extend(surroundings.problems.iter().cloned());
        self.memory = Some(memory);
        self.surroundings = Some(surroundings);
        clock.next.get()
    }

    /// An alert is on the disk before any sink hears of it, so that our successor gives it the same id.
    fn remember(
        &mut self,
        snapshot: &Snapshot,
        surroundings: &Surroundings,
        context: &Context,
        now: Timestamp,
    ) -> Memory {
        let (settings, channels) = (&surroundings.config.notifications, &surroundings.channels);
        let file = || Stored::new(context, "raised");
        let earlier = match self.memory.take() {
            Some(memory) => memory,
            None if channels.is_empty() => Memory::default(),
            None => file().read().unwrap_or_default(),
        };
        let mut memory = derive::derive(snapshot, settings, &earlier, self.started_at, now);
        board::note_channels(&mut memory, channels, settings, now);
        let is_in_use = !channels.is_empty() || !earlier.channels.is_empty();
        if is_in_use && memory != earlier {
            file().write(&memory);
        }
        let is_new = |record: &Record| record.raised_at == now && !record.is_muted;
        if settings.enabled && memory.records.values().any(is_new) {
            self.last_alert_at = Some(now);
        }
        memory
    }

    pub fn spawn(&self, channel: Channel, context: &Context, report: Reporter) -> Worker {
        let (context, boards) = (context.clone(), self.boards.subscribe());
        let spacing = match channel.recipient {
            Recipient::Desktop(_) => Duration::ZERO,
            Recipient::Away(_) => AWAY_SPACING,
        };
        Worker::spawn(channel.name, report, async move |stop| {
            if let Some(sink) = channel.sink(&context.config())? {
                let courier = Courier::new(channel.name, sink, spacing, &context);
                courier.run(Feed::new(boards.clone(), stop)).await;
            }
            Ok(())
        })
    }
}

#[cfg(test)]
mod tests;
