//! Answering an agent's request. Nothing is granted or sent without a typed word and Enter, so no stray key does it.

use std::mem;

use crossterm::event::KeyCode;
use kit::text;
use plugins_api::{Action, Approval, Command, Decision, Question, Snapshot};
use ratatui::text::Span;

use super::field::Field;
use super::{AfterKey, Page, Pager, TextKind};
use crate::dashboard::inbox::whereabouts;
use crate::dashboard::theme::{ALERT, PLAIN, STRONG, span};

/// How much of a question or an answer is repeated below the request.
const ECHO_CELLS: usize = 60;

pub struct Answer {
    /// The dialog is bound to one request, so that another can never slip under the user's answer.
    approval: Approval,
    title: String,
    body: Pager,
    field: Field,
    /// To the questions so far.
    answers: Vec<String>,
    /// The user has left the questions, to decline them. There, `no` would be an answer.
    is_declining: bool,
    /// Why the last Enter sent nothing. The next key clears it.
    complaint: Option<&'static str>,
}

impl Answer {
    pub fn new(approval: &Approval, snapshot: &Snapshot) -> Self {
        let mut sessions = snapshot.sessions.iter();
        let session = sessions.find(|session| session.key() == approval.session());
        let title = format!(
            "Request: {} · {}",
            approval.kind.replace('_', " "),
            session.map_or_else(|| approval.provider.to_string(), whereabouts)
        );
        Self {
            approval: approval.clone(),
            title,
            body: Pager::new(approval.details.clone(), TextKind::of(approval)),
            field: Field::default(),
            answers: Vec::new(),
            is_declining: false,
            complaint: None,
        }
    }

    fn can_answer(&self, snapshot: &Snapshot) -> bool {
        self.approval.read_only.is_none() && snapshot.approvals.contains(&self.approval)
    }

    fn open_question(&self) -> Option<&Question> {
        let next = self.approval.questions.get(self.answers.len());
        next.filter(|_| !self.is_declining)
    }

    /// An answer or a reason can be pasted. A `yes` or a `no` cannot.
    pub fn paste(&mut self, pasted: &str) {
        if self.open_question().is_some() || self.reason(&self.field.text).is_some() {
            self.field.paste(pasted);
        }
    }

    /// What follows `no` and a gap, if the agent takes a reason.
    fn reason<'a>(&self, typed: &'a str) -> Option<&'a str> {
        let reason = typed.strip_prefix("no")?.strip_prefix([' ', ',', ':'])?;
        self.approval.takes_reason.then_some(reason.trim())
    }

    pub fn press(&mut self, key: KeyCode, snapshot: &Snapshot) -> AfterKey {
        self.complaint = None;
        match key {
            KeyCode::Enter if !self.can_answer(snapshot) => return AfterKey::Close,
            KeyCode::Enter => return self.submit(),
            KeyCode::Tab if !self.approval.questions.is_empty() => {
                self.is_declining = self.open_question().is_some();
                self.answers.clear();
                self.field.text.clear();
            }
            _ if self.field.press(key) => {}
            _ => _ = self.body.cursor.press(key),
        }
        AfterKey::Stay
    }

    fn submit(&mut self) -> AfterKey {
        let typed = mem::take(&mut self.field.text);
        if self.open_question().is_some() {
            if !typed.trim().is_empty() {
                self.answers.push(typed.trim().into());
            }
            return AfterKey::Stay;
        }
        match self.decision(&typed) {
            Some(decision) => {
                AfterKey::Send(Command::Act(Action::answer(&self.approval, decision)))
            }
            None => {
                self.complaint = self.complaint_about(&typed);
                AfterKey::Stay
            }
        }
    }

    fn complaint_about(&self, typed: &str) -> Option<&'static str> {
        match typed {
            "" => None,
            _ if self.is_declining => Some("Nothing was sent: type just no"),
            "yes" => Some("Nothing was sent: scroll through all of it first"),
            _ if !self.approval.takes_reason && typed.starts_with("no") => {
                Some("Nothing was sent: this agent takes no reason, so type just no")
            }
            _ => Some("Nothing was sent: that was neither yes nor no"),
        }
    }

    fn decision(&self, typed: &str) -> Option<Decision> {
        match typed {
            "yes" if !self.body.is_read() || self.is_declining => None,
            "yes" if self.approval.questions.is_empty() => Some(Decision::Approve),
            "yes" => Some(Decision::Answers(self.answers.clone())),
            "no" => Some(Decision::Decline),
            _ => self.reason(typed).map(|reason| match reason {
                "" => Decision::Decline,
                _ => Decision::DeclineBecause(reason.into()),
            }),
        }
    }

    pub fn page(&mut self, snapshot: &Snapshot) -> Page<'_> {
        Page {
            hints: self.hints(snapshot),
            input: self.can_answer(snapshot).then_some(&self.field.text),
            must_be_read: self.can_answer(snapshot) && !self.is_declining,
            title: &self.title,
            body: &mut self.body,
        }
    }

    fn hints(&self, snapshot: &Snapshot) -> Vec<Span<'static>> {
        if !snapshot.approvals.contains(&self.approval) {
            return vec![span("Answered elsewhere, or withdrawn. Esc closes", ALERT)];
        }
        if let Some(reason) = &self.approval.read_only {
            let agent = self.approval.provider.title();
            return vec![span(format!("Answer this in {agent}: {reason}"), ALERT)];
        }
        if let Some(question) = self.open_question() {
            return self.question_hints(question);
        }
        let mut hints = Vec::new();
        for (index, answer) in self.answers.iter().enumerate() {
            let answer = text::fit(answer, ECHO_CELLS);
            hints.push(span(format!("Answer {}: {answer}", index + 1), PLAIN));
        }
        // In the hint's place, so that the request keeps its room.
        let complaint = self.complaint.map(|words| span(words, ALERT));
        hints.push(complaint.unwrap_or_else(|| self.decision_hint()));
        if self.approval.takes_reason {
            hints.push(span("A reason can follow: no, use the mirror", PLAIN));
        }
        hints
    }

    fn question_hints(&self, question: &Question) -> Vec<Span<'static>> {
        let number = self.answers.len() + 1;
        let count = self.approval.questions.len();
        let asked = text::fit(&question.text, ECHO_CELLS);
        let how = match question {
            _ if question.choices.is_empty() => "Type your answer",
            _ if question.takes_several => "Type numbers, such as 1,3, or your own words",
            _ => "Type a number or your own words",
        };
        vec![
            span(format!("Question {number} of {count}: {asked}"), STRONG),
            span(format!("{how}, then Enter. Tab to decline"), PLAIN),
        ]
    }

    fn decision_hint(&self) -> Span<'static> {
        if self.is_declining {
            span("Type no, then Enter, to decline. Tab goes back", STRONG)
        } else if self.approval.questions.is_empty() {
            span("Type yes or no, then Enter. Esc leaves it", STRONG)
        } else {
            span(
                "Type yes to send this, or no, then Enter. Tab starts over",
                STRONG,
            )
        }
    }
}
