//! Claude Code's live-state files, `sessions/<pid>.json`, which say exactly which session a process runs and
//! whether it works. The `.key` files beside them are never opened.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use kit::files;
use plugins_api::{Inspect, LiveSession, LiveState, Log, Phase, ProcessInfo, Surface};
use serde::Deserialize;

const LONGEST_BUCKET: usize = 200;
const MOST_STATE_FILES: usize = 1024;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub session_id: String,
    cwd: Option<String>,
    started_at: Option<i64>,
    proc_start: Option<String>,
    pub entrypoint: Option<String>,
    pub status: Option<String>,
    waiting_for: Option<String>,
    pub status_updated_at: Option<i64>,
    name: Option<String>,
}

impl State {
    /// A file outlives a killed process, whose pid may since have been reused.
    pub fn is_of(&self, process: &ProcessInfo) -> bool {
        match self
            .proc_start
            .as_deref()
            .and_then(|ticks| ticks.parse::<u64>().ok())
            .zip(process.start_ticks)
        {
            Some((written, actual)) => written == actual,
            None => time(self.started_at).is_some_and(|at| {
                at.duration_since(process.started_at) > SignedDuration::from_secs(-2)
            }),
        }
    }
}

/// The process that a live-state file is named after.
pub fn pid_of(file: &Path) -> Option<u32> {
    file.file_name()?
        .to_str()?
        .strip_suffix(".json")?
        .parse()
        .ok()
}

fn time(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds?).ok()
}

impl State {
    /// Desktop and SDK sessions may have no status. Their transcript then tells.
    fn phase(&self) -> Option<Phase> {
        let asks_permission = |reason: &str| {
            ["permission", "approv", "request"]
                .iter()
                .any(|word| reason.contains(word))
        };
        match self.status.as_deref()? {
            "busy" => Some(Phase::Working),
            "waiting" if self.waiting_for.as_deref().is_some_and(asks_permission) => {
                Some(Phase::Approval)
            }
            "waiting" => Some(Phase::Question),
            "idle" | "shell" => Some(Phase::Finished),
            _ => None,
        }
    }
}

struct Known {
    file: PathBuf,
    state: State,
    transcript: Option<PathBuf>,
}

/// The last good content of each running process's file.
#[derive(Default)]
pub struct StateFiles(HashMap<u32, Known>);

impl StateFiles {
    pub fn knows(&self, pid: u32) -> bool {
        self.0.contains_key(&pid)
    }

    /// This also finds the processes that only their file shows to be sessions, such as one started with `--bg`.
    pub fn read(&mut self, roots: &BTreeSet<PathBuf>, inspect: Inspect<'_>) -> Vec<LiveSession> {
        let mut before = std::mem::take(&mut self.0);
        for file in roots
            .iter()
            .flat_map(|root| files::list(&root.join("sessions")).take(MOST_STATE_FILES))
        {
            let Some(process) = pid_of(&file).and_then(&mut *inspect) else {
                continue;
            };
            let old = before
                .extract_if(|pid, known| *pid == process.pid && known.file == file)
                .next();
            if let Some(known) = Known::read(file, &process, old.map(|(_, known)| known)) {
                self.0.insert(process.pid, known);
            }
        }
        self.0
            .iter()
            .map(|(&pid, known)| known.session(pid))
            .collect()
    }
}

impl Known {
    fn read(file: PathBuf, process: &ProcessInfo, old: Option<Self>) -> Option<Self> {
        // The file is rewritten in place, so the last good value stands in for one caught half-written.
        let state: State = files::read_json(&file).or_else(|| Some(old.as_ref()?.state.clone()))?;
        if !state.is_of(process) {
            log::debug!(
                "claude: {} was left by an earlier process with that pid",
                file.display()
            );
            return None;
        }
        let same_session = old.filter(|old| old.state.session_id == state.session_id);
        let found = same_session
            .and_then(|old| old.transcript)
            .filter(|path| path.exists());
        Some(Self {
            transcript: found.or_else(|| transcript(&file, &state)),
            file,
            state,
        })
    }

    fn session(&self, pid: u32) -> LiveSession {
        let state = &self.state;
        let since = time(state.status_updated_at.or(state.started_at)).unwrap_or_default();
        LiveSession {
            pid,
            id: state.session_id.clone(),
            log: self.transcript.clone().map(Log::from),
            home: self
                .file
                .ancestors()
                .nth(2)
                .map(Path::to_owned)
                .unwrap_or_default(),
            folder: state.cwd.as_ref().map(PathBuf::from),
            title: state.name.clone(),
            surface: match state.entrypoint.as_deref() {
                Some("claude-desktop") => Some(Surface::Desktop),
                Some("claude-vscode") => Some(Surface::Ide),
                _ => None,
            },
            state: state.phase().map(|phase| LiveState { phase, since }),
            state_files: vec![self.file.clone()],
        }
    }
}

/// Where the transcript is, or will be at the first prompt.
fn transcript(state_file: &Path, state: &State) -> Option<PathBuf> {
    let id = Some(&state.session_id)
        .filter(|id| id.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))?;
    let (projects, name) = (
        state_file.parent()?.with_file_name("projects"),
        format!("{id}.jsonl"),
    );
    let usual = projects.join(bucket(state.cwd.as_deref()?)).join(&name);
    // A session resumed in another folder keeps its file. A new one has none to look for.
    let is_new = state.status.as_deref() == Some("idle")
        && state
            .status_updated_at
            .zip(state.started_at)
            .is_some_and(|(at, start)| at - start < 5000);
    let elsewhere = || {
        files::list(&projects)
            .take(if is_new { 256 } else { usize::MAX })
            .map(|bucket| bucket.join(&name))
            .find(|path| path.exists())
    };
    if usual.exists() {
        Some(usual)
    } else {
        elsewhere().or(Some(usual))
    }
}

/// A project's folder name, computed instead of searched for. Claude Code works in UTF-16 units.
fn bucket(cwd: &str) -> String {
    let plain = |unit| {
        char::from_u32(u32::from(unit))
            .filter(char::is_ascii_alphanumeric)
            .unwrap_or('-')
    };
    let name: String = cwd.encode_utf16().map(plain).collect();
    if name.len() <= LONGEST_BUCKET {
        return name;
    }
    let hash = cwd
        .encode_utf16()
        .fold(0i32, |hash, unit| {
            hash.wrapping_mul(31).wrapping_add(unit.into())
        })
        .unsigned_abs();
    let digits = std::iter::successors(Some(hash), |rest| Some(rest / 36).filter(|&rest| rest > 0));
    let digits: Vec<char> = digits
        .filter_map(|rest| char::from_digit(rest % 36, 36))
        .collect();
    format!(
        "{}-{}",
        &name[..LONGEST_BUCKET],
        String::from_iter(digits.iter().rev())
    )
}
