//! Runs each plugin on a thread of its own, and starts it again when it fails.
//!
//! A thread each means that a plugin may block, on a hung mount or by a bug, and stall nobody but itself.

use std::panic::AssertUnwindSafe;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use futures_util::FutureExt;
use plugins_api::{Action, Check, Context, Delivery, Report, SourcePlugin};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{sleep, sleep_until};

use crate::privacy::Examiner;

const THREAD_PREFIX: &str = "+";
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A stream of writes is read in batches, so that reading takes about a hundredth of the time. The first write after
/// a pause is read at once.
const SPACING_FACTOR: u32 = 100;
const LONGEST_SPACING: Duration = Duration::from_millis(100);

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
            let mut pause = Duration::ZERO;
            loop {
                let began = Instant::now();
                let recovery = async {
                    if !pause.is_zero() {
                        sleep(FIRST_PAUSE).await;
                        report(News::Recovered);
                    }
                    std::future::pending().await
                };
                let result = tokio::select! { result = catching(attempt(stopped.clone())) => result, never = recovery => never };
                let Err(error) = result else { return Ok(()) };
                report(News::Failed(format!("{error:#}")));
                pause = if began.elapsed() > LONGEST_PAUSE {
                    FIRST_PAUSE
                } else {
                    (pause * 2).clamp(FIRST_PAUSE, LONGEST_PAUSE)
                };
                tokio::select! { () = sleep(pause) => {}, _ = stopped.wait_for(|&stop| stop) => return Ok(()) }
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

pub enum Request {
    Act(Action, oneshot::Sender<Result<String>>),
    Check(oneshot::Sender<Vec<Check>>),
}

pub struct SourceWorker {
    pub worker: Worker,
    pub requests: mpsc::UnboundedSender<Request>,
    reading_since: Arc<Mutex<Option<Instant>>>,
}

impl SourceWorker {
    /// Without `follow`, the source is read until its report is complete, and then only answers requests.
    pub fn spawn(
        plugin: &'static SourcePlugin,
        context: Context,
        follow: bool,
        report: Reporter,
    ) -> Self {
        let (requests, mut inbox) = mpsc::unbounded_channel();
        let reading_since = Arc::new(Mutex::new(None));
        let since = reading_since.clone();
        let mark = move |reading: Option<Instant>| {
            *since.lock().unwrap_or_else(PoisonError::into_inner) = reading
        };
        let worker = Worker::spawn(
            plugin.info.name,
            report.clone(),
            async move |mut stopped| {
                let work = async {
                    let mut source = (plugin.create)(&context)?;
                    let mut config = context.config.clone();
                    let mut examiner = Examiner::new(&context.home);
                    let mut last = None;
                    loop {
                        let began = Instant::now();
                        mark(Some(began));
                        // Taken before the read, so that a verdict from another host never passes for a newer one.
                        let config_before = context.config();
                        let mut read = source.read().await;
                        if let Ok(read) = &mut read {
                            examiner.examine(read, &config_before.privacy.projects);
                        }
                        mark(None);
                        let read = read?;
                        let spacing = (began.elapsed() * SPACING_FACTOR).min(LONGEST_SPACING);
                        if last.as_ref() != Some(&read) {
                            report(News::Report(Box::new(read.clone())));
                        }
                        let read = last.insert(read);
                        tokio::select! {
                            changed = source.changed(), if follow || read.partial => changed?,
                            Ok(()) = config.changed() => {}
                            Some(request) = inbox.recv() => match request {
                                // An action that nobody waits for any more must not happen late.
                                Request::Act(action, reply) if !reply.is_closed() => _ = reply.send(source.act(&action).await),
                                Request::Act(..) => {}
                                Request::Check(reply) => _ = reply.send(source.check(read).await),
                            },
                            else => return Ok(()),
                        }
                        if follow && !read.partial && began.elapsed() < spacing {
                            sleep_until((began + spacing).into()).await;
                        }
                    }
                };
                tokio::select! { result = work => result, _ = stopped.wait_for(|&stop| stop) => Ok(()) }
            },
        );
        Self {
            worker,
            requests,
            reading_since,
        }
    }

    /// How long the present read has taken.
    pub fn reading_for(&self) -> Duration {
        self.reading_since
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .map_or(Duration::ZERO, |since| since.elapsed())
    }
}
