//! What a live session's subagents are doing.
//!
//! Their lines are in the session's own log, marked with an `agentId`. One roster follows the file for them all, so
//! that it is not read once more for each. Their usage is counted with the session's.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::rc::Rc;
use std::sync::LazyLock;

use anyhow::Result;
use memchr::memmem::Finder;
use plugins_api::{Damage, Emit, Event, Line, LiveSession, Log, Progress, StoreReader};

use super::entry::{Entry, EntryType};
use super::turn::TurnReader;
use crate::engine::fold::Thread;
use crate::engine::tail::{Budget, ParseLine, Parser, Tail};

static AGENT_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""agentId""#));

type SharedRoster = Rc<RefCell<Tail<Roster>>>;

/// By the path of the session's log.
#[derive(Default)]
pub struct Rosters(HashMap<PathBuf, SharedRoster>);

impl Rosters {
    pub fn keep_only(&mut self, sessions: &[LiveSession]) {
        let logs = || sessions.iter().filter_map(|session| session.log.as_ref());
        self.0.retain(|path, _| logs().any(|log| log.path == *path));
    }

    pub fn at_work(&mut self, path: &Path) -> Vec<Log> {
        let mut roster = self.of(path).borrow_mut();
        // Without a budget only the end of a long log is read.
        roster.refresh(&mut { Budget::NOTHING });
        let log = |id: &String| Log {
            path: path.into(),
            key: Some(id.clone()),
        };
        roster.parser().at_work.keys().map(log).collect()
    }

    pub fn reader(&mut self, path: &Path, subagent: &str) -> Box<dyn StoreReader> {
        Box::new(SubagentReader {
            roster: self.of(path).clone(),
            id: subagent.into(),
            told: None,
        })
    }

    fn of(&mut self, path: &Path) -> &SharedRoster {
        let open = || Rc::new(RefCell::new(Tail::new(path.into(), Roster::default)));
        self.0.entry(path.into()).or_insert_with(open)
    }
}

#[derive(Default)]
struct Roster {
    /// By id.
    at_work: BTreeMap<String, Subagent>,
    /// A first look goes back to the user's last prompt, so that it also finds a subagent that has long been quiet.
    has_seen_prompt: bool,
}

#[derive(Default)]
struct Subagent {
    reader: TurnReader,
    thread: Thread,
}

impl Subagent {
    fn read(&mut self, entry: &Entry) {
        self.reader
            .read(entry, &mut |event| self.thread.apply(event));
    }

    fn progress(&self) -> Option<Progress> {
        self.thread.turn.progress().filter(Progress::is_in_turn)
    }
}

impl Parser for Roster {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        let entry_type = EntryType::of(line)?;
        self.has_seen_prompt |= entry_type == EntryType::Prompt && !line.may_contain(&AGENT_ID);
        let concerns_all = matches!(
            entry_type,
            EntryType::Abort
                | EntryType::Resume
                | EntryType::Shutdown
                | EntryType::PermissionAnswered
        );
        if entry_type == EntryType::Other || !(concerns_all || line.may_contain(&AGENT_ID)) {
            return Ok(());
        }
        let entry: Entry = line.parse()?;
        if let Some(id) = &entry.agent_id {
            self.at_work.entry(id.clone()).or_default().read(&entry);
        } else if concerns_all {
            for subagent in self.at_work.values_mut() {
                subagent.read(&entry);
            }
        }
        self.at_work
            .retain(|_, subagent| subagent.progress().is_some());
        Ok(())
    }

    fn skip(&mut self) {
        *self = Self::default();
    }

    fn knows_present(&self) -> bool {
        self.has_seen_prompt
    }
}

/// Passes on what the roster says of one subagent.
struct SubagentReader {
    roster: SharedRoster,
    id: String,
    told: Option<Progress>,
}

impl StoreReader for SubagentReader {
    fn read(&mut self, emit: Emit<'_>) -> Result<()> {
        let roster = self.roster.borrow();
        let progress = roster
            .parser()
            .at_work
            .get(&self.id)
            .and_then(Subagent::progress);
        match (&progress, &self.told) {
            (Some(now), _) if progress != self.told => {
                emit(Event::Doing(now.activity.clone(), now.at));
            }
            (None, Some(last)) => emit(Event::TurnEnded(last.at)),
            _ => {}
        }
        self.told = progress;
        Ok(())
    }
}
