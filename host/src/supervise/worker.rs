//! A plugin's thread.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use kit::backoff::Backoff;
use plugins_api::{Delivery, Report};
use tokio::sync::{oneshot, watch};
use tokio::time::sleep;

const THREAD_PREFIX: &str = "+";
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

pub enum News {
    Report(Box<Report>),
    Delivery(Option<Delivery>),
    Failed(String),
    /// A plugin that had failed has been running again for a while.
    Recovered,
}

/// Sends one worker's news to the hub.
pub type Reporter = Arc<dyn Fn(News) + Send + Sync>;

/// The supervisor reports a plugin's panic. Printing it would scribble over the dashboard, or over Codex.
pub fn quiet_plugin_panics() {
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !std::thread::current()
            .name()
            .is_some_and(|name| name.starts_with(THREAD_PREFIX))
        {
            usual(panic);
        }
    }));
}

async fn catching<T>(work: impl Future<Output = Result<T>>) -> Result<T> {
    AssertUnwindSafe(work)
        .catch_unwind()
        .await
        .unwrap_or_else(|panic| {
            let said = panic
                .downcast_ref::<String>()
                .map(String::as_str)
                .or_else(|| panic.downcast_ref::<&str>().copied());
            Err(anyhow!("panicked: {}", said.unwrap_or("no message")))
        })
}

/// Runs `work` on a new thread. The result is an error if it panics, or if there is no thread to be had.
pub fn on_thread<T: Send + 'static>(
    name: &str,
    work: impl AsyncFnOnce() -> Result<T> + Send + 'static,
) -> impl Future<Output = Result<T>> + 'static {
    let (done, result) = oneshot::channel();
    let spawned = std::thread::Builder::new()
        .name(format!("{THREAD_PREFIX}{name}"))
        .spawn(move || match kit::system::runtime() {
            Ok(runtime) => {
                done.send(tokio::task::LocalSet::new().block_on(&runtime, catching(work())))
                    .ok();
                runtime.shutdown_background();
            }
            Err(error) => _ = done.send(Err(error.into())),
        });
    async move {
        spawned?;
        result.await?
    }
}

/// Dropping it stops the plugin without waiting.
pub struct Worker {
    stop: watch::Sender<bool>,
}

impl Worker {
    /// Makes attempt after attempt, until one ends without an error.
    pub fn spawn(
        name: &str,
        report: Reporter,
        mut attempt: impl AsyncFnMut(watch::Receiver<bool>) -> Result<()> + Send + 'static,
    ) -> Self {
        let (stop, mut stopped) = watch::channel(false);
        let failed_to_start = report.clone();
        let thread = on_thread(name, async move || {
            let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
            let mut has_failed = false;
            loop {
                let began = Instant::now();
                let recovery = async {
                    if has_failed {
                        sleep(FIRST_PAUSE).await;
                        report(News::Recovered);
                    }
                    std::future::pending().await
                };
                let result = tokio::select! {
                    result = catching(attempt(stopped.clone())) => result,
                    never = recovery => never,
                };
                let Err(error) = result else { return Ok(()) };
                report(News::Failed(format!("{error:#}")));
                has_failed = true;
                if began.elapsed() > LONGEST_PAUSE {
                    backoff.reset();
                }
                tokio::select! {
                    () = sleep(backoff.next_pause()) => {}
                    _ = stopped.wait_for(|&stop| stop) => return Ok(()),
                }
            }
        });
        tokio::spawn(async move {
            thread
                .await
                .map_err(|error| failed_to_start(News::Failed(format!("{error:#}"))))
        });
        Self { stop }
    }

    /// Asks the plugin to stop now; the future is ready when it has.
    pub fn stop(self) -> impl Future<Output = ()> {
        self.stop.send_replace(true);
        async move { self.stop.closed().await }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        self.stop.send_replace(true);
    }
}
