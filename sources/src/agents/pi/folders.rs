//! Where pi keeps its sessions.

use std::path::{Path, PathBuf};

use kit::files;
use plugins_api::{AgentProcess, Context, variable};
use serde::Deserialize;

pub fn agent_folder(context: &Context) -> PathBuf {
    let chosen = variable("PI_CODING_AGENT_DIR").map(|folder| context.expand(&folder));
    chosen.unwrap_or_else(|| context.home.join(".pi/agent"))
}

pub fn default_root(context: &Context) -> PathBuf {
    agent_folder(context).join("sessions")
}

/// Our environment need not be the process's, so the usual root is always among them.
fn roots(context: &Context) -> [PathBuf; 2] {
    [
        default_root(context),
        context.home.join(".pi/agent/sessions"),
    ]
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
pub fn chosen(context: &Context, process: &AgentProcess, cwd: &Path) -> Vec<PathBuf> {
    let named = [
        process.launch.options.get("--session-dir").cloned(),
        variable("PI_CODING_AGENT_SESSION_DIR"),
    ];
    named
        .iter()
        .flatten()
        .map(|folder| cwd.join(context.expand(folder)))
        .collect()
}

fn configured(settings_folder: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Settings {
        #[serde(rename = "sessionDir")]
        folder: Option<String>,
    }
    files::read_json::<Settings>(&settings_folder.join("settings.json"))?.folder
}

pub fn of_process(context: &Context, process: &AgentProcess) -> Vec<PathBuf> {
    let Some(cwd) = &process.folder else {
        return Vec::new();
    };
    let in_settings = configured(&cwd.join(".pi")).or_else(|| configured(&agent_folder(context)));
    let mut folders = chosen(context, process, cwd);
    folders.extend(in_settings.map(|folder| cwd.join(context.expand(&folder))));
    folders.extend(roots(context).map(|root| root.join(bucket(cwd))));
    folders
}

/// A folder that only a project's settings or a command line named cannot be found afterwards.
pub fn of_history(context: &Context) -> Vec<PathBuf> {
    let named = [
        variable("PI_CODING_AGENT_SESSION_DIR"),
        configured(&agent_folder(context)),
    ];
    let named = named
        .iter()
        .flatten()
        .map(|folder| context.expand(folder))
        .filter(|folder| folder.is_absolute());
    named.chain(roots(context)).collect()
}
