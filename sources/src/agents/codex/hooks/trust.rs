//! Whether our hooks are installed, and whether Codex trusts them. Codex is asked each time, and we grant nothing.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context as _, Result, bail};
use kit::compat::CodexProgram;
use kit::{jsonc, text};
use plugins_api::{Check, Context};
use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::time::timeout;

use super::file::{EVENTS, is_ours, path, program, require_plain_json};
use crate::agents::codex::daemon::protocol;
use crate::engine::installing::{handlers, missing_programs};

pub async fn check(context: &Context) -> Vec<Check> {
    let path = path(context);
    let file = match read(&path) {
        Ok(file) => file,
        Err(error) => {
            return vec![Check::warning(
                format!("{}: {error:#}", path.display()),
                "correct it; Codex ignores the whole file",
            )];
        }
    };
    let missing = missing_events(&file);
    let installed = match missing.len() {
        0 => Check::ok(format!("installed in {}", path.display())),
        all if all == EVENTS.len() => {
            return vec![Check::info(
                "not installed for Codex; `hooks install` shows the waits of its sessions outside its daemon",
            )];
        }
        _ => Check::warning(
            format!("installed in part: {} missing", missing.join(", ")),
            "run `hooks install`",
        ),
    };
    let listing = timeout(Duration::from_secs(8), list(context)).await;
    let trust = match listing.context("no answer in time").flatten() {
        Ok(listing) => verdict(&listing),
        Err(error) => Check::info(format!(
            "trust is unknown, since Codex could not be asked: {error:#}"
        )),
    };
    let all = EVENTS.iter().flat_map(|event| handlers(&file, event));
    let programs = all.filter_map(|handler| program(&handler));
    let mut checks = vec![installed];
    checks.extend(missing_programs(programs, "run `hooks install`"));
    checks.push(trust);
    checks
}

/// Fails if Codex cannot read the hooks that we have in the file.
fn read(path: &Path) -> Result<Value> {
    let file = jsonc::parse(&jsonc::read(path)?.unwrap_or_default())?.unwrap_or_default();
    if missing_events(&file).len() < EVENTS.len() {
        require_plain_json(&fs::read(path)?)?;
    }
    Ok(file)
}

/// The events that have no hook of ours.
fn missing_events(file: &Value) -> Vec<&'static str> {
    let is_missing = |event: &&str| {
        !handlers(file, event)
            .iter()
            .any(|handler| is_ours(handler.value))
    };
    EVENTS.into_iter().filter(is_missing).collect()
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
    let mut input = server.stdin.take().context("no input")?;
    let output = server.stdout.take().context("no output")?;
    let mut lines = BufReader::new(output.take(32 << 20)).lines();
    input
        .write_all(format!("{}\n", protocol::initialize()).as_bytes())
        .await?;
    while let Some(line) = lines.next_line().await? {
        let mut message: Value = serde_json::from_str(&line)?;
        let is_reply = message["id"].is_u64() && message["method"].is_null();
        if !is_reply {
            continue;
        }
        if !message["error"].is_null() {
            bail!("{}", message["error"]["message"]);
        }
        let answers_initialize = message["id"] == 0;
        if !answers_initialize {
            return Ok(message["result"].take());
        }
        let initialized = json!({"method": "initialized"});
        let list = json!({"id": 1, "method": protocol::HOOKS, "params": {"cwds": [context.home]}});
        input
            .write_all(format!("{initialized}\n{list}\n").as_bytes())
            .await?;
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
    if ours.is_empty() {
        let reason = text::line(entry["warnings"][0].as_str().unwrap_or("it gave no reason"));
        return Check::warning(
            format!("Codex does not list our hooks: {reason}"),
            "check hooks.json, and that Codex's `hooks` feature is on",
        );
    }
    let running = ours.iter().filter(|hook| is_run(hook)).count();
    if running == ours.len() {
        return Check::ok("trusted by Codex");
    }
    Check::warning(
        format!(
            "untrusted: Codex runs {running} of our {} hooks",
            ours.len()
        ),
        "start `codex` and trust them, or review them with /hooks",
    )
}

fn is_run(hook: &Value) -> bool {
    let is_trusted = matches!(hook["trustStatus"].as_str(), Some("trusted" | "managed"));
    is_trusted && hook["enabled"] != false
}

#[cfg(test)]
mod tests {
    use plugins_api::Level;

    use super::*;

    #[test]
    fn recorded_listings_give_their_verdicts() {
        let level = |name: &str, command: &str| {
            let listing = fs::read_to_string(format!(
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
