//! The loop that every alert sink runs in, on a thread of its own.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::pin::pin;
use std::time::Duration;

use kit::backoff::Backoff;
use plugins_api::{AlertSink, Context, Feed, Retry, Stamp, Undelivered};
use tokio::time::{sleep, timeout};

use super::board::Board;
use super::ledger::{Job, Ledger, Mark};
use super::store::LastFailure;

/// With the pauses between them, these take about four minutes.
const MOST_ATTEMPTS: u32 = 8;
const FIRST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(128);
const LONGEST_RETRY_AFTER: Duration = Duration::from_hours(24);
/// At a stop, an attempt under way has this long to be noted as sent. After that, our successor makes it again.
const LAST_WAIT: Duration = Duration::from_millis(400);

/// By the name of each sink that is on.
pub type Boards = BTreeMap<&'static str, Board>;

pub struct Courier {
    name: &'static str,
    sink: Box<dyn AlertSink>,
    /// The pause after each alert.
    spacing: Duration,
    ledger: Ledger,
    last_failure: LastFailure,
    config_path: PathBuf,
    backoff: Backoff,
    /// The failed attempts at each alert, since the sink last worked.
    failures: BTreeMap<String, u32>,
}

impl Courier {
    pub fn new(
        name: &'static str,
        sink: Box<dyn AlertSink>,
        spacing: Duration,
        context: &Context,
    ) -> Self {
        Self {
            name,
            sink,
            spacing,
            ledger: Ledger::open(context, name),
            last_failure: LastFailure::of(context, name),
            config_path: context.config_path(),
            backoff: Backoff::new(FIRST_PAUSE, LONGEST_PAUSE),
            failures: BTreeMap::new(),
        }
    }

    pub async fn run(mut self, mut feed: Feed<Boards>) {
        let mut watcher = feed.clone();
        let mut stopped = pin!(async { while watcher.next().await.is_some() {} });
        while feed.next().await.is_some() {
            // Each attempt has the newest words, and none is made for an alert that has ended meanwhile.
            while let Some(board) = feed.latest().get(self.name)
                && let Some(job) = self.next_job(board)
            {
                let mut attempt = pin!(self.attempt(&job, board));
                let pause = tokio::select! {
                    biased;
                    pause = &mut attempt => pause,
                    () = &mut stopped => {
                        timeout(LAST_WAIT, attempt).await.ok();
                        return;
                    }
                };
                tokio::select! {
                    biased;
                    () = &mut stopped => return,
                    () = sleep(pause) => {}
                }
            }
        }
    }

    /// Nothing goes out while a save of the config, which may hide a name, is still to be read.
    fn next_job(&self, board: &Board) -> Option<Job> {
        self.ledger
            .next_job(board)
            .filter(|_| Stamp::of_file(&self.config_path) == board.config_stamp)
    }

    /// Gives the pause before the next attempt.
    async fn attempt(&mut self, job: &Job, board: &Board) -> Duration {
        if self.last_failure.is_final() {
            self.ledger.mark(job.id(), Mark::Closed, board);
            return Duration::ZERO;
        }
        let outcome = match job {
            Job::Send(alert) => self.sink.send(alert).await,
            Job::Clear(id) => self.sink.clear(id).await,
        };
        // Most sinks have nothing to clear, so that says little of their health.
        if let Job::Send(_) = job {
            self.last_failure.note(&outcome);
        }
        match (outcome, job) {
            (Ok(()), Job::Send(alert)) => {
                self.ledger.mark(&alert.id, Mark::Sent, board);
                self.failures.clear();
                self.backoff.reset();
                self.spacing
            }
            (Ok(()), Job::Clear(id)) => {
                self.ledger.mark(id, Mark::Closed, board);
                Duration::ZERO
            }
            (Err(error), _) => self.after_failure(job.id(), &error, board),
        }
    }

    fn after_failure(&mut self, id: &str, error: &Undelivered, board: &Board) -> Duration {
        self.failures
            .retain(|other, _| other == id || board.standing.contains(other));
        let failures = self.failures.entry(id.into()).or_default();
        *failures += 1;
        if *failures >= MOST_ATTEMPTS || matches!(error.retry, Retry::No | Retry::Never) {
            self.ledger.mark(id, Mark::Closed, board);
        }
        match error.retry {
            Retry::Soon => self.backoff.next_pause(),
            Retry::After(asked) => asked.clamp(self.backoff.next_pause(), LONGEST_RETRY_AFTER),
            Retry::No | Retry::Never => self.spacing,
        }
    }
}
