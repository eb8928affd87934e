//! `sessions focus` and `next`: bring a session's terminal to the front.

use std::process::ExitCode;

use anyhow::Result;
use kit::system::print;
use plugins_api::{Context, Depth, Session, variable};

use super::naming::{candidates, describe, find_session};
use super::observer::{Hosts, Observer};
use crate::supervise::Reading;

/// The exit code when the session is known, and cannot be brought to the front.
const OUT_OF_REACH: u8 = 2;

async fn observe(context: &Context, hosts: Hosts) -> Result<Observer> {
    let context = Context {
        depth: Depth::Ends,
        ..context.clone()
    };
    Observer::open(context, hosts, Reading::Once).await
}

pub async fn by_name(context: Context, name: &str, hosts: Hosts) -> Result<ExitCode> {
    let mut observer = observe(&context, hosts).await?;
    // Over SSH we are somebody's remote host, and never go on to a further one.
    let may_go_further = hosts == Hosts::Local && variable("SSH_CONNECTION").is_none();
    if may_go_further && candidates(&observer.snapshot, name).is_empty() {
        observer = observe(&context, Hosts::All).await?;
    }
    let outcome = match find_session(&observer.snapshot.clone(), name) {
        Ok(session) => Ok(observer.focus(session).await),
        Err(unknown) => Err(unknown),
    };
    observer.close().await;
    match outcome? {
        Ok(done) => print(done)?,
        Err(error) => {
            eprintln!("error: {error:#}");
            return Ok(ExitCode::from(OUT_OF_REACH));
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// A session that is out of reach is named and passed over, so that it does not block those behind it.
pub async fn next(context: Context) -> Result<ExitCode> {
    let mut observer = observe(&context, Hosts::Local).await?;
    let snapshot = observer.snapshot.clone();
    let mut waiting: Vec<&Session> = snapshot.sessions.iter().collect();
    waiting.retain(|session| session.attention.is_some());
    waiting.sort_by_key(|session| session.inbox_order());
    if waiting.is_empty() {
        print("Nothing needs you.")?;
        return Ok(ExitCode::SUCCESS);
    }
    for session in waiting {
        let heading = format!("{} · {}", session.doing(), describe(session));
        match observer.focus(session).await {
            Ok(done) => {
                print(format!("{heading}\n{done}"))?;
                return Ok(ExitCode::SUCCESS);
            }
            Err(error) => eprintln!("{heading}\nerror: {error:#}"),
        }
    }
    Ok(ExitCode::from(OUT_OF_REACH))
}
