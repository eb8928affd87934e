//! Keeps the dashboard open while another instance publishes: it shows that one's snapshots, and sends it the keys.

use std::convert::Infallible;
use std::pin::pin;
use std::sync::Arc;

use anyhow::Result;
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use kit::control::Request;
use kit::wake;
use plugins_api::{Check, Command, Context, Outcome, Snapshot};
use tokio::sync::watch;

use crate::commands::editing;
use crate::commands::observer::{self, Hosts, Observer};
use crate::hub::Screen;
use crate::resolve::problem;
use crate::settings::{Keeper, Settings, Storage};
use crate::supervise::Reading;

/// Returns when the user quits.
pub async fn show_other_instance(screen: &mut Screen, context: &Context, settings: &Settings) {
    let mut config = settings.config.clone();
    let mut keeper = Some(Keeper::spawn(
        context.clone(),
        settings.clone(),
        Storage::File,
    ));
    let (sender, mut snapshots) = watch::channel(Arc::default());
    let mut following = pin!(follow(context, sender));
    let mut forwarded = FuturesUnordered::new();
    loop {
        tokio::select! {
            never = &mut following => match never {},
            Ok(()) = snapshots.changed() => {}
            Some(update) = Keeper::next(&mut keeper) => config = update.settings.config,
            Some(()) = forwarded.next() => {}
            (command, reply) = screen.next_order() => {
                if command == Command::Quit {
                    return;
                }
                forwarded.push(async { _ = reply.send(forward(context, command).await) });
            }
        }
        screen.show(&snapshots.borrow(), &config);
    }
}

async fn follow(context: &Context, snapshots: watch::Sender<Arc<Snapshot>>) -> Infallible {
    loop {
        let Err(error) = observe(context, &snapshots).await;
        let check = Check::fault(format!("{error:#}"), "it is tried again by itself");
        snapshots.send_replace(Arc::new(Snapshot {
            scanned: true,
            problems: vec![problem("config", &check)],
            ..Snapshot::default()
        }));
        wake::tick().await;
    }
}

async fn observe(
    context: &Context,
    snapshots: &watch::Sender<Arc<Snapshot>>,
) -> Result<Infallible> {
    let mut observer = Observer::open(context.clone(), Hosts::Local, Reading::Follow).await?;
    loop {
        snapshots.send_replace(observer.snapshot.clone());
        observer.next().await?;
    }
}

async fn forward(context: &Context, command: Command) -> Outcome {
    let request = match command {
        Command::Edit(edit) => {
            let outcome = editing::edit(context, edit).await;
            return outcome.map_err(|error| format!("{error:#}"));
        }
        Command::Act(action) => return observer::act_with_instance(context, action).await,
        Command::MarkSeen(session) => Request::MarkSeen(session),
        Command::Quit | Command::Yield | Command::CountUsage | Command::StartSource(_) => {
            return Err("that is not for the instance that publishes".into());
        }
    };
    let outcome = observer::ask(context, &request).await;
    outcome.unwrap_or_else(|| Err("the instance that publishes did not answer".into()))
}
