//! A session's folder: its other names, its branch and its repository, read without starting git.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use plugins_api::sys::files::{self, MIB};
use plugins_api::{Folder, text};

/// What an agent recorded about the repository, for a folder that we cannot look into.
#[derive(Clone, Debug, Default, PartialEq, serde::Deserialize)]
#[serde(default)]
pub struct Recorded {
    pub branch: Option<String>,
    pub repository_url: Option<String>,
}

impl Recorded {
    pub fn folder(&self, path: &str) -> Folder {
        Folder {
            path: path.into(),
            branch: self.branch.as_deref().map(text::name).filter(|branch| !branch.is_empty()),
            repository: self.repository_url.as_deref().and_then(web_address),
            ..Folder::default()
        }
    }
}

/// Local folders, each looked into once until it is forgotten.
#[derive(Default)]
pub struct Folders(HashMap<String, Folder>);

impl Folders {
    pub fn get(&mut self, path: &str, recorded: &Recorded) -> Folder {
        self.0.entry(path.into()).or_insert_with(|| inspect(path, recorded)).clone()
    }

    pub fn forget(&mut self, path: &str) {
        self.0.remove(path);
    }

    pub fn forget_all(&mut self) {
        self.0.clear();
    }
}

fn inspect(path: &str, recorded: &Recorded) -> Folder {
    let mut folder = recorded.folder(path);
    let Some(real) = dunce::canonicalize(path).ok().filter(|_| Path::new(path).is_absolute()) else { return folder };
    let mut aliases = vec![real.clone()];
    if let Some((top, git)) = real.ancestors().find_map(|top| Some((top, git_folder(top)?))) {
        match read(&git.join("HEAD")).as_deref().map(|head| head.strip_prefix("ref: refs/heads/")) {
            // A repository in the reftable format has a placeholder here.
            None | Some(Some(".invalid")) => {}
            Some(branch) => folder.branch = branch.map(text::name),
        }
        let common = read(&git.join("commondir")).and_then(|common| dunce::canonicalize(git.join(common)).ok());
        if let Some(common) = &common {
            let main = if common.ends_with(".git") { common.parent().unwrap_or(common) } else { common };
            aliases.push(real.strip_prefix(top).map_or(main.into(), |below| main.join(below).components().collect()));
        }
        if let Some(config) = read(&common.unwrap_or(git).join("config")) {
            folder.repository = origin(&config).and_then(web_address);
        }
    }
    folder.aliases =
        aliases.iter().map(|alias| alias.to_string_lossy().into_owned()).filter(|alias| alias != path).collect();
    folder
}

fn read(path: &Path) -> Option<String> {
    files::read_text(path, MIB).ok().map(|text| text.trim().to_owned())
}

/// In a worktree or submodule, `.git` is a file that points to the real folder.
fn git_folder(top: &Path) -> Option<PathBuf> {
    let git = top.join(".git");
    if git.metadata().ok()?.is_dir() { Some(git) } else { Some(top.join(read(&git)?.strip_prefix("gitdir:")?.trim())) }
}

fn origin(config: &str) -> Option<&str> {
    let section = config.split_once("[remote \"origin\"]")?.1.lines().take_while(|line| !line.starts_with('['));
    section.filter_map(|line| line.split_once('=')).find(|(key, _)| key.trim() == "url").map(|(_, url)| url.trim())
}

/// A remote's web page: the host and the path, and nothing that could be a credential.
fn web_address(remote: &str) -> Option<String> {
    let url = match remote.contains("://") {
        true => url::Url::parse(remote),
        false => url::Url::parse(&format!("ssh://{}", remote.replacen(':', "/", 1))),
    };
    let url = url.ok()?;
    let host = url.host_str().filter(|host| host.contains('.') && !host.starts_with('.'))?;
    let port = url.port().filter(|_| url.scheme() == "https").map(|port| format!(":{port}")).unwrap_or_default();
    Some(format!("https://{host}{port}{}", url.path().trim_end_matches('/').trim_end_matches(".git")))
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
            assert_eq!(web_address(remote).as_deref(), Some("https://example.com/a/b"), "{remote}");
        }
        assert_eq!(["/srv/git/b.git", "../b", "C:\\git\\b", "file:///b"].map(web_address), [None, None, None, None]);
    }
}
