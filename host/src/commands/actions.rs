//! `approvals`, `approve`, `decline`, `steer` and `interrupt`.

use anstyle::Style;
use anyhow::{Result, bail};
use kit::system::print;
use plugins_api::{Action, Context, Decision, Depth, PROGRAM, Session, Task};
use serde_json::json;

use super::naming::find_session;
use super::observer::{Hosts, Observer};
use super::{Format, paint, print_styled};
use crate::supervise::Reading;

async fn observe(context: Context) -> Result<Observer> {
    Observer::open(
        Context {
            depth: Depth::Ends,
            ..context
        },
        Hosts::Local,
        Reading::Once,
    )
    .await
}

pub async fn list_approvals(context: Context, format: Format) -> Result<()> {
    let snapshot = observe(context).await?.snapshot;
    if format.json {
        return Ok(print(format!("{:#}", json!(snapshot.approvals)))?);
    } else if snapshot.approvals.is_empty() {
        return Ok(print("Nothing is waiting for an answer.")?);
    }
    let mut text = String::new();
    for approval in &snapshot.approvals {
        let place = snapshot
            .sessions
            .iter()
            .find(|session| session.id == approval.session_id)
            .map(Session::place);
        let title = format!("{}  {}", approval.id, approval.kind.replace('_', " "));
        text += &format!(
            "{} in {}\n",
            paint(Style::new().bold(), title),
            place.as_ref().unwrap_or(&approval.session_id)
        );
        for detail in &approval.details {
            text += &format!(
                "  {} {}\n",
                paint(Style::new().dimmed(), format!("{:>12} │", detail.label)),
                detail.text
            );
        }
        text += &match &approval.read_only {
            Some(reason) => format!("  Answer this in Codex: {reason}.\n\n"),
            None => format!(
                "  {PROGRAM} approve {0}\n  {PROGRAM} decline {0}\n\n",
                approval.id
            ),
        };
    }
    Ok(print_styled(&text)?)
}

pub async fn answer(context: Context, id: &str, decision: Decision) -> Result<()> {
    let observer = observe(context).await?;
    let Some(approval) = observer
        .snapshot
        .approvals
        .iter()
        .find(|pending| pending.id == id)
    else {
        bail!(
            "no pending request has the id {id}: it was answered or withdrawn, or the daemon has restarted"
        );
    };
    Ok(print(
        observer.act(Action::answer(approval, decision)).await?,
    )?)
}

pub async fn on_turn(context: Context, id: &str, task: Task) -> Result<()> {
    let observer = observe(context).await?;
    let session = find_session(&observer.snapshot, id)?.key();
    Ok(print(observer.act(Action { session, task }).await?)?)
}
