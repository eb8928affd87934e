//! Codex's app-server daemon, which alone knows that a thread waits for an approval, and takes the answer.
//!
//! Five rules keep us harmless:
//! 1. We give the one client name that does not become the originator of the user's sessions ([`protocol`], [`gate`]).
//! 2. We answer a request only when the user has chosen to. Even an error reply would refuse it ([`link`]).
//! 3. We join a thread only while it is active; joining an unloaded one could start the model ([`observer`]).
//! 4. We leave it as soon as it is not, or it would stay loaded and locked ([`observer`]).
//! 5. All that we knew goes with the connection, and we never start or stop a daemon (here).

mod approval;
pub mod gate;
mod link;
mod observer;
pub mod protocol;
mod threads;

use std::time::Duration;

use anyhow::{Result, anyhow};
use async_trait::async_trait;
use gate::{Gate, Verdict};
use kit::folder::Folders;
use kit::process::Table;
use kit::wake::{Interest, Waker, until};
use link::Link;
use plugins_api::{AccountId, Action, ActionKind, Check, Context, Report, Source, SourcePlugin};
use tokio::time::Instant;

/// The daemon versions whose messages a fixture replays, and that the end-to-end script shows us harmless to.
pub const VERIFIED_DAEMONS: [&str; 1] = ["0.177.4"];
const FIRST_BACKOFF: Duration = Duration::from_millis(100);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);

inventory::submit! {
    SourcePlugin::new("daemon", "Waits and approvals from Codex's app-server daemon", |context| Ok(Box::new(Daemon::new(context))))
}

pub struct Daemon {
    account: AccountId,
    gate: Gate,
    link: Option<Link>,
    /// Why there is no link.
    absence: Check,
    backoff: Duration,
    retry_at: Option<Instant>,
    waker: Waker,
    folders: Folders,
    table: Table,
    partial: bool,
}

impl Daemon {
    pub fn new(context: &Context) -> Self {
        let telling = |path: &std::path::Path| {
            path.extension().is_some_and(|extension| {
                ["sock", "pid", "lock"].iter().any(|own| extension == *own)
            })
        };
        Self {
            account: AccountId::new(&super::ID, &context.codex_home),
            gate: Gate::new(context),
            link: None,
            absence: Check::info("not connected"),
            backoff: FIRST_BACKOFF,
            retry_at: None,
            waker: Waker::new(context.timing, Interest::Saves, telling),
            folders: Folders::default(),
            table: Table::new(None),
            partial: false,
        }
    }

    async fn connect(&mut self) {
        let daemon = match self.gate.verdict(&mut self.table) {
            Verdict::Connect(daemon) => daemon,
            Verdict::Wait(reason) => return self.absence = reason,
        };
        match Link::open(&daemon).await {
            Ok(Some(link)) if link.shows_our_name() => self.absence = self.gate.bar(&daemon),
            Ok(Some(link)) => self.link = Some(link),
            Ok(None) => self.absence = gate::not_running(),
            Err(error) => self.lose(&error),
        }
    }

    /// Rollouts and hooks take over at once, since the next report claims nothing.
    fn lose(&mut self, error: &anyhow::Error) {
        if self
            .link
            .take()
            .is_some_and(|link| link.opened.elapsed() > LONGEST_BACKOFF)
        {
            self.backoff = FIRST_BACKOFF;
        }
        self.retry_at = Some(Instant::now() + self.backoff);
        self.backoff = (self.backoff * 2).min(LONGEST_BACKOFF);
        self.absence = match error.is::<link::Closed>() {
            true => gate::not_running(),
            false => Check::warning(
                format!("cannot observe Codex's daemon: {error:#}"),
                "it is retried by itself; `audit` checks the protocol",
            ),
        };
    }

    /// The state of the connection, as one row.
    pub fn health(&self) -> Check {
        match &self.link {
            None => self.absence.clone(),
            Some(link) if VERIFIED_DAEMONS.contains(&link.version()) => {
                Check::ok(format!("connected to Codex's daemon {}", link.version()))
            }
            Some(link) => Check::info(format!(
                "connected to Codex's daemon {}, a version that is unverified; `audit` checks it",
                link.version()
            )),
        }
    }
}

#[async_trait(?Send)]
impl Source for Daemon {
    async fn read(&mut self) -> Result<Report> {
        self.retry_at.take_if(|at| *at <= Instant::now());
        if self.link.is_none() && self.retry_at.is_none() {
            self.connect().await;
        }
        if let Some(link) = &mut self.link
            && let Err(error) = link.send_due().await
        {
            self.lose(&error);
        }
        let report = match &mut self.link {
            Some(link) => {
                link.observer.threads.find_terminals(&mut self.table);
                Report {
                    partial: !link.observer.is_settled(),
                    ..link
                        .observer
                        .threads
                        .report(&self.account, &mut self.folders)
                }
            }
            None => Report {
                problems: Some(self.absence.clone())
                    .filter(Check::failed)
                    .into_iter()
                    .collect(),
                ..Report::default()
            },
        };
        self.partial = report.partial;
        Ok(report)
    }

    async fn changed(&mut self) -> Result<()> {
        self.waker
            .watch(self.gate.folders(self.link.is_some()), Vec::new());
        self.waker.watch_exits(
            self.link
                .iter()
                .flat_map(|link| link.observer.threads.terminals()),
        );
        let due = self
            .link
            .as_ref()
            .map_or(self.retry_at, |link| link.observer.next_due());
        let heard = async {
            match &mut self.link {
                Some(link) => link.listen().await,
                None => std::future::pending().await,
            }
        };
        tokio::select! {
            heard = heard => heard.unwrap_or_else(|error| self.lose(&error)),
            changes = self.waker.wait(), if !self.partial => {
                self.folders.forget_all();
                // A new daemon is not kept waiting for what the old one did.
                self.retry_at.take_if(|_| changes.paths.iter().any(|path| path.extension().is_some_and(|extension| extension == "sock")));
            }
            () = until(due) => {}
        }
        Ok(())
    }

    async fn act(&mut self, action: &Action) -> Result<String> {
        if action.kind() == ActionKind::Focus {
            return crate::engine::focus::act(action, &mut self.table).await;
        }
        let Some(link) = &mut self.link else {
            return Err(anyhow!(
                "only Codex's daemon can do that: {}",
                self.absence.message
            ));
        };
        link.perform(action).await.unwrap_or_else(|error| {
            self.lose(&error);
            Err(error.context("the daemon did not confirm it, and it was not sent again"))
        })
    }

    async fn check(&mut self, _: &Report) -> Vec<Check> {
        vec![self.health()]
    }
}

#[cfg(test)]
mod tests;
