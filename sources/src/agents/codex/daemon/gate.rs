//! Whether it is safe to connect.
//!
//! The daemon's first client names the originator of every later session, unless its name is on an internal
//! list of exemptions. That list is no promise, so an unverified daemon is left alone until a thread is open in
//! it, and a version that was ever seen to take up our name is not connected to again.

use std::collections::BTreeSet;
use std::path::PathBuf;

use kit::files::{self, Keep};
use kit::process::Table;
use kit::text;
use plugins_api::{Check, Context};
use serde::Deserialize;

use super::VERIFIED_DAEMONS;
use crate::agents::codex::rollout::open_threads;

pub struct Found {
    /// With its link resolved, which may be too long for a socket address.
    pub socket: PathBuf,
    /// Differs for each daemon process.
    pub identity: String,
    pub pid: Option<u32>,
    pub executable: Option<PathBuf>,
    /// Known without connecting.
    pub version: String,
}

pub enum Verdict {
    Connect(Found),
    Wait(Check),
}

pub fn not_running() -> Check {
    Check::info("Codex's daemon is not running; interactive Codex starts it")
}

pub struct Gate {
    codex_home: PathBuf,
    /// Lists the versions that took up our name.
    bar_file: PathBuf,
    /// The same, in case the file cannot be written.
    barred: BTreeSet<String>,
    awaits_thread: bool,
}

impl Gate {
    pub fn new(context: &Context) -> Self {
        let bar_file = context.state_folder().join("barred-daemons.json");
        Self {
            codex_home: context.codex_home.clone(),
            bar_file,
            barred: BTreeSet::new(),
            awaits_thread: false,
        }
    }

    /// Where a change may change the verdict.
    pub fn folders(&self, connected: bool) -> Vec<PathBuf> {
        let names = [
            "app-server-control",
            "app-server-daemon",
            "thread-writer-locks",
        ];
        names[..if self.awaits_thread && !connected {
            3
        } else {
            2
        }]
            .iter()
            .map(|name| self.codex_home.join(name))
            .collect()
    }

    pub fn find(&self, table: &mut Table) -> Option<Found> {
        #[derive(Deserialize)]
        struct PidFile {
            pid: u32,
        }
        #[derive(Deserialize)]
        struct Package {
            version: String,
        }

        let link = self
            .codex_home
            .join("app-server-control")
            .join("app-server-control.sock");
        let made = link.symlink_metadata().ok()?.modified().ok();
        let socket = link
            .read_link()
            .map_or(link.clone(), |target| link.with_file_name("").join(target));
        let process = files::read_json(&self.codex_home.join("app-server-daemon/daemon.pid"))
            .and_then(|file: PidFile| table.inspect(file.pid));
        let (pid, executable) = process
            .map(|process| (process.pid, process.executable))
            .unzip();
        // The running copy's own package, since an updater may have installed a newer one beside it.
        let executable = executable.flatten();
        let package = executable.as_ref().and_then(|path| {
            files::read_json::<Package>(&path.parent()?.with_file_name("codex-package.json"))
        });
        let version = package.map_or("of an unknown version".into(), |package| {
            text::name(&package.version)
        });
        Some(Found {
            socket,
            identity: format!("{made:?}"),
            pid,
            executable,
            version,
        })
    }

    pub fn verdict(&mut self, table: &mut Table) -> Verdict {
        self.awaits_thread = false;
        let Some(daemon) = self.find(table) else {
            return Verdict::Wait(not_running());
        };
        self.barred
            .extend(files::read_json::<Vec<String>>(&self.bar_file).unwrap_or_default());
        if self.barred.contains(&daemon.version) {
            return Verdict::Wait(self.barred_check(&daemon));
        }
        self.awaits_thread = !VERIFIED_DAEMONS.contains(&&*daemon.version)
            && open_threads(&self.codex_home, daemon.pid) == 0;
        if self.awaits_thread {
            return Verdict::Wait(Check::info(format!(
                "Codex's daemon {} is unverified, so we connect once a thread is open in it",
                daemon.version
            )));
        }
        Verdict::Connect(daemon)
    }

    pub fn bar(&mut self, daemon: &Found) -> Check {
        self.barred.insert(daemon.version.clone());
        files::replace(
            &self.bar_file,
            serde_json::json!(self.barred).to_string().as_bytes(),
            Keep::Settings,
        )
        .ok();
        self.barred_check(daemon)
    }

    fn barred_check(&self, daemon: &Found) -> Check {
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
