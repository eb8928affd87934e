//! What each key, click and paste does.

use crossterm::event::{Event, KeyCode, KeyEvent, MouseButton, MouseEvent, MouseEventKind};
use jiff::Timestamp;
use kit::text;
use plugins_api::config::{Edit, FolderRule, RuleMode};
use plugins_api::{Action, Approval, Attention, Command, Exposure, Session};
use ratatui::layout::Position;

use super::app::App;
use super::dialog::{AfterKey, Answer, Dialog, Menu, Prompt, help};
use super::input::is_control;
use super::panes::{Pane, Tab, Target};
use super::switches;

const LONGEST_FILTER: usize = 100;

/// An error says why a key does nothing.
type Pressed = Result<Option<Command>, &'static str>;

impl App {
    pub fn handle(&mut self, event: Event, now: Timestamp) -> Option<Command> {
        let pressed = match event {
            Event::Key(key) => self.press(key),
            Event::Mouse(mouse) => self.point(mouse),
            Event::Paste(pasted) => {
                self.paste(&pasted);
                Ok(None)
            }
            _ => Ok(None),
        };
        pressed.unwrap_or_else(|why_not| {
            self.state.say(Err(why_not.into()), now);
            None
        })
    }

    fn paste(&mut self, pasted: &str) {
        if let Some(dialog) = &mut self.dialog {
            dialog.paste(pasted);
        } else if self.state.is_filtering {
            self.extend_filter(&text::line(pasted));
        }
    }

    fn press(&mut self, key: KeyEvent) -> Pressed {
        if is_control(key) {
            return Ok((key.code == KeyCode::Char('c')).then_some(Command::Quit));
        }
        self.state.clear_message();
        if let Some(dialog) = &mut self.dialog {
            let after = dialog.press(key.code, &self.state.snapshot);
            return Ok(self.follow(after));
        }
        if self.state.is_filtering {
            self.edit_filter(key.code);
            return Ok(None);
        }
        if self.move_in(self.panes.focus, key.code) {
            return Ok(None);
        }
        self.press_anywhere(key.code)
    }

    fn follow(&mut self, after: AfterKey) -> Option<Command> {
        match after {
            AfterKey::Stay => {}
            AfterKey::Close => self.dialog = None,
            AfterKey::Open(next) => self.dialog = Some(*next),
            AfterKey::Send(command) => {
                self.dialog = None;
                return Some(command);
            }
        }
        None
    }

    /// The keys that mean the same on every tab.
    fn press_anywhere(&mut self, key: KeyCode) -> Pressed {
        let (snapshot, config) = (&self.state.snapshot, &self.state.config);
        let [left, right] = self.panes.focus.tab().panes();
        match key {
            KeyCode::Char('q' | 'Q') => return Ok(Some(Command::Quit)),
            KeyCode::Char('v') => return edit(switches::privacy_mode(snapshot).flip),
            KeyCode::Char('m') => return edit(switches::publishing(snapshot).flip),
            KeyCode::Char('n') => {
                let is_on = config.notifications.enabled;
                return edit(Edit::set("notifications.enabled", !is_on));
            }
            KeyCode::Char('p' | 'P') => self.dialog = Some(Dialog::Menu(Menu::plan(config))),
            KeyCode::Char('?') => self.dialog = Some(help(snapshot)),
            KeyCode::Char('a') => {
                let answer = Answer::new(self.approval_to_answer()?, snapshot);
                self.dialog = Some(Dialog::Answer(answer));
            }
            KeyCode::Char('1') => self.open(Tab::Sessions),
            KeyCode::Char('2') => self.open(Tab::Usage),
            KeyCode::Char('3') => self.open(Tab::Discord),
            KeyCode::Char('/') => {
                self.open(Tab::Sessions);
                self.state.is_filtering = true;
            }
            KeyCode::Tab => self.select_next_waiting()?,
            KeyCode::Left => self.panes.focus = left,
            KeyCode::Right if self.panes.is_drawn(right) || right != Pane::Preview => {
                self.panes.focus = right;
            }
            _ => return self.press_in_tab(key),
        }
        Ok(None)
    }

    fn press_in_tab(&mut self, key: KeyCode) -> Pressed {
        match (self.panes.focus.tab(), key) {
            (Tab::Sessions, _) => return self.press_on_session(key),
            (Tab::Usage, KeyCode::Char('t')) => self.state.measure = self.state.measure.other(),
            (Tab::Usage, KeyCode::Char('r')) => self.state.spending.count_again(),
            (Tab::Discord, KeyCode::Enter | KeyCode::Char(' ')) => return self.change_setting(),
            (_, KeyCode::Esc) => self.open(Tab::Sessions),
            _ => {}
        }
        Ok(None)
    }

    fn press_on_session(&mut self, key: KeyCode) -> Pressed {
        let session = self.selected().ok_or("no session is selected");
        match key {
            KeyCode::Enter => return Ok(Some(Command::Act(Action::focus(session?)))),
            KeyCode::Char('h') => return edit(toggle_hiding(session?)?),
            KeyCode::Char('d') => {
                let command = mark_seen(session?)?;
                // The row is about to drop down the list, and the user wants the next one.
                self.select(self.panes[Pane::Sessions].row + 1);
                return Ok(Some(command));
            }
            KeyCode::Char('s') => self.dialog = Some(Dialog::Prompt(Prompt::steer(session?))),
            KeyCode::Char('x') => self.dialog = Some(Dialog::Prompt(Prompt::interrupt(session?))),
            KeyCode::Esc if self.panes.focus == Pane::Preview => self.open(Tab::Sessions),
            KeyCode::Esc => self.set_filter(String::new()),
            _ => {}
        }
        Ok(None)
    }

