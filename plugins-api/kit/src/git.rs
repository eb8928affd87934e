//! A git checkout, read without starting git.

use std::path::{Path, PathBuf};

use plugins_api::Mounts;

use crate::files::{self, MIB};
use crate::text;

pub struct Checkout {
    /// `.git`, or what that points to in a worktree or a submodule. It may be gone.
    pub git_folder: PathBuf,
}

/// What `HEAD` says.
#[derive(Clone, Default, PartialEq)]
pub enum Head {
    #[default]
    Unreadable,
    Detached,
    Branch(String),
}

impl Checkout {
    /// The checkout whose top folder is `top`, if there is one.
    pub fn at(top: &Path, mounts: &Mounts) -> Option<Self> {
        let git = top.join(".git");
        if git.metadata().ok()?.is_dir() {
            return Some(Self { git_folder: git });
        }
        let pointer = read(&git)?;
        let target = pointer.strip_prefix("gitdir:")?.trim();
        let git_folder = mounts.reach(target).unwrap_or_else(|| top.join(target));
        Some(Self {
            git_folder: dunce::canonicalize(&git_folder).unwrap_or(git_folder),
        })
    }

    /// Its repository was moved or removed.
    pub fn is_orphan(&self) -> bool {
        !self.git_folder.is_dir()
    }

    pub fn head(&self) -> Head {
        let Some(head) = read(&self.git_folder.join("HEAD")) else {
            return Head::Unreadable;
        };
        match head.strip_prefix("ref: refs/heads/") {
            // A repository in the reftable format has a placeholder here.
            Some(".invalid") => Head::Unreadable,
            Some(branch) => Head::Branch(text::name(branch)),
            None => Head::Detached,
        }
    }

    /// For a worktree: the git folder that it shares with its repository, or where that was.
    fn shared_folder(&self) -> Option<PathBuf> {
        let stated = read(&self.git_folder.join("commondir"));
        let stated =
            stated.and_then(|folder| dunce::canonicalize(self.git_folder.join(folder)).ok());
        let by_layout = || {
            self.git_folder
                .parent()
                .filter(|parent| parent.ends_with("worktrees"))?
                .parent()
        };
        stated.or_else(|| by_layout().filter(|_| self.is_orphan()).map(Path::to_owned))
    }

    /// For a worktree: its repository's main checkout, or the repository itself if that is bare.
    pub fn main_checkout(&self) -> Option<PathBuf> {
        let shared = self.shared_folder()?;
        // A submodule's git folder lies in its parent's, and its config says where its files are.
        let config = read(&shared.join("config")).unwrap_or_default();
        if let Some(files) = setting(&config, "[core]", "worktree") {
            return dunce::canonicalize(shared.join(files))
                .ok()
                .or(Some(shared));
        }
        // `.git`, or a bare repository that is kept out of sight, as in `shop/.bare`.
        let is_inside = shared.file_name()?.as_encoded_bytes().starts_with(b".");
        if is_inside {
            shared.parent().map(Path::to_owned)
        } else {
            Some(shared)
        }
    }

    pub fn count_worktrees(&self) -> usize {
        files::list(&self.git_folder.join("worktrees")).count()
    }

    /// The web address of `origin`.
    pub fn web_address(&self) -> Option<String> {
        let folder = self
            .shared_folder()
            .unwrap_or_else(|| self.git_folder.clone());
        web_address(setting(
            &read(&folder.join("config"))?,
            "[remote \"origin\"]",
            "url",
        )?)
    }
}

fn read(path: &Path) -> Option<String> {
    files::read_text(path, MIB)
        .ok()
        .map(|text| text.trim().to_owned())
}

fn setting<'a>(config: &'a str, section: &str, name: &str) -> Option<&'a str> {
    let lines = config
        .split_once(section)?
        .1
        .lines()
        .take_while(|line| !line.starts_with('['));
    let mut pairs = lines.filter_map(|line| line.split_once('='));
    pairs
        .find(|(key, _)| key.trim() == name)
        .map(|(_, value)| value.trim())
}

/// A remote's web page: the host and the path, and nothing that could be a credential.
pub fn web_address(remote: &str) -> Option<String> {
    let url = match remote.contains("://") {
        true => url::Url::parse(remote),
        false => url::Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1))),
    };
    let url = url.ok()?;
    let host = url
        .host_str()
        .filter(|host| host.contains('.') && !host.starts_with('.'))?;
    let port = url
        .port()
        .filter(|_| url.scheme() == "https")
        .map(|port| format!(":{port}"))
        .unwrap_or_default();
    Some(format!(
        "https://{host}{port}{}",
        url.path().trim_end_matches('/').trim_end_matches(".git")
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_remote_loses_its_credentials() {
        for remote in [
            "https://me:p%40ss@example.com/a/b.git?token=x#y",
            "git@example.com:a/b.git",
            "ssh://git@example.com:22/a/b",
        ] {
            assert_eq!(
                web_address(remote).as_deref(),
                Some("https://example.com/a/b"),
                "{remote}"
            );
        }
        assert_eq!(
            ["/srv/git/b.git", "../b", "C:\\git\\b", "file:///b"].map(web_address),
            [None, None, None, None]
        );
    }
}
