//! Where pi keeps a process's sessions.

use std::path::{Path, PathBuf};

use kit::files;
use plugins_api::{Context, variable};
use serde::Deserialize;

use super::classify::Agent;

fn agent_folder(context: &Context) -> PathBuf {
    variable("PI_CODING_AGENT_DIR").map_or_else(
        || context.home.join(".pi/agent"),
        |folder| context.expand(&folder),
    )
}

pub fn default_root(context: &Context) -> PathBuf {
    agent_folder(context).join("sessions")
}

/// `--home-dev-shop--`.
pub fn bucket(cwd: &Path) -> String {
    format!(
        "--{}--",
        flatten(cwd.to_string_lossy().trim_start_matches(['/', '\\']))
    )
}

pub fn flatten(path: &str) -> String {
    path.replace(['/', '\\', ':'], "-")
}

/// Folders that hold session files directly, named on the command line or in our own environment.
pub fn chosen_folders(context: &Context, agent: &Agent, cwd: &Path) -> Vec<PathBuf> {
    let named = [
        agent.session_dir.clone(),
        variable("PI_CODING_AGENT_SESSION_DIR"),
    ];
    named
        .iter()
        .flatten()
        .map(|folder| cwd.join(context.expand(folder)))
        .collect()
}

/// All that may apply, since our environment need not be the process's.
pub fn session_folders(context: &Context, agent: &Agent) -> Vec<PathBuf> {
    #[derive(Deserialize)]
    struct Settings {
        #[serde(rename = "sessionDir")]
        folder: Option<String>,
    }

    let Some(cwd) = &agent.folder else {
        return Vec::new();
    };
    let settings = [cwd.join(".pi"), agent_folder(context)];
    let configured = settings
        .iter()
        .find_map(|folder| files::read_json::<Settings>(&folder.join("settings.json"))?.folder);
    let mut folders = chosen_folders(context, agent, cwd);
    folders.extend(configured.map(|folder| cwd.join(context.expand(&folder))));
    folders.extend(
        [
            default_root(context),
            context.home.join(".pi/agent/sessions"),
        ]
        .map(|root| root.join(bucket(cwd))),
    );
    folders
}
