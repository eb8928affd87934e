//! Where OMP keeps a process's sessions, and the breadcrumb that names one exactly.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use jiff::{SignedDuration, Timestamp};
use kit::files::{self, MIB};
use kit::text;
use plugins_api::{Context, Provider, variable};
use serde::Deserialize;

use super::classify::Agent;
use super::{Link, pi};
use crate::tail::first_line;

const MOST_PROFILES: usize = 64;

/// The folders that hold `sessions` (if `xdg` is the data variable) or `terminal-sessions` (the state variable).
fn roots(context: &Context, (xdg, usual): (&str, &str), profile: Option<&str>) -> Vec<PathBuf> {
    let is_profile =
        |name: &&str| name.starts_with(char::is_alphanumeric) && !name.contains(['/', '\\']);
    let own = [
        Some(context.home.join(".omp")),
        variable("PI_CONFIG_DIR").map(|folder| context.home.join(folder)),
    ];
    let xdg = variable(xdg)
        .map_or_else(|| context.home.join(usual), PathBuf::from)
        .join("omp");
    let mut roots: Vec<PathBuf> = variable("PI_CODING_AGENT_DIR")
        .map(|folder| context.expand(&folder))
        .into_iter()
        .collect();
    for (base, below) in own
        .into_iter()
        .flatten()
        .map(|base| (base, "agent"))
        .chain(xdg.is_dir().then_some((xdg, "")))
    {
        let profiles = base.join("profiles");
        match profile.filter(is_profile) {
            Some(name) => roots.push(profiles.join(name).join(below)),
            // One may have been chosen in the process's environment, which we do not read.
            None => roots.extend(
                [base]
                    .into_iter()
                    .chain(files::list(&profiles).take(MOST_PROFILES))
                    .map(|root| root.join(below)),
            ),
        }
    }
    roots
}

pub fn breadcrumb_folders(context: &Context) -> Vec<PathBuf> {
    roots(context, ("XDG_STATE_HOME", ".local/state"), None)
        .iter()
        .map(|root| root.join("terminal-sessions"))
        .collect()
}

/// A breadcrumb outlives its process and ttys are reused, so it counts only if written since the process began.
pub fn link_by_breadcrumb(context: &Context, agents: &[Agent], links: &mut HashMap<u32, Link>) {
    // Of two processes on one tty, the later wrote last.
    for agent in agents
        .iter()
        .rev()
        .filter(|agent| agent.provider == Provider::Omp)
    {
        let Some(tty) = agent
            .tty
            .as_deref()
            .and_then(|tty| tty.strip_prefix("/dev").ok())
        else {
            continue;
        };
        let written = |crumb: PathBuf| {
            Some((
                Timestamp::try_from(crumb.metadata().ok()?.modified().ok()?).ok()?,
                crumb,
            ))
        };
        let crumbs = breadcrumb_folders(context)
            .into_iter()
            .filter_map(|folder| written(folder.join(pi::flatten(&tty.to_string_lossy()))));
        let fresh = crumbs.max().filter(|(at, _)| {
            at.duration_since(agent.started_at) > SignedDuration::from_millis(-50)
        });
        if let Some(link) = fresh
            .and_then(|(_, crumb)| read_breadcrumb(&crumb))
            .filter(|link| !links.values().any(|taken| taken == link))
        {
            links.insert(agent.pid, link);
        }
    }
}

fn read_breadcrumb(path: &Path) -> Option<Link> {
    let crumb = files::read_text(path, MIB).ok()?;
    let mut lines = crumb.lines();
    let file = Path::new(lines.next()?).join(lines.next()?);
    // The id is in the name, so it is known before the file exists.
    let id = text::name(file.file_stem()?.to_str()?.split_once('_')?.1);
    let file = if file.iter().any(|part| part == "..") {
        dunce::canonicalize(&file).unwrap_or(file)
    } else {
        file
    };
    Some(Link {
        id,
        transcript: Some(file),
    })
}

/// For a process without a breadcrumb: every bucket that some version of OMP would use for its folder.
pub fn session_folders(context: &Context, agent: &Agent) -> Vec<PathBuf> {
    let Some(cwd) = &agent.folder else {
        return Vec::new();
    };
    let below = |base: &Path| {
        Some(pi::flatten(
            &cwd.strip_prefix(dunce::canonicalize(base).ok()?)
                .ok()?
                .to_string_lossy(),
        ))
    };
    let in_temp = below(&std::env::temp_dir())
        .map(|rest| format!("-tmp-{rest}").trim_end_matches('-').to_owned());
    let buckets = [
        below(&context.home).map(|rest| format!("-{rest}")),
        in_temp,
        Some(pi::bucket(cwd)),
    ];
    let letters = |name: &str| {
        name.chars()
            .filter(char::is_ascii_alphanumeric)
            .collect::<String>()
    };
    let own_name = letters(&cwd.file_name().unwrap_or_default().to_string_lossy());
    // `home|tmp|abs-<basename>-<sha256>`, of 17.2.5 to 17.2.8. A file's header settles whose it is.
    let is_hashed = |bucket: &PathBuf| {
        let parts = bucket
            .file_name()
            .and_then(|name| name.to_str()?.split_once('-'));
        parts.is_some_and(|(scope, rest)| {
            matches!(scope, "home" | "tmp" | "abs") && letters(rest).starts_with(&own_name)
        })
    };
    let mut folders = pi::chosen_folders(context, agent, cwd);
    for root in roots(
        context,
        ("XDG_DATA_HOME", ".local/share"),
        agent.profile.as_deref(),
    ) {
        let sessions = root.join("sessions");
        folders.extend(
            buckets
                .iter()
                .flatten()
                .map(|bucket| sessions.join(bucket))
                .chain(files::list(&sessions).filter(is_hashed)),
        );
    }
    folders
}

/// From the slot on line 1, which is overwritten in place, or from the header of a file without one.
pub fn title(path: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Titled {
        r#type: String,
        title: Option<String>,
    }
    first_line(path, |line: &Titled| line.r#type == "title")?.title
}
