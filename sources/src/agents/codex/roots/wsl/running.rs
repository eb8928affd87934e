//! Which distributions are running. Only `wsl.exe` can say, and it is slow to start and may hang, so it is asked
//! seldom. The service runs a `wslhost.exe` for each running distribution, so their coming and going says when.

use std::collections::BTreeSet;
use std::time::Duration;

use encoding_rs::UTF_16LE;
use futures_util::future::LocalBoxFuture;
use kit::process::Table;
use kit::program;
use tokio::time::{Instant, timeout};

const UTILITY_DISTRIBUTIONS: [&str; 3] = ["docker-desktop", "podman-", "rancher-desktop"];
/// How long a list is trusted while no host process comes or goes.
const LIST_LIFETIME: Duration = Duration::from_secs(60);
/// How long the first list is waited for. A one-shot command waits for that too.
const FIRST_PATIENCE: Duration = Duration::from_secs(1);
/// The same for later ones, for which only this source waits.
const LATER_PATIENCE: Duration = Duration::from_secs(5);
/// After this long, `wsl.exe` is ended.
const TIME_LIMIT: Duration = Duration::from_secs(90);

struct List {
    names: Vec<String>,
    /// The host processes just before `wsl.exe` was started.
    hosts: BTreeSet<u32>,
    expires_at: Instant,
}

pub struct Distributions {
    program: String,
    list: Option<List>,
    /// A `wsl.exe` that has not answered yet.
    pending: Option<LocalBoxFuture<'static, List>>,
    patience: Duration,
}

impl Distributions {
    pub fn new(program: String) -> Self {
        Self {
            program,
            list: None,
            pending: None,
            patience: FIRST_PATIENCE,
        }
    }

    /// The program, while it keeps us waiting.
    pub fn overdue(&self) -> Option<&str> {
        self.pending.as_ref().map(|_| self.program.as_str())
    }

    /// Touching a stopped distribution's files starts it, so a list that may be out of date names none.
    pub async fn running(&mut self) -> &[String] {
        if !is_any_installed() {
            return &[];
        }
        // An answer to an earlier call's question may be out of date by now, and then a second is needed.
        if self.pending.is_some() && !self.receive().await {
            return &[];
        }
        let hosts = host_processes();
        let is_current = |list: &List| list.hosts == hosts && Instant::now() < list.expires_at;
        if !self.list.as_ref().is_some_and(is_current) {
            // A host process begins before its distribution is listed, so a change is followed up once.
            let lifetime = match self.list.take() {
                Some(list) if list.hosts != hosts => Duration::ZERO,
                _ => LIST_LIFETIME,
            };
            self.pending = Some(Box::pin(fetch(self.program.clone(), hosts, lifetime)));
            self.receive().await;
        }
        self.list.as_ref().map_or(&[], |list| &list.names)
    }

    /// Whether the pending answer came in time.
    async fn receive(&mut self) -> bool {
        let patience = std::mem::replace(&mut self.patience, LATER_PATIENCE);
        if let Some(pending) = &mut self.pending
            && let Ok(list) = timeout(patience, pending).await
        {
            self.list = Some(list);
            self.pending = None;
        }
        self.pending.is_none()
    }
}

async fn fetch(program: String, hosts: BTreeSet<u32>, lifetime: Duration) -> List {
    let mut command = program::quiet(program);
    command
        .args(["--list", "--quiet", "--running"])
        .env_remove("WSL_UTF8");
    // Without a running distribution it may fail, with a translated message.
    let output = program::output(&mut command, TIME_LIMIT).await;
    let output = output.unwrap_or_default();
    let (text, ..) = UTF_16LE.decode(&output);
    let names = text.lines().map(str::trim);
    List {
        names: names
            .filter(|name| is_users_distribution(name))
            .map(String::from)
            .collect(),
        hosts,
        expires_at: Instant::now() + lifetime,
    }
}

fn host_processes() -> BTreeSet<u32> {
    let mut table = Table::new(None);
    let mut pids = table.pids();
    pids.retain(|&pid| table.name(pid).is_some_and(|name| name == "wslhost.exe"));
    pids.into_iter().collect()
}

/// Where WSL is not installed, `wsl.exe` offers to install it and waits a minute for a key.
#[cfg(windows)]
fn is_any_installed() -> bool {
    const DISTRIBUTIONS: &str = r"Software\Microsoft\Windows\CurrentVersion\Lxss";

    let Ok(all) = windows_registry::CURRENT_USER.open(DISTRIBUTIONS) else {
        return false;
    };
    let name = |id: String| all.open(id).ok()?.get_string("DistributionName").ok();
    let mut names = all.keys().into_iter().flatten().filter_map(name);
    names.any(|name| is_users_distribution(&name))
}

/// There is no registry here, and this source runs only if a program was configured.
#[cfg(not(windows))]
fn is_any_installed() -> bool {
    true
}

fn is_users_distribution(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let is_name = name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed);
    let is_utility = UTILITY_DISTRIBUTIONS
        .iter()
        .any(|utility| name.starts_with(utility));
    is_name && !is_utility
}
