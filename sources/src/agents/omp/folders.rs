//! Where OMP keeps its sessions and breadcrumbs.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kit::files;
use plugins_api::{AgentProcess, Context, variable};

use crate::agents::pi::folders::{bucket, chosen, flatten};

const MOST_PROFILES: usize = 64;

/// With XDG folders, sessions and breadcrumbs have different roots.
#[derive(Clone, Copy)]
enum Content {
    Sessions,
    Breadcrumbs,
}

fn chosen_root(context: &Context) -> Option<PathBuf> {
    variable("PI_CODING_AGENT_DIR").map(|folder| context.expand(&folder))
}

/// Without a `profile`, all of them: one may have been chosen in the process's environment, which we do not read.
fn roots(context: &Context, content: Content, profile: Option<&str>) -> Vec<PathBuf> {
    let is_profile =
        |name: &&str| name.starts_with(char::is_alphanumeric) && !name.contains(['/', '\\']);
    let with_profiles = |base: PathBuf| -> Vec<PathBuf> {
        let profiles = base.join("profiles");
        match profile.filter(is_profile) {
            Some(name) => vec![profiles.join(name)],
            None => [base]
                .into_iter()
                .chain(files::list(&profiles).take(MOST_PROFILES))
                .collect(),
        }
    };
    let (xdg_variable, xdg_default) = match content {
        Content::Sessions => ("XDG_DATA_HOME", ".local/share"),
        Content::Breadcrumbs => ("XDG_STATE_HOME", ".local/state"),
    };
    let xdg = variable(xdg_variable)
        .map_or_else(|| context.home.join(xdg_default), PathBuf::from)
        .join("omp");
    let mut roots = Vec::from_iter(chosen_root(context));
    for name in [Some(".omp".to_owned()), variable("PI_CONFIG_DIR")]
        .into_iter()
        .flatten()
    {
        roots.extend(
            with_profiles(context.home.join(name))
                .iter()
                .map(|base| base.join("agent")),
        );
    }
    if xdg.is_dir() {
        roots.extend(with_profiles(xdg));
    }
    roots
}

pub fn of_breadcrumbs(context: &Context) -> Vec<PathBuf> {
    roots(context, Content::Breadcrumbs, None)
        .iter()
        .map(|root| root.join("terminal-sessions"))
        .collect()
}

pub fn of_history(context: &Context) -> Vec<PathBuf> {
    let own = roots(context, Content::Sessions, None)
        .into_iter()
        .map(|root| root.join("sessions"));
    own.chain(shared_with_pi(context)).collect()
}

/// The sessions that were begun with `--session-dir`. OMP notes each one's path in a file.
pub fn files_elsewhere(context: &Context) -> BTreeSet<PathBuf> {
    [Content::Sessions, Content::Breadcrumbs]
        .into_iter()
        .flat_map(|content| roots(context, content, None))
        .flat_map(|root| files::list(&root.join("custom-session-files")))
        .filter_map(|note| Some(files::read_text(&note, files::MIB).ok()?.trim().into()))
        .collect()
}

pub fn shared_with_pi(context: &Context) -> Vec<PathBuf> {
    let sessions = variable("PI_CODING_AGENT_SESSION_DIR").map(|folder| context.expand(&folder));
    let in_root = chosen_root(context).map(|root| root.join("sessions"));
    sessions
        .into_iter()
        .filter(|folder| folder.is_absolute())
        .chain(in_root)
        .collect()
}

/// The root, and so the profile, that a session's file belongs to.
pub fn home_of(context: &Context, file: &Path) -> PathBuf {
    let sessions = file.ancestors().find(|folder| folder.ends_with("sessions"));
    sessions
        .and_then(Path::parent)
        .map_or_else(|| context.home.join(".omp/agent"), Path::to_owned)
}

/// For a process without a breadcrumb: every bucket that some version of OMP would use for its folder.
pub fn of_process(context: &Context, process: &AgentProcess) -> Vec<PathBuf> {
    let Some(cwd) = &process.folder else {
        return Vec::new();
    };
    let below = |base: &Path| {
        Some(flatten(
            &cwd.strip_prefix(dunce::canonicalize(base).ok()?)
                .ok()?
                .to_string_lossy(),
        ))
    };
    let in_home = below(&context.home).map(|rest| format!("-{rest}"));
    let in_temp = below(&std::env::temp_dir())
        .map(|rest| format!("-tmp-{rest}").trim_end_matches('-').to_owned());
    let buckets = [in_home, in_temp, Some(bucket(cwd))];
    let profile = process.launch.options.get("--profile").map(String::as_str);
    let mut folders = chosen(context, process, cwd);
    for root in roots(context, Content::Sessions, profile) {
        let sessions = root.join("sessions");
        folders.extend(buckets.iter().flatten().map(|bucket| sessions.join(bucket)));
        folders.extend(files::list(&sessions).filter(|bucket| may_be_hashed_bucket(bucket, cwd)));
    }
    folders
}

/// `home|tmp|abs-<basename>-<sha256>`, of 17.2.5 to 17.2.8. A file's header settles whose it is.
fn may_be_hashed_bucket(bucket: &Path, cwd: &Path) -> bool {
    let letters = |name: &str| {
        name.chars()
            .filter(char::is_ascii_alphanumeric)
            .collect::<String>()
    };
    let own_name = letters(&cwd.file_name().unwrap_or_default().to_string_lossy());
    let parts = bucket
        .file_name()
        .and_then(|name| name.to_str()?.split_once('-'));
    parts.is_some_and(|(scope, rest)| {
        matches!(scope, "home" | "tmp" | "abs") && letters(rest).starts_with(&own_name)
    })
}
