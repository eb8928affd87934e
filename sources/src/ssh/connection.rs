//! One `ssh` command to one host.

use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, bail, ensure};
use kit::compat::wire::RULES_ON_STDIN;
use kit::{program, text};
use plugins_api::config::FolderRule;
use plugins_api::{Claim, UsageQuestion};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::Command;
use tokio::time::{Instant, timeout_at};

use super::reply::{GREETING, LONGEST_REPLY, Replies};

/// A live peer repeats itself every 10 s.
const SILENCE: Duration = Duration::from_secs(25);
const OPTIONS: [&str; 7] = [
    "BatchMode=yes",
    "ConnectTimeout=3",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=2",
    "RequestTTY=no",
    "RemoteCommand=none",
    "ClearAllForwardings=yes",
];
/// Sets `$p` to our program, under either of its names.
const FIND_PROGRAM: &str = r#"PATH="$PATH:$HOME/.cargo/bin:$HOME/.local/bin"; p=codex-discord-presence; command -v $p >/dev/null || p=codex-discord-rich-presence"#;
const CODEXBAR: [&str; 2] = [
    "codexbar",
    "/Applications/CodexBar.app/Contents/Helpers/CodexBarCLI",
];
const NOT_FOUND: i32 = 127;

#[derive(Clone, PartialEq)]
pub struct Question {
    pub details: bool,
    pub titles: bool,
    /// For a host that is published. Only it can tell where its symlinks and worktrees lead.
    pub rules: Option<Vec<FolderRule>>,
}

pub struct Destination {
    command: Vec<String>,
    pub host: String,
}

/// Whether a word means nothing to any shell, and cannot be taken for an option.
fn is_plain(word: &str, also: &str) -> bool {
    !word.is_empty()
        && word.len() <= 255
        && !word.starts_with('-')
        && word
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || also.contains(c))
}

impl Destination {
    /// The name reaches a shell if the user's ssh config has a `ProxyCommand`.
    pub fn new(command: &[String], host: &str) -> Result<Self> {
        let plain = host.split('@').all(|part| is_plain(part, "._-:/+%[]"));
        ensure!(
            plain,
            "\"{}\" is not a host name: expected something like build or dev@build.example.com",
            text::visible(host)
        );
        Ok(Self {
            command: command.into(),
            host: host.into(),
        })
    }

    /// The script has no single quote, backslash or `!`, so every login shell passes it on unchanged.
    fn run(&self, script: &str) -> Command {
        let mut ssh = program::quiet(&self.command[0]);
        ssh.args(&self.command[1..])
            .args(OPTIONS.iter().flat_map(|option| ["-o", option]));
        ssh.arg(&self.host)
            .arg(format!("sh -lc '{FIND_PROGRAM}; {script}'"));
        ssh
    }

    /// Passes on each reply, until the connection ends. No command here has `--remote`, so nothing recurses.
    pub async fn stream(&self, question: &Question, heard: impl Fn(Vec<Claim>)) -> Error {
        let asks_verdicts = if question.rules.is_some() {
            format!("{RULES_ON_STDIN}=1 ")
        } else {
            String::new()
        };
        let details = if question.details { " --details" } else { "" };
        let watches = ["--json-v3", "--json-v2"].map(|protocol| {
            format!(
                "{asks_verdicts}$p sessions {protocol} --watch --titles={}{details}",
                question.titles
            )
        });
        let watch = watches.join(" || ");
        let programs = ["$p"].iter().chain(&CODEXBAR);
        let polls = programs.flat_map(|program| {
            ["--json-v2", "--json"].map(|flag| format!("{program} sessions {flag}"))
        });
        let polls = polls.collect::<Vec<_>>().join(" || ");
        let script = format!(
            r#"echo; echo "{GREETING} $(date +%s) $HOME"; {watch}; while {polls} || exit; do echo || exit; sleep 5; done"#
        );
        let Err(error) = self.listen(&script, question, heard).await;
        error
    }

