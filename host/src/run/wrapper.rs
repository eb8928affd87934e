//! `codex-discord-presence codex …`: runs Codex as if we were not there, with presence while it lives.

use std::ffi::OsString;
use std::process::{Child, Command, ExitCode, ExitStatus};

use anyhow::{Context as _, Result};
use kit::compat::CodexProgram;
use kit::system::runtime;
use plugins_api::{Context, Mode};

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let codex = CodexProgram::find()?;
    let child = Command::new(&codex.program)
        .args(&codex.script)
        .args(arguments)
        .spawn();
    let child = child.with_context(|| format!("cannot run {}", codex.program.display()))?;
    let status = attend(child)?;
    // `ExitCode` has room for one byte, and Windows has codes of four.
    std::process::exit(exit_code(status))
}

/// Starts presence on a thread of its own, so that nothing that goes wrong with it can reach Codex or the terminal.
/// Returns what ends it.
fn start_presence() -> impl FnOnce() {
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    super::reserve_descriptors();
    let presence = crate::supervise::on_thread("presence", async || {
        super::serve(&Context::from_environment()?, Mode::Wrapper, None, async {
            _ = stopped.await
        })
        .await
    });
    move || {
        drop(stop);
        runtime()
            .map(|runtime| {
                runtime.block_on(async {
                    tokio::time::timeout(std::time::Duration::from_millis(800), presence).await
                })
            })
            .ok();
    }
}

/// A death by signal becomes 128 plus its number, as in a shell.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

/// Waits for Codex, with presence meanwhile, and passes signals on.
#[cfg(unix)]
fn attend(mut child: Child) -> Result<ExitStatus> {
    use rustix::process::{Pid, Signal, WaitId, WaitIdOptions, getpid, kill_process, waitid};
    use signal_hook::consts::{
        SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
    };
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithRawSiginfo;

    let mut signals = SignalsInfo::<WithRawSiginfo>::new([
        SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGTSTP, SIGUSR1, SIGUSR2,
    ])?;
    let (codex, mut end_presence, mut suspending) =
        (Pid::from_child(&child), start_presence(), false);
    loop {
        if let Some(status) = child.try_wait()? {
            end_presence();
            return Ok(status);
        }
        // Stopped with the lock in hand, we would freeze the card and keep every other instance out.
        if suspending
            && waitid(
                WaitId::Pid(codex),
                WaitIdOptions::STOPPED | WaitIdOptions::NOHANG,
            )
            .is_ok_and(|stopped| stopped.is_some())
        {
            end_presence();
            kill_process(getpid(), Signal::STOP).ok();
            kill_process(codex, Signal::CONT).ok();
            (end_presence, suspending) = (start_presence(), false);
        }
        for info in signals.wait().filter(|info| info.si_signo != SIGCHLD) {
            suspending |= info.si_signo == SIGTSTP;
            // The terminal sends Ctrl+C to Codex too, and a second one would make it quit.
            let from_terminal = cfg_select! {
                target_os = "linux" => { info.si_code > 0 }
                _ => { is_our_terminal(info.si_pid) }
            };
            let from_keyboard =
                from_terminal && matches!(info.si_signo, SIGINT | SIGQUIT | SIGTSTP);
            if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| !from_keyboard) {
                kill_process(codex, signal).ok();
            }
        }
    }
}

/// macOS names whoever wrote the key to the terminal as the signal's sender, and marks it in no other way. That
/// program is outside our session, and its keys reach us only while we are in the foreground.
#[cfg(all(unix, not(target_os = "linux")))]
fn is_our_terminal(sender: i32) -> bool {
    use rustix::process::{Pid, getpgrp, getsid};

    let Some(sender) = Pid::from_raw(sender) else {
        return true;
    };
    let is_in_foreground = std::fs::File::open("/dev/tty")
        .is_ok_and(|terminal| rustix::termios::tcgetpgrp(terminal) == Ok(getpgrp()));
    is_in_foreground && getsid(Some(sender)).is_ok_and(|session| Ok(session) != getsid(None))
}

/// Waits for Codex, with presence meanwhile. The console sends Ctrl+C to Codex itself, so we only have to survive it.
#[cfg(windows)]
fn attend(mut child: Child) -> Result<ExitStatus> {
    use tokio::signal::windows::{ctrl_break, ctrl_c};

    let runtime = runtime()?;
    let _listeners = runtime.block_on(async { (ctrl_c(), ctrl_break()) });
    let end_presence = start_presence();
    let status = child.wait();
    end_presence();
    Ok(status?)
}
