//! Whether it is safe to connect.
//!
//! The daemon's first client names the originator of every later session, unless its name is on an internal
//! list of exemptions. That list is no promise, so an unverified daemon is left alone until a thread is open in
//! it, and a version that was ever seen to take up our name is not connected to again.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use kit::files::{self, Keep};
use kit::process::Table;
use kit::text;
use plugins_api::{Check, Context, ProcessInfo};
use serde::Deserialize;
use serde_json::json;

use super::protocol::VERIFIED_DAEMONS;
use crate::agents::codex::rollout::Location;
use crate::agents::codex::rollout::locks::{self, Locks};

pub struct FoundDaemon {
    /// With its link resolved, which may be too long for a socket address.
    pub socket: PathBuf,
    /// Differs for each daemon process.
    pub identity: String,
    pub pid: Option<u32>,
    pub executable: Option<PathBuf>,
    /// Known without connecting.
    pub version: String,
}

pub enum Admission {
    Connect(FoundDaemon),
    Wait(Check),
}

pub fn not_running() -> Check {
    Check::info("Codex's daemon is not running; interactive Codex starts it")
}

pub struct Gate {
    codex_home: PathBuf,
    locks: Locks,
    /// Lists the versions that took up our name.
    bar_file: PathBuf,
    /// The same, in case the file cannot be written.
    barred: BTreeSet<String>,
    /// The last admission was put off until a thread is open.
    awaits_thread: bool,
}

impl Gate {
    pub fn new(context: &Context) -> Self {
        let bar_file = context.state_folder().join("barred-daemons.json");
        Self {
            codex_home: context.codex_home.clone(),
            locks: Locks::new(&Location {
                codex_home: context.codex_home.clone(),
                foreign_home: None,
            }),
            bar_file,
            barred: BTreeSet::new(),
            awaits_thread: false,
        }
    }

    /// Where a change may change the admission.
    pub fn folders(&self) -> Vec<PathBuf> {
        let mut names = vec!["app-server-control", "app-server-daemon"];
        if self.awaits_thread {
            names.push(locks::FOLDER);
        }
        names
            .iter()
            .map(|name| self.codex_home.join(name))
            .collect()
    }

    pub fn find(&self, table: &mut Table) -> Option<FoundDaemon> {
        #[derive(Deserialize)]
        struct PidFile {
            pid: u32,
        }

        let folder = self.codex_home.join("app-server-control");
        let path = folder.join("app-server-control.sock");
        let made_at = path.symlink_metadata().ok()?.modified().ok();
        let socket = match path.read_link() {
            Ok(target) => folder.join(target),
            Err(_) => path,
        };
        let process = files::read_json(&self.codex_home.join("app-server-daemon/daemon.pid"))
            .and_then(|file: PidFile| table.inspect(file.pid));
        let pid = process.as_ref().map(|process| process.pid);
        let executable = process.and_then(|process| process.executable);
        let version = executable.as_deref().and_then(package_version);
        Some(FoundDaemon {
            socket,
            identity: format!("{made_at:?}"),
            pid,
            executable,
            version: version.unwrap_or("of an unknown version".into()),
        })
    }

    pub fn admit(&mut self, table: &mut Table) -> Admission {
        self.awaits_thread = false;
        let Some(daemon) = self.find(table) else {
            return Admission::Wait(not_running());
        };
        self.barred
            .extend(files::read_json::<Vec<String>>(&self.bar_file).unwrap_or_default());
        if self.barred.contains(&daemon.version) {
            return Admission::Wait(self.barred_check(&daemon));
        }
        self.awaits_thread =
            !VERIFIED_DAEMONS.contains(&&*daemon.version) && !self.has_open_thread(&daemon, table);
        if self.awaits_thread {
            return Admission::Wait(Check::info(format!(
                "Codex's daemon {} is unverified, so we connect once a thread is open in it",
                daemon.version
            )));
        }
        Admission::Connect(daemon)
    }

    /// Only a lock that the daemon itself is seen to hold counts. One that was started by hand has no pid file.
    fn has_open_thread(&mut self, daemon: &FoundDaemon, table: &mut Table) -> bool {
        self.locks.refresh();
        self.locks.holders().any(|holder| match daemon.pid {
            Some(pid) => holder == pid,
            None => table
                .inspect(holder)
                .is_some_and(|process| serves_a_socket(&process)),
        })
    }

    pub fn bar(&mut self, daemon: &FoundDaemon) -> Check {
        self.barred.insert(daemon.version.clone());
        files::replace(
            &self.bar_file,
            json!(self.barred).to_string().as_bytes(),
            Keep::Settings,
        )
        .ok();
        self.barred_check(daemon)
    }

    fn barred_check(&self, daemon: &FoundDaemon) -> Check {
        Check::warning(
            format!(
                "Codex's daemon {} puts our client name into its requests, so we stay away from it",
                daemon.version
            ),
            format!(
                "run `codex app-server daemon restart` to clear the name, and `hooks install` to see waits; delete {} to try again",
                self.bar_file.display()
            ),
        )
    }
}

/// The desktop app's server is an `app-server` too, but has no socket.
fn serves_a_socket(process: &ProcessInfo) -> bool {
    let mut words = process.arguments.iter();
    words.any(|word| word == "app-server") && words.any(|word| word.contains("unix://"))
}

/// Reads the running copy's own package, since an updater may have installed a newer one beside it.
fn package_version(executable: &Path) -> Option<String> {
    #[derive(Deserialize)]
    struct Package {
        version: String,
    }

    let path = executable.parent()?.with_file_name("codex-package.json");
    let package: Package = files::read_json(&path)?;
    Some(text::name(&package.version))
}
