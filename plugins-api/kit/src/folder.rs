//! What the disk says about a session's folder: its other names, its branch and its repository.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use plugins_api::{Folder, Mounts};

use crate::git::{self, Checkout, Head};
use crate::text;

/// Enough for worktrees nested far deeper than anyone nests them.
const MOST_NAMES: usize = 16;

/// Every name under which one file or folder is known.
#[derive(Clone, Default)]
pub struct Names {
    /// Without symlinks first; then, inside a worktree, the same place in the main checkout, and its git folder.
    pub all: Vec<PathBuf>,
    /// It is in a worktree whose repository cannot be found, so there may be more.
    pub is_incomplete: bool,
}

impl Names {
    /// `path` need not exist.
    pub fn of(path: &Path, mounts: &Mounts) -> Self {
        let mut names = Self {
            all: vec![without_symlinks(path)],
            is_incomplete: false,
        };
        let mut next = 0;
        while let Some(name) = names.all.get(next).cloned() {
            next += 1;
            for top in name.ancestors() {
                if let Some(checkout) = Checkout::at(top, mounts) {
                    names.add_from(&checkout, top, &name);
                }
            }
        }
        names
    }

    fn add_from(&mut self, checkout: &Checkout, top: &Path, name: &Path) {
        self.is_incomplete |= checkout.is_orphan();
        if checkout.git_folder.starts_with(top) {
            return;
        }
        let below = name.strip_prefix(top).unwrap_or(Path::new(""));
        let in_main = checkout
            .main_checkout()
            .map(|main| main.join(below).components().collect());
        for other in in_main.into_iter().chain([checkout.git_folder.clone()]) {
            if self.all.len() == MOST_NAMES {
                self.is_incomplete = true;
            } else if !self.all.contains(&other) {
                self.all.push(other);
            }
        }
    }
}

/// Follows the symlinks in as much of `path` as exists.
pub fn without_symlinks(path: &Path) -> PathBuf {
    let resolve = |start: &Path| {
        Some(
            dunce::canonicalize(start)
                .ok()?
                .join(path.strip_prefix(start).ok()?),
        )
    };
    path.ancestors()
        .find_map(resolve)
        .map_or_else(|| path.into(), |real| real.components().collect())
}

/// What an agent recorded about the repository, for a folder that we cannot look into.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct Recorded {
    pub branch: Option<String>,
    pub repository_url: Option<String>,
}

/// One look at a folder.
#[derive(Clone, Default)]
struct Look {
    aliases: Vec<String>,
    checkout: Option<String>,
    is_worktree: bool,
    head: Head,
    web_address: Option<String>,
    is_outdated: bool,
}

impl Look {
    /// `None` if the folder is gone.
    fn at(path: &str, mounts: &Mounts) -> Option<Self> {
        let reached = mounts.reach(path).filter(|reached| reached.is_dir())?;
        let names = Names::of(&reached, mounts).all;
        let as_text = |path: &Path| path.to_string_lossy().into_owned();
        let aliases = names
            .iter()
            .map(|name| as_text(name))
            .filter(|alias| alias != path)
            .collect();
        let nearest = names[0]
            .ancestors()
            .find_map(|top| Some((top, Checkout::at(top, mounts)?)));
        let Some((top, checkout)) = nearest else {
            return Some(Self {
                aliases,
                ..Self::default()
            });
        };
        let main = checkout.main_checkout();
        Some(Self {
            aliases,
            checkout: Some(as_text(main.as_deref().unwrap_or(top))),
            is_worktree: main.is_some(),
            head: checkout.head(),
            web_address: checkout.web_address(),
            is_outdated: false,
        })
    }
}

/// The folders of one system, each looked into once until it is forgotten.
#[derive(Default)]
pub struct Folders {
    looks: HashMap<String, Look>,
    /// For another system: its user's home folder, as written there.
    home: Option<String>,
    mounts: Mounts,
}

impl Folders {
    pub fn on_other_system(home: String, mounts: Mounts) -> Self {
        Self {
            looks: HashMap::new(),
            home: Some(home),
            mounts,
        }
    }

    pub fn get(&mut self, path: &str, recorded: &Recorded) -> Folder {
        let look = self.looks.entry(path.into()).or_insert(Look {
            is_outdated: true,
            ..Look::default()
        });
        if look.is_outdated {
            // A worktree that was removed keeps its repository's name.
            let remembered = || Look {
                head: Head::Unreadable,
                is_outdated: false,
                ..look.clone()
            };
            *look = Look::at(path, &self.mounts).unwrap_or_else(remembered);
        }
        let branch = match &look.head {
            Head::Branch(branch) => Some(branch.clone()),
            Head::Detached => None,
            Head::Unreadable => recorded
                .branch
                .as_deref()
                .map(text::name)
                .filter(|branch| !branch.is_empty()),
        };
        Folder {
            path: path.into(),
            aliases: look.aliases.clone(),
            home: self.home.clone(),
            branch,
            repository: look
                .web_address
                .clone()
                .or_else(|| git::web_address(recorded.repository_url.as_deref()?)),
            checkout: look.checkout.clone(),
            is_worktree: look.is_worktree,
            mounts: self.mounts.clone(),
        }
    }

    pub fn forget(&mut self, path: &str) {
        if let Some(look) = self.looks.get_mut(path) {
            look.is_outdated = true;
        }
    }

    /// A folder that nobody has asked for since the last time is dropped.
    pub fn forget_all(&mut self) {
        self.looks
            .retain(|_, look| !std::mem::replace(&mut look.is_outdated, true));
    }
}
