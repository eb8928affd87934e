//! Keeps up with the chats of the folders in which Gemini CLI runs.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use kit::files;
use plugins_api::{AgentProcess, LiveSession};

use super::chat::Chat;
use super::gist::Gist;
use super::legacy;
use super::matching;
use super::projects::{self, Project};
use super::record::{ChatKind, Header, is_chat, is_session_id};
use super::resumes::Resumes;
use super::typed::TypedLog;
use crate::engine::listing::modified_at;
use crate::engine::pairing::CLOCK_SLACK;
use crate::engine::tail::{Budget, Tail};

const ID_IN_NAME: usize = 8;

#[derive(Default)]
pub struct LiveFolders {
    folders: HashMap<PathBuf, LiveFolder>,
    /// The session in each live log.
    ids: HashMap<PathBuf, String>,
}

impl LiveFolders {
    pub fn sessions(&mut self, homes: &[PathBuf], processes: &[AgentProcess]) -> Vec<LiveSession> {
        let mut groups: BTreeMap<&Path, Vec<&AgentProcess>> = BTreeMap::new();
        for process in processes {
            if let Some(folder) = &process.folder {
                groups.entry(folder).or_default().push(process);
            }
        }
        self.folders
            .retain(|folder, _| groups.contains_key(folder.as_path()));
        let mut sessions = Vec::new();
        for (folder, group) in groups {
            let live = self.folders.entry(folder.to_owned()).or_default();
            let mut found = live.sessions(&group);
            if found.len() < group.len() && live.find_stores(homes, folder) {
                found = live.sessions(&group);
            }
            sessions.extend(found);
        }
        self.ids = sessions
            .iter()
            .filter_map(|session| Some((session.log.clone()?.path, session.id.clone())))
            .collect();
        sessions
    }

    pub fn session_in(&self, log: &Path) -> Option<&str> {
        self.ids.get(log).map(String::as_str)
    }

    pub fn chat_folders(&self) -> impl Iterator<Item = PathBuf> {
        let stores = self.folders.values().flat_map(|folder| &folder.stores);
        stores.map(|store| store.project.chats())
    }
}

/// A working folder has a store in each home, and another if an older release has run in it.
#[derive(Default)]
struct LiveFolder {
    stores: Vec<Store>,
}

impl LiveFolder {
    /// Returns whether one was new.
    fn find_stores(&mut self, homes: &[PathBuf], folder: &Path) -> bool {
        let before = self.stores.len();
        for project in homes
            .iter()
            .flat_map(|home| projects::list(home, &mut Vec::new()))
        {
            let is_known = self
                .stores
                .iter()
                .any(|known| known.project.store == project.store);
            if !is_known && project.is_for(&folder.to_string_lossy()) {
                self.stores.push(Store {
                    project,
                    typed: TypedLog::default(),
                    resumes: HashMap::new(),
                });
            }
        }
        self.stores.len() > before
    }

    /// `group` is oldest first.
    fn sessions(&mut self, group: &[&AgentProcess]) -> Vec<LiveSession> {
        let stores = self.stores.iter_mut();
        let chats: Vec<_> = stores.flat_map(|store| store.recent_chats(group)).collect();
        let mut typed: Vec<_> = self
            .stores
            .iter()
            .flat_map(|store| &store.typed.entries)
            .collect();
        typed.sort_by_key(|entry| entry.timestamp);
        matching::sessions(group, &chats, &typed)
    }
}

struct Store {
    project: Project,
    typed: TypedLog,
    resumes: HashMap<PathBuf, Tail<Resumes>>,
}

impl Store {
    /// The chats that were written since the first of `group` began.
    fn recent_chats(&mut self, group: &[&AgentProcess]) -> Vec<Chat> {
        let since = group[0].started_at - CLOCK_SLACK;
        self.typed.refresh(&self.project.store, since);
        let paths = files::list(&self.project.chats());
        let mut chats: Vec<_> = paths.filter_map(|path| self.chat_at(path, since)).collect();
        self.resumes
            .retain(|path, _| chats.iter().any(|chat| chat.path == *path));
        // Looking for resumes takes a pass over each file.
        let may_have_resumed = group.iter().any(|process| process.launch.resumes.is_some())
            || self
                .typed
                .entries
                .iter()
                .any(|entry| entry.message == Gist::ResumeCommand);
        if may_have_resumed {
            for chat in chats
                .iter_mut()
                .filter(|chat| !legacy::is_whole(&chat.path))
            {
                let follow = |path: &PathBuf| Tail::new(path.clone(), Resumes::default);
                let tail = self
                    .resumes
                    .entry(chat.path.clone())
                    .or_insert_with_key(follow);
                tail.refresh(&mut { Budget::UNLIMITED });
                chat.resumed_at = tail.parser().times(chat.modified_at);
            }
        }
        chats
    }

    /// A new process deletes the unused chats of others, which then go on without a header. A file's name ends in
    /// the start of its id.
    fn id_by_name(&self, path: &Path) -> Option<String> {
        let (_, start) = path.file_stem()?.to_str()?.rsplit_once('-')?;
        let mut ids = self.typed.entries.iter().map(|entry| &entry.session_id);
        ids.find(|id| id.get(..ID_IN_NAME) == Some(start) && is_session_id(id))
            .cloned()
    }

    fn chat_at(&self, path: PathBuf, since: Timestamp) -> Option<Chat> {
        if !is_chat(path.file_name()?.to_str()?) {
            return None;
        }
        let modified_at = modified_at(&path).filter(|at| *at >= since)?;
        let (id, created_at) = match Header::of_file(&path) {
            Some(header) if header.kind == Some(ChatKind::Subagent) => return None,
            Some(header) => (header.session_id, Some(header.start_time)),
            None => (self.id_by_name(&path)?, None),
        };
        Some(Chat {
            id,
            home: self.project.home.clone(),
            created_at,
            resumed_at: Vec::new(),
            modified_at,
            path,
        })
    }
}
