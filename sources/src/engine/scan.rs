//! Keeps up with the process table at little cost: a process that is no agent is seldom looked at again, and the
//! table is not listed while nothing like an agent has begun.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use kit::process::Table;
use kit::text;
use plugins_api::{Agent, AgentProcess, Launch, ProcessInfo};

/// One of the user's processes that is an agent's.
#[derive(Clone)]
pub struct Found {
    /// Which of the agents it is.
    pub agent: usize,
    pub process: AgentProcess,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Thoroughness {
    /// Only processes that are new, or whose turn has come.
    Routine,
    /// Also those already ruled out.
    Everything,
}

pub fn agent_process(process: &ProcessInfo, launch: Launch) -> AgentProcess {
    let moved = launch.folder.clone().unwrap_or_default();
    AgentProcess {
        pid: process.pid,
        parent: process.parent,
        folder: process
            .folder
            .as_ref()
            .map(|folder| folder.join(moved).components().collect()),
        started_at: process.started_at,
        tty: process.tty.clone(),
        launch,
    }
}

enum Look {
    Agent(Found),
    /// It has only just begun, under a name that an agent's launcher has, such as `node`.
    Starting,
    Other,
}

fn recognize(table: &mut Table, pid: u32, agents: &[Box<dyn Agent>]) -> Look {
    let Some(name) = table.name(pid) else {
        return Look::Other;
    };
    let mut candidates = agents
        .iter()
        .enumerate()
        .filter(|(_, agent)| agent.may_be_named(&name))
        .peekable();
    let Some(process) = candidates.peek().and_then(|_| table.inspect(pid)) else {
        return Look::Other;
    };
    let recognized =
        candidates.find_map(|(index, agent)| Some((index, agent.recognize(&name, &process)?)));
    if let Some((agent, launch)) = recognized {
        let process = agent_process(&process, launch);
        return Look::Agent(Found { agent, process });
    }
    log::debug!(
        "pid {pid} ({}) is no session: another program, a subcommand or a worker",
        text::name(&name)
    );
    if Timestamp::now().duration_since(process.started_at).abs() < LONGEST_START {
        Look::Starting
    } else {
        Look::Other
    }
}

/// A launcher runs the real program with its own arguments.
fn drop_launchers(found: &mut Vec<Found>) {
    let children = found.iter().map(|child| {
        (
            child.process.parent,
            child.agent,
            child.process.launch.signature,
        )
    });
    let launchers: HashSet<_> = children.collect();
    found.retain(|Found { agent, process }| {
        let is_launcher = launchers.contains(&(process.pid, *agent, process.launch.signature));
        if is_launcher {
            log::debug!("pid {} is no session: it only launched one", process.pid);
        }
        !is_launcher
    });
}

const MOST_AGENTS: usize = 256;
/// A new process may still become an agent, by `exec` or by setting its title, so it is looked at this often.
const LOOKS_WHILE_NEW: u8 = 2;
/// After that, once in so many scans.
const ROUND: u32 = 60;
/// A launcher gets this long to become its agent, however many scans that is.
const LONGEST_START: SignedDuration = SignedDuration::from_secs(30);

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
    fn list(&mut self, thoroughness: Thoroughness, agents: &[Box<dyn Agent>]) {
        let new = self.new_pids();
        let few = new
            .clone()
            .filter(|new| new.clone().nth(self.listed.len()).is_none());
        let mut is_suspect = |pid| {
            let name = self.table.name(pid);
            name.is_some_and(|name| agents.iter().any(|agent| agent.may_be_named(&name)))
        };
        let is_due = thoroughness == Thoroughness::Everything || self.scans.is_multiple_of(ROUND);
        if is_due || few.is_none_or(|mut few| few.any(&mut is_suspect)) {
            let before = std::mem::take(&mut self.listed);
            let is_reused = |pid: &u32| new.as_ref().is_some_and(|new| new.contains(pid));
            let looks = |pid| {
                before
                    .get(&pid)
                    .copied()
                    .filter(|_| !is_reused(&pid))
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

    /// The current user's processes that are one of `agents`, oldest first.
    pub fn scan(&mut self, thoroughness: Thoroughness, agents: &[Box<dyn Agent>]) -> Vec<Found> {
        self.list(thoroughness, agents);
        let mut found = Vec::new();
        for (&pid, looks) in &mut self.listed {
            let is_due = thoroughness == Thoroughness::Everything
                || *looks < LOOKS_WHILE_NEW
                || (pid + self.scans).is_multiple_of(ROUND);
            let look = is_due.then(|| recognize(&mut self.table, pid, agents));
            *looks = match look {
                Some(Look::Agent(agent)) => {
                    found.push(agent);
                    0
                }
                Some(Look::Starting) => 0,
                // What ran before we did is not new.
                _ if self.scans == 0 => LOOKS_WHILE_NEW,
                _ => looks.saturating_add(1),
            };
        }
        self.scans += 1;
        drop_launchers(&mut found);
        found.sort_by_key(|found| (found.process.started_at, found.process.pid));
        found.drain(..found.len().saturating_sub(MOST_AGENTS));
        found
    }
}

#[cfg(all(test, target_os = "linux"))]
mod tests {
    use plugins_api::{AgentPlugin, Context};

    use super::*;

    fn all_agents() -> Vec<Box<dyn Agent>> {
        let context = Context::from_environment().unwrap();
        AgentPlugin::all()
            .iter()
            .map(|plugin| (plugin.create)(&context))
            .collect()
    }

    #[test]
    fn only_sessions_count() {
        let (agents, plugins) = (all_agents(), AgentPlugin::all());
        for (arguments, expected) in [
            (
                &["/opt/my tools/codex", "explain --help to me"][..],
                "codex",
            ),
            (&["codex", "-m", "update", "exec", "login"], "codex"),
            (&["codex", "-c", "a=b", "app-server"], ""),
            (&["codex", "login"], ""),
            (&["codex", "--version"], ""),
            (&["codex", "--run-as-windows-sandbox"], ""),
            (&["codex", "--__codex-windows-mxc"], ""),
            (&["codex", "execpolicy", "check"], ""),
            (&["codex", "git-credential", "get"], ""),
            (&["codex", "responses-api-proxy"], ""),
            (&["codex", "tcp-tunnel"], ""),
            (&["codex-code-mode-host"], ""),
            (&["node", "/usr/bin/codex"], ""),
            (&["claude", "mcp", "serve"], ""),
            (&["claude bg-spare", "--bg-spare"], ""),
            (&["claude", "-p", "update the docs"], "claude"),
            (&["pi"], "pi"),
            (
                &[
                    "node.exe",
                    r"C:\npm\node_modules\@earendil-works\pi-coding-agent\dist\cli.js",
                ],
                "pi",
            ),
            (&["bun", "/a/@oh-my-pi/pi-coding-agent/dist/cli.js"], "omp"),
            (
                &["bun", "/home/a/.bun/bin/omp", "--profile", "stats"],
                "omp",
            ),
            (&["bun", "/home/a/.bun/bin/omp", "stats"], ""),
            (&["bun", "build.ts", "omp"], ""),
            (&["omp daemon broker"], ""),
        ] {
            let arguments = arguments.iter().map(|word| word.to_string()).collect();
            let process = ProcessInfo {
                arguments,
                ..ProcessInfo::default()
            };
            let taken = plugins
                .iter()
                .zip(&agents)
                .filter(|(_, agent)| agent.recognize("any", &process).is_some());
            assert_eq!(
                taken
                    .map(|(plugin, _)| plugin.id.as_str())
                    .collect::<String>(),
                expected,
                "{process:?}"
            );
        }
    }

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
        (100..109).for_each(|pid| begin(pid, "sh"));
        begin(109, "node");
        let agents = all_agents();
        let mut scanner = Scanner::new(Some(root.path().into()));
        let mut found = |scans| {
            let last = (0..scans)
                .map(|_| scanner.scan(Thoroughness::Routine, &agents))
                .last()
                .unwrap();
            last.iter()
                .map(|found| found.process.pid)
                .collect::<Vec<_>>()
        };
        assert!(found(5).is_empty());
        // A launcher that began along with us, and took its time.
        write("109/comm".into(), "codex");
        write("109/cmdline".into(), "codex");
        assert_eq!(found(1), [109]);
        std::fs::remove_dir_all(root.path().join("109")).unwrap();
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
