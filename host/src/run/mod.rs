//! The one foreground loop, which serves the dashboard, headless, service and wrapper modes.

pub mod desktop;
mod handover;
pub mod instance;
mod server;
mod view;
pub mod wrapper;

use std::io::{IsTerminal, Write};
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use plugins_api::config::Idle;
use plugins_api::{Context, Mode, Reach};
use server::{host, serve};

use crate::hub::{Hub, Screen};
use crate::settings::Settings;
use crate::supervise::Reading;
use crate::verbose;

#[derive(clap::Args)]
pub struct Options {
    /// Print log lines instead of showing the dashboard
    #[arg(long)]
    headless: bool,
    /// What Discord shows while no session is active
    #[arg(long, value_name = "WHAT")]
    idle: Option<Idle>,
    /// Play a built-in session in the dashboard; publishes nothing and writes nothing
    #[arg(long, conflicts_with_all = ["headless", "service"])]
    demo: bool,
    /// Run as the login service: wait for presence instead of taking it over, and resume after yielding
    #[arg(long, hide = true)]
    pub service: bool,
}

pub async fn foreground(context: Context, options: Options) -> Result<()> {
    let terminal = std::io::stdout().is_terminal() && std::io::stdin().is_terminal();
    let mode = match options {
        Options { demo: true, .. } => Mode::Demo,
        Options { service: true, .. } => Mode::Service,
        Options {
            headless: false, ..
        } if terminal && !verbose::is_on() => Mode::Dashboard,
        _ => Mode::Headless,
    };
    if mode == Mode::Service {
        desktop::leave_console();
    } else if mode == Mode::Headless && desktop::reopen_in_terminal() {
        return Ok(());
    }
    reserve_descriptors();
    let stop = stop_signal(terminal)?;
    if mode == Mode::Demo {
        ensure!(
            terminal,
            "--demo shows the dashboard, which needs a terminal"
        );
        let settings = Settings::defaults(&context, options.idle)?;
        let mut screen = Screen::new(&context, mode);
        let hub = Hub::new(context, settings, &[Reach::Demo], Reading::Follow);
        host(hub.with_sinks(mode), &mut screen, pin!(stop)).await;
        screen.close().await;
        return Ok(());
    }
    if mode != Mode::Service {
        // Before any takeover, so that a typo does not end the instance that works.
        Settings::load(&context, options.idle)?;
    }
    serve(&context, mode, options.idle, stop).await
}

/// Prints a line for the log. A pipe that is full or closed must not keep this thread from its signals.
async fn say(line: impl Into<String>) {
    const PATIENCE: Duration = Duration::from_millis(200);
    let line = line.into();
    let writing = tokio::task::spawn_blocking(move || writeln!(std::io::stdout(), "{line}"));
    tokio::time::timeout(PATIENCE, writing).await.ok();
}

/// Once there are threads, Linux stalls for some 10 ms each time that it has to grow the table of descriptors.
fn reserve_descriptors() {
    #[cfg(target_os = "linux")]
    rustix::io::fcntl_dupfd_cloexec(std::io::stderr(), 255).ok();
}

/// Ready at Ctrl+C or a request to terminate. A hang-up counts only `on_terminal`, so that `nohup` works.
fn stop_signal(on_terminal: bool) -> Result<impl Future<Output = ()>> {
    cfg_select! {
        unix => {
            use tokio::signal::unix::{SignalKind, signal};
            let kinds = [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(on_terminal.then(SignalKind::hangup));
            let mut signals = kinds.map(signal).collect::<Result<Vec<_>, _>>()?;
            Ok(async move { _ = futures_util::future::select_all(signals.iter_mut().map(|signal| Box::pin(signal.recv()))).await })
        }
        _ => {
            use tokio::signal::windows::{ctrl_break, ctrl_c, ctrl_close};
            let (mut interrupt, mut terminate, mut close) = (ctrl_c()?, ctrl_break()?, ctrl_close()?);
            Ok(async move { tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, _ = close.recv(), if on_terminal => {} } })
        }
    }
}
