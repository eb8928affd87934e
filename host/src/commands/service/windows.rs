//! A logon entry in the registry. That holds only a short command line, so the shell's variables are kept in a file.

use std::collections::BTreeMap;
use std::os::windows::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use kit::files::{self, Keep};
use kit::process::Table;
use plugins_api::{Context, PROGRAM};
use windows_registry::CURRENT_USER;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

use super::{ARGUMENTS, environment};
use crate::run::instance::{Force, signal};

const RUN: &str = r"Software\Microsoft\Windows\CurrentVersion\Run";
const DETACHED_PROCESS: u32 = 8;

pub const WHY_IT_STOPPED: &str = "it must be enabled among Task Manager's startup apps";

/// Takes on the variables of the shell that installed the service.
#[allow(unsafe_code)]
pub fn prepare(context: &Context) {
    let saved = files::read_json::<BTreeMap<String, String>>(&variables_path(context));
    for (name, value) in saved.unwrap_or_default() {
        // SAFETY: on Windows this is always sound.
        unsafe { std::env::set_var(name, value) };
    }
}

/// What the service leaves outside the Codex home: nothing, once it is uninstalled.
pub fn files(_context: &Context) -> Vec<PathBuf> {
    Vec::new()
}

/// Not in the Codex home, which one of the variables moves.
fn variables_path(context: &Context) -> PathBuf {
    context
        .home
        .join(format!(r"AppData\Local\{PROGRAM}-service.json"))
}

fn command_line() -> Option<String> {
    CURRENT_USER.open(RUN).ok()?.get_string(PROGRAM).ok()
}

pub fn installed(_context: &Context) -> Option<String> {
    command_line().map(|_| format!(r"HKCU\{RUN}\{PROGRAM}"))
}

pub async fn is_running() -> bool {
    !service_pids().is_empty()
}

#[allow(unsafe_code)]
pub async fn install(context: &Context, program: &str) -> Result<()> {
    use std::os::windows::io::AsRawHandle;

    /// The documented limit, which the registry does not enforce.
    const LONGEST_ENTRY: usize = 260;

    let entry = format!("\"{program}\" {}", ARGUMENTS.join(" "));
    ensure!(
        kit::text::utf16_len(&entry) <= LONGEST_ENTRY,
        "this program's path is too long for a logon entry: move it to a shorter one"
    );
    let variables = serde_json::to_vec_pretty(&environment(context))?;
    files::replace(&variables_path(context), &variables, Keep::Settings)?;
    stop().await;
    CURRENT_USER.create(RUN)?.set_string(PROGRAM, entry)?;
    // The service would inherit our output, and keep a pipe that reads it open for as long as it runs.
    for handle in [
        std::io::stdout().as_raw_handle(),
        std::io::stderr().as_raw_handle(),
    ] {
        // SAFETY: the call only changes a flag, and fails harmlessly on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    let mut service = Command::new(program);
    service
        .args(ARGUMENTS)
        // A process's folder cannot be renamed or deleted.
        .current_dir(&context.home)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    service.creation_flags(DETACHED_PROCESS).spawn()?;
    Ok(())
}

pub async fn uninstall(context: &Context) -> Result<()> {
    stop().await;
    CURRENT_USER.create(RUN)?.remove_value(PROGRAM)?;
    std::fs::remove_file(variables_path(context)).ok();
    Ok(())
}

/// Nothing manages a logon entry, so we end its processes ourselves.
async fn stop() {
    for pid in service_pids() {
        signal(pid, Force::Kill).await;
    }
}

/// This user's processes that run as the entry says, which may name another copy of this program.
fn service_pids() -> Vec<u32> {
    let line = command_line().unwrap_or_default();
    let Some(name) = line
        .split('"')
        .nth(1)
        .and_then(|program| Path::new(program).file_name())
    else {
        return Vec::new();
    };
    let mut table = Table::new(None);
    let mut pids = table.pids();
    pids.retain(|&pid| {
        table
            .name(pid)
            .is_some_and(|found| name.eq_ignore_ascii_case(found))
            && table.inspect(pid).is_some_and(|process| {
                process
                    .arguments
                    .get(1..)
                    .is_some_and(|arguments| arguments == ARGUMENTS)
            })
    });
    pids
}
