//! Where a command gets its snapshots: from the running instance if there is one, else from the sources.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, anyhow};
use kit::backoff::Backoff;
use kit::control::{Connection, Request};
use kit::wake::SLOW_TICK;
use plugins_api::{Action, ActionKind, Context, Depth, Outcome, Reach, Running, Session, Snapshot};
use tokio::time::timeout;

use crate::hub::Hub;
use crate::run::instance;
use crate::settings::Settings;
use crate::supervise::Reading;
use crate::verbose;

/// Enough to count several gigabytes. A source that is stuck is given up on sooner.
pub const DEADLINE: Duration = Duration::from_secs(30);
pub const INSTANCE_WAIT: Duration = Duration::from_secs(2);
const FIRST_LOOK: Duration = Duration::from_millis(20);

/// Which machines are contacted, if no instance runs.
#[derive(Clone, Copy, PartialEq)]
pub enum Hosts {
    Local,
    All,
}

pub struct Observer {
    context: Context,
    reaches: &'static [Reach],
    reading: Reading,
    origin: Origin,
    pub snapshot: Arc<Snapshot>,
}

enum Origin {
    Instance(Connection),
    /// With the pauses between looks for an instance, which come close together just after one has gone.
    Sources(Box<Hub>, Backoff),
}

impl Observer {
    /// [`Self::next`] gives later snapshots only under [`Reading::Follow`].
    pub async fn open(context: Context, hosts: Hosts, reading: Reading) -> Result<Self> {
        let reaches: &[Reach] = if hosts == Hosts::All {
            &[Reach::Local, Reach::Remote]
        } else {
            &[Reach::Local]
        };
        let (origin, snapshot) = match attach_if_fit(&context).await {
            Some(attached) => attached,
            None => own_sources(&context, reaches, reading).await?,
        };
        Ok(Self {
            context,
            reaches,
            reading,
            origin,
            snapshot,
        })
    }

    /// One look at this machine's sessions, without their totals.
    pub async fn glance(context: Context) -> Result<Self> {
        let context = Context {
            depth: Depth::Ends,
            ..context
        };
        Self::open(context, Hosts::Local, Reading::Once).await
    }

    /// Waits for a snapshot that may differ. Instances may come and go meanwhile.
    pub async fn next(&mut self) -> Result<()> {
        match &mut self.origin {
            Origin::Instance(connection) => match connection.receive().await {
                Ok(snapshot) => self.snapshot = snapshot,
                Err(_) => {
                    (self.origin, self.snapshot) =
                        own_sources(&self.context, self.reaches, self.reading).await?
                }
            },
            Origin::Sources(hub, looks) => {
                timeout(looks.next_pause(), hub.step()).await.ok();
                self.snapshot = hub.snapshot();
                if let Some(attached) = attach_if_fit(&self.context).await {
                    (self.origin, self.snapshot) = attached;
                }
            }
        }
        Ok(())
    }

    pub async fn act(&self, action: Action) -> Result<String> {
        let outcome = match &self.origin {
            Origin::Sources(hub, _) => hub.plugins().act(action).await,
            Origin::Instance(_) => act_with_instance(&self.context, action).await,
        };
        outcome.map_err(|error| anyhow!(error))
    }

    /// Brings a session to the front, which counts as having seen it.
    pub async fn focus(&mut self, session: &Session) -> Result<String> {
        let outcome = self.act(Action::focus(session)).await?;
        if let Origin::Sources(hub, _) = &mut self.origin
            && let Err(error) = hub.mark_seen(&session.key())
        {
            eprintln!("warning: {error}");
        }
        Ok(outcome)
    }

    pub async fn close(self) {
        if let Origin::Sources(hub, _) = self.origin {
            hub.stop().await;
        }
    }
}

/// Has an action done while another process is the instance. A focus is done in this one, which has the user's
/// desktop: a service has none on Linux, and may not raise windows on Windows.
pub async fn act_with_instance(context: &Context, action: Action) -> Outcome {
    if action.kind() == ActionKind::Focus
        && action.session.host.is_none()
        && let Some(hub) = hub_that_offers(context, &action).await
    {
        let session = action.session.clone();
        let done = hub.plugins().act(action).await?;
        ask(context, &Request::MarkSeen(session)).await;
        return Ok(done);
    }
    let outcome = ask(context, &Request::Act(action)).await;
    outcome.unwrap_or_else(|| Err("the running instance did not answer".into()))
}

/// Reads the sources only until one of them offers the action.
async fn hub_that_offers(context: &Context, action: &Action) -> Option<Hub> {
    let context = Context {
        depth: Depth::Ends,
        ..context.clone()
    };
    let settings = Settings::load(&context, None).ok()?;
    let mut hub = Hub::new(context, settings, &[Reach::Local], Reading::Once);
    let reading = async {
        while !hub.plugins().offers(action) && !hub.plugins().all_local_heard() {
            hub.step().await;
        }
    };
    timeout(INSTANCE_WAIT, reading).await.ok();
    hub.plugins().offers(action).then_some(hub)
}

/// The running instance's answer, if there is one.
pub async fn ask(context: &Context, request: &Request) -> Option<Outcome> {
    let wait = if matches!(request, Request::Act(_)) {
        DEADLINE
    } else {
        INSTANCE_WAIT
    };
    timeout(wait, Connection::open(context, request).await?.receive())
        .await
        .ok()?
        .ok()
}

pub async fn running_snapshot(context: &Context) -> Option<Arc<Snapshot>> {
    attach(context).await.map(|(_, snapshot)| snapshot)
}

/// The running instance knows nothing of an asking machine's rules, and would not say its reasons.
async fn attach_if_fit(context: &Context) -> Option<(Origin, Arc<Snapshot>)> {
    if context.peer_rules.is_some() || verbose::is_on() {
        return None;
    }
    attach(context).await
}

async fn attach(context: &Context) -> Option<(Origin, Arc<Snapshot>)> {
    let mut connection = Connection::open(context, &Request::Watch).await?;
    let scanned = async {
        loop {
            let snapshot: Arc<Snapshot> = connection.receive().await.ok()?;
            if snapshot.scanned {
                return Some(snapshot);
            }
        }
    };
    let snapshot = timeout(INSTANCE_WAIT, scanned).await.ok()??;
    Some((Origin::Instance(connection), snapshot))
}

async fn own_sources(
    context: &Context,
    reaches: &'static [Reach],
    reading: Reading,
) -> Result<(Origin, Arc<Snapshot>)> {
    let mut hub = Hub::new(
        context.clone(),
        Settings::load(context, None)?,
        reaches,
        reading,
    );
    let running = instance::running_pid(context).map(|pid| Running { pid });
    if reading == Reading::Follow {
        while !hub.snapshot().scanned {
            hub.step().await;
        }
    } else {
        hub.settle(DEADLINE).await;
    }
    let snapshot = if running.is_some() {
        Arc::new(Snapshot {
            running,
            ..(*hub.snapshot()).clone()
        })
    } else {
        hub.snapshot()
    };
    let looks = Backoff::new(FIRST_LOOK, SLOW_TICK);
    Ok((Origin::Sources(Box::new(hub), looks), snapshot))
}
