//! The contract of a sink. Privacy is the type parameter: a public sink is handed [`Public`] and nothing else.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};

use crate::config::{Config, Edit, extract};
use crate::{
    Action, Alert, Check, Context, Delivery, Info, PublicView, Section, SessionKey, Snapshot,
};

/// Something that shows sessions.
///
/// Each sink has a thread of its own. After an error or a panic the host creates a new one after a pause.
#[async_trait(?Send)]
pub trait Sink<Port> {
    /// Runs until the port's feed ends, then tidies up. Exit waits about half a second for that.
    async fn run(&mut self, port: Port) -> Result<()>;

    /// Rows for `doctor`, asked of a sink that is not running.
    async fn check(&mut self) -> Vec<Check> {
        Vec::new()
    }
}

/// Something that delivers alerts.
///
/// The host decides what is sent and when, remembers what was, and retries. It makes one call at a time, on the sink's
/// own thread, and drops a call that is under way at exit.
#[async_trait(?Send)]
pub trait AlertSink {
    /// Makes one attempt, which has a time limit.
    async fn send(&self, alert: &Alert) -> Result<(), Undelivered>;

    /// Takes back an alert that was sent and no longer stands, where the service can.
    async fn clear(&self, _id: &str) -> Result<(), Undelivered> {
        Ok(())
    }

    /// A row for `doctor`. It sends no alert.
    async fn check(&self) -> Check;
}

#[derive(Debug)]
pub struct Undelivered {
    /// It is logged and stored, so it holds no address or token.
    pub reason: String,
    pub retry: Retry,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Retry {
    Soon,
    /// The service wants nothing for this long.
    After(Duration),
    /// This alert is given up, and the next one is tried.
    No,
    /// Nothing more may be sent with these settings.
    Never,
}

/// The newest view. A slow sink skips some views and delays nobody.
pub struct Feed<View> {
    views: watch::Receiver<Arc<View>>,
    stop: watch::Receiver<bool>,
}

impl<View> Clone for Feed<View> {
    fn clone(&self) -> Self {
        Self {
            views: self.views.clone(),
            stop: self.stop.clone(),
        }
    }
}

impl<View> Feed<View> {
    pub fn new(mut views: watch::Receiver<Arc<View>>, stop: watch::Receiver<bool>) -> Self {
        views.mark_changed();
        Self { views, stop }
    }

    /// The next view not yet seen, or `None` when the sink must stop. Cancel-safe.
    pub async fn next(&mut self) -> Option<Arc<View>> {
        tokio::select! {
            biased;
            _ = self.stop.wait_for(|&stop| stop) => None,
            changed = self.views.changed() => changed.ok().map(|()| self.views.borrow_and_update().clone()),
        }
    }

    pub fn latest(&self) -> Arc<View> {
        self.views.borrow().clone()
    }
}

/// All that a running public sink can reach.
pub struct Public {
    pub feed: Feed<PublicView>,
    /// Says how the card fares; `None` while this sink has no card to show.
    pub delivery: Box<dyn Fn(Option<Delivery>)>,
    /// Whether the config file has been saved since a view was made. A sink that holds a card back asks before it
    /// sends it, and waits for the next view if so.
    pub is_outdated: Box<dyn Fn(&PublicView) -> bool>,
}

/// All that a public sink is created from. The host restarts the sink when any of it changes.
#[derive(Clone, Debug, PartialEq)]
pub struct PublicSettings {
    pub cli_application: String,
    pub desktop_application: String,
    pub socket: Option<String>,
    /// Whether the user chose an application or an image of their own.
    pub own_art: bool,
    name: &'static str,
    section: Value,
}

impl PublicSettings {
    pub fn new(config: &Config, name: &'static str) -> Self {
        Self {
            cli_application: config.discord_client_id.0.clone(),
            desktop_application: config.discord_client_id_desktop.0.clone(),
            socket: config.discord.socket.clone(),
            own_art: config.has_own_art(),
            name,
            section: config.raw_section(name),
        }
    }