    async fn listen(
        &self,
        script: &str,
        question: &Question,
        heard: impl Fn(Vec<Claim>),
    ) -> Result<std::convert::Infallible> {
        let mut ssh = self
            .run(script)
            .stdin(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", self.command[0]))?;
        let mut input = ssh.stdin.take().context("no input")?;
        if let Some(rules) = &question.rules {
            let rules = serde_json::to_vec(rules)?;
            // A host that never reads them must not hold up its reply.
            tokio::task::spawn_local(async move { input.write_all(&rules).await });
        }
        let (mut output, mut errors) = (
            BufReader::new(ssh.stdout.take().context("no output")?),
            ssh.stderr.take().context("no output")?,
        );
        let (mut replies, mut line, mut complaint) = (
            Replies::new(&self.host, question.titles),
            Vec::new(),
            Vec::new(),
        );
        let (mut deadline, mut chunk, mut errors_open) = (Instant::now() + SILENCE, [0; 512], true);
        loop {
            let mut bounded =
                (&mut output).take((LONGEST_REPLY + 1).saturating_sub(line.len()) as u64);
            let ended = tokio::select! {
                read = timeout_at(deadline, bounded.read_until(b'\n', &mut line)) => read.ok().context("it stopped answering")?? == 0,
                read = errors.read(&mut chunk), if errors_open => {
                    let length = read.unwrap_or(0);
                    errors_open = length > 0;
                    complaint.drain(..complaint.len().saturating_sub(chunk.len()));
                    complaint.extend(&chunk[..length]);
                    ensure!(Instant::now() < deadline, "it stopped answering");
                    continue;
                }
            };
            if let Some(claims) = replies.take_in(&std::mem::take(&mut line))? {
                deadline = Instant::now() + SILENCE;
                heard(claims);
            }
            if ended {
                break;
            }
        }
        let ending = async {
            (
                errors.take(4096).read_to_end(&mut complaint).await,
                ssh.wait().await,
            )
                .1
        };
        let status = timeout_at(Instant::now() + Duration::from_secs(1), ending)
            .await
            .ok()
            .and_then(Result::ok);
        ensure!(
            status.and_then(|status| status.code()) != Some(NOT_FOUND),
            "neither codex-discord-presence nor codexbar works there"
        );
        let complaint = String::from_utf8_lossy(&complaint);
        bail!(
            "{}",
            text::clean(
                complaint
                    .lines()
                    .rfind(|line| !line.trim().is_empty())
                    .unwrap_or("the connection ended"),
                200
            )
        )
    }

    /// What the host prints for `usage --json`, without its login banner.
    pub async fn usage(&self, question: &UsageQuestion) -> Result<Vec<u8>> {
        /// Enough for a first count of many gigabytes.
        const PATIENCE: Duration = Duration::from_secs(120);
        let is_safe = |word: &String| is_plain(word.trim_start_matches('-'), "._-:/+,");
        ensure!(
            question
                .arguments
                .iter()
                .chain([&question.zone])
                .all(is_safe),
            "the time zone has no plain name"
        );
        let script = format!(
            "echo {GREETING}; TZ={} $p usage --json {}",
            question.zone,
            question.arguments.join(" ")
        );
        let output = program::output(&mut self.run(&script), PATIENCE).await?;
        let greeting =
            memchr::memmem::find(&output, GREETING.as_bytes()).context("it gave no answer")?;
        Ok(output[greeting + GREETING.len()..].to_vec())
    }

    pub async fn focus(&self, session: &str) -> Result<String> {
        ensure!(
            is_plain(session, "._-:"),
            "its id has characters that are not safe to send to a shell"
        );
        let others = CODEXBAR
            .map(|program| format!("{program} sessions focus {session}"))
            .join(" || ");
        let script = format!(
            "if command -v $p >/dev/null; then $p sessions focus {session}; else {others}; fi"
        );
        let said = program::output(&mut self.run(&script), Duration::from_secs(10))
            .await
            .map_err(|error| anyhow!("on {}: {error:#}", self.host))?;
        Ok(format!(
            "On {}: {}",
            self.host,
            text::clean(
                String::from_utf8_lossy(&said)
                    .lines()
                    .last()
                    .unwrap_or("focused."),
                200
            )
        ))
    }
}
