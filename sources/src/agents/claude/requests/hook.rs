//! `claude-permission`, the hook. Whatever goes wrong, it prints nothing and exits 0, which leaves the dialog as it is.

use std::io::{self, Read, Write, stdin};
use std::panic;
use std::process::{self, ExitCode};
use std::time::Duration;

use anyhow::{Context as _, Error, Result, ensure};
use clap::{ArgMatches, Command};
use jiff::Timestamp;
use kit::backoff::Backoff;
use kit::control::{Connection, Request};
use kit::files::MIB;
use kit::system::runtime;
use plugins_api::{Context, Decision, Outcome, Subcommand};
use tokio::time::{sleep, timeout};

use super::description;
use super::dialog::{Dialog, OpenDialog};
use super::message::{Offer, SOCKET, SOURCE};
use super::payload::Payload;
use super::reply::Reply;

const LONGEST_INPUT: u64 = 8 * MIB;
/// Past this, Claude Code may be holding its dialog back until we exit.
const DIALOG_TIME: Duration = Duration::from_millis(500);
/// The most that an instance which is stopped or stuck can delay a subagent's dialog.
const SUBAGENT_TIME: Duration = Duration::from_millis(200);
/// How long an instance, or the successor of one that has gone, gets to take the request.
const INSTANCE_TIME: Duration = Duration::from_secs(3);
const RETRIES: Backoff = Backoff::new(Duration::from_millis(1), Duration::from_millis(100));

inventory::submit! {
    Subcommand { name: "claude-permission", define, run }
}

fn define(command: Command) -> Command {
    command.hide(true)
}

fn run(_: &ArgMatches, context: Result<Context>) -> Result<ExitCode> {
    panic::set_hook(Box::new(|_| process::exit(0)));
    let asked_at = Timestamp::now();
    read_payload()
        .and_then(|payload| runtime()?.block_on(ask(&context?, &payload, asked_at)))
        .ok();
    Ok(ExitCode::SUCCESS)
}

fn read_payload() -> Result<Payload> {
    let mut input = Vec::new();
    stdin().take(LONGEST_INPUT + 1).read_to_end(&mut input)?;
    // Claude Code may still be writing.
    io::copy(&mut stdin(), &mut io::sink())?;
    ensure!(input.len() as u64 <= LONGEST_INPUT, "the input is too long");
    Ok(serde_json::from_slice(&input)?)
}

async fn ask(context: &Context, payload: &Payload, asked_at: Timestamp) -> Result<()> {
    let dialog = Dialog::find(payload, asked_at)?;
    let offer = |left_with| Offer {
        approval: description::approval(payload, asked_at),
        left_with,
    };
    // A background subagent's dialog opens only when we have exited, and its payload is like any subagent's.
    if payload.agent_id.is_some() {
        let tell = async { hand_over(connect(context).await?, &offer(Some(dialog))).await };
        return timeout(SUBAGENT_TIME, tell).await?.map(drop);
    }
    let connecting = async { timeout(INSTANCE_TIME, connect(context)).await? };
    let (source, mut dialog) =
        tokio::try_join!(connecting, dialog.opens(DIALOG_TIME, context.timing))?;
    let offer = offer(None);
    let mut source = timeout(INSTANCE_TIME, hand_over(source, &offer)).await??;
    loop {
        let heard = tokio::select! {
            () = dialog.closes() => return Ok(()),
            heard = source.receive::<Decision>() => heard,
        };
        let Ok(decision) = heard else {
            source = timeout(INSTANCE_TIME, find_successor(context, &offer)).await?;
            continue;
        };
        let outcome: Outcome =
            answer(payload, &decision, &mut dialog).map_err(|error| format!("{error:#}"));
        source.send(&outcome).await.ok();
        if outcome.is_ok() {
            return Ok(());
        }
    }
}

/// Fails at once if no instance runs.
async fn connect(context: &Context) -> Result<Connection> {
    let source = match Connection::to(context, SOCKET).await {
        Some(source) => source,
        None => start_source(context).await?,
    };
    ensure!(source.is_to_own_user(), "another user listens");
    Ok(source)
}

async fn start_source(context: &Context) -> Result<Connection> {
    let request = Request::StartSource(SOURCE.into());
    let mut instance = Connection::open(context, &request)
        .await
        .context("no instance runs")?;
    instance.receive::<Outcome>().await?.map_err(Error::msg)?;
    let mut retries = RETRIES;
    loop {
        if let Some(source) = Connection::to(context, SOCKET).await {
            return Ok(source);
        }
        sleep(retries.next_pause()).await;
    }
}

async fn hand_over(mut source: Connection, offer: &Offer) -> Result<Connection> {
    source.send(offer).await?;
    source.receive::<()>().await?;
    Ok(source)
}

async fn find_successor(context: &Context, offer: &Offer) -> Connection {
    let mut retries = RETRIES;
    loop {
        sleep(retries.next_pause()).await;
        if let Ok(source) = async { hand_over(connect(context).await?, offer).await }.await {
            return source;
        }
    }
}

/// Nothing acknowledges an answer, and one given in the terminal a moment earlier wins. So we only say "sent".
fn answer(payload: &Payload, decision: &Decision, dialog: &mut OpenDialog) -> Result<String> {
    let reply = Reply::new(payload, decision)?;
    ensure!(!dialog.is_closed(), "that request is no longer pending");
    writeln!(io::stdout(), "{}", reply.output()).context("Claude Code no longer listens")?;
    Ok(format!("Sent your {} to Claude Code.", reply.summary))
}
