//! Holds the requests that hooks bring, and passes the user's decisions back. The first hook starts it.

use std::time::Duration;

use anyhow::{Context as _, Error, Result, bail};
use async_trait::async_trait;
use kit::control::{self, *};
use plugins_api::{
    Action, ActionKind, Approval, Claim, Context, Decision, Outcome, Reach, Report, Source,
    SourcePlugin, Standing, Task, Timing,
};
use tokio::sync::{mpsc, oneshot};
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::message::{Offer, SOCKET, SOURCE};

/// For a hook to speak, and for the dialog of one that has left to open.
const PATIENCE: Duration = Duration::from_secs(5);
const GONE: &str = "that request is no longer pending";

inventory::submit! {
    SourcePlugin::new(SOURCE, "Claude Code's permission requests, once `hooks install claude` has run", create)
        .reach(Reach::OnDemand)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let (arrivals, arrived) = mpsc::unbounded_channel();
    Ok(Box::new(Requests {
        context: context.clone(),
        listener: None,
        tasks: JoinSet::new(),
        arrivals,
        arrived,
        pending: Vec::new(),
    }))
}

struct Requests {
    context: Context,
    listener: Option<Listener>,
    /// One for each hook. It ends when the request does.
    tasks: JoinSet<Result<()>>,
    arrivals: mpsc::UnboundedSender<Pending>,
    arrived: mpsc::UnboundedReceiver<Pending>,
    pending: Vec<Pending>,
}

struct Pending {
    approval: Approval,
    /// To its task, so it closes when the request ends.
    answers: mpsc::UnboundedSender<Answer>,
}

struct Answer {
    decision: Decision,
    outcome: oneshot::Sender<Outcome>,
}

#[async_trait(?Send)]
impl Source for Requests {
    async fn read(&mut self) -> Result<Report> {
        self.pending.retain(|request| !request.answers.is_closed());
        let approvals = || self.pending.iter().map(|request| &request.approval);
        Ok(Report {
            sessions: approvals().map(claim).collect(),
            approvals: approvals().cloned().collect(),
            ..Report::default()
        })
    }

    async fn changed(&mut self) -> Result<()> {
        let listener = match &mut self.listener {
            Some(listener) => listener,
            none => none.insert(control::listen(&self.context, SOCKET).context("cannot listen")?),
        };
        loop {
            tokio::select! {
                hook = listener.accept() => {
                    let hook = Connection::new(hook?);
                    self.tasks.spawn_local(serve(hook, self.arrivals.clone(), self.context.timing));
                }
                Some(request) = self.arrived.recv() => {
                    self.pending.push(request);
                    return Ok(());
                }
                Some(_) = self.tasks.join_next() => return Ok(()),
            }
        }
    }

    async fn act(&mut self, action: &Action) -> Result<String> {
        let Task::Answer { approval, decision } = &action.task else {
            bail!("a request can only be answered");
        };
        let request = self
            .pending
            .iter()
            .find(|request| request.approval.id == *approval)
            .context(GONE)?;
        if let Some(reason) = &request.approval.read_only {
            bail!("answer this one in Claude Code: {reason}");
        }
        let (outcome, heard) = oneshot::channel();
        let decision = decision.clone();
        request.answers.send(Answer { decision, outcome }).ok();
        let heard = timeout(PATIENCE, heard).await.context(
            "the hook has not said whether it passed your answer on: look in Claude Code",
        )?;
        heard.ok().context(GONE)?.map_err(Error::msg)
    }
}

fn claim(approval: &Approval) -> Claim {
    Claim {
        id: approval.session_id.clone(),
        provider: approval.provider.clone(),
        standing: Standing::Supplement,
        offers: vec![ActionKind::Answer],
        ..Claim::default()
    }
}

async fn serve(
    mut hook: Connection,
    arrivals: mpsc::UnboundedSender<Pending>,
    timing: Timing,
) -> Result<()> {
    let Offer {
        approval,
        left_with,
    } = timeout(PATIENCE, hook.receive()).await??;
    // A hook that may not wait can be gone already.
    hook.send(&()).await.ok();
    let (answers, given) = mpsc::unbounded_channel();
    let show = || arrivals.send(Pending { approval, answers }).ok();
    let Some(dialog) = left_with else {
        show();
        return relay(hook, given).await;
    };
    let mut dialog = dialog.opens(PATIENCE, timing).await?;
    show();
    dialog.closes().await;
    Ok(())
}

/// Returns when an answer has been sent, or the hook has left.
async fn relay(mut hook: Connection, mut given: mpsc::UnboundedReceiver<Answer>) -> Result<()> {
    loop {
        let answer = tokio::select! {
            Some(answer) = given.recv() => answer,
            // A hook says nothing unasked, so this is its leaving.
            _ = hook.receive::<()>() => return Ok(()),
        };
        hook.send(&answer.decision).await?;
        let outcome: Outcome = hook.receive().await?;
        let was_sent = outcome.is_ok();
        answer.outcome.send(outcome).ok();
        if was_sent {
            return Ok(());
        }
    }
}
