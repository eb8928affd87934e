//! Claude Code's config folder, and what we keep for each in our own folder.

use std::path::{Path, PathBuf};

use kit::system::digest;
use plugins_api::{Context, variable};

pub const CONFIG_VARIABLE: &str = "CLAUDE_CONFIG_DIR";

pub fn usual_config_folder(home: &Path) -> PathBuf {
    home.join(".claude")
}

/// The one that a Claude Code with our environment uses. It has no trailing slash, since it names an account.
pub fn config_folder(context: &Context) -> PathBuf {
    match variable(CONFIG_VARIABLE) {
        Some(folder) => context.expand(&folder).components().collect(),
        None => usual_config_folder(&context.home),
    }
}

/// Where `.claude.json` may be: in a config folder, and for the usual one also beside it.
pub fn global_config_places(config_folder: &Path, home: &Path) -> Vec<PathBuf> {
    const NAME: &str = ".claude.json";
    let mut places = vec![config_folder.join(NAME)];
    if config_folder == usual_config_folder(home) {
        places.push(home.join(NAME));
    }
    places
}

/// A file name that stands for `path`, whichever way that is reached.
pub fn name_for(path: &Path) -> String {
    let real = dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    format!("{}.json", digest(real.as_os_str().as_encoded_bytes()))
}

/// Where the status line leaves its figures, in a file for each config folder.
pub fn readings_folder(context: &Context) -> PathBuf {
    context.state_folder().join("claude-limits")
}
