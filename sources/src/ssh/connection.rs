//! One `ssh` command to one host.

use std::convert::Infallible;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow, ensure};
use kit::compat::wire::RULES_ON_STDIN;
use kit::{program, text};
use plugins_api::config::FolderRule;
use plugins_api::{Claim, UsageQuestion};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, ChildStderr, ChildStdout, Command};
use tokio::task::spawn_local;
use tokio::time::{Instant, timeout, timeout_at};

use super::claim::Titles;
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
/// A shell's exit code for a command that it cannot find.
const NOT_FOUND: i32 = 127;
const STDERR_CHUNK: usize = 512;

/// What a host is asked for.
#[derive(Clone, PartialEq)]
pub struct Query {
    pub details: bool,
    pub titles: Titles,
    /// For a host that is published. Only it can tell where its symlinks and worktrees lead.
    pub rules: Option<Vec<FolderRule>>,
}

impl Query {
    /// Tries each program and protocol in turn: ours that keep watching, and then any that can be polled.
    /// No command here has `--remote`, so nothing recurses.
    fn script(&self) -> String {
        let environment = match self.rules {
            Some(_) => format!("{RULES_ON_STDIN}=1 "),
            None => String::new(),
        };
        let titles = self.titles == Titles::Shown;
        let details = if self.details { " --details" } else { "" };
        let watches = ["--json-v3", "--json-v2"]
            .map(|protocol| {
                format!("{environment}$p sessions {protocol} --watch --titles={titles}{details}")
            })
            .join(" || ");
        let mut polls = Vec::new();
        for program in ["$p"].iter().chain(&CODEXBAR) {
            polls.push(format!("{program} sessions --json-v2"));
            polls.push(format!("{program} sessions --json"));
        }
        let polls = polls.join(" || ");
        format!(
            r#"echo; echo "{GREETING} $(date +%s) $HOME"; {watches}; while {polls} || exit; do echo || exit; sleep 5; done"#
        )
    }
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

    /// Passes on each reply until the connection ends. The error says why it did.
    pub async fn stream(&self, query: &Query, on_reply: impl Fn(Vec<Claim>)) -> Result<Infallible> {
        let mut ssh = self
            .run(&query.script())
            .stdin(Stdio::piped())
            .spawn()
            .with_context(|| format!("cannot run {}", self.command[0]))?;
        let mut input = ssh.stdin.take().context("no input")?;
        if let Some(rules) = &query.rules {
            let rules = serde_json::to_vec(rules)?;
            // A host that never reads them must not hold up its reply.
            spawn_local(async move { input.write_all(&rules).await });
        }
        let mut output = SshOutput::take_from(&mut ssh)?;
        let mut replies = Replies::new(&self.host, query.titles);
        let mut deadline = Instant::now() + SILENCE;
        while let Some(line) = output.next_line(deadline).await? {
            if let Some(claims) = replies.read_line(&line)? {
                deadline = Instant::now() + SILENCE;
                on_reply(claims);
            }
        }
        Err(output.why_it_ended(&mut ssh).await)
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
        let said = String::from_utf8_lossy(&said);
        let last_line = said.lines().last().unwrap_or("focused.");
        Ok(format!("On {}: {}", self.host, text::clean(last_line, 200)))
    }
}

/// The two output streams of a running `ssh`.
struct SshOutput {
    stdout: BufReader<ChildStdout>,
    stderr: ChildStderr,
    is_stderr_open: bool,
    /// The end of what was written to `stderr`.
    last_errors: Vec<u8>,
}

impl SshOutput {
    fn take_from(ssh: &mut Child) -> Result<Self> {
        Ok(Self {
            stdout: BufReader::new(ssh.stdout.take().context("no output")?),
            stderr: ssh.stderr.take().context("no output")?,
            is_stderr_open: true,
            last_errors: Vec::new(),
        })
    }

    /// `None` at the end. An overlong line is cut just past the limit, for the caller to refuse.
    async fn next_line(&mut self, deadline: Instant) -> Result<Option<Vec<u8>>> {
        let mut line = Vec::new();
        let mut chunk = [0; STDERR_CHUNK];
        loop {
            let room = (LONGEST_REPLY + 1).saturating_sub(line.len());
            let mut bounded = (&mut self.stdout).take(room as u64);
            tokio::select! {
                read = timeout_at(deadline, bounded.read_until(b'\n', &mut line)) => {
                    read.ok().context("it stopped answering")??;
                    return Ok((!line.is_empty()).then_some(line));
                }
                read = self.stderr.read(&mut chunk), if self.is_stderr_open => {
                    self.keep_errors(&chunk[..read.unwrap_or(0)]);
                    ensure!(Instant::now() < deadline, "it stopped answering");
                }
            }
        }
    }

    fn keep_errors(&mut self, chunk: &[u8]) {
        self.is_stderr_open = !chunk.is_empty();
        let excess = self.last_errors.len().saturating_sub(STDERR_CHUNK);
        self.last_errors.drain(..excess);
        self.last_errors.extend(chunk);
    }

    async fn why_it_ended(mut self, ssh: &mut Child) -> Error {
        let exit = async {
            let mut rest = self.stderr.take(4096);
            rest.read_to_end(&mut self.last_errors).await.ok();
            ssh.wait().await
        };
        if let Ok(Ok(status)) = timeout(Duration::from_secs(1), exit).await
            && status.code() == Some(NOT_FOUND)
        {
            return anyhow!("neither codex-discord-presence nor codexbar works there");
        }
        let errors = String::from_utf8_lossy(&self.last_errors);
        let last_line = errors.lines().rfind(|line| !line.trim().is_empty());
        Error::msg(text::clean(
            last_line.unwrap_or("the connection ended"),
            200,
        ))
    }
}
