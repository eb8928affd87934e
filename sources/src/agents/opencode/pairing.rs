//! Pairs processes with the runs in the log, which name a folder but no pid.

use std::collections::BTreeMap;
use std::path::Path;

use jiff::SignedDuration;
use plugins_api::{AgentProcess, Role};

use super::run_log::Run;
use crate::engine::pairing::by_start;

/// Processes that start within this of each other may write their first lines in either order.
const TOGETHER: SignedDuration = SignedDuration::from_secs(2);

#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub process: &'a AgentProcess,
    pub run: &'a Run,
}

pub struct Pairing<'a> {
    pub proven: Vec<Pair<'a>>,
    /// Those of processes that have ended too.
    pub all: Vec<&'a Run>,
}

pub fn pair<'a>(processes: &'a [AgentProcess], runs: impl Iterator<Item = &'a Run>) -> Pairing<'a> {
    let mut by_folder: BTreeMap<Option<&Path>, Vec<&AgentProcess>> = BTreeMap::new();
    for process in processes {
        // A server opens whichever folder a client asks for.
        let folder = process
            .folder
            .as_deref()
            .filter(|_| process.launch.role == Role::Session);
        by_folder.entry(folder).or_default().push(process);
    }
    let all: Vec<&Run> = runs.collect();
    let mut others = all.clone();
    let mut proven = Vec::new();
    // Those that can take a run of any folder choose last.
    for (folder, processes) in by_folder.into_iter().rev() {
        let may_be_theirs = |run: &mut &Run| {
            !run.is_closed && (folder.is_none() || run.folder.as_deref() == folder)
        };
        let mut runs: Vec<&Run> = others.extract_if(.., may_be_theirs).collect();
        runs.sort_by_key(|run| run.began_at);
        proven.extend(pair_in_order(&processes, &mut runs));
        others.extend(runs);
    }
    Pairing { proven, all }
}

/// Takes the runs that it pairs out of `runs`, and gives only the pairs that are beyond doubt.
fn pair_in_order<'a>(processes: &[&'a AgentProcess], runs: &mut Vec<&'a Run>) -> Vec<Pair<'a>> {
    let likely: BTreeMap<u32, &Run> = by_start(processes, runs, |run| run.began_at)
        .into_iter()
        .collect();
    let could_be_swapped = |pair: &Pair<'_>, other: &AgentProcess| {
        let both_ran_at = other.started_at.max(pair.process.started_at);
        other.pid != pair.process.pid
            && other
                .started_at
                .duration_since(pair.process.started_at)
                .abs()
                < TOGETHER
            && pair.run.began_at > both_ran_at
            && likely
                .get(&other.pid)
                .is_none_or(|run| run.began_at > both_ran_at)
    };
    // One of two that started together has ended.
    let could_be_its_own = |pair: &Pair<'_>, spare: &Run| {
        (SignedDuration::ZERO..TOGETHER).contains(&spare.began_at.duration_since(pair.run.began_at))
    };
    let pairs = processes.iter().filter_map(|&process| {
        let run = likely.get(&process.pid)?;
        Some(Pair { process, run })
    });
    pairs
        .filter(|pair| !processes.iter().any(|other| could_be_swapped(pair, other)))
        .filter(|pair| !runs.iter().any(|spare| could_be_its_own(pair, spare)))
        .collect()
}
