//! What is kept of the transcripts of Claude Code, pi and OMP: numbers and tool summaries.

use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kit::{catalog, files};
use plugins_api::{
    Activity, Check, Claim, ContextUse, Depth, Kind, Ledger, Progress, Provider, Response,
    SubagentWork, Witness,
};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{claude_lines, pi_lines};
use crate::calls::Calls;
use crate::summary::{on_file, other_tool, shell, web_search};
use crate::tail::{Budget, Line, Parser, Tail, Unreadable};

/// A reply can be written again with larger figures, but not after this many others.
const OPEN_REPLIES: usize = 16;
const MOST_ANCESTORS: usize = 16;
const MOST_HELPERS: usize = 4096;

type Read = fn(&mut Transcript, &Line<'_>) -> Result<(), Unreadable>;

struct Reply {
    id: u64,
    model: Option<String>,
    response: Response,
}

pub struct Transcript {
    read: Read,
    path: PathBuf,
    /// A helper's replies all stay open, since its parent's file may repeat them.
    pub is_helper: bool,
    open: VecDeque<Reply>,
    closed: Ledger,
    last_reply: Option<u64>,
    /// The one thing that grows with a transcript, by about ten bytes a reply.
    seen: HashSet<u64>,
    /// The sessions disowned so far; `None` where totals do not matter.
    ancestors: Option<HashSet<String>>,
    /// Entries from before this were copied from a parent session.
    pub forked_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub title: Option<String>,
    /// The folder that its commands run in, which in Claude Code follows `cd`.
    cwd: Option<String>,
    visited: BTreeSet<String>,
    pub model: Option<String>,
    pub effort: Option<String>,
    pub fast: bool,
    pub context: Option<u64>,
    pub calls: Calls,
    /// What holds while no call is pending, and the time of the last message.
    pub state: Option<(Kind, Timestamp)>,
}

impl Transcript {
    fn new(read: Read, path: &Path, is_helper: bool) -> Self {
        Self {
            read,
            path: path.into(),
            is_helper,
            open: VecDeque::new(),
            closed: Ledger::default(),
            last_reply: None,
            seen: HashSet::new(),
            ancestors: Some(HashSet::new()),
            forked_at: None,
            started_at: None,
            title: None,
            cwd: None,
            visited: BTreeSet::new(),
            model: None,
            effort: None,
            fast: false,
            context: None,
            calls: Calls::default(),
            state: None,
        }
    }

    /// Counts a reply once, with the figures that were written last. Returns whether it differs from the last.
    pub fn bill(&mut self, id: &str, model: Option<String>, response: Response) -> bool {
        let id = digest(id);
        if self.seen.insert(id) {
            self.open.push_back(Reply {
                id,
                model,
                response,
            });
        } else if let Some(open) = self
            .open
            .iter_mut()
            .rev()
            .take(OPEN_REPLIES)
            .find(|open| open.id == id)
        {
            open.response = response;
        }
        if let Some(reply) = (!self.is_helper && self.open.len() > OPEN_REPLIES)
            .then(|| self.open.pop_front())
            .flatten()
        {
            self.closed.record(reply.model.as_deref(), reply.response);
        }
        self.last_reply.replace(id) != Some(id)
    }

    /// Never counts this reply, which another session paid for.
    pub fn disown_reply(&mut self, id: &str) {
        self.seen.insert(digest(id));
    }

    /// Never counts the replies of `session`, whose transcript lies beside this one.
    pub fn disown_session(&mut self, session: String) {
        let path = self.path.with_file_name(format!("{session}.jsonl"));
        if self
            .ancestors
            .as_mut()
            .is_some_and(|known| known.len() < MOST_ANCESTORS && known.insert(session))
        {
            let mut tail = Tail::new(path, |path| Self {
                ancestors: None,
                ..Self::new(claude_lines::read, path, false)
            });
            tail.refresh(&mut Budget::unlimited());
            self.seen.extend(&tail.parser().seen);
        }
    }

    pub fn move_to(&mut self, cwd: Option<String>) {
        if cwd.is_some() && cwd != self.cwd {
            self.visited.extend(cwd.clone());
            self.cwd = cwd;
        }
    }

    pub fn begin_calls(&mut self, content: Content, at: Timestamp) {
        for block in content.0 {
            let id = block.id.as_deref().unwrap_or_default();
            if !self.calls.pending_ids().any(|pending| pending == id) {
                let own_folder = block.input.as_ref().and_then(|input| input.cwd.as_str());
                let folders = own_folder.into_iter().chain(self.cwd.as_deref());
                self.calls
                    .begin(id, folders.fold(block.activity(), Activity::in_folder), at);
            }
        }
    }

    fn progress(&self) -> Option<Progress> {
        let (kind, at) = self.state?;
        let activity = self.calls.current().cloned().unwrap_or_else(|| kind.into());
        Some(Progress {
            asking: self.calls.asking(),
            pending_calls: self.calls.pending(),
            ..Progress::new(Witness::Files, activity, at)
        })
    }
}

fn digest(id: &str) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(id)
}

