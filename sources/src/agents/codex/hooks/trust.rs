//! Whether our hooks are installed, and whether Codex trusts them. Codex is asked each time, and we grant nothing.

use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use kit::compat::CodexProgram;
use kit::{jsonc, text};
use plugins_api::{Check, Context};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};

use super::install::{EVENTS, handlers, is_ours, path, require_plain_json};
use crate::agents::codex::daemon::protocol;

pub async fn check(context: &Context) -> Vec<Check> {
    let path = path(context);
    let missing = match missing_events(&path) {
        Ok(missing) => missing,
        Err(error) => {
            return vec![Check::warning(
                format!("{}: {error:#}", path.display()),
                "correct it; Codex ignores the whole file",
            )];
        }
    };
    let installed = match missing.len() {
        0 => Check::ok(format!("installed in {}", path.display())),
        all if all == EVENTS.len() => {
            return vec![Check::info(
                "not installed; `hooks install` shows the waits of Codex sessions outside its daemon",
            )];
        }
        _ => Check::warning(
            format!("installed in part: {} missing", missing.join(", ")),
            "run `hooks install`",
        ),
    };
    let trust = match tokio::time::timeout(Duration::from_secs(8), list(context))
        .await
        .context("no answer in time")
        .flatten()
    {
        Ok(listing) => verdict(&listing),
        Err(error) => Check::info(format!(
            "trust is unknown, since Codex could not be asked: {error:#}"
        )),
    };
    vec![installed, trust]
}

/// The events that have no hook of ours. Fails if Codex cannot read the hooks that we do have.
fn missing_events(path: &Path) -> Result<Vec<&'static str>> {
    let file = jsonc::parse(&jsonc::read(path)?.unwrap_or_default())?.unwrap_or_default();
    let is_missing = |event: &&str| {
        !handlers(&file, event)
            .iter()
            .any(|(.., handler)| is_ours(handler))
    };
    let missing: Vec<_> = EVENTS.into_iter().filter(is_missing).collect();
    if missing.len() < EVENTS.len() {
        require_plain_json(&std::fs::read(path)?)?;
    }
    Ok(missing)
}

/// Asks a private app-server, which needs no daemon and exits when its input closes.
async fn list(context: &Context) -> Result<Value> {
    let mut command = CodexProgram::find()?.quiet();
    let mut server = command
        .arg("app-server")
        .env("CODEX_HOME", &context.codex_home)
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()?;
    let (mut input, output) = (
        server.stdin.take().context("no input")?,
        server.stdout.take().context("no output")?,
    );
    let mut lines = BufReader::new(output.take(32 << 20)).lines();
    input
        .write_all(format!("{}\n", protocol::initialize()).as_bytes())
        .await?;
    while let Some(line) = lines.next_line().await? {
        let mut message: Value = serde_json::from_str(&line)?;
        match message["id"]
            .as_u64()
            .filter(|_| message["method"].is_null())
        {
            Some(_) if !message["error"].is_null() => bail!("{}", message["error"]["message"]),
            Some(0) => {
                let list =
                    json!({"id": 1, "method": protocol::HOOKS, "params": {"cwds": [context.home]}});
                input
                    .write_all(format!("{}\n{list}\n", json!({"method": "initialized"})).as_bytes())
                    .await?;
            }
            Some(_) => return Ok(message["result"].take()),
            None => {}
        }
    }
    bail!("`codex app-server` ended without an answer")
}

fn verdict(listing: &Value) -> Check {
    let entry = &listing["data"][0];
    let ours: Vec<_> = entry["hooks"]
        .as_array()
        .into_iter()
        .flatten()
        .filter(|hook| is_ours(hook))
        .collect();
    let runs = |hook: &&&Value| {
        hook["enabled"] != false
            && (hook["trustStatus"] == "trusted" || hook["trustStatus"] == "managed")
    };
    match ours.iter().filter(runs).count() {
        _ if ours.is_empty() => {
            let said = text::line(entry["warnings"][0].as_str().unwrap_or("it gave no reason"));
            Check::warning(
                format!("Codex does not list our hooks: {said}"),
                "check hooks.json, and that Codex's `hooks` feature is on",
            )
        }
        all if all == ours.len() => Check::ok("trusted by Codex"),
        some => Check::warning(
            format!("untrusted: Codex runs {some} of our {} hooks", ours.len()),
            "start `codex` and trust them, or review them with /hooks",
        ),
    }
}

#[cfg(test)]
mod tests {
    use plugins_api::Level;

    use super::*;

    #[test]
    fn recorded_listings_give_their_verdicts() {
        let level = |name: &str, command: &str| {
            let listing = std::fs::read_to_string(format!(
                "{}/../fixtures/hooks/{name}.json",
                env!("CARGO_MANIFEST_DIR")
            ))
            .unwrap();
            let check = verdict(
                &serde_json::from_str(&listing.replace("python3 /home/dev/hook.py", command))
                    .unwrap(),
            );
            (
                check.level,
                check.message.split([':', ' ']).next().unwrap().to_owned(),
            )
        };
        let ours = "/opt/codex-discord-presence hook >/dev/null 2>&1 || true";
        assert_eq!(level("list-trusted", ours), (Level::Ok, "trusted".into()));
        assert_eq!(
            level("list-untrusted", ours),
            (Level::Warning, "untrusted".into())
        );
        assert_eq!(
            level("list-trusted", "/opt/codex-discord-presence/their hook"),
            (Level::Warning, "Codex".into())
        );
    }
}
