//! Reduces a tool call to what may be shown. This is where arguments stop: what leaves is a word from our own
//! lists, or the basename of a file that the call reads or edits.

mod programs;
pub mod script;
pub mod shell;

use plugins_api::{Activity, Kind, text};

/// Reading or editing a file.
pub fn on_file(kind: Kind, path: Option<&str>) -> Activity {
    let is_path = |path: &&str| !path.contains("://") && !path.contains(['\n', '\r']);
    let name = path.filter(is_path).and_then(text::basename).filter(|name| !matches!(*name, "." | ".." | "-"));
    let target = name.map(text::name).filter(|name| !name.is_empty());
    Activity { kind, path: path.filter(|_| target.is_some()).map(String::from), target }
}

/// Editing the first file of a patch in Codex's format.
pub fn patch(text: &str) -> Activity {
    let header = |line| {
        ["*** Update File:", "*** Add File:", "*** Delete File:"].iter().find_map(|h| str::strip_prefix(line, h))
    };
    on_file(Kind::Editing, text.lines().find_map(header).map(str::trim).filter(|path| !path.contains("${")))
}

pub fn web_search() -> Activity {
    Kind::Searching.on(Some("the web".into()))
}

/// The names of MCP servers and tools are the user's own, so they are not shown.
pub fn other_tool() -> Activity {
    Kind::Running.on(Some("a tool".into()))
}

/// Of several things done in one call, the one that the call most likely spends its time on.
fn longest(activities: impl IntoIterator<Item = Activity>) -> Option<Activity> {
    let weight = |activity: &Activity| match (activity.kind, activity.target.as_deref()) {
        (Kind::Running, Some(program)) if programs::is_instant(program) => 1,
        (Kind::Running, Some(_)) => 6,
        (Kind::Running, None) => 5,
        (Kind::Editing, _) => 4,
        (Kind::Reading, _) => 3,
        (Kind::Searching, _) => 2,
        _ => 0,
    };
    activities.into_iter().reduce(|best, next| if weight(&next) > weight(&best) { next } else { best })
}
