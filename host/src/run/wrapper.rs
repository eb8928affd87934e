//! `codex-discord-presence codex …`: runs Codex as if we were not there, with presence while it lives.

use std::ffi::OsString;
use std::process::{Child, Command, ExitCode, ExitStatus};

use anyhow::{Context as _, Result};
use plugins_api::sys::program::Codex;
use plugins_api::sys::runtime;
use plugins_api::{Context, Mode};

pub fn run(arguments: &[OsString]) -> Result<ExitCode> {
    let codex = Codex::find()?;
    let child = Command::new(&codex.program).args(&codex.script).args(arguments).spawn();
    let child = child.with_context(|| format!("cannot run {}", codex.program.display()))?;
    let wait = relay_signals(child)?;

    // Presence has its own thread, so nothing that goes wrong with it can reach Codex or the terminal.
    let (stop, stopped) = tokio::sync::oneshot::channel::<()>();
    let presence = crate::supervise::on_thread("presence", async || {
        super::serve(&Context::from_environment()?, Mode::Wrapper, None, async { _ = stopped.await }).await
    });
    let status = wait()?;
    drop(stop);
    if let Ok(runtime) = runtime() {
        runtime.block_on(async { tokio::time::timeout(std::time::Duration::from_millis(800), presence).await.ok() });
    }
    // `ExitCode` has room for one byte, and Windows has codes of four.
    std::process::exit(exit_code(status))
}

/// A death by signal becomes 128 plus its number, as in a shell.
fn exit_code(status: ExitStatus) -> i32 {
    #[cfg(unix)]
    if let Some(signal) = std::os::unix::process::ExitStatusExt::signal(&status) {
        return 128 + signal;
    }
    status.code().unwrap_or(1)
}

/// Starts catching signals now, and returns what waits for the child while passing them on.
#[cfg(unix)]
fn relay_signals(mut child: Child) -> Result<impl FnOnce() -> Result<ExitStatus>> {
    use rustix::process::{Pid, Signal, kill_process};
    use signal_hook::consts::{SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2};
    use signal_hook::iterator::SignalsInfo;
    use signal_hook::iterator::exfiltrator::WithRawSiginfo;

    let mut signals =
        SignalsInfo::<WithRawSiginfo>::new([SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2])?;
    Ok(move || {
        loop {
            if let Some(status) = child.try_wait()? {
                return Ok(status);
            }
            for info in signals.wait().filter(|info| info.si_signo != SIGCHLD) {
                // The terminal sends Ctrl+C to Codex too, and a second one would make it quit.
                let from_kernel = cfg_select! {
                    target_os = "linux" => { info.si_code > 0 }
                    _ => { info.si_pid == 0 }
                };
                let from_keyboard = from_kernel && matches!(info.si_signo, SIGINT | SIGQUIT);
                if let Some(signal) = Signal::from_named_raw(info.si_signo).filter(|_| !from_keyboard) {
                    kill_process(Pid::from_child(&child), signal).ok();
                }
            }
        }
    })
}

/// The console sends Ctrl+C to Codex itself, so we only have to survive it.
#[cfg(windows)]
fn relay_signals(mut child: Child) -> Result<impl FnOnce() -> Result<ExitStatus>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c};

    let runtime = runtime()?;
    let listeners = runtime.block_on(async { ctrl_c().and_then(|interrupt| Ok((interrupt, ctrl_break()?))) })?;
    Ok(move || {
        let _kept = (runtime, listeners);
        Ok(child.wait()?)
    })
}
