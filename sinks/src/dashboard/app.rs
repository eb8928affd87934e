//! The dashboard without its terminal: what it knows, where the user is, and what it asks of the host.

use std::sync::Arc;

use jiff::Timestamp;
use plugins_api::config::Config;
use plugins_api::{Action, Command, Outcome, Session, SessionKey, Snapshot, Task};

use super::Settings;
use super::dialog::Dialog;
use super::panes::{Pane, Panes};
use super::preview::Subject;
use super::state::State;

pub struct App {
    pub state: State,
    pub panes: Panes,
    pub dialog: Option<Dialog>,
    /// The selection follows this session as rows move. Until the user picks one, the first row is selected.
    picked: Option<SessionKey>,
    opened_at: Timestamp,
    last_alert_at: Option<Timestamp>,
}

/// Something asked of the host, named by what its outcome is for.
#[derive(Debug, PartialEq)]
pub enum Request {
    Key(Command),
    Preview(Subject),
    Usage,
}

impl Request {
    pub fn command(&self) -> Command {
        match self {
            Self::Key(command) => command.clone(),
            Self::Preview(subject) => Command::Act(Action {
                session: subject.session.clone(),
                task: Task::Preview,
            }),
            Self::Usage => Command::CountUsage,
        }
    }
}

impl App {
    pub fn new(state: State, snapshot: Arc<Snapshot>, now: Timestamp) -> Self {
        let mut app = Self {
            state,
            panes: Panes::default(),
            dialog: None,
            picked: None,
            opened_at: now,
            last_alert_at: None,
        };
        app.update(snapshot, now);
        app
    }

    pub fn update(&mut self, snapshot: Arc<Snapshot>, now: Timestamp) {
        self.state.update(snapshot, now);
        self.arrange();
    }

    pub fn configure(&mut self, config: Arc<Config>) {
        if !Arc::ptr_eq(&config, &self.state.config) {
            self.state.settings = Settings::of(&config);
            self.state.config = config;
            self.arrange();
        }
    }

    /// Lists the sessions anew. If the picked one is gone, the selection stays where it was.
    fn arrange(&mut self) {
        let state = &mut self.state;
        state
            .inbox
            .arrange(&state.snapshot.sessions, state.settings);
        if let Some(picked) = &self.picked {
            let is_picked = |session: &Session| session.id == picked.id && session.key() == *picked;
            let row = state.rows().position(is_picked);
            self.select(row.unwrap_or(self.panes[Pane::Sessions].row));
        }
    }

    pub fn set_filter(&mut self, filter: String) {
        let is_narrowing = !filter.is_empty();
        self.state.inbox.filter = filter;
        if is_narrowing {
            self.picked = None;
            self.panes[Pane::Sessions].row = 0;
        }
        self.arrange();
    }

    pub fn selected(&self) -> Option<&Session> {
        self.state.row(self.panes[Pane::Sessions].row)
    }

    pub fn select(&mut self, row: usize) {
        let last = self.state.inbox.order.len().saturating_sub(1);
        self.panes[Pane::Sessions].row = row.min(last);
        let picked = self.selected().map(Session::key);
        if picked != self.picked {
            self.panes[Pane::Preview].row = 0;
        }
        self.picked = picked;
    }

    /// What the screen lacks and has not been asked for yet.
    pub fn wanted(&mut self, now: Timestamp) -> Vec<Request> {
        let mut requests = Vec::from_iter(self.wanted_preview().map(Request::Preview));
        let today = self.state.today(now);
        let snapshot = &self.state.snapshot;
        if snapshot.scanned && self.state.spending.ask(&snapshot.sessions, now, today) {
            requests.push(Request::Usage);
        }
        requests
    }

    fn wanted_preview(&mut self) -> Option<Subject> {
        if !self.state.settings.previews || !self.panes.is_drawn(Pane::Preview) {
            return None;
        }
        let session = self.selected()?.clone();
        if self.state.approval_of(&session).is_some() {
            return None;
        }
        self.state.preview.ask(&session)
    }

    pub fn receive(&mut self, request: Request, outcome: Outcome, now: Timestamp) {
        match request {
            Request::Key(_) => self.state.say(outcome, now),
            Request::Preview(subject) => self.state.preview.receive(subject, outcome),
            Request::Usage => self.state.spending.receive(outcome),
        }
    }

    /// Whether to ring the bell. It is true once for each alert raised since the dashboard opened.
    pub fn take_alert(&mut self) -> bool {
        let Some(at) = self.state.snapshot.last_alert_at else {
            return false;
        };
        let is_new = self.last_alert_at.replace(at) != Some(at) && at >= self.opened_at;
        is_new && self.state.config.notifications.enabled
    }
}
