//! The outside world as plugins get it: folders, timing and the current config.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use jiff::SignedDuration;
use tokio::sync::watch;

use crate::config::{Config, FolderRule};

/// How much of each session file a command needs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Depth {
    /// The head and the tail: enough for identity and state.
    Ends,
    /// Every line, for exact totals.
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// A session active this recently is always listed.
    pub stale: SignedDuration,
    /// A working or waiting session stays on the card through this much silence.
    pub sticky: SignedDuration,
    /// How often files are checked where events cannot be trusted.
    pub poll: Duration,
    pub file_events: bool,
}

impl Default for Timing {
    fn default() -> Self {
        Self {
            stale: SignedDuration::from_secs(90),
            sticky: SignedDuration::from_secs(3600),
            poll: Duration::from_secs(2),
            file_events: true,
        }
    }
}

impl Timing {
    pub fn from_environment() -> Self {
        // A century at most, so that adding one to a timestamp cannot overflow.
        const LONGEST: u64 = 100 * 365 * 86_400;
        let seconds = |name| {
            variable(name)?
                .parse::<u64>()
                .ok()
                .filter(|&n| n > 0)
                .map(|n| n.min(LONGEST))
        };
        let signed = |n| SignedDuration::from_secs(n as i64);
        let usual = Self::default();
        Self {
            stale: seconds("CODEX_PRESENCE_STALE_SECONDS").map_or(usual.stale, signed),
            sticky: seconds("CODEX_PRESENCE_ACTIVE_STICKY_SECONDS")
                .map_or(usual.sticky, |n| signed(n.max(60))),
            poll: seconds("CODEX_PRESENCE_POLL_SECONDS").map_or(usual.poll, Duration::from_secs),
            file_events: switch("CODEX_PRESENCE_FILE_EVENTS").unwrap_or(true),
        }
    }

    /// The silence after which a session without evidence of life matters to no rule.
    pub fn horizon(&self) -> SignedDuration {
        self.stale.max(self.sticky)
    }
}

#[derive(Clone)]
pub struct Context {
    pub home: PathBuf,
    pub codex_home: PathBuf,
    pub timing: Timing,
    pub depth: Depth,
    pub config: watch::Receiver<Arc<Config>>,
    /// The folder rules of another machine that asks over SSH and will publish our sessions.
    pub peer_rules: Option<Vec<FolderRule>>,
}

impl Context {
    /// Reads the environment and no file. The config is the default one until the host replaces it.
    pub fn from_environment() -> Result<Self> {
        let home = std::env::home_dir().context("no home folder: set HOME")?;
        let codex_home = variable("CODEX_HOME").map_or_else(|| home.join(".codex"), PathBuf::from);
        Ok(Self {
            codex_home: std::path::absolute(codex_home)?,
            home,
            timing: Timing::from_environment(),
            depth: Depth::Whole,
            config: watch::channel(Arc::default()).1,
            peer_rules: None,
        })
    }

    pub fn config(&self) -> Arc<Config> {
        self.config.borrow().clone()
    }

    pub fn config_path(&self) -> PathBuf {
        self.codex_home.join("discord-presence-config.json")
    }

    /// Our private folder, for what the user never edits: the control socket, hook notes, write locks.
    pub fn state_folder(&self) -> PathBuf {
        self.codex_home.join("discord-presence")
    }

    /// A path as a user typed it, with a leading `~` expanded.
    pub fn expand(&self, path: &str) -> PathBuf {
        match path.strip_prefix('~') {
            Some(rest) if rest.is_empty() || rest.starts_with(['/', '\\']) => {
                self.home.join(rest.trim_start_matches(['/', '\\']))
            }
            _ => PathBuf::from(path),
        }
    }
}

/// An environment variable of our own process, trimmed; blank counts as unset.
pub fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

/// An on/off environment variable.
pub fn switch(name: &str) -> Option<bool> {
    variable(name).map(|value| matches!(value.to_lowercase().as_str(), "1" | "true" | "yes" | "on"))
}
