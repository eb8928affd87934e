//! The file in which the status line keeps one config folder's newest figures.
//!
//! It is rewritten in place: a temporary file beside it would make a running instance look for new processes.

use std::io::{Read, Seek, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use kit::files::{self, MIB};
use plugins_api::{Context, Limits, Stamp, Window, is_far_ahead};
use serde::{Deserialize, Serialize};

use super::figures;
use crate::agents::claude::folders::{name_for, readings_folder};

const MOST_SESSIONS: usize = 64;

pub fn path(context: &Context, config_folder: &Path) -> PathBuf {
    readings_folder(context).join(name_for(config_folder))
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
struct Reading {
    observed_at: Timestamp,
    windows: Vec<Window>,
    /// What each session said last, oldest first.
    sessions: Vec<Sighting>,
}

/// What one session's status line was given. It has no time, and an idle session repeats it for hours.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Sighting {
    /// A digest of the session's id.
    pub session: String,
    /// Grows with each reply.
    pub api_milliseconds: u64,
    pub windows: Vec<Window>,
}

impl Sighting {
    /// When the figures came from the server, or `None` if they are no news.
    fn date(
        &self,
        earlier: Option<&Self>,
        last_write: Timestamp,
        now: Timestamp,
    ) -> Option<Timestamp> {
        let Some(earlier) = earlier else {
            // After `/clear`, a session that has had no reply repeats the figures of the one before.
            return (self.api_milliseconds > 0).then_some(last_write);
        };
        if self.api_milliseconds != earlier.api_milliseconds {
            return Some(now);
        }
        // A refused request brings figures too. A window that has reset merely vanishes.
        let is_repeated = |window| earlier.windows.contains(window);
        (!self.windows.iter().all(is_repeated)).then_some(last_write)
    }
}

impl Reading {
    fn add(&mut self, sighting: Sighting, last_write: Timestamp, now: Timestamp) {
        if self.sessions.contains(&sighting) {
            return;
        }
        let is_same_session = |known: &mut Sighting| known.session == sighting.session;
        let earlier = self.sessions.extract_if(.., is_same_session).next();
        if let Some(at) = sighting.date(earlier.as_ref(), last_write, now)
            && !sighting.windows.is_empty()
            && (at >= self.observed_at || is_far_ahead(self.observed_at, now))
        {
            self.observed_at = at;
            self.windows = sighting.windows.clone();
        }
        self.sessions.push(sighting);
        if self.sessions.len() > MOST_SESSIONS {
            self.sessions.remove(0);
        }
    }
}

/// `last_write` is that of the session's transcript, which dates figures that we did not see arrive.
pub fn record(path: &Path, sighting: Sighting, last_write: Option<Timestamp>) -> Result<()> {
    let mut file = files::open_lock(path)?;
    file.lock()?;
    let mut old = Vec::new();
    (&file).take(MIB).read_to_end(&mut old)?;
    let before: Reading = serde_json::from_slice(&old).unwrap_or_default();
    let now = Timestamp::now();
    let mut reading = before.clone();
    reading.add(sighting, last_write.unwrap_or(now).min(now), now);
    if reading == before {
        return Ok(());
    }
    // Padded and not cut, so that the change is one write: Claude Code may end us at any moment.
    let mut new = serde_json::to_vec(&reading)?;
    new.resize(new.len().max(old.len()), b' ');
    file.rewind()?;
    Ok(file.write_all(&new)?)
}

pub struct FollowedReading {
    pub path: PathBuf,
    stamp: Option<Stamp>,
    limits: Option<Limits>,
}

impl FollowedReading {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            stamp: None,
            limits: None,
        }
    }

    /// The last good figures stand in for a file that is caught half-written.
    pub fn limits(&mut self) -> Option<&Limits> {
        let stamp = Stamp::of_file(&self.path);
        if stamp.is_none() {
            self.limits = None;
        } else if stamp != self.stamp
            && let Some(reading) = files::read_json::<Reading>(&self.path)
        {
            self.stamp = stamp;
            self.limits = (!reading.windows.is_empty())
                .then(|| figures::limits("its status line", reading.observed_at, reading.windows));
        }
        self.limits.as_ref()
    }
}
