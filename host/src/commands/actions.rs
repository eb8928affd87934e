//! `approve`, `decline`, `answer`, `steer` and `interrupt`.

use anyhow::{Result, bail, ensure};
use kit::system::print;
use plugins_api::{Action, Context, Decision, Task};

use super::approvals::{self, Pending};
use super::naming::find_session;
use super::observer::Observer;

/// A shorter one could by chance name a request that has come since the user looked.
const SHORTEST_APPROVING_PREFIX: usize = 4;

pub async fn answer(context: Context, id: &str, decision: Decision) -> Result<()> {
    let observer = Observer::glance(context).await?;
    let pending = approvals::pending(&observer.snapshot);
    let request = find_request(&pending, id)?;
    let approval = &request.approval;
    if let Some(reason) = &approval.read_only {
        bail!("answer this one in {}: {reason}", approval.provider.title());
    }
    ensure!(
        decision != Decision::Approve || id.len() >= SHORTEST_APPROVING_PREFIX,
        "to approve, give at least {SHORTEST_APPROVING_PREFIX} characters of the id: {}",
        request.heading()
    );
    Ok(print(
        observer.act(Action::answer(approval, decision)).await?,
    )?)
}

fn find_request<'a>(pending: &'a [Pending<'a>], id: &str) -> Result<&'a Pending<'a>> {
    let matching: Vec<_> = pending
        .iter()
        .filter(|request| !id.is_empty() && request.approval.id.starts_with(id))
        .collect();
    match matching[..] {
        [only] => Ok(only),
        [] => bail!(
            "no pending request has the id {id}: it was answered or withdrawn, or its agent has restarted"
        ),
        _ => {
            let headings: Vec<_> = matching.into_iter().map(Pending::heading).collect();
            bail!(
                "several requests have an id that starts with {id}:\n{}",
                headings.join("\n")
            )
        }
    }
}

pub async fn on_turn(context: Context, id: &str, task: Task) -> Result<()> {
    let observer = Observer::glance(context).await?;
    let session = find_session(&observer.snapshot, id)?.key();
    Ok(print(observer.act(Action { session, task }).await?)?)
}
