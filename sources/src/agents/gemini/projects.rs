//! Which folder in `.gemini/tmp` belongs to which working folder.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kit::{files, system};
use plugins_api::Check;
use serde::Deserialize;

use super::record::Header;
use crate::engine::listing::Listing;

/// The hex digits of a SHA-256.
const HASH_LENGTH: usize = 64;

pub struct Project {
    /// The `.gemini` folder.
    pub home: PathBuf,
    /// Its folder in `tmp`.
    pub store: PathBuf,
    /// Where its sessions work.
    pub folder: Option<String>,
}

/// `projects.json`, which gives the name of each working folder's store.
#[derive(Default, Deserialize)]
struct Registry {
    projects: HashMap<String, String>,
}

impl Project {
    pub fn chats(&self) -> PathBuf {
        self.store.join("chats")
    }

    /// Older releases name a store by the hash of its working folder, and record that folder nowhere.
    fn hash(&self) -> Option<&str> {
        let name = self.store.file_name()?.to_str()?;
        let is_hash = name.len() == HASH_LENGTH && name.chars().all(|c| c.is_ascii_hexdigit());
        is_hash.then_some(name)
    }

    pub fn is_for(&self, folder: &str) -> bool {
        match &self.folder {
            Some(own) if cfg!(target_os = "linux") => own == folder,
            // Gemini CLI writes Windows paths in lower case.
            Some(own) => own.to_lowercase() == folder.to_lowercase(),
            None => self
                .hash()
                .is_some_and(|hash| hash.starts_with(&system::digest(folder.as_bytes()))),
        }
    }

    /// The hash that its chats give, which holds however the folder has been spelled since.
    fn recorded_hash(&self) -> Option<String> {
        files::list(&self.chats()).find_map(|chat| Header::of_file(&chat)?.project_hash)
    }
}

pub fn list(home: &Path, problems: &mut Vec<Check>) -> Vec<Project> {
    let root = home.join("tmp");
    if root.read_dir().is_err() {
        problems.extend(Listing::below(&root, |_| false).problems);
        return Vec::new();
    }
    let registry: Registry = files::read_json(&home.join("projects.json")).unwrap_or_default();
    let mut registered: HashMap<_, _> = registry
        .projects
        .into_iter()
        .map(|(folder, name)| (root.join(name), folder))
        .collect();
    let project = |store: PathBuf| Project {
        home: home.to_owned(),
        folder: registered.remove(&store).or_else(|| marked_folder(&store)),
        store,
    };
    let stores = files::list(&root).filter(|store| store.is_dir());
    stores.map(project).collect()
}

fn marked_folder(store: &Path) -> Option<String> {
    let text = files::read_text(&store.join(".project_root"), files::MIB).ok()?;
    Some(text.trim().to_owned()).filter(|folder| !folder.is_empty())
}

/// Gives a hashed store the folder of the store that succeeded it. Without one, the hash stands for the folder.
pub fn name_hashed(projects: &mut [Project]) {
    let (hashed, others): (Vec<_>, Vec<_>) = projects
        .iter_mut()
        .partition(|project| project.folder.is_none() && project.hash().is_some());
    if hashed.is_empty() {
        return;
    }
    let by_hash: HashMap<_, _> = others
        .iter()
        .filter_map(|other| Some((other.recorded_hash()?, other.folder.as_deref()?)))
        .collect();
    for project in hashed {
        let hash = project.hash().unwrap_or_default();
        let mut known = others.iter().filter_map(|other| other.folder.as_deref());
        let folder = known
            .find(|folder| project.is_for(folder))
            .or_else(|| by_hash.get(hash).copied());
        project.folder = Some(folder.map_or_else(|| format!("sha256:{hash}"), String::from));
    }
}
