//! The name that a session's folder goes by.

use kit::text;
use plugins_api::Folder;

use crate::privacy::ComparablePath;

const CHAT: &str = "a chat";

pub fn name(folder: &Folder) -> Option<String> {
    name_from(folder, named_after(folder))
}

/// The same, but a folder inside a repository goes by the repository's name too.
pub fn repository_name(folder: &Folder) -> Option<String> {
    name_from(
        folder,
        folder
            .checkout
            .as_deref()
            .unwrap_or_else(|| named_after(folder)),
    )
}

fn name_from(folder: &Folder, path: &str) -> Option<String> {
    if folder
        .aliases
        .iter()
        .chain([&folder.path])
        .any(|path| without_chat_name(path) != path)
    {
        return Some(CHAT.into());
    }
    let name = text::basename(path)?;
    let is_bare = folder.is_worktree && name.len() > ".git".len();
    Some(text::name(
        name.strip_suffix(".git")
            .filter(|_| is_bare)
            .unwrap_or(name),
    ))
}

/// A home folder is named after its user, who has not chosen to publish that name.
pub fn is_named_after_a_home(folder: &Folder, own_homes: &[String]) -> bool {
    let mut names = folder
        .aliases
        .iter()
        .map(String::as_str)
        .chain([named_after(folder)]);
    names.any(|name| is_a_home(name, folder, own_homes))
}

/// A repository of dotfiles holds every folder of the home, and is not their project.
pub fn without_home_checkout(mut folder: Folder, own_homes: &[String]) -> Folder {
    if !folder.is_worktree
        && folder
            .checkout
            .as_ref()
            .is_some_and(|top| is_a_home(top, &folder, own_homes))
    {
        folder.checkout = None;
    }
    folder
}

fn is_a_home(path: &str, folder: &Folder, own_homes: &[String]) -> bool {
    let homes = own_homes
        .iter()
        .chain(&folder.home)
        .map(|home| ComparablePath::new(home));
    ComparablePath::meanings(path).iter().any(|path| {
        path.below_any_home()
            .is_some_and(|below| below.as_str().is_empty())
            || path.parts().nth_back(1) == Some("home")
            || homes.clone().any(|home| home == *path)
    })
}

/// Agents make up the names of worktrees, so one goes by its repository's name.
fn named_after(folder: &Folder) -> &str {
    if let Some(main) = folder.checkout.as_deref().filter(|_| folder.is_worktree) {
        return main;
    }
    // Without the disk's word for it, as when the worktree is gone, its place tells.
    let plain = folder.path.replace('\\', "/");
    let repository_end = ["/.claude/worktrees/", "/.worktrees/"]
        .iter()
        .find_map(|inner| plain.find(inner));
    &folder.path[..repository_end.unwrap_or(plain.len())]
}

/// Codex's desktop app keeps a chat in `Codex/<date>/<slug>` or `Codex/<date>-<slug>`. The slug is the prompt's start.
/// Gives such a path up to `Codex`, and any other whole.
pub fn without_chat_name(path: &str) -> &str {
    let starts_with_date = |name: &str| {
        name.get(..10)
            .is_some_and(|start| start.parse::<jiff::civil::Date>().is_ok())
    };
    for (end, _) in path.match_indices(['/', '\\']) {
        let (parent, rest) = path.split_at(end);
        let is_codex =
            text::basename(parent).is_some_and(|name| name.eq_ignore_ascii_case("codex"));
        if is_codex && starts_with_date(&rest[1..]) {
            return parent;
        }
    }
    path
}
