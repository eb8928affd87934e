//! Keeps up with the process table at little cost: a process that is no agent is seldom looked at again.

use std::collections::HashMap;
use std::path::PathBuf;

use plugins_api::sys::process::Table;

use super::classify::{Agent, classify, may_be_agent};

const MOST_AGENTS: usize = 256;
/// A new process may still become an agent, by `exec` or by setting its title, so it is looked at this often.
const LOOKS_WHILE_NEW: u8 = 2;
/// After that, once in so many scans.
const ROUND: u32 = 60;

pub struct Scanner {
    pub table: Table,
    /// How often each process that is no agent has been looked at.
    others: HashMap<u32, u8>,
    scans: u32,
}

impl Scanner {
    pub fn new(root: Option<PathBuf>) -> Self {
        Self { table: Table::new(root), others: HashMap::new(), scans: 0 }
    }

    /// The current user's agents, oldest first.
    pub fn scan(&mut self, thorough: bool) -> Vec<Agent> {
        let before = std::mem::take(&mut self.others);
        let mut agents = Vec::new();
        for pid in self.table.pids() {
            // What ran before we did is not new.
            let looks = before.get(&pid).copied().unwrap_or(if self.scans == 0 { LOOKS_WHILE_NEW } else { 0 });
            let look =
                thorough || self.scans == 0 || looks < LOOKS_WHILE_NEW || (pid + self.scans).is_multiple_of(ROUND);
            let name = look.then(|| self.table.name(pid)).flatten().filter(|name| may_be_agent(name));
            match name.and_then(|name| classify(&name, &self.table.inspect(pid)?)) {
                Some(agent) => agents.push(agent),
                None => _ = self.others.insert(pid, looks.saturating_add(1)),
            }
        }
        self.scans += 1;
        agents.sort_by_key(|agent| (agent.started_at, agent.pid));
        agents.drain(..agents.len().saturating_sub(MOST_AGENTS));
        agents
    }
}