    fn change_setting(&mut self) -> Pressed {
        let (snapshot, config) = (&self.state.snapshot, &self.state.config);
        let row = self.panes[self.panes.focus].row;
        if self.panes.focus == Pane::Switches {
            let switch = switches::all(snapshot, config).into_iter().nth(row);
            return Ok(switch.map(|switch| Command::Edit(switch.flip)));
        }
        self.dialog = Some(match config.privacy.projects.get(row) {
            Some(rule) => Dialog::Menu(Menu::existing_rule(rule)),
            None => Dialog::Prompt(Prompt::rule_folder()),
        });
        Ok(None)
    }

    fn open(&mut self, tab: Tab) {
        [self.panes.focus, _] = tab.panes();
    }

    /// Returns whether the key is one that moves.
    fn move_in(&mut self, pane: Pane, key: KeyCode) -> bool {
        let moves = self.panes[pane].press(key);
        if moves && pane == Pane::Sessions {
            self.select(self.panes[pane].row);
        }
        moves
    }

    fn edit_filter(&mut self, key: KeyCode) {
        match key {
            KeyCode::Char(c) => self.extend_filter(&c.to_string()),
            KeyCode::Backspace => {
                let mut filter = self.state.inbox.filter.clone();
                filter.pop();
                self.set_filter(filter);
            }
            KeyCode::Enter => {
                self.state.is_filtering = false;
                self.select(self.panes[Pane::Sessions].row);
            }
            KeyCode::Esc => {
                self.state.is_filtering = false;
                self.set_filter(String::new());
            }
            _ => _ = self.move_in(Pane::Sessions, key),
        }
    }

    fn extend_filter(&mut self, more: &str) {
        let filter = self.state.inbox.filter.chars().chain(more.chars());
        self.set_filter(filter.take(LONGEST_FILTER).collect());
    }

    /// Goes round the sessions that need the user or, if none does, those that are done. No filter hides one.
    fn select_next_waiting(&mut self) -> Result<(), &'static str> {
        let sessions = &self.state.snapshot.sessions;
        let is_any_needy = sessions.iter().any(|session| session.needs_you);
        let is_waiting =
            |session: &Session| session.needs_you || !is_any_needy && session.attention.is_some();
        let waiting = sessions
            .iter()
            .filter(|session| is_waiting(session))
            .count();
        if waiting == 0 {
            return Err("no session needs you");
        }
        if self
            .state
            .rows()
            .filter(|session| is_waiting(session))
            .count()
            < waiting
        {
            self.set_filter(String::new());
        }
        // They are at the top of the list.
        let next = self.panes[Pane::Sessions].row + 1;
        let is_in_sight = self.panes.focus.tab() == Tab::Sessions;
        self.select(if is_in_sight && next < waiting {
            next
        } else {
            0
        });
        self.open(Tab::Sessions);
        Ok(())
    }

    /// The selected session's request. Another's is offered only if the selected one is not asking itself.
    fn approval_to_answer(&self) -> Result<&Approval, &'static str> {
        if let Some(session) = self.selected() {
            if let Some(own) = self.state.approval_of(session) {
                return Ok(own);
            }
            if session.attention.is_some_and(Attention::is_request) {
                return Err("answer this one in its own terminal: Enter goes there");
            }
        }
        let first = self.state.snapshot.approvals.first();
        first.ok_or("nothing is waiting for an answer")
    }

    fn point(&mut self, mouse: MouseEvent) -> Pressed {
        let target = self.panes.target_at(Position::new(mouse.column, mouse.row));
        let key = match mouse.kind {
            MouseEventKind::ScrollUp => KeyCode::Up,
            MouseEventKind::ScrollDown => KeyCode::Down,
            MouseEventKind::Down(MouseButton::Left) => {
                return target.map_or(Ok(None), |target| self.click(target));
            }
            _ => return Ok(None),
        };
        match target {
            _ if self.dialog.is_some() => return self.press(key.into()),
            Some(Target::Pane(pane) | Target::Row(pane, _)) => _ = self.move_in(pane, key),
            Some(Target::Checkbox(_)) => _ = self.move_in(Pane::Switches, key),
            _ => {}
        }
        Ok(None)
    }

    fn click(&mut self, target: Target) -> Pressed {
        self.state.is_filtering = false;
        match (&mut self.dialog, target) {
            (Some(Dialog::Menu(menu)), Target::Choice(row)) => {
                let after = menu.choose(row);
                return Ok(self.follow(after));
            }
            (Some(_), _) | (None, Target::Choice(_)) => {}
            (None, Target::Tab(tab)) => self.open(tab),
            (None, Target::Pane(pane)) => self.panes.focus = pane,
            (None, Target::Row(pane, row)) => self.go_to(pane, row),
            (None, Target::Checkbox(row)) => {
                self.go_to(Pane::Switches, row);
                return self.change_setting();
            }
        }
        Ok(None)
    }

    fn go_to(&mut self, pane: Pane, row: usize) {
        self.panes.focus = pane;
        match pane {
            Pane::Sessions => self.select(row),
            _ => self.panes[pane].row = row,
        }
    }
}

fn edit(edit: Edit) -> Pressed {
    Ok(Some(Command::Edit(edit)))
}

fn mark_seen(session: &Session) -> Result<Command, &'static str> {
    match session.attention {
        Some(Attention::Done | Attention::Failed) => Ok(Command::MarkSeen(session.key())),
        _ => Err("only a session that is done or has failed can be marked as seen"),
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
