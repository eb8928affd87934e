//! One host: a task that keeps connecting to it, and the last thing that it said.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::rc::Rc;
use std::time::Duration;

use kit::backoff::Backoff;
use kit::{label, text};
use plugins_api::{Check, Claim, Level, Report};
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

use super::connection::{Destination, Query};

const NAMED_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(30));
/// Most peers of a tailnet run no agent, and should seldom be bothered.
const PEER_BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(900));
/// After a connection that has lasted this long, the pauses start short again.
const STABLE_CONNECTION: Duration = Duration::from_secs(30);
/// How long a one-shot command waits for a host's first answer.
const FIRST_ANSWER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq)]
pub enum HostKind {
    /// The user has listed it in `remote.hosts`.
    Named,
    TailnetPeer,
}

enum State {
    NoAnswerYet,
    Answered(Vec<Claim>),
    Failed(String),
}

pub struct Host {
    name: String,
    kind: HostKind,
    pub query: Query,
    state: Rc<RefCell<State>>,
    first_answer_due: Instant,
    /// Dropping it ends the connection.
    _task: JoinSet<()>,
}

impl Host {
    /// `changed` is notified at each answer and each failure.
    pub fn connect(
        destination: Destination,
        kind: HostKind,
        query: Query,
        changed: Rc<Notify>,
    ) -> Self {
        let name = destination.host.clone();
        let state = Rc::new(RefCell::new(State::NoAnswerYet));
        let follower = Follower {
            destination,
            query: query.clone(),
            state: state.clone(),
            changed,
        };
        let mut task = JoinSet::new();
        task.spawn_local(follower.run(match kind {
            HostKind::Named => NAMED_BACKOFF,
            HostKind::TailnetPeer => PEER_BACKOFF,
        }));
        Self {
            name,
            kind,
            query,
            state,
            first_answer_due: Instant::now() + FIRST_ANSWER,
            _task: task,
        }
    }

    /// Until when its first answer is waited for, if it still is.
    pub fn awaited_until(&self) -> Option<Instant> {
        let is_silent = matches!(*self.state.borrow(), State::NoAnswerYet);
        (is_silent && Instant::now() < self.first_answer_due).then_some(self.first_answer_due)
    }

    pub fn add_to(&self, report: &mut Report) {
        match &*self.state.borrow() {
            State::Answered(claims) => {
                report.sessions.extend(claims.iter().cloned());
                report.problems.extend(self.rules_problem(claims));
            }
            State::NoAnswerYet if self.awaited_until().is_some() => report.partial = true,
            State::NoAnswerYet => report
                .problems
                .push(self.connection_problem("no answer yet")),
            State::Failed(error) => report.problems.push(self.connection_problem(error)),
        }
    }

    /// A row for `doctor`, if the host answers.
    pub fn check(&self) -> Option<Check> {
        let State::Answered(claims) = &*self.state.borrow() else {
            return None;
        };
        let sessions = label::count(claims.len() as u64, "session");
        Some(Check::ok(format!("{}: {sessions}", self.name)))
    }

    fn connection_problem(&self, error: &str) -> Check {
        let name = &self.name;
        let mut check = Check::warning(
            format!("{name}: {}", text::line(error)),
            format!(
                "check that `ssh {name} codex-discord-presence sessions` works without a prompt"
            ),
        );
        if self.kind == HostKind::TailnetPeer {
            check.level = Level::Info;
        }
        check
    }

    fn rules_problem(&self, claims: &[Claim]) -> Option<Check> {
        let rules = self.query.rules.as_ref()?;
        if rules.is_empty() || claims.iter().all(|claim| claim.verdict.is_some()) {
            return None;
        }
        let name = &self.name;
        Some(Check::warning(
            format!("{name}: it cannot check your folder rules, so its sessions are private"),
            "install this version of codex-discord-presence there",
        ))
    }
}

struct Follower {
    destination: Destination,
    query: Query,
    state: Rc<RefCell<State>>,
    changed: Rc<Notify>,
}

impl Follower {
    async fn run(self, mut backoff: Backoff) {
        let host = &self.destination.host;
        loop {
            let began = Instant::now();
            let stream = self
                .destination
                .stream(&self.query, |claims| self.on_reply(claims));
            let Err(error) = stream.await;
            let before = self.state.replace(State::Failed(format!("{error:#}")));
            self.changed.notify_one();
            if matches!(before, State::Answered(_)) && began.elapsed() > STABLE_CONNECTION {
                backoff.reset();
            }
            let pause = backoff.next_pause();
            log::debug!("ssh: {host}: no sessions are listed: {error:#}; next try in {pause:?}");
            sleep(pause).await;
        }
    }

    fn on_reply(&self, claims: Vec<Claim>) {
        let host = &self.destination.host;
        let now = ids(&claims);
        match &*self.state.borrow() {
            State::Answered(before) if ids(before) == now => {}
            _ => log::debug!("ssh: {host}: it lists the sessions {now:?}"),
        }
        self.state.replace(State::Answered(claims));
        self.changed.notify_one();
    }
}

fn ids(claims: &[Claim]) -> BTreeSet<&str> {
    claims.iter().map(|claim| claim.id.as_str()).collect()
}
