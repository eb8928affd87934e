//! Claude Code's live-state files, `sessions/<pid>.json`, which say exactly which session a process runs and
//! whether it works. The `.key` files beside them are never opened.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use kit::{files, text};
use plugins_api::{
    Claim, Context, Kind, ProcessInfo, Progress, Provider, Surface, Witness, variable,
};
use serde::Deserialize;

use super::Link;
use super::classify::Agent;
use super::scan::Scanner;

const LONGEST_BUCKET: usize = 200;
const MOST_STATE_FILES: usize = 1024;

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct LiveState {
    session_id: String,
    cwd: Option<String>,
    started_at: Option<i64>,
    proc_start: Option<String>,
    entrypoint: Option<String>,
    status: Option<String>,
    waiting_for: Option<String>,
    status_updated_at: Option<i64>,
    name: Option<String>,
}

impl LiveState {
    /// A file outlives a killed process, whose pid may since have been reused.
    fn is_of(&self, process: &ProcessInfo) -> bool {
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

fn time(milliseconds: Option<i64>) -> Option<Timestamp> {
    Timestamp::from_millisecond(milliseconds?).ok()
}

struct Known {
    file: PathBuf,
    state: LiveState,
    transcript: Option<PathBuf>,
}

pub struct Claude {
    home: PathBuf,
    /// Config folders. One chosen only in a process's environment is found if it is a sibling, like `~/.claude-work`.
    roots: BTreeSet<PathBuf>,
    known: HashMap<u32, Known>,
}

impl Claude {
    pub fn new(context: &Context) -> Self {
        let own = variable("CLAUDE_CONFIG_DIR").map(|folder| context.expand(&folder));
        Self {
            home: context.home.clone(),
            roots: own
                .into_iter()
                .chain([context.home.join(".claude")])
                .collect(),
            known: HashMap::new(),
        }
    }

    pub fn state_folders(&self) -> Vec<PathBuf> {
        self.roots
            .iter()
            .map(|root| root.join("sessions"))
            .collect()
    }

    pub fn knows(&self, pid: u32) -> bool {
        self.known.contains_key(&pid)
    }

    pub fn reads(&self, path: &Path) -> bool {
        self.known.values().any(|known| known.file == path)
    }

    /// Adds the processes that only their file shows to be sessions, such as one started with `--bg`.
    pub fn discover(&mut self, agents: &mut Vec<Agent>, scanner: &mut Scanner) {
        let mut before = std::mem::take(&mut self.known);
        if agents
            .iter()
            .any(|agent| agent.provider == Provider::Claude && !before.contains_key(&agent.pid))
        {
            let is_sibling = |path: &PathBuf| {
                path.file_name()
                    .is_some_and(|name| name.as_encoded_bytes().starts_with(b".claude"))
            };
            self.roots.extend(
                files::list(&self.home)
                    .filter(is_sibling)
                    .chain([self.home.join(".config/claude")])
                    .filter(|root| root.join("sessions").is_dir()),
            );
        }
        for file in self
            .state_folders()
            .iter()
            .flat_map(|folder| files::list(folder).take(MOST_STATE_FILES))
        {
            let pid = file
                .file_name()
                .and_then(|name| name.to_str()?.strip_suffix(".json")?.parse().ok());
            let Some(process) = pid.and_then(|pid| scanner.table.inspect(pid)) else {
                continue;
            };
            // The file is rewritten in place, so the last good value stands in for one caught half-written.
            let old = before
                .extract_if(|pid, known| *pid == process.pid && known.file == file)
                .next()
                .map(|(_, known)| known);
            let state =
                files::read_json(&file).or_else(|| old.as_ref().map(|old| old.state.clone()));
            let Some(state) = state.filter(|state: &LiveState| state.is_of(&process)) else {
                continue;
            };
            agents.retain(|agent| agent.pid != process.pid);
            let agent = Agent::new(Provider::Claude, &process);
            agents.push(Agent {
                folder: state
                    .cwd
                    .as_ref()
                    .map(PathBuf::from)
                    .or(agent.folder.clone()),
                ..agent
            });
            let found = old
                .filter(|old| old.state.session_id == state.session_id)
                .and_then(|old| old.transcript)
                .filter(|path| path.exists());
            self.known.insert(
                process.pid,
                Known {
                    transcript: found.or_else(|| transcript(&file, &state)),
                    file,
                    state,
                },
            );
        }
    }

    pub fn reread(&mut self) {
        for known in self.known.values_mut() {
            if let Some(state) = files::read_json::<LiveState>(&known.file) {
                if state.session_id != known.state.session_id {
                    known.transcript = transcript(&known.file, &state);
                }
                known.state = state;
            }
        }
    }

    pub fn link(&self, pid: u32) -> Option<Link> {
        self.known.get(&pid).map(|known| Link {
            id: text::name(&known.state.session_id),
            transcript: known.transcript.clone(),
        })
    }

    /// The live state overrules the transcript, which adds only the tool in use.
    pub fn describe(&self, pid: u32, claim: &mut Claim) {
        let Some(Known { state, .. }) = self.known.get(&pid) else {
            return;
        };
        claim.title = state.name.clone();
        claim.surface = match state.entrypoint.as_deref() {
            Some("claude-desktop") => Some(Surface::Desktop),
            Some("claude-vscode") => Some(Surface::Ide),
            _ => claim.surface,
        };
        let Some(at) = time(state.status_updated_at)
            .or(claim.last_activity)
            .or(claim.started_at)
        else {
            return;
        };
        let tool = claim
            .progress
            .first()
            .filter(|own| own.thread.is_none() && own.pending_calls > 0)
            .cloned();
        let plain = |kind: Kind| Progress::new(Witness::Files, kind, at);
        let progress = match (state.status.as_deref(), state.waiting_for.as_deref()) {
            (Some("busy"), _) => tool
                .filter(|tool| !tool.asking)
                .unwrap_or_else(|| plain(Kind::Thinking)),
            (Some("waiting"), Some(reason))
                if reason.contains("permission")
                    || reason.contains("approv")
                    || reason.contains("request") =>
            {
                Progress::new(
                    Witness::Files,
                    Kind::Approval.on(tool.and_then(|tool| tool.activity.target)),
                    at,
                )
            }
            (Some("waiting"), _) => Progress {
                asking: true,
                ..plain(Kind::Waiting)
            },
            (Some("idle" | "shell"), _) if claim.transcript.is_some() => plain(Kind::Waiting),
            _ => return,
        };
        claim.last_activity = claim.last_activity.max(Some(at));
        claim.progress = vec![progress];
    }
}

/// Where the transcript is, or will be at the first prompt.
fn transcript(state_file: &Path, state: &LiveState) -> Option<PathBuf> {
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
