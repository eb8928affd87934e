//! Keeps up with the process table at little cost: a process that is no agent is seldom looked at again, and the
//! table is not listed while nothing like an agent has begun.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::path::PathBuf;

use kit::process::Table;

use super::classify::{Agent, classify, may_be_agent};

const MOST_AGENTS: usize = 256;
/// A new process may still become an agent, by `exec` or by setting its title, so it is looked at this often.
const LOOKS_WHILE_NEW: u8 = 2;
/// After that, once in so many scans.
const ROUND: u32 = 60;

pub struct Scanner {
    pub table: Table,
    /// Each process of the last listing, and how often it has been found to be no agent.
    listed: HashMap<u32, u8>,
    /// The system's newest pid at each of the last scans, oldest first.
    last_pids: [Option<u32>; LOOKS_WHILE_NEW as usize],
    scans: u32,
}

impl Scanner {
    pub fn new(root: Option<PathBuf>) -> Self {
        Self {
            table: Table::new(root),
            listed: HashMap::new(),
            last_pids: Default::default(),
            scans: 0,
        }
    }

    /// The pids that are still new, if the system tells and they have not wrapped.
    fn new_pids(&mut self) -> Option<RangeInclusive<u32>> {
        let newest = self.table.last_pid();
        let oldest = std::mem::replace(&mut self.last_pids[0], newest);
        self.last_pids.rotate_left(1);
        oldest
            .zip(newest)
            .filter(|(oldest, newest)| oldest <= newest)
            .map(|(oldest, newest)| oldest + 1..=newest)
    }

    /// Lists the table again, unless it is cheaper to see that no new pid is an agent's.
    fn list(&mut self, thorough: bool) {
        let new = self.new_pids();
        let few = new
            .clone()
            .filter(|new| new.clone().nth(self.listed.len()).is_none());
        let mut suspect = |pid| self.table.name(pid).is_some_and(|name| may_be_agent(&name));
        if thorough
            || self.scans.is_multiple_of(ROUND)
            || few.is_none_or(|mut few| few.any(&mut suspect))
        {
            let before = std::mem::take(&mut self.listed);
            let reused = |pid: &u32| new.as_ref().is_some_and(|new| new.contains(pid));
            let looks = |pid| {
                before
                    .get(&pid)
                    .copied()
                    .filter(|_| !reused(&pid))
                    .unwrap_or(0)
            };
            self.listed = self
                .table
                .pids()
                .into_iter()
                .map(|pid| (pid, looks(pid)))
                .collect();
        }
    }

    /// The current user's agents, oldest first.
    pub fn scan(&mut self, thorough: bool) -> Vec<Agent> {
        self.list(thorough);
        let mut agents = Vec::new();
        for (&pid, looks) in &mut self.listed {
            let look =
                thorough || *looks < LOOKS_WHILE_NEW || (pid + self.scans).is_multiple_of(ROUND);
            let name = look
                .then(|| self.table.name(pid))
                .flatten()
                .filter(|name| may_be_agent(name));
            let agent = name.and_then(|name| classify(&name, &self.table.inspect(pid)?));
            *looks = match agent {
                Some(_) => 0,
                // What ran before we did is not new.
                None if self.scans == 0 => LOOKS_WHILE_NEW,
                None => looks.saturating_add(1),
            };
            agents.extend(agent);
        }
        self.scans += 1;
        agents.sort_by_key(|agent| (agent.started_at, agent.pid));
        agents.drain(..agents.len().saturating_sub(MOST_AGENTS));
        agents
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use super::*;

    #[test]
    fn an_agent_is_found_under_a_new_a_reused_or_a_wrapped_pid_and_after_a_late_title() {
        let root = tempfile::tempdir().unwrap();
        let write = |name: String, text: &str| {
            let path = root.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        };
        let begin = |pid: u32, name: &str| {
            write(format!("{pid}/comm"), name);
            write(format!("{pid}/cmdline"), name);
            write(
                format!("{pid}/stat"),
                &format!("{pid} ({name}) S{}", " 1".repeat(20)),
            );
            write("sys/kernel/ns_last_pid".into(), &pid.to_string());
        };
        write("uptime".into(), "9.0 9.0");
        (100..110).for_each(|pid| begin(pid, "sh"));
        let mut scanner = Scanner::new(Some(root.path().into()));
        let mut found = |scans| {
            let last = (0..scans).map(|_| scanner.scan(false)).last().unwrap();
            last.iter().map(|agent| agent.pid).collect::<Vec<_>>()
        };
        assert!(found(3).is_empty());
        begin(110, "pi");
        assert_eq!([found(1), found(3)], [[110]; 2]);
        begin(111, "node");
        assert_eq!(found(1), [110]);
        begin(111, "pi");
        assert_eq!(found(1), [110, 111]);
        begin(50, "pi");
        assert_eq!([found(1), found(3)], [[50, 110, 111]; 2]);
        begin(101, "pi");
        assert_eq!(found(1), [50, 101, 110, 111]);
    }
}
