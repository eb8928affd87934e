//! Reduces a tool call to what may be shown. This is where arguments stop: what leaves is a word from our own
//! lists, or the basename of a file that the call reads or edits.

mod blocks;
mod programs;
pub mod shell;
mod tools;

pub use blocks::{Block, ToolBlocks};
use kit::text;
use plugins_api::{Activity, Kind};
pub use tools::{Tool, ToolInput};

/// A text shorter than this has not been cut. Strings reach us cut to 32 KiB of JSON, in which one byte of text may
/// take six.
const SURELY_WHOLE_BYTES: usize = 5 << 10;

/// Reading or editing a file.
pub fn on_file(kind: Kind, path: Option<&str>) -> Activity {
    let is_path = |path: &&str| {
        !path.contains("://") && !path.starts_with("www.") && !path.contains(['\n', '\r'])
    };
    // Some tools take a query or a selector after the name.
    let is_name = |name: &&str| {
        !matches!(*name, "." | ".." | "-") && !name.contains([':', '?', '*', '|', '='])
    };
    let name = path
        .filter(is_path)
        .and_then(text::basename)
        .filter(is_name);
    let target = name.map(text::name).filter(|name| !name.is_empty());
    Activity {
        kind,
        path: path.filter(|_| target.is_some()).map(String::from),
        target,
    }
}

/// Editing the first file of a patch in Codex's format.
pub fn patch(text: &str) -> Activity {
    on_file(Kind::Editing, first_patched_file(text))
}

fn first_patched_file(patch: &str) -> Option<&str> {
    const HEADERS: [&str; 3] = ["*** Update File:", "*** Add File:", "*** Delete File:"];
    // Only the line that opens the patch is surely a header. A later one may be the content of a file.
    let mut lines = patch.trim_start().split_inclusive('\n');
    let line = lines.find(|line| line.trim() != "*** Begin Patch")?;
    let path = HEADERS
        .iter()
        .find_map(|header| line.strip_prefix(header))?;
    let may_be_cut = !line.ends_with('\n') && patch.len() >= SURELY_WHOLE_BYTES;
    // A file that moves may be moving into a hidden folder.
    let moves = lines
        .next()
        .is_some_and(|next| next.starts_with("*** Move to:"));
    if may_be_cut || moves || path.contains("${") {
        return None;
    }
    Some(path.trim())
}

pub fn web_search() -> Activity {
    Kind::Searching.on(Some("the web".into()))
}

/// The names of MCP servers and tools are the user's own, so they are not shown.
pub fn other_tool() -> Activity {
    Kind::Running.on(Some("a tool".into()))
}

/// What is left of an activity when we are not sure of the text that it came from. Words from our own lists are
/// harmless even when they are wrong, but a file's name is not.
pub fn without_file(activity: Activity) -> Activity {
    if activity.path.is_some() {
        Kind::Running.into()
    } else {
        activity
    }
}

/// How long an activity is likely to take, from the shortest to the longest.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Weight {
    Nothing,
    InstantProgram,
    Searching,
    Reading,
    Editing,
    Pause,
    /// This must outweigh reading and editing. A command that we do not know may have changed the folder or the
    /// meaning of the rest of its line, so no file beside it is named.
    UnknownProgram,
    KnownProgram,
}

fn weight(activity: &Activity) -> Weight {
    match (activity.kind, activity.target.as_deref()) {
        (Kind::Running, Some(program)) if programs::is_instant(program) => Weight::InstantProgram,
        (Kind::Running, Some(program)) if programs::is_pause(program) => Weight::Pause,
        (Kind::Running, Some(_)) => Weight::KnownProgram,
        (Kind::Running, None) => Weight::UnknownProgram,
        (Kind::Editing, _) => Weight::Editing,
        (Kind::Reading, _) => Weight::Reading,
        (Kind::Searching, _) => Weight::Searching,
        _ => Weight::Nothing,
    }
}

/// Of several things done in one call, the one that the call most likely spends its time on.
pub fn longest(activities: impl IntoIterator<Item = Activity>) -> Option<Activity> {
    activities.into_iter().reduce(|best, next| {
        if weight(&next) > weight(&best) {
            next
        } else {
            best
        }
    })
}
