//! What the dashboard knows, and what each key does to it.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use plugins_api::config::{Config, Edit, FolderRule, RuleMode};
use plugins_api::{Action, Command, Exposure, Liveness, Outcome, Session, SessionKey, Snapshot};

use super::dialog::{Dialog, Verdict};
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
    message: Option<(Outcome, Timestamp)>,
}

impl State {
    pub fn new(snapshot: Arc<Snapshot>, config: Arc<Config>, zone: TimeZone) -> Self {
        let (order, histories) = Default::default();
        let mut state = Self {
            snapshot: snapshot.clone(),
            config,
            zone,
            order,
            picked: None,
            scroll: 0,
            histories,
            dialog: None,
            message: None,
        };
        state.update(snapshot, Timestamp::now());
        state
    }

    pub fn update(&mut self, snapshot: Arc<Snapshot>, now: Timestamp) {
        let mut old = std::mem::take(&mut self.histories);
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
        self.message = Some((outcome, now));
    }

    pub fn message(&self, now: Timestamp) -> Option<&Outcome> {
        self.message
            .as_ref()
            .filter(|(_, at)| now.duration_since(*at).as_secs() < MESSAGE_SECONDS)
            .map(|(outcome, _)| outcome)
    }

    pub fn paste(&mut self, text: &str) -> Option<Command> {
        self.dialog.as_mut()?.paste(text);
        None
    }

    pub fn press(&mut self, key: KeyEvent, now: Timestamp) -> Option<Command> {
        if key.modifiers.contains(KeyModifiers::CONTROL)
            && !key.modifiers.contains(KeyModifiers::ALT)
        {
            return (key.code == KeyCode::Char('c')).then_some(Command::Quit);
        }
        self.message = None;
        if let Some(dialog) = &mut self.dialog {
            let Verdict::Close(command) = dialog.press(key.code, &self.snapshot) else {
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

    fn command(&mut self, key: KeyCode) -> Result<Option<Command>, &'static str> {
        let set = |key: &str, on: bool| Some(Command::Edit(Edit::set(key, on)));
        let selected = self.selected().ok_or("no session is selected");
        let dialog = match key {
            KeyCode::Char('q' | 'Q') => return Ok(Some(Command::Quit)),
            KeyCode::Char('v') => return Ok(set("privacy.enabled", !self.snapshot.private)),
            KeyCode::Char('m') => return Ok(set("presence_enabled", self.snapshot.paused)),
            KeyCode::Char('n') => {
                return Ok(set(
                    "notifications.enabled",
                    !self.config.notifications.enabled,
                ));
            }
            KeyCode::Enter => return Ok(Some(Command::Act(Action::focus(selected?)))),
            KeyCode::Char('h') => return Ok(Some(Command::Edit(toggle_hiding(selected?)?))),
            KeyCode::Char('a') => {
                let approvals = &self.snapshot.approvals;
                let own = approvals.iter().find(|approval| {
                    selected.is_ok_and(|session| session.id == approval.session_id)
                });
                match own.or(approvals
                    .first()
                    .filter(|_| !selected.is_ok_and(|session| session.needs_you)))
                {
                    Some(approval) => Dialog::answer(approval, &self.snapshot),
                    None if selected?.needs_you => {
                        return Err("answer this one in its own terminal: Enter goes there");
                    }
                    None => return Err("nothing is waiting for an answer"),
                }
            }
            KeyCode::Char('s') => Dialog::steer(selected?),
            KeyCode::Char('x') => Dialog::interrupt(selected?),
            KeyCode::Char('p' | 'P') => Dialog::plan(&self.config),
            KeyCode::Char('?') => Dialog::help(&self.snapshot),
            other => {
                let by = match other {
                    KeyCode::Up | KeyCode::Char('k') => -1,
                    KeyCode::Down | KeyCode::Char('j') => 1,
                    KeyCode::PageUp => -PAGE,
                    KeyCode::PageDown => PAGE,
                    KeyCode::Home => isize::MIN,
                    KeyCode::End => isize::MAX,
                    _ => return Ok(None),
                };
                let row = self
                    .selected_row()
                    .saturating_add_signed(by)
                    .min(self.order.len().saturating_sub(1));
                let picked = self.rows().nth(row).map(Session::key);
                self.picked = picked;
                return Ok(None);
            }
        };
        self.dialog = Some(dialog);
        Ok(None)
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
