//! A logon entry in the registry. Windows gives it the user's own environment variables.

use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};

use anyhow::Result;
use kit::process::Table;
use plugins_api::{Context, PROGRAM};
use windows_registry::CURRENT_USER;
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};

use super::ARGUMENTS;
use crate::run::instance::{Force, signal};

const RUN: &str = r"Software\Microsoft\Windows\CurrentVersion\Run";
const DETACHED_PROCESS: u32 = 8;

pub fn installed(_context: &Context) -> Option<String> {
    CURRENT_USER
        .open(RUN)
        .ok()?
        .get_string(PROGRAM)
        .ok()
        .map(|_| format!(r"HKCU\{RUN}\{PROGRAM}"))
}

#[allow(unsafe_code)]
pub async fn install(_context: &Context, program: &str) -> Result<()> {
    use std::os::windows::io::AsRawHandle;

    CURRENT_USER
        .create(RUN)?
        .set_string(PROGRAM, format!("\"{program}\" {}", ARGUMENTS.join(" ")))?;
    stop().await;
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
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    service.creation_flags(DETACHED_PROCESS).spawn()?;
    Ok(())
}

pub async fn uninstall(_context: &Context) -> Result<()> {
    CURRENT_USER.create(RUN)?.remove_value(PROGRAM)?;
    stop().await;
    Ok(())
}

/// Nothing manages a logon entry, so we end the copies of this executable that run as the service.
async fn stop() {
    let (mut table, own) = (Table::new(None), std::env::current_exe().ok());
    let own_name = own
        .as_ref()
        .and_then(|own| own.file_name())
        .map(|name| name.to_string_lossy().into_owned());
    let named: Vec<u32> = table
        .pids()
        .into_iter()
        .filter(|&pid| table.name(pid) == own_name)
        .collect();
    for process in named.into_iter().filter_map(|pid| table.inspect(pid)) {
        if process.executable == own
            && process
                .arguments
                .get(1..)
                .is_some_and(|arguments| arguments == ARGUMENTS)
        {
            signal(process.pid, Force::Kill).await;
        }
    }
}
