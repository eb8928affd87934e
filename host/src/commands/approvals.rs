//! `approvals`: what each agent waits on.

use anstyle::Style;
use anyhow::Result;
use kit::system::{digest, print};
use kit::text;
use plugins_api::{Action, Approval, Attention, Context, Detail, PROGRAM, Session, Snapshot, Task};
use serde_json::json;

use super::observer::Observer;
use super::{Format, paint, print_styled};

/// The kind of a wait whose request has not reached us.
const WAIT: &str = "wait";

pub struct Pending<'a> {
    pub approval: Approval,
    session: Option<&'a Session>,
}

impl Pending<'_> {
    /// `3f9c01ab77d2  file change in shop (Codex)`.
    pub fn heading(&self) -> String {
        format!("{} {}", self.name(), self.origin())
    }

    fn name(&self) -> String {
        format!(
            "{}  {}",
            self.approval.id,
            self.approval.kind.replace('_', " ")
        )
    }

    fn origin(&self) -> String {
        let place = self
            .session
            .map_or_else(|| self.approval.session_id.clone(), Session::place);
        format!("in {place} ({})", self.approval.provider.title())
    }
}

/// The requests that we hold, then the other sessions that wait for an answer.
pub fn pending(snapshot: &Snapshot) -> Vec<Pending<'_>> {
    let held = snapshot.approvals.iter().map(|approval| Pending {
        approval: approval.clone(),
        session: snapshot
            .sessions
            .iter()
            .find(|session| session.key() == approval.session()),
    });
    let is_held = |session: &Session| {
        snapshot
            .approvals
            .iter()
            .any(|approval| approval.session() == session.key())
    };
    let others = snapshot
        .sessions
        .iter()
        .filter(|session| session.attention.is_some_and(Attention::is_request) && !is_held(session))
        .map(|session| Pending {
            approval: wait_of(session),
            session: Some(session),
        });
    held.chain(others).collect()
}

fn wait_of(session: &Session) -> Approval {
    Approval {
        id: digest(json!([session.key(), session.since]).to_string().as_bytes()),
        provider: session.provider.clone(),
        session_id: session.id.clone(),
        kind: WAIT.into(),
        details: text::details("state", &session.doing()),
        read_only: Some("it gave us no way to answer".into()),
        ..Approval::default()
    }
}

pub async fn list(context: Context, format: Format) -> Result<()> {
    let observer = Observer::glance(context).await?;
    let mut pending = pending(&observer.snapshot);
    for Pending { approval, session } in &mut pending {
        if let Some(session) = session.filter(|_| approval.kind == WAIT) {
            approval.details.extend(preview(&observer, session).await);
        }
    }
    if format.json {
        let approvals: Vec<_> = pending.iter().map(|request| &request.approval).collect();
        print(format!("{:#}", json!(approvals)))?;
    } else if pending.is_empty() {
        print("Nothing is waiting for an answer.")?;
    } else {
        print_styled(&pending.iter().map(render).collect::<String>())?;
    }
    Ok(())
}

/// The wait is listed even if there is none.
async fn preview(observer: &Observer, session: &Session) -> Vec<Detail> {
    let action = Action {
        session: session.key(),
        task: Task::Preview,
    };
    match observer.act(action).await {
        Ok(preview) if !preview.is_empty() => text::details("preview", preview.trim_end()),
        _ => Vec::new(),
    }
}

fn render(request: &Pending<'_>) -> String {
    let mut text = format!(
        "{} {}\n",
        paint(Style::new().bold(), request.name()),
        request.origin()
    );
    if let Some(title) = request.session.and_then(|session| session.title.as_ref()) {
        text += &row("session", title);
    }
    for detail in &request.approval.details {
        text += &row(&detail.label, &detail.text);
    }
    for line in ways_to_answer(&request.approval) {
        text += &format!("  {line}\n");
    }
    text + "\n"
}

fn row(label: &str, text: &str) -> String {
    format!(
        "  {} {text}\n",
        paint(Style::new().dimmed(), format!("{label:>12} │"))
    )
}

fn ways_to_answer(approval: &Approval) -> Vec<String> {
    if let Some(reason) = &approval.read_only {
        return vec![format!(
            "Answer this in {}: {reason}.",
            approval.provider.title()
        )];
    }
    let id = &approval.id;
    let accept = match approval.questions.len() {
        0 => format!("{PROGRAM} approve {id}"),
        count => format!("{PROGRAM} answer {id}{}", " NUMBER-OR-TEXT".repeat(count)),
    };
    let message = if approval.takes_reason {
        " [MESSAGE]"
    } else {
        ""
    };
    vec![accept, format!("{PROGRAM} decline {id}{message}")]
}
