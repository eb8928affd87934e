//! The pages that take over the screen: help, the plan, an approval, steering and interrupting.

use std::mem;

use crossterm::event::KeyCode;
use kit::{label, text};
use plugins_api::config::{Config, Edit, PlanMode, PlanTier};
use plugins_api::{
    Action, Approval, Command, Decision, Detail, Session, SessionKey, Snapshot, Task,
};
use ratatui::text::Span;

use super::pager::{Pager, TextKind};
use super::theme::{ACCENT, ALERT, Break, PLAIN, QUIET, Row, STRONG, row, span, wrap};

const LONGEST_INPUT: usize = 10_000;
/// The title, two rules, the hint and the line to type on.
const FRAME_ROWS: usize = 5;
const KEYS: [(&str, &str); 12] = [
    ("↑ ↓ j k", "select a session; also PgUp, PgDn, Home, End"),
    ("Enter", "bring its terminal to the front"),
    ("a", "read and answer a Codex approval"),
    ("s", "steer: add a message to a running Codex turn"),
    ("x", "interrupt a running Codex turn"),
    ("h", "hide this project from Discord, or show it again"),
    ("v", "privacy mode: the card says only \"Using Codex\""),
    ("m", "pause or resume publishing"),
    ("n", "desktop notifications on or off"),
    ("p", "choose the plan on the card"),
    ("q", "quit; also Ctrl+C"),
    (
        "marks",
        "> selected, ! needs you, ≥ some responses have no price",
    ),
];

pub enum AfterKey {
    Stay,
    Close(Option<Command>),
}

enum Purpose {
    Help,
    /// 0 is automatic, and the rest are the tiers.
    Plan(usize),
    /// Bound to one request, so that another can never slip under the user's answer.
    Answer(Approval),
    Steer(SessionKey),
    Interrupt(SessionKey),
}

pub struct Dialog {
    purpose: Purpose,
    title: String,
    body: Pager,
    input: String,
}

fn detail(label: &str, text: impl Into<String>) -> Detail {
    Detail {
        label: label.into(),
        text: text.into(),
    }
}

impl Dialog {
    fn new(purpose: Purpose, title: String, body: Vec<Detail>) -> Self {
        let kind = match purpose {
            Purpose::Answer(_) => TextKind::Quoted,
            _ => TextKind::Prose,
        };
        Self {
            purpose,
            title,
            body: Pager::new(body, kind),
            input: String::new(),
        }
    }

    pub fn help(snapshot: &Snapshot) -> Self {
        let mut body: Vec<_> = KEYS.iter().map(|(key, does)| detail(key, *does)).collect();
        body.push(detail("", ""));
        for root in &snapshot.roots {
            body.push(detail(&root.source, format!("watching {}", root.path)));
        }
        for problem in &snapshot.problems {
            body.push(detail(&problem.plugin, &problem.check.message));
            if let Some(fix) = &problem.check.fix {
                body.push(detail("", format!("fix: {}", text::line(fix))));
            }
        }
        if snapshot.problems.is_empty() {
            body.push(detail("plugins", "all healthy"));
        }
        Self::new(Purpose::Help, "Keys and health".into(), body)
    }

    pub fn plan(config: &Config) -> Self {
        let manual = PlanTier::ALL.iter().position(|tier| {
            config.openai_plan.mode == PlanMode::Manual && *tier == config.openai_plan.tier
        });
        let mut body = vec![detail("", "Automatic: what Codex reports")];
        for tier in PlanTier::ALL {
            body.push(detail("", label::plan(&tier.id(), true)));
        }
        Self::new(
            Purpose::Plan(manual.map_or(0, |index| index + 1)),
            "The plan on the card".into(),
            body,
        )
    }

    pub fn answer(approval: &Approval, snapshot: &Snapshot) -> Self {
        let place = snapshot
            .sessions
            .iter()
            .find(|session| session.key() == approval.session())
            .map(Session::place);
        let title = format!(
            "{} asks, in {}: {}",
            approval.provider.title(),
            place.as_ref().unwrap_or(&approval.session_id),
            approval.kind.replace('_', " ")
        );
        Self::new(
            Purpose::Answer(approval.clone()),
            title,
            approval.details.clone(),
        )
    }

    pub fn steer(session: &Session) -> Self {
        let body = vec![detail(
            "",
            "Your message joins the running turn once the present tool call ends.",
        )];
        Self::new(
            Purpose::Steer(session.key()),
            format!("Steer {}", session.place()),
            body,
        )
    }

    pub fn interrupt(session: &Session) -> Self {
        let body = vec![detail(
            "",
            "The turn stops. A command that is running goes on in the background.",
        )];
        Self::new(
            Purpose::Interrupt(session.key()),
            format!("Interrupt {}", session.place()),
            body,
        )
    }

    pub fn paste(&mut self, pasted: &str) {
        if matches!(self.purpose, Purpose::Steer(_)) {
            self.input += &text::clean(pasted, LONGEST_INPUT.saturating_sub(self.input.len()));
        }
    }

