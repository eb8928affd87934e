//! One publisher for each Codex home. The lock and the note beside it are the original program's too, so the
//! two never publish at once.

use std::fs::{File, TryLockError};
use std::io::Write;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use kit::control::{Connection, Request};
use kit::files::{self, Keep};
use kit::process::Table;
use kit::text;
use plugins_api::{Context, Outcome, PROGRAM, ProcessInfo};
use serde::{Deserialize, Serialize};
use tokio::time::{sleep, timeout};

use super::say;

/// How long one of ours gets to yield before it is signalled, and any instance to end before it is killed.
const YIELD_TIME: Duration = Duration::from_secs(3);
const TERMINATE_TIME: Duration = Duration::from_secs(4);

#[derive(Serialize, Deserialize)]
struct Note {
    pid: u32,
    exe_path: Option<PathBuf>,
    /// The original writes no such key, and cannot be asked to yield.
    #[serde(default)]
    yields: bool,
}

fn note_path(context: &Context) -> PathBuf {
    context.codex_home.join(format!("{PROGRAM}.instance.json"))
}

/// The process that the note names, if it really is ours or the original's and not a later one with its pid.
fn noted(context: &Context) -> Option<(Note, ProcessInfo)> {
    let note: Note = files::read_json(&note_path(context))?;
    let process = Table::new(None)
        .inspect(note.pid)
        .filter(|process| process.pid != std::process::id())?;
    let executable = process.executable.as_ref()?;
    let by_name = text::basename(&executable.to_string_lossy())
        .is_some_and(|name| name.starts_with("codex-discord-"));
    (by_name || std::env::current_exe().is_ok_and(|own| own == *executable))
        .then_some((note, process))
}

/// The pid of an instance that does not answer on the control socket, such as the original.
pub fn running_pid(context: &Context) -> Option<u32> {
    noted(context).map(|(note, _)| note.pid)
}

/// The right to publish. On a disk where no lock can be had, it is granted without one.
pub struct Lease(Option<(File, PathBuf)>);

impl Lease {
    fn open(context: &Context) -> Option<File> {
        let path = context.codex_home.join(format!("{PROGRAM}.lock"));
        // On a read-only disk two instances must still not both publish, or `pause` would reach only one.
        let spare = files::spare_path(&path, "lock");
        let open_spare = |_| {
            files::create_private_folder(spare.parent().unwrap_or(&spare))?;
            files::check_private_parent(&spare).and_then(|()| files::open_lock(&spare))
        };
        files::open_lock(&path)
            .or_else(|_| File::open(&path))
            .or_else(open_spare)
            .ok()
    }

    /// Tries once; the error gives the file back.
    fn attempt(context: &Context, file: Option<File>) -> Result<Self, File> {
        match file.map(|file| (file.try_lock(), file)) {
            Some((Ok(()), file)) => Ok(Self::held(context, file)),
            Some((Err(TryLockError::WouldBlock), file)) => Err(file),
            _ => Ok(Self(None)),
        }
    }

    fn held(context: &Context, mut file: File) -> Self {
        let note = Note {
            pid: std::process::id(),
            exe_path: std::env::current_exe().ok(),
            yields: true,
        };
        // Both only inform others; a full disk must not stop us.
        file.set_len(0)
            .and_then(|()| write!(file, "{}", note.pid))
            .ok();
        files::replace(
            &note_path(context),
            &serde_json::to_vec_pretty(&note).unwrap_or_default(),
            Keep::Derived,
        )
        .ok();
        Self(Some((file, note_path(context))))
    }

    /// Waits until the lock is free, and disturbs nobody.
    pub async fn wait(context: &Context) -> Self {
        let file = match Self::attempt(context, Self::open(context)) {
            Ok(lease) => return lease,
            Err(file) => file,
        };
        match tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await {
            Ok(Ok(file)) => Self::held(context, file),
            _ => Self(None),
        }
    }

    /// Asks the holder to yield, and signals it only if it is a confirmed instance that wraps no Codex.
    pub async fn take_over(context: &Context) -> Self {
        let mut file = Self::open(context);
        // The holder, since when we have waited for it, and when we told it to terminate.
        let (mut holder, mut since, mut terminated) = (None, Instant::now(), None::<Instant>);
        let mut announced = false;
        loop {
            match Self::attempt(context, file) {
                Ok(lease) => return lease,
                Err(held) => file = Some(held),
            }
            if let Some(mut connection) = Connection::open(context, &Request::Yield).await {
                timeout(Duration::from_secs(1), connection.receive::<Outcome>())
                    .await
                    .ok();
            }
            let found = noted(context);
            let pid = found.as_ref().map(|(note, _)| note.pid);
            if pid != holder {
                (holder, since, terminated) = (pid, Instant::now(), None);
            }
            let overdue = since.elapsed() > YIELD_TIME;
            match found.filter(|(_, process)| {
                !process.arguments.iter().skip(1).any(|word| word == "codex")
            }) {
                Some((note, process)) if terminated.is_none() && (overdue || !note.yields) => {
                    // A service manager brings back a service that was killed, and not one that exited cleanly.
                    let is_service = process.arguments.iter().any(|word| word == "--service");
                    signal(note.pid, if is_service { Force::Kill } else { Force::Ask }).await;
                    terminated = Some(Instant::now());
                }
                Some((note, _)) if terminated.is_some_and(|at| at.elapsed() > TERMINATE_TIME) => {
                    signal(note.pid, Force::Kill).await
                }
                None if overdue && !std::mem::replace(&mut announced, true) => {
                    say("Waiting for another instance, which cannot be asked to yield, to exit. Ctrl+C gives up.")
                        .await;
                }
                _ => {}
            }
            sleep(Duration::from_millis(if overdue { 250 } else { 10 })).await;
        }
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        if let Some((file, note)) = &self.0 {
            std::fs::remove_file(note).ok();
            file.unlock().ok();
        }
    }
}

/// Windows can only kill.
#[derive(Clone, Copy, PartialEq)]
pub enum Force {
    Ask,
    Kill,
}

pub async fn signal(pid: u32, _force: Force) {
    cfg_select! {
        unix => {
            use rustix::process::{Pid, Signal, kill_process};
            let pid = i32::try_from(pid).ok().and_then(Pid::from_raw);
            pid.map(|pid| kill_process(pid, if _force == Force::Kill { Signal::KILL } else { Signal::TERM }));
        }
        _ => { kit::program::run("taskkill", &["/F", "/PID", &pid.to_string()]).await.ok(); }
    }
}