impl Parser for Transcript {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Unreadable> {
        (self.read)(self, line)
    }

    fn settle(&mut self, _: &File) -> u64 {
        0
    }

    fn gap(&mut self) {
        (self.calls, self.state, self.context, self.ancestors) = Default::default();
    }

    fn informed(&self) -> bool {
        self.state.is_some()
    }
}

/// The tool calls in a message's `content`, which is either text or a list of blocks.
#[derive(Default)]
pub struct Content(Vec<Block>);

#[derive(Deserialize)]
struct Block {
    r#type: Option<String>,
    id: Option<String>,
    name: Option<String>,
    #[serde(alias = "arguments")]
    input: Option<Input>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Input {
    file_path: Value,
    notebook_path: Value,
    path: Value,
    command: Value,
    cwd: Value,
}

impl Block {
    fn activity(&self) -> Activity {
        let input = self.input.as_ref();
        let path = input.and_then(|input| {
            [&input.file_path, &input.notebook_path, &input.path]
                .into_iter()
                .find_map(Value::as_str)
        });
        match self
            .name
            .as_deref()
            .unwrap_or_default()
            .to_ascii_lowercase()
            .as_str()
        {
            "read" => on_file(Kind::Reading, path),
            "edit" | "multiedit" | "write" | "notebookedit" => on_file(Kind::Editing, path),
            "bash" | "powershell" => shell::summarize(
                input
                    .and_then(|input| input.command.as_str())
                    .unwrap_or_default(),
            ),
            "grep" | "glob" | "find" | "ls" | "search" => Kind::Searching.into(),
            "websearch" | "webfetch" | "web_search" | "fetch" => web_search(),
            "askuserquestion" | "ask" => Kind::Waiting.into(),
            "agent" | "task" | "todowrite" | "todo" | "yield" => Kind::Thinking.into(),
            _ => other_tool(),
        }
    }
}

impl<'de> Deserialize<'de> for Content {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        struct Blocks;
        impl<'de> Visitor<'de> for Blocks {
            type Value = Content;

            fn expecting(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
                out.write_str("text or a list of blocks")
            }

            fn visit_str<E>(self, _: &str) -> Result<Content, E> {
                Ok(Content::default())
            }

            fn visit_unit<E>(self) -> Result<Content, E> {
                Ok(Content::default())
            }

            fn visit_seq<A: SeqAccess<'de>>(self, mut blocks: A) -> Result<Content, A::Error> {
                let mut calls = Vec::new();
                while let Some(block) = blocks.next_element::<Block>()? {
                    calls.extend(
                        matches!(block.r#type.as_deref(), Some("tool_use" | "toolCall"))
                            .then_some(block),
                    );
                    if calls.len() == 64 {
                        while blocks.next_element::<IgnoredAny>()?.is_some() {}
                        break;
                    }
                }
                Ok(Content(calls))
            }
        }
        input.deserialize_any(Blocks)
    }
}

/// One session's transcript, and those of its subagents.
pub struct Transcripts {
    provider: Provider,
    main: Tail<Transcript>,
    helpers: BTreeMap<PathBuf, Tail<Transcript>>,
    /// Where helpers' files are, or would be.
    folders: Vec<PathBuf>,
    depth: Depth,
    usage: Option<Ledger>,
    elsewhere: Vec<SubagentWork>,
}

impl Transcripts {
    pub fn new(provider: Provider, path: PathBuf, depth: Depth) -> Self {
        let main = match provider {
            Provider::Claude if depth == Depth::Windows => Tail::new(path, |path| Transcript {
                ancestors: None,
                ..Transcript::new(claude_lines::read, path, false)
            }),
            Provider::Claude => Tail::new(path, |path| {
                Transcript::new(claude_lines::read, path, false)
            }),
            _ => Tail::new(path, |path| Transcript::new(pi_lines::read, path, false)),
        };
        Self {
            provider,
            main,
            helpers: BTreeMap::new(),
            folders: Vec::new(),
            depth,
            usage: None,
            elsewhere: Vec::new(),
        }
    }

    fn tails(&self) -> impl Iterator<Item = &Tail<Transcript>> {
        std::iter::once(&self.main).chain(self.helpers.values())
    }

