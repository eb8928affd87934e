//! The one foreground loop, which serves the dashboard, headless, service and wrapper modes.

pub mod desktop;
mod handover;
pub mod instance;
pub mod wrapper;

use std::io::IsTerminal;
use std::pin::pin;
use std::time::Duration;

use anyhow::{Result, ensure};
use instance::Lease;
use kit::system::print;
use kit::wake;
use plugins_api::config::{Handover, Idle};
use plugins_api::{Context, Mode, Reach};

use crate::hub::{Exit, Hub};
use crate::settings::Settings;
use crate::supervise::Reading;
use crate::verbose;

/// After yielding, leaves the lock to the instance that asked for it.
const HANDOVER: Duration = Duration::from_secs(1);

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
    service: bool,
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
        host(
            Hub::new(context, settings, &[Reach::Demo], Reading::Follow).with_sinks(mode),
            pin!(stop),
        )
        .await;
        return Ok(());
    }
    if mode != Mode::Service {
        // Before any takeover, so that a typo does not end the instance that works.
        Settings::load(&context, options.idle)?;
    }
    serve(&context, mode, options.idle, stop).await
}

/// Holds presence whenever it can, until `stop`.
async fn serve(
    context: &Context,
    mode: Mode,
    idle: Option<Idle>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let patient = matches!(mode, Mode::Service | Mode::Wrapper);
    let mut stop = pin!(stop);
    let (mut pause, mut last) = (None, None::<Settings>);
    let mut inherited = None;
    loop {
        let acquire = handover::inherit_during(context, async {
            if let Some(pause) = pause {
                tokio::time::sleep(pause).await;
            }
            if patient {
                Lease::wait(context).await
            } else {
                Lease::take_over(context).await
            }
        });
        let (lease, handover) = tokio::select! { biased; () = &mut stop => return Ok(()), acquired = acquire => acquired };
        inherited = handover.or(inherited);
        let settings = match next_settings(context, last.as_ref(), idle, &mut inherited) {
            Ok(settings) => settings,
            Err(error) if !patient => return Err(error),
            Err(error) => {
                if mode == Mode::Service && pause != Some(wake::TICK) {
                    print(format!("not publishing until this is corrected: {error:#}"))?;
                }
                pause = Some(wake::TICK);
                continue;
            }
        };
        let hub = Hub::new(
            context.clone(),
            settings,
            &[Reach::Local, Reach::Remote],
            Reading::Follow,
        )
        .with_sinks(mode);
        let (exit, settings) = host(hub, stop.as_mut()).await;
        last = Some(settings);
        drop(lease);
        match exit {
            Exit::Yield if patient => pause = Some(HANDOVER),
            Exit::Yield => return Ok(print("Another instance has taken over.")?),
            Exit::Quit => return Ok(()),
        }
    }
}

/// What was `inherited` is used up only once the file could be read.
fn next_settings(
    context: &Context,
    last: Option<&Settings>,
    idle: Option<Idle>,
    inherited: &mut Option<Handover>,
) -> Result<Settings> {
    let loaded = match last {
        Some(last) => last.reload(context)?,
        None => Settings::load(context, idle)?,
    };
    match inherited.take() {
        Some(handover) => loaded.inherit(context, handover),
        None => Ok(loaded),
    }
}

/// Gives back the last good settings.
async fn host(
    mut hub: Hub,
    mut stop: std::pin::Pin<&mut impl Future<Output = ()>>,
) -> (Exit, Settings) {
    let exit = loop {
        tokio::select! {
            () = &mut stop => break Exit::Quit,
            exit = hub.step() => if let Some(exit) = exit { break exit },
        }
    };
    let settings = hub.settings().clone();
    hub.stop().await;
    (exit, settings)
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
