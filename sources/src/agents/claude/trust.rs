//! The question whether a folder is trusted, which Claude Code asks before it has written any file of its own.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use kit::files::{self, MIB};
use plugins_api::{AgentProcess, LiveSession, LiveState, Phase};
use serde::Deserialize;

use super::folders::global_config_places;

/// A process that asks nothing has written its live-state file by this age.
const START_UP: SignedDuration = SignedDuration::from_secs(5);

/// All that is decoded of `.claude.json`, which holds secrets too.
#[derive(Deserialize)]
struct Config {
    #[serde(default)]
    projects: HashMap<PathBuf, Project>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Project {
    has_trust_dialog_accepted: bool,
}

impl Config {
    fn read(path: &Path) -> Option<Self> {
        serde_json::from_slice(&files::read(path, 64 * MIB).ok()?).ok()
    }

    fn trusts(&self, folder: &Path) -> bool {
        let mut projects = folder
            .ancestors()
            .filter_map(|path| self.projects.get(path));
        projects.any(|project| project.has_trust_dialog_accepted)
    }
}

#[derive(Default)]
pub struct TrustQuestions {
    /// The processes that were found to have no file for some other reason.
    ruled_out: HashSet<u32>,
}

impl TrustQuestions {
    /// Those of the processes `without_file` that stand at the question.
    pub fn find(
        &mut self,
        without_file: &[&AgentProcess],
        roots: &BTreeSet<PathBuf>,
        home: &Path,
    ) -> Vec<LiveSession> {
        let before = std::mem::take(&mut self.ruled_out);
        let has_started =
            |process: &AgentProcess| Timestamp::now().duration_since(process.started_at) > START_UP;
        let mut asking = Vec::new();
        for process in without_file.iter().filter(|process| has_started(process)) {
            let is_candidate = !before.contains(&process.pid);
            match is_candidate
                .then(|| question(process, roots, home))
                .flatten()
            {
                Some(session) => asking.push(session),
                None => _ = self.ruled_out.insert(process.pid),
            }
        }
        asking
    }
}

fn question(process: &AgentProcess, roots: &BTreeSet<PathBuf>, home: &Path) -> Option<LiveSession> {
    process.tty.as_ref()?;
    // A process in a container has its folder, and its files, elsewhere.
    let folder = process.folder.as_ref().filter(|folder| folder.is_dir())?;
    let mut untrusting = None;
    for root in roots {
        let places = global_config_places(root, home);
        for config in places.iter().filter_map(|path| Config::read(path)) {
            if config.trusts(folder) {
                return None;
            }
            untrusting.get_or_insert(root);
        }
    }
    Some(LiveSession {
        pid: process.pid,
        id: format!("pid:{}", process.pid),
        home: untrusting?.clone(),
        state: Some(LiveState {
            phase: Phase::Question,
            since: process.started_at,
        }),
        ..LiveSession::default()
    })
}
