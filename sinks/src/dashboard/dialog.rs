//! The pages that take over the screen: help, the plan, an approval, steering and interrupting.

use crossterm::event::KeyCode;
use kit::{label, text};
use plugins_api::config::{Config, Edit, PlanMode, PlanTier};
use plugins_api::{
    Action, Approval, Command, Decision, Detail, Session, SessionKey, Snapshot, Task,
};

use super::theme::{ACCENT, ALERT, PLAIN, QUIET, Row, STRONG, row, span, wrap};

const LONGEST_INPUT: usize = 10_000;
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
        "> selected, ! needs you, +2 subagents, ≥ some responses have no price",
    ),
];

pub enum Verdict {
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
    body: Vec<Detail>,
    /// The body as rows, and the width that it was wrapped to.
    wrapped: (usize, Vec<Row>),
    scroll: usize,
    page: usize,
    /// How many rows from the top have been on the screen, with none skipped.
    read: usize,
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
        Self {
            purpose,
            title,
            body,
            wrapped: (0, Vec::new()),
            scroll: 0,
            page: 1,
            read: 0,
            input: String::new(),
        }
    }

    pub fn help(snapshot: &Snapshot) -> Self {
        let mut body: Vec<_> = KEYS.iter().map(|(key, does)| detail(key, *does)).collect();
        body.push(detail("", ""));
        body.extend(
            snapshot
                .roots
                .iter()
                .map(|root| detail(&root.source, format!("watching {}", root.path))),
        );
        for problem in &snapshot.problems {
            body.push(detail(&problem.plugin, &problem.check.message));
            body.extend(
                problem
                    .check
                    .fix
                    .iter()
                    .map(|fix| detail("", format!("fix: {}", text::line(fix)))),
            );
        }
        body.extend(
            snapshot
                .problems
                .is_empty()
                .then(|| detail("plugins", "all healthy")),
        );
        Self::new(Purpose::Help, "Keys and health".into(), body)
    }

    pub fn plan(config: &Config) -> Self {
        let manual = PlanTier::ALL.iter().position(|tier| {
            config.openai_plan.mode == PlanMode::Manual && *tier == config.openai_plan.tier
        });
        let names = PlanTier::ALL
            .iter()
            .map(|tier| label::plan(&tier.id(), true));
        let body = ["Automatic: what Codex reports".into()]
            .into_iter()
            .chain(names)
            .map(|name| detail("", name))
            .collect();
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
            .find(|session| session.id == approval.session_id)
            .map(Session::place);
        let title = format!(
            "Codex asks, in {}: {}",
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

    fn unread(&self) -> bool {
        self.read < self.wrapped.1.len().max(1)
    }

    pub fn press(&mut self, key: KeyCode, snapshot: &Snapshot) -> Verdict {
        let act = |action| Verdict::Close(Some(Command::Act(action)));
        let unread = self.unread();
        match (&mut self.purpose, key) {
            (_, KeyCode::Esc)
            | (Purpose::Help | Purpose::Plan(_), KeyCode::Char('q' | '?' | 'p'))
            | (Purpose::Help, KeyCode::Enter) => {
                return Verdict::Close(None);
            }
            (Purpose::Plan(choice), KeyCode::Up | KeyCode::Char('k')) => {
                *choice = choice.saturating_sub(1)
            }
            (Purpose::Plan(choice), KeyCode::Down | KeyCode::Char('j')) => {
                *choice = (*choice + 1).min(PlanTier::ALL.len())
            }
            (Purpose::Plan(choice), KeyCode::Enter) => {
                let tier = choice
                    .checked_sub(1)
                    .map(|index| ("openai_plan.tier".into(), PlanTier::ALL[index].id().into()));
                let mode = (
                    "openai_plan.mode".into(),
                    if tier.is_some() { "manual" } else { "auto" }.into(),
                );
                return Verdict::Close(Some(Command::Edit(Edit::Set(
                    [mode].into_iter().chain(tier).collect(),
                ))));
            }
            (Purpose::Answer(approval), KeyCode::Enter)
                if approval.read_only.is_some() || !snapshot.approvals.contains(approval) =>
            {
                return Verdict::Close(None);
            }
            // A whole word and then Enter, so that no stray key approves.
            (Purpose::Answer(approval), KeyCode::Enter) => {
                match std::mem::take(&mut self.input).as_str() {
                    "yes" if !unread => {
                        return act(Action::answer(approval, Decision::Approve));
                    }
                    "no" => {
                        return act(Action::answer(approval, Decision::Decline));
                    }
                    _ => {}
                }
            }
            (Purpose::Steer(session), KeyCode::Enter) if !self.input.trim().is_empty() => {
                return act(Action {
                    session: session.clone(),
                    task: Task::Steer {
                        text: self.input.clone(),
                    },
                });
            }
            (Purpose::Interrupt(session), KeyCode::Enter) if self.input == "yes" => {
                return act(Action {
                    session: session.clone(),
                    task: Task::Interrupt,
                });
            }
            (_, KeyCode::Up) => self.scroll = self.scroll.saturating_sub(1),
            (_, KeyCode::Down) => self.scroll += 1,
            (_, KeyCode::PageUp) => self.scroll = self.scroll.saturating_sub(self.page),
            (_, KeyCode::PageDown) => self.scroll += self.page,
            (_, KeyCode::Backspace) => _ = self.input.pop(),
            (_, KeyCode::Char(c)) if !c.is_control() && self.input.len() < LONGEST_INPUT => {
                self.input.push(c)
            }
            _ => {}
        }
        Verdict::Stay
    }

    fn wrap_body(&mut self, width: usize) {
        let exact = matches!(self.purpose, Purpose::Answer(_));
        let labels = self
            .body
            .iter()
            .map(|detail| detail.label.chars().count())
            .max()
            .unwrap_or(0)
            .min(width / 3);
        // The bar sets a request's own text apart from our labels, so that the one cannot pose as the other.
        let bar = if exact { " │ " } else { "  " };
        let rows = self.body.iter().flat_map(|detail| {
            let pieces = wrap(&detail.text, width.saturating_sub(labels + 3), !exact)
                .into_iter()
                .enumerate();
            pieces.map(move |(index, piece)| {
                let label = text::pad(if index == 0 { &detail.label } else { "" }, labels);
                Row::from(vec![
                    span(label, ACCENT),
                    span(bar, QUIET),
                    span(piece, PLAIN),
                ])
            })
        });
        let was_read = !self.unread();
        self.wrapped = (width, rows.collect());
        (self.scroll, self.read) = (0, if was_read { self.wrapped.1.len() } else { 0 });
    }

    pub fn lines(&mut self, snapshot: &Snapshot, width: usize, height: usize) -> Vec<Row> {
        if self.wrapped.0 != width {
            self.wrap_body(width);
        }
        let total = self.wrapped.1.len();
        self.page = height.saturating_sub(5);
        if let Purpose::Plan(choice) = self.purpose {
            self.scroll = (choice + 1).saturating_sub(self.page);
        }
        self.scroll = self.scroll.min(total.saturating_sub(self.page));
        let end = total.min(self.scroll + self.page);
        // In a window too narrow for the text, rows are cut, and so do not count as read.
        if self.scroll <= self.read && width >= 20 {
            self.read = self.read.max(end);
        }
        let mut body = self.wrapped.1[self.scroll..end].to_vec();
        if let Purpose::Plan(choice) = self.purpose
            && let Some(chosen) = body.get_mut(choice.saturating_sub(self.scroll))
        {
            chosen.spans[1] = span("> ", STRONG);
            chosen.spans[2].style = STRONG;
        }

        let more = if end < total {
            format!("↓ {} more   ", total - end)
        } else {
            String::new()
        };
        let (hint, style, typing) = match &self.purpose {
            Purpose::Help => ("Esc closes".into(), QUIET, false),
            Purpose::Plan(_) => ("↑↓ choose   Enter saves   Esc cancels".into(), QUIET, false),
            Purpose::Answer(approval) if !snapshot.approvals.contains(approval) => (
                "Answered elsewhere, or withdrawn. Esc closes".into(),
                ALERT,
                false,
            ),
            Purpose::Answer(Approval {
                read_only: Some(reason),
                ..
            }) => (format!("Answer this in Codex: {reason}"), ALERT, false),
            Purpose::Answer(_) if self.unread() => (
                "Read to the end to approve; no ⏎ declines".into(),
                ALERT,
                true,
            ),
            Purpose::Answer(_) => (
                "Type yes or no, then Enter. Esc leaves it".into(),
                STRONG,
                true,
            ),
            Purpose::Steer(_) => ("Enter sends   Esc cancels".into(), QUIET, true),
            Purpose::Interrupt(_) => ("Type yes, then Enter. Esc cancels".into(), STRONG, true),
        };
        let rule = || row("─".repeat(width), QUIET);
        let mut lines = [
            vec![row(&self.title, STRONG), rule()],
            body,
            vec![
                rule(),
                Row::from(vec![span(more, ACCENT), span(hint, style)]),
            ],
        ]
        .concat();
        if typing {
            let typed = wrap(&self.input, width.saturating_sub(3), false)
                .pop()
                .unwrap_or_default();
            lines.push(Row::from(vec![
                span("> ", ACCENT),
                span(typed, PLAIN),
                span("▏", ACCENT),
            ]));
        }
        lines
    }
}
