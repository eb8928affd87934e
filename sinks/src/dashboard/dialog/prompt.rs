//! A question that is answered with one typed line.

use crossterm::event::KeyCode;
use kit::text;
use plugins_api::config::{Edit, FolderRule, RuleMode};
use plugins_api::{Action, Command, Session, SessionKey, Task};

use super::field::Field;
use super::pager::detail;
use super::{AfterKey, Dialog, Menu, Page, Pager, TextKind};
use crate::dashboard::theme::{QUIET, STRONG, span};

enum Purpose {
    Steer(SessionKey),
    Interrupt(SessionKey),
    RuleFolder,
    Alias { path: String },
}

pub struct Prompt {
    purpose: Purpose,
    title: String,
    body: Pager,
    field: Field,
}

impl Prompt {
    fn new(purpose: Purpose, title: String, about: &str) -> Self {
        Self {
            purpose,
            title,
            body: Pager::new(vec![detail("", about)], TextKind::Prose),
            field: Field::default(),
        }
    }

    pub fn steer(session: &Session) -> Self {
        Self::new(
            Purpose::Steer(session.key()),
            format!("Steer {}", session.place()),
            "Your message joins the running turn once the present tool call ends.",
        )
    }

    pub fn interrupt(session: &Session) -> Self {
        Self::new(
            Purpose::Interrupt(session.key()),
            format!("Interrupt {}", session.place()),
            "The turn stops. A command that is running goes on in the background.",
        )
    }

    pub fn rule_folder() -> Self {
        Self::new(
            Purpose::RuleFolder,
            "Add a folder rule".into(),
            "Type a folder, such as ~/clients or ~/code/*/secret. The rule covers all below it.",
        )
    }

    pub fn alias(path: &str) -> Self {
        Self::new(
            Purpose::Alias { path: path.into() },
            text::visible(path),
            "Type the name that the card shows for it, such as Day job.",
        )
    }

    pub fn paste(&mut self, pasted: &str) {
        if !matches!(self.purpose, Purpose::Interrupt(_)) {
            self.field.paste(pasted);
        }
    }

    pub fn press(&mut self, key: KeyCode) -> AfterKey {
        if key == KeyCode::Enter && !self.field.text.trim().is_empty() {
            return self.submit();
        }
        self.field.press(key);
        AfterKey::Stay
    }

    fn submit(&self) -> AfterKey {
        let text = self.field.text.trim().to_owned();
        let act = |session: &SessionKey, task| {
            let session = session.clone();
            AfterKey::Send(Command::Act(Action { session, task }))
        };
        match &self.purpose {
            Purpose::Steer(session) => act(session, Task::Steer { text }),
            Purpose::Interrupt(session) if text == "yes" => act(session, Task::Interrupt),
            Purpose::Interrupt(_) => AfterKey::Stay,
            Purpose::RuleFolder => AfterKey::Open(Box::new(Dialog::Menu(Menu::new_rule(&text)))),
            Purpose::Alias { path } => AfterKey::Send(Command::Edit(Edit::AddRule(FolderRule {
                path: path.clone(),
                mode: RuleMode::Alias,
                alias: Some(text),
            }))),
        }
    }

    pub fn page(&mut self) -> Page<'_> {
        let hint = match self.purpose {
            Purpose::Steer(_) => span("Enter sends. Esc cancels", QUIET),
            Purpose::Interrupt(_) => span("Type yes, then Enter. Esc cancels", STRONG),
            Purpose::RuleFolder => span("Enter goes on. Esc cancels", QUIET),
            Purpose::Alias { .. } => span("Enter saves. Esc cancels", QUIET),
        };
        Page {
            title: &self.title,
            body: &mut self.body,
            hints: vec![hint],
            input: Some(&self.field.text),
            must_be_read: false,
        }
    }
}
