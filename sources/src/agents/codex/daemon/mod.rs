//! Codex's app-server daemon, which alone knows that a thread waits for an approval, and takes the answer.
//!
//! Five rules keep us harmless:
//! 1. We give the one client name that does not become the originator of the user's sessions ([`protocol`], [`gate`]).
//! 2. We answer a request only when the user has chosen to. Even an error reply would refuse it ([`client`]).
//! 3. We join a thread only while it is active; joining an unloaded one could start the model ([`observer`]).
//! 4. We leave it as soon as it is not, or it would stay loaded and locked ([`observer`]).
//! 5. All that we knew goes with the connection, and we never start or stop a daemon (here).

mod approval;
mod client;
mod description;
pub mod gate;
mod observer;
pub mod protocol;
mod threads;

use std::future::pending;
use std::path::Path;
use std::time::Duration;

use anyhow::{Error, Result, bail};
use async_trait::async_trait;
use client::{Closed, DaemonClient};
use gate::{Admission, Gate};
use kit::backoff::Backoff;
use kit::folder::Folders;
use kit::process::Table;
use kit::wake::{Changes, Interest, Waker, until};
use plugins_api::{AccountId, Action, ActionKind, Check, Context, Report, Source, SourcePlugin};
use protocol::VERIFIED_DAEMONS;
use tokio::time::Instant;

use crate::agents::codex;
use crate::engine::focus;

const BACKOFF: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(30));
/// After a connection that has lasted this long, the pauses start short again.
const STABLE_CONNECTION: Duration = Duration::from_secs(30);

inventory::submit! {
    SourcePlugin::new("daemon", "Waits and approvals from Codex's app-server daemon", create)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    Ok(Box::new(Daemon::new(context)))
}

pub struct Daemon {
    account: AccountId,
    gate: Gate,
    client: Option<DaemonClient>,
    why_not_connected: Check,
    backoff: Backoff,
    retry_at: Option<Instant>,
    waker: Waker,
    folders: Folders,
    table: Table,
    /// The last report was made before the daemon had told us everything.
    partial: bool,
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension()
        .is_some_and(|extension| extension == wanted)
}

impl Daemon {
    pub fn new(context: &Context) -> Self {
        let is_relevant = |path: &Path| {
            ["sock", "pid", "lock"]
                .iter()
                .any(|wanted| has_extension(path, wanted))
        };
        Self {
            account: AccountId::new(&codex::ID, &context.codex_home),
            gate: Gate::new(context),
            client: None,
            why_not_connected: Check::info("not connected"),
            backoff: BACKOFF,
            retry_at: None,
            waker: Waker::new(context.timing, Interest::Saves, is_relevant),
            folders: Folders::default(),
            table: Table::new(None),
            partial: false,
        }
    }

    async fn connect(&mut self) {
        let daemon = match self.gate.admit(&mut self.table) {
            Admission::Connect(daemon) => daemon,
            Admission::Wait(reason) => return self.stay_disconnected(reason),
        };
        match DaemonClient::open(&daemon).await {
            Ok(Some(client)) if client.shows_our_name() => {
                let reason = self.gate.bar(&daemon);
                self.stay_disconnected(reason);
            }
            Ok(Some(client)) => {
                log::debug!("daemon: connected to version {}", client.version());
                self.client = Some(client);
            }
            Ok(None) => self.stay_disconnected(gate::not_running()),
            Err(error) => self.disconnect(&error),
        }
    }

    fn stay_disconnected(&mut self, reason: Check) {
        if reason != self.why_not_connected {
            log::debug!("daemon: no sessions are listed: {}", reason.message);
        }
        self.why_not_connected = reason;
    }

    /// Rollouts and hooks take over at once, since the next report claims nothing.
    fn disconnect(&mut self, error: &Error) {
        if let Some(client) = self.client.take()
            && client.opened_at.elapsed() > STABLE_CONNECTION
        {
            self.backoff.reset();
        }
        let pause = self.backoff.next_pause();
        self.retry_at = Some(Instant::now() + pause);
        // The error is left to `doctor`, since it may quote what the daemon sent.
        log::debug!(
            "daemon: no sessions are listed: the connection has failed; next try in {pause:?}"
        );
        self.why_not_connected = if error.is::<Closed>() {
            gate::not_running()
        } else {
            Check::warning(
                format!("cannot observe Codex's daemon: {error:#}"),
                "it is retried by itself; `audit` checks the protocol",
            )
        };
    }

    fn report(&mut self) -> Report {
        let Some(client) = &mut self.client else {
            let mut report = Report::default();
            if self.why_not_connected.failed() {
                report.problems.push(self.why_not_connected.clone());
            }
            return report;
        };
        let observer = &mut client.observer;
        observer.threads.find_terminals(&mut self.table);
        Report {
            partial: !observer.is_settled(),
            ..observer.threads.report(&self.account, &mut self.folders)
        }
    }

    fn on_files_changed(&mut self, changes: &Changes) {
        self.folders.forget_all();
        // A new daemon is not kept waiting for what the old one did.
        if changes.paths.iter().any(|path| has_extension(path, "sock")) {
            self.retry_at = None;
        }
    }

    /// The state of the connection, as one row.
    pub fn health(&self) -> Check {
        match &self.client {
            None => self.why_not_connected.clone(),
            Some(client) if VERIFIED_DAEMONS.contains(&client.version()) => {
                Check::ok(format!("connected to Codex's daemon {}", client.version()))
            }
            Some(client) => Check::info(format!(
                "connected to Codex's daemon {}, a version that is unverified; `audit` checks it",
                client.version()
            )),
        }
    }
}

#[async_trait(?Send)]
impl Source for Daemon {
    async fn read(&mut self) -> Result<Report> {
        self.retry_at.take_if(|at| *at <= Instant::now());
        if self.client.is_none() && self.retry_at.is_none() {
            self.connect().await;
        }
        if let Some(client) = &mut self.client
            && let Err(error) = client.send_due().await
        {
            self.disconnect(&error);
        }
        let report = self.report();
        self.partial = report.partial;
        Ok(report)
    }

    async fn changed(&mut self) -> Result<()> {
        self.waker.watch(self.gate.folders(), Vec::new());
        self.waker.watch_exits(
            self.client
                .iter()
                .flat_map(|client| client.observer.threads.terminals()),
        );
        let due = self
            .client
            .as_ref()
            .map_or(self.retry_at, |client| client.observer.next_due());
        let received = async {
            match &mut self.client {
                Some(client) => client.listen().await,
                None => pending().await,
            }
        };
        tokio::select! {
            received = received => {
                if let Err(error) = received {
                    self.disconnect(&error);
                }
            }
            changes = self.waker.wait(), if !self.partial => self.on_files_changed(&changes),
            () = until(due) => {}
        }
        Ok(())
    }

    async fn act(&mut self, action: &Action) -> Result<String> {
        if action.kind() == ActionKind::Focus {
            return focus::act(action, &mut self.table).await;
        }
        let Some(client) = &mut self.client else {
            bail!(
                "only Codex's daemon can do that: {}",
                self.why_not_connected.message
            );
        };
        client.perform(action).await.unwrap_or_else(|error| {
            self.disconnect(&error);
            Err(error.context("the daemon did not confirm it, and it was not sent again"))
        })
    }

    async fn check(&mut self, _: &Report) -> Vec<Check> {
        vec![self.health()]
    }
}

#[cfg(test)]
mod tests;