    /// This sink's `plugins.<name>` section.
    pub fn section<T: DeserializeOwned>(&self) -> Result<T> {
        extract(&format!("plugins.{}", self.name), &self.section)
    }
}

/// What a running local sink can reach.
#[derive(Clone)]
pub struct Local {
    pub feed: Feed<Snapshot>,
    pub commands: mpsc::UnboundedSender<Order>,
}

pub type Order = (Command, oneshot::Sender<Outcome>);

/// What happened, in words for the user.
pub type Outcome = Result<String, String>;

#[derive(Clone, Debug, PartialEq)]
pub enum Command {
    Quit,
    /// Another instance asks for presence.
    Yield,
    Edit(Edit),
    Act(Action),
    /// Starts the source of this name, which runs [on demand](crate::Reach::OnDemand).
    StartSource(String),
    /// The user has seen that the session is done or has failed.
    MarkSeen(SessionKey),
    /// Gives what `usage --json --by day,agent,project,model` prints: the last 30 days, counted now.
    CountUsage,
}

impl Local {
    pub fn ask(&self, command: Command) -> impl Future<Output = Outcome> + use<> {
        let (reply, outcome) = oneshot::channel();
        self.commands.send((command, reply)).ok();
        async {
            outcome
                .await
                .unwrap_or_else(|_| Err("the program is stopping".into()))
        }
    }
}

/// The ways in which the one foreground loop runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Dashboard,
    Headless,
    Service,
    Wrapper,
    Demo,
    /// For what draws on the terminal under `Dashboard` and `Demo`. It goes on when another instance takes over.
    Screen,
}

pub type CreatePublic = fn(&PublicSettings) -> Result<Box<dyn Sink<Public>>>;
pub type CreateLocal = fn(&Context) -> Result<Box<dyn Sink<Local>>>;
pub type CreateDesktop = fn() -> Box<dyn AlertSink>;
/// Gives `None` until the sink is set up.
pub type CreateAway = fn(&PublicSettings) -> Result<Option<Box<dyn AlertSink>>>;

/// Constructors validate, and never connect.
#[derive(Clone, Copy)]
pub enum Audience {
    Public(CreatePublic),
    Local(CreateLocal),
    Alerts(Recipient),
}

#[derive(Clone, Copy)]
pub enum Recipient {
    /// Gets each alert at once, in the words of the user's own screen, while `notifications.enabled` is on.
    Desktop(CreateDesktop),
    /// Public. Gets an alert that still stands after `notifications.away_seconds`.
    Away(CreateAway),
}

/// Registers a sink: `inventory::submit! { SinkPlugin::new(…) }`.
pub struct SinkPlugin {
    pub info: Info,
    pub modes: &'static [Mode],
    pub audience: Audience,
}

impl SinkPlugin {
    const REAL_MODES: &[Mode] = &[
        Mode::Dashboard,
        Mode::Headless,
        Mode::Service,
        Mode::Wrapper,
    ];

    /// A sink whose output other people may see.
    pub const fn new(name: &'static str, about: &'static str, create: CreatePublic) -> Self {
        Self::of(name, about, Audience::Public(create))
    }

    /// A sink whose output stays on this machine, with this user.
    pub const fn local(name: &'static str, about: &'static str, create: CreateLocal) -> Self {
        Self::of(name, about, Audience::Local(create))
    }

    pub const fn alerts(name: &'static str, about: &'static str, recipient: Recipient) -> Self {
        Self::of(name, about, Audience::Alerts(recipient))
    }

    const fn of(name: &'static str, about: &'static str, audience: Audience) -> Self {
        Self {
            info: Info {
                name,
                about,
                section: None,
            },
            modes: Self::REAL_MODES,
            audience,
        }
    }

    pub const fn settings<T: JsonSchema + DeserializeOwned>(mut self) -> Self {
        self.info.section = Some(Section::of::<T>());
        self
    }

    pub const fn only_in(mut self, modes: &'static [Mode]) -> Self {
        self.modes = modes;
        self
    }
}

inventory::collect!(SinkPlugin);
