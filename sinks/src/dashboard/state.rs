//! What the dashboard knows, and what each key does to it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::mem;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use plugins_api::config::{Config, Edit, FolderRule, RuleMode};
use plugins_api::{
    Action, Approval, Command, Exposure, Liveness, Outcome, Session, SessionKey, Snapshot,
};

use super::dialog::{AfterKey, Dialog};
use super::history::History;

const MESSAGE_SECONDS: i64 = 6;
const PAGE: isize = 10;

pub struct State {
    pub snapshot: Arc<Snapshot>,
    pub config: Arc<Config>,
    pub zone: TimeZone,
    /// Indexes into the snapshot's sessions, in the order shown.
    pub order: Vec<usize>,
    /// `None` until the user picks a row: the first is selected, whichever that is.
    picked: Option<SessionKey>,
    /// The first row in view.
    pub scroll: usize,
    pub histories: HashMap<SessionKey, History>,
    pub dialog: Option<Dialog>,
    message: Option<Message>,
}

/// The answer to the last key.
struct Message {
    outcome: Outcome,
    at: Timestamp,
}

impl State {
    pub fn new(snapshot: Arc<Snapshot>, config: Arc<Config>, zone: TimeZone) -> Self {
        let mut state = Self {
            snapshot: snapshot.clone(),
            config,
            zone,
            order: Vec::new(),
            picked: None,
            scroll: 0,
            histories: HashMap::new(),
            dialog: None,
            message: None,
        };
        state.update(snapshot, Timestamp::now());
        state
    }

    pub fn update(&mut self, snapshot: Arc<Snapshot>, now: Timestamp) {
        let mut old = mem::take(&mut self.histories);
        for session in &snapshot.sessions {
            let mut history = old.remove(&session.key()).unwrap_or_default();
            history.observe(session, now);
            self.histories.insert(session.key(), history);
        }
        // Rank order would reshuffle the rows at every line that an agent writes.
        self.order = (0..snapshot.sessions.len()).collect();
        self.order.sort_by_key(|&index| {
            let session = &snapshot.sessions[index];
            let urgency = (
                !session.needs_you,
                !session.activity.kind.is_working(),
                session.liveness == Liveness::Ended,
            );
            (urgency, Reverse(session.started_at), &session.id)
        });
        self.snapshot = snapshot;
    }

    pub fn rows(&self) -> impl Iterator<Item = &Session> {
        self.order
            .iter()
            .map(|&index| &self.snapshot.sessions[index])
    }

    pub fn selected_row(&self) -> usize {
        let is_picked = |session: &Session| {
            self.picked
                .as_ref()
                .is_some_and(|key| *key == session.key())
        };
        self.rows().position(is_picked).unwrap_or(0)
    }

    pub fn selected(&self) -> Option<&Session> {
        self.rows().nth(self.selected_row())
    }

    pub fn say(&mut self, outcome: Outcome, now: Timestamp) {
        let outcome = outcome.map(|said| {
            if said.is_empty() {
                "saved".into()
            } else {
                said.replace('\n', " ")
            }
        });
        self.message = Some(Message { outcome, at: now });
    }

    pub fn message(&self, now: Timestamp) -> Option<&Outcome> {
        let message = self.message.as_ref()?;
        let is_recent = now.duration_since(message.at).as_secs() < MESSAGE_SECONDS;
        is_recent.then_some(&message.outcome)
    }

    pub fn paste(&mut self, text: &str) {
        if let Some(dialog) = &mut self.dialog {
            dialog.paste(text);
        }
    }

    pub fn press(&mut self, key: KeyEvent, now: Timestamp) -> Option<Command> {
        if key.modifiers.contains(KeyModifiers::CONTROL)
            && !key.modifiers.contains(KeyModifiers::ALT)
        {
            return (key.code == KeyCode::Char('c')).then_some(Command::Quit);
        }
        self.message = None;
        if let Some(dialog) = &mut self.dialog {
            let AfterKey::Close(command) = dialog.press(key.code, &self.snapshot) else {
                return None;
            };
            self.dialog = None;
            return command;
        }
        self.command(key.code).unwrap_or_else(|why_not| {
            self.say(Err(why_not.into()), now);
            None
        })
    }

