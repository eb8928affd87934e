//! The control socket: gives commands the running snapshot, and takes their requests.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use async_trait::async_trait;
use jiff::Timestamp;
use kit::control::{self, Connection, Request, *};
use plugins_api::{Command, Context, Local, Sink, SinkPlugin, Snapshot};
use tokio::task::JoinSet;
use tokio::time::timeout;

inventory::submit! {
    SinkPlugin::local("control", "The socket through which commands reach the running instance", create)
}

struct Control {
    context: Context,
}

fn create(context: &Context) -> Result<Box<dyn Sink<Local>>> {
    Ok(Box::new(Control {
        context: context.clone(),
    }))
}

#[async_trait(?Send)]
impl Sink<Local> for Control {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let listener = control::listen(&self.context, Socket::CONTROL).context("cannot listen")?;
        // This copy is never read from, so each client's copy of it starts with the current snapshot.
        let port_for_clients = port.clone();
        let mut clients = JoinSet::new();
        loop {
            tokio::select! {
                client = listener.accept() => {
                    let client = Connection::new(client?);
                    clients.spawn_local(serve(client, port_for_clients.clone()));
                }
                Some(_) = clients.join_next() => {}
                snapshot = port.feed.next() => {
                    if snapshot.is_none() {
                        break;
                    }
                }
            }
        }
        // The client that asked us to yield is still to be answered.
        timeout(Duration::from_millis(50), clients.join_all())
            .await
            .ok();
        Ok(())
    }
}

async fn serve(mut client: Connection, mut port: Local) -> Result<()> {
    let command = match timeout(Duration::from_secs(5), client.receive()).await?? {
        Request::Yield => Command::Yield,
        Request::Edit { deadline, .. } if Timestamp::now() > deadline => return Ok(()),
        Request::Edit { edit, .. } => Command::Edit(edit),
        Request::Act(action) => Command::Act(action),
        Request::StartSource(name) => Command::StartSource(name),
        Request::MarkSeen(session) => Command::MarkSeen(session),
        Request::Watch => loop {
            let snapshot = next_snapshot(&mut client, &mut port).await?;
            client.send(&snapshot).await?;
        },
        Request::WatchHandover => return stream_handover(client, port).await,
    };
    client.send(&port.ask(command).await).await
}

async fn stream_handover(mut client: Connection, mut port: Local) -> Result<()> {
    let mut sent = None;
    loop {
        let handover = next_snapshot(&mut client, &mut port)
            .await?
            .handover
            .clone();
        if sent.as_ref() != Some(&handover) {
            client.send(sent.insert(handover)).await?;
        }
    }
}

/// Fails when the client has left, or we are stopping.
async fn next_snapshot(client: &mut Connection, port: &mut Local) -> Result<Arc<Snapshot>> {
    tokio::select! {
        snapshot = port.feed.next() => snapshot.context("stopping"),
        // A client sends nothing more, so this is its leaving.
        _ = client.receive::<()>() => bail!("the client has left"),
    }
}