    pub fn follows(&self, path: &Path) -> bool {
        self.main.path() == path || self.helpers.contains_key(path)
    }

    pub fn helper_folders(&self) -> impl Iterator<Item = PathBuf> {
        self.folders.iter().cloned()
    }

    pub fn is_exact(&self) -> bool {
        self.tails().all(Tail::is_exact)
    }

    pub fn problems(&self) -> impl Iterator<Item = Check> {
        self.tails().filter_map(Tail::problem)
    }

    pub fn refresh(&mut self, budget: &mut Budget) {
        let mut changed = self.main.refresh(budget);
        // Claude Code's live state already tells whether its subagents work.
        if self.depth == Depth::Whole || self.provider != Provider::Claude {
            self.find_helpers();
        }
        self.helpers
            .values_mut()
            .for_each(|helper| changed |= helper.refresh(budget));
        self.helpers.retain(|_, helper| !helper.is_missing());
        if changed || self.usage.is_none() {
            self.add_up();
        }
    }

    fn find_helpers(&mut self) {
        let beside = self.main.path().with_extension("");
        self.folders = vec![if self.provider == Provider::Claude {
            beside.join("subagents")
        } else {
            beside
        }];
        let mut searched = 0;
        while let Some(folder) = self
            .folders
            .get(searched)
            .filter(|_| searched < 64)
            .cloned()
        {
            searched += 1;
            for path in files::list(&folder).take(MOST_HELPERS) {
                match path.extension() {
                    Some(extension)
                        if extension == "jsonl" && !self.helpers.contains_key(&path) =>
                    {
                        let tail = match self.provider {
                            Provider::Claude => Tail::new(path.clone(), |path| {
                                Transcript::new(claude_lines::read, path, true)
                            }),
                            _ => Tail::new(path.clone(), |path| {
                                Transcript::new(pi_lines::read, path, true)
                            }),
                        };
                        self.helpers.insert(path, tail);
                    }
                    None if path.is_dir() => self.folders.push(path),
                    _ => {}
                }
            }
        }
    }

    /// A reply that two of the files hold counts once.
    fn add_up(&mut self) {
        let main = self.main.parser();
        let (mut total, mut counted) = (main.closed.clone(), HashSet::new());
        for reply in &main.open {
            total.record(reply.model.as_deref(), reply.response);
        }
        self.elsewhere.clear();
        for helper in self.helpers.values().map(Tail::parser) {
            let mut usage = Ledger::default();
            for reply in helper
                .open
                .iter()
                .filter(|reply| !main.seen.contains(&reply.id) && counted.insert(reply.id))
            {
                usage.record(reply.model.as_deref(), reply.response);
            }
            total.absorb(&usage);
            if !helper.visited.is_subset(&main.visited) {
                self.elsewhere.push(SubagentWork {
                    visited: helper.visited.clone(),
                    usage,
                });
            }
        }
        self.usage = (self.depth == Depth::Whole && self.is_exact()).then_some(total);
    }

    pub fn describe(&self, claim: &mut Claim, process_start: Timestamp) {
        let main = self.main.parser();
        // What a file shows as unfinished from before this process began was left by one that is gone.
        let current = |tail: &Tail<Transcript>| {
            let progress = tail.parser().progress()?;
            Some(if progress.at < process_start {
                Progress::new(Witness::Files, Kind::Waiting, progress.at)
            } else {
                progress
            })
        };
        let of_helpers = self.helpers.iter().filter_map(|(path, tail)| {
            Some(Progress {
                thread: Some(path.to_string_lossy().into()),
                ..current(tail)?
            })
        });
        claim.progress = current(&self.main).into_iter().chain(of_helpers).collect();
        claim.last_activity = claim.progress.iter().map(|progress| progress.at).max();
        claim
            .progress
            .retain(|progress| progress.thread.is_none() || progress.activity.kind.is_working());
        claim.visited = main.visited.clone();
        claim.is_skimmed = !self.main.is_exact();
        claim.subagents_elsewhere = self.elsewhere.clone();
        claim.resumed_at = Some(process_start);
        claim.started_at = main.started_at.or(claim.started_at);
        claim.title = claim.title.take().or_else(|| main.title.clone());
        (claim.model, claim.effort, claim.fast) =
            (main.model.clone(), main.effort.clone(), Some(main.fast));
        claim.context = main.context.map(|used| {
            ContextUse::new(
                used,
                main.model
                    .as_deref()
                    .and_then(|id| catalog::model(id)?.window),
                0,
            )
        });
        (claim.recent, claim.subagents, claim.usage) = (
            main.calls.recent(),
            self.helpers.len() as u32,
            self.usage.clone(),
        );
    }
}