    /// What a key does while no dialog is open. An error says why it does nothing.
    fn command(&mut self, key: KeyCode) -> Result<Option<Command>, &'static str> {
        let set = |key: &str, on: bool| Command::Edit(Edit::set(key, on));
        let command = match key {
            KeyCode::Char('q' | 'Q') => Command::Quit,
            KeyCode::Char('v') => set("privacy.enabled", !self.snapshot.private),
            KeyCode::Char('m') => set("presence_enabled", self.snapshot.paused),
            KeyCode::Char('n') => set("notifications.enabled", !self.config.notifications.enabled),
            KeyCode::Char('h') => Command::Edit(toggle_hiding(self.require_selected()?)?),
            KeyCode::Enter => Command::Act(Action::focus(self.require_selected()?)),
            _ => {
                self.move_selection(key);
                self.dialog = self.dialog_for(key)?;
                return Ok(None);
            }
        };
        Ok(Some(command))
    }

    fn require_selected(&self) -> Result<&Session, &'static str> {
        self.selected().ok_or("no session is selected")
    }

    fn dialog_for(&self, key: KeyCode) -> Result<Option<Dialog>, &'static str> {
        let dialog = match key {
            KeyCode::Char('a') => Dialog::answer(self.approval_to_answer()?, &self.snapshot),
            KeyCode::Char('s') => Dialog::steer(self.require_selected()?),
            KeyCode::Char('x') => Dialog::interrupt(self.require_selected()?),
            KeyCode::Char('p' | 'P') => Dialog::plan(&self.config),
            KeyCode::Char('?') => Dialog::help(&self.snapshot),
            _ => return Ok(None),
        };
        Ok(Some(dialog))
    }

    /// The selected session's request. Another's is offered only if the selected one is not waiting itself.
    fn approval_to_answer(&self) -> Result<&Approval, &'static str> {
        let approvals = &self.snapshot.approvals;
        if let Some(session) = self.selected() {
            if let Some(own) = approvals
                .iter()
                .find(|approval| approval.session() == session.key())
            {
                return Ok(own);
            }
            if session.needs_you {
                return Err("answer this one in its own terminal: Enter goes there");
            }
        }
        if let Some(first) = approvals.first() {
            return Ok(first);
        }
        self.require_selected()?;
        Err("nothing is waiting for an answer")
    }

    fn move_selection(&mut self, key: KeyCode) {
        let rows = match key {
            KeyCode::Up | KeyCode::Char('k') => -1,
            KeyCode::Down | KeyCode::Char('j') => 1,
            KeyCode::PageUp => -PAGE,
            KeyCode::PageDown => PAGE,
            KeyCode::Home => isize::MIN,
            KeyCode::End => isize::MAX,
            _ => return,
        };
        let last_row = self.order.len().saturating_sub(1);
        let row = self
            .selected_row()
            .saturating_add_signed(rows)
            .min(last_row);
        let picked = self.rows().nth(row).map(Session::key);
        self.picked = picked;
    }
}

/// A rule on a repository's main checkout covers all its worktrees.
fn toggle_hiding(session: &Session) -> Result<Edit, &'static str> {
    let folder = session.folder.as_ref().ok_or("its folder is not known")?;
    let project = folder.checkout.as_ref().unwrap_or(&folder.path).clone();
    Ok(match session.exposure {
        Exposure::Hidden => Edit::RemoveRules(vec![project, folder.path.clone()]),
        _ => Edit::AddRule(FolderRule {
            path: project,
            mode: RuleMode::Hide,
            alias: None,
        }),
    })
}
