//! Processes on Windows and macOS.

use std::future::pending;
use std::path::PathBuf;

use jiff::Timestamp;
use plugins_api::ProcessInfo;
use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

pub struct Table(Option<System>);

impl Table {
    pub fn new(_root: Option<PathBuf>) -> Self {
        Self(System::new().ok())
    }

    /// The processes of all users.
    pub fn pids(&mut self) -> Vec<u32> {
        let Some(system) = &mut self.0 else {
            return Vec::new();
        };
        system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            true,
            ProcessRefreshKind::nothing(),
        );
        system.processes().keys().map(|pid| pid.as_u32()).collect()
    }

    /// These systems do not tell.
    pub fn last_pid(&self) -> Option<u32> {
        None
    }

    /// The name as of the last `pids`.
    pub fn name(&mut self, pid: u32) -> Option<String> {
        let process = self.0.as_ref()?.process(Pid::from_u32(pid))?;
        Some(process.name().to_string_lossy().into_owned())
    }

    /// `None` if the process is gone or another user's.
    pub fn inspect(&mut self, pid: u32) -> Option<ProcessInfo> {
        let system = self.0.as_mut()?;
        let id = Pid::from_u32(pid);
        let own = Pid::from_u32(std::process::id());
        let wanted = ProcessRefreshKind::nothing()
            .with_user(UpdateKind::OnlyIfNotSet)
            .with_exe(UpdateKind::OnlyIfNotSet)
            .with_cmd(UpdateKind::Always)
            .with_cwd(UpdateKind::Always);
        let ids = if id == own { vec![id] } else { vec![id, own] };
        system.refresh_processes_specifics(ProcessesToUpdate::Some(&ids), true, wanted);
        let process = system.process(id)?;
        if process.user_id() != system.process(own)?.user_id() {
            return None;
        }
        let mut arguments: Vec<String> = process
            .cmd()
            .iter()
            .map(|word| word.to_string_lossy().into_owned())
            .collect();
        // On macOS the arguments of a process that overwrote them, as pi does, run on into its environment.
        if arguments.first().is_some_and(|title| title == "pi") {
            arguments.truncate(1);
        }
        Some(ProcessInfo {
            pid,
            parent: process.parent().map_or(0, Pid::as_u32),
            arguments,
            executable: process.exe().map(PathBuf::from),
            // Windows ends it with a separator.
            folder: process.cwd().map(|folder| folder.components().collect()),
            started_at: Timestamp::from_second(process.start_time().try_into().ok()?).ok()?,
            start_ticks: None,
            tty: tty(pid),
        })
    }
}

#[cfg(not(target_os = "macos"))]
fn tty(_pid: u32) -> Option<PathBuf> {
    None
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
fn tty(pid: u32) -> Option<PathBuf> {
    use std::os::unix::fs::MetadataExt;

    let size = size_of::<libc::proc_bsdinfo>() as i32;
    let mut info = std::mem::MaybeUninit::<libc::proc_bsdinfo>::zeroed();
    // SAFETY: the buffer has the size that we pass, and all zeros is a valid value of this plain C struct.
    let info = unsafe {
        let filled = libc::proc_pidinfo(
            pid as i32,
            libc::PROC_PIDTBSDINFO,
            0,
            info.as_mut_ptr().cast(),
            size,
        );
        (filled == size).then(|| info.assume_init())?
    };
    // Pseudo-terminals are numbered by the minor part of their device number.
    let path = PathBuf::from(format!("/dev/ttys{:03}", info.e_tdev & 0xff_ffff));
    (path.metadata().ok()?.rdev() == u64::from(info.e_tdev)).then_some(path)
}

/// These systems are polled, so exits need no event.
#[derive(Default)]
pub struct Exits {}

impl Exits {
    pub fn set(&mut self, _pids: impl IntoIterator<Item = u32>) {}

    pub async fn any(&mut self) {
        pending().await
    }
}
