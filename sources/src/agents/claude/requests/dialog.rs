//! Whether Claude Code's own dialog for a request is open. A hook is not told when the user answers there.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use jiff::Timestamp;
use kit::backoff::Backoff;
use kit::files;
use kit::process::Table;
use kit::wake::{Interest, Waker};
use plugins_api::Timing;
use serde::{Deserialize, Serialize};
use tokio::time::{Instant, sleep};

use super::call::{Call, CallFinder};
use super::payload::Payload;
use crate::agents::claude::live::{State, pid_of};
use crate::engine::listing::Listing;
use crate::engine::tail::{Budget, Tail};

const FIRST_LOOK: Duration = Duration::from_millis(2);
const LONGEST_LOOK: Duration = Duration::from_millis(50);
/// A live-state file is rewritten in place, and just when a hook starts.
const READ_ATTEMPTS: u32 = 5;

/// Where the dialog of one request can be seen.
#[derive(Serialize, Deserialize)]
pub struct Dialog {
    session_id: String,
    state_file: PathBuf,
    /// That of the thread which asks.
    transcript: PathBuf,
    call: Call,
}

impl Dialog {
    /// Fails unless the session runs in a terminal. `claude -p` has no dialog, and stalls while a hook runs.
    pub fn find(payload: &Payload, asked_at: Timestamp) -> Result<Self> {
        // The transcript is `<config folder>/projects/<project>/<session>.jsonl`.
        let root = payload
            .transcript_path
            .ancestors()
            .nth(3)
            .context("no config folder")?;
        let mut table = Table::new(None);
        let runners: Vec<_> = files::list(&root.join("sessions"))
            .filter_map(|file| Some((live_state(&file, &mut table)?, file)))
            .filter(|(state, _)| state.session_id == payload.session_id)
            .collect();
        // With two, as under `claude -p --resume`, we cannot tell which one asks.
        let [(state, file)] = &runners[..] else {
            bail!("not exactly one process runs the session");
        };
        ensure!(
            state.entrypoint.as_deref() == Some("cli"),
            "it runs in no terminal"
        );
        Ok(Self {
            session_id: payload.session_id.clone(),
            state_file: file.clone(),
            transcript: transcript(payload),
            call: Call::new(&payload.tool_name, &payload.tool_input, asked_at),
        })
    }

    /// Fails unless Claude Code says that it waits, `within` this time.
    pub async fn opens(self, within: Duration, timing: Timing) -> Result<OpenDialog> {
        let deadline = Instant::now() + within;
        let mut pauses = Backoff::new(FIRST_LOOK, LONGEST_LOOK);
        loop {
            let state = read_state(&self.state_file).filter(is_waiting);
            if let Some(since) = state.and_then(|state| state.status_updated_at) {
                return Ok(OpenDialog::new(self, since, timing));
            }
            let left = deadline.saturating_duration_since(Instant::now());
            ensure!(!left.is_zero(), "no dialog has opened");
            sleep(pauses.next_pause().min(left)).await;
        }
    }
}

pub struct OpenDialog {
    session_id: String,
    state_file: PathBuf,
    /// `statusUpdatedAt`, which changes when the last open dialog is answered.
    since: i64,
    transcript: Tail<CallFinder>,
    table: Table,
    waker: Waker,
}

impl OpenDialog {
    fn new(dialog: Dialog, since: i64, timing: Timing) -> Self {
        let Dialog {
            session_id,
            state_file,
            transcript,
            call,
        } = dialog;
        let watched = [state_file.clone(), transcript.clone()];
        let folders = watched
            .iter()
            .filter_map(|file| file.parent())
            .map(Path::to_owned)
            .collect();
        let is_watched = move |path: &Path| watched.iter().any(|file| file == path);
        let mut waker = Waker::new(timing, Interest::Appends, is_watched);
        waker.watch(folders, Vec::new());
        waker.follow(vec![state_file.clone(), transcript.clone()]);
        waker.watch_exits(pid_of(&state_file));
        Self {
            session_id,
            state_file,
            since,
            transcript: Tail::new(transcript, move || CallFinder::new(call.clone())),
            table: Table::new(None),
            waker,
        }
    }

    pub fn is_closed(&mut self) -> bool {
        let still_waits = live_state(&self.state_file, &mut self.table).is_some_and(|state| {
            is_waiting(&state)
                && state.status_updated_at == Some(self.since)
                && state.session_id == self.session_id
        });
        // Answering one of two dialogs changes nothing in the live-state file.
        !still_waits || self.call_has_ended()
    }

    fn call_has_ended(&mut self) -> bool {
        let mut only_the_end = Budget::NOTHING;
        self.transcript.refresh(&mut only_the_end);
        self.transcript.parser().has_ended()
    }

    /// Cancel-safe.
    pub async fn closes(&mut self) {
        loop {
            // The first wait is short, and lets the request be shown before any transcript is read.
            self.waker.wait().await;
            if self.is_closed() {
                return;
            }
        }
    }
}

fn is_waiting(state: &State) -> bool {
    state.status.as_deref() == Some("waiting")
}

/// `None` if the file's process is gone.
fn live_state(file: &Path, table: &mut Table) -> Option<State> {
    let process = table.inspect(pid_of(file)?)?;
    read_state(file).filter(|state| state.is_of(&process))
}

fn read_state(file: &Path) -> Option<State> {
    (0..READ_ATTEMPTS).find_map(|attempt| {
        std::thread::sleep(FIRST_LOOK * attempt);
        files::read_json(file)
    })
}

fn transcript(payload: &Payload) -> PathBuf {
    let Some(agent) = &payload.agent_id else {
        return payload.transcript_path.clone();
    };
    let folder = payload.transcript_path.with_extension("").join("subagents");
    let name = format!("agent-{agent}.jsonl");
    // That of a workflow's subagent is further down.
    let found = Listing::below(&folder, |other| other == name).files.pop();
    found.unwrap_or_else(|| folder.join(name))
}