    pub fn press(&mut self, key: KeyCode, snapshot: &Snapshot) -> AfterKey {
        match (&mut self.purpose, key) {
            (_, KeyCode::Esc)
            | (Purpose::Help | Purpose::Plan(_), KeyCode::Char('q' | '?' | 'p')) => {
                return AfterKey::Close(None);
            }
            (_, KeyCode::Enter) => return self.submit(snapshot),
            (Purpose::Plan(choice), KeyCode::Up | KeyCode::Char('k')) => {
                *choice = choice.saturating_sub(1)
            }
            (Purpose::Plan(choice), KeyCode::Down | KeyCode::Char('j')) => {
                *choice = (*choice + 1).min(PlanTier::ALL.len())
            }
            (_, KeyCode::Up) => self.body.scroll_rows(-1),
            (_, KeyCode::Down) => self.body.scroll_rows(1),
            (_, KeyCode::PageUp) => self.body.scroll_pages(-1),
            (_, KeyCode::PageDown) => self.body.scroll_pages(1),
            (_, KeyCode::Backspace) => {
                self.input.pop();
            }
            (_, KeyCode::Char(c)) if !c.is_control() && self.input.len() < LONGEST_INPUT => {
                self.input.push(c)
            }
            _ => {}
        }
        AfterKey::Stay
    }

    /// What Enter does.
    fn submit(&mut self, snapshot: &Snapshot) -> AfterKey {
        let action = match &self.purpose {
            Purpose::Help => return AfterKey::Close(None),
            Purpose::Plan(choice) => {
                return AfterKey::Close(Some(Command::Edit(plan_edit(*choice))));
            }
            Purpose::Answer(approval) if !can_answer(approval, snapshot) => {
                return AfterKey::Close(None);
            }
            // It takes a whole word and then Enter, so that no stray key approves.
            Purpose::Answer(approval) => match mem::take(&mut self.input).as_str() {
                "yes" if self.body.is_read() => Action::answer(approval, Decision::Approve),
                "no" => Action::answer(approval, Decision::Decline),
                _ => return AfterKey::Stay,
            },
            Purpose::Steer(session) if !self.input.trim().is_empty() => Action {
                session: session.clone(),
                task: Task::Steer {
                    text: self.input.clone(),
                },
            },
            Purpose::Interrupt(session) if self.input == "yes" => Action {
                session: session.clone(),
                task: Task::Interrupt,
            },
            Purpose::Steer(_) | Purpose::Interrupt(_) => return AfterKey::Stay,
        };
        AfterKey::Close(Some(Command::Act(action)))
    }

    pub fn lines(&mut self, snapshot: &Snapshot, width: usize, height: usize) -> Vec<Row> {
        let chosen = match self.purpose {
            Purpose::Plan(choice) => Some(choice),
            _ => None,
        };
        let rule = row("─".repeat(width), QUIET);
        let mut lines = vec![row(&self.title, STRONG), rule.clone()];
        lines.extend(
            self.body
                .show(width, height.saturating_sub(FRAME_ROWS), chosen),
        );
        lines.push(rule);
        let more = match self.body.rows_below() {
            0 => String::new(),
            rows => format!("↓ {rows} more   "),
        };
        lines.push(Row::from(vec![span(more, ACCENT), self.hint(snapshot)]));
        if self.takes_input(snapshot) {
            let mut typed = wrap(&self.input, width.saturating_sub(3), Break::Anywhere);
            let last_row = typed.pop().unwrap_or_default();
            lines.push(Row::from(vec![
                span("> ", ACCENT),
                span(last_row, PLAIN),
                span("▏", ACCENT),
            ]));
        }
        lines
    }

    fn hint(&self, snapshot: &Snapshot) -> Span<'static> {
        match &self.purpose {
            Purpose::Help => span("Esc closes", QUIET),
            Purpose::Plan(_) => span("↑↓ choose   Enter saves   Esc cancels", QUIET),
            Purpose::Answer(approval) => self.answer_hint(approval, snapshot),
            Purpose::Steer(_) => span("Enter sends   Esc cancels", QUIET),
            Purpose::Interrupt(_) => span("Type yes, then Enter. Esc cancels", STRONG),
        }
    }

    fn answer_hint(&self, approval: &Approval, snapshot: &Snapshot) -> Span<'static> {
        if !snapshot.approvals.contains(approval) {
            span("Answered elsewhere, or withdrawn. Esc closes", ALERT)
        } else if let Some(reason) = &approval.read_only {
            let agent = approval.provider.title();
            span(format!("Answer this in {agent}: {reason}"), ALERT)
        } else if self.body.is_read() {
            span("Type yes or no, then Enter. Esc leaves it", STRONG)
        } else {
            span("Read to the end to approve; no ⏎ declines", ALERT)
        }
    }

    fn takes_input(&self, snapshot: &Snapshot) -> bool {
        match &self.purpose {
            Purpose::Help | Purpose::Plan(_) => false,
            Purpose::Answer(approval) => can_answer(approval, snapshot),
            Purpose::Steer(_) | Purpose::Interrupt(_) => true,
        }
    }
}

fn can_answer(approval: &Approval, snapshot: &Snapshot) -> bool {
    approval.read_only.is_none() && snapshot.approvals.contains(approval)
}

fn plan_edit(choice: usize) -> Edit {
    if choice == 0 {
        return Edit::set("openai_plan.mode", "auto");
    }
    let tier = PlanTier::ALL[choice - 1];
    Edit::Set(vec![
        ("openai_plan.mode".into(), "manual".into()),
        ("openai_plan.tier".into(), tier.id().into()),
    ])
}
