//! Drives one source: reads it, examines its claims, reports them, and waits.

use std::ops::ControlFlow;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use plugins_api::config::Config;
use plugins_api::{Action, Check, Context, Report, Source, SourcePlugin, Task};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::sleep_until;

use super::worker::{News, Reporter, Worker};
use crate::privacy::Examiner;

/// A stream of writes is read in batches, so that reading takes about a hundredth of the time. The first write after
/// a pause is read at once.
const SPACING_FACTOR: u32 = 100;
const LONGEST_SPACING: Duration = Duration::from_millis(100);

#[derive(Clone, Copy, PartialEq)]
pub enum Reading {
    /// Until the report is complete. The source then only answers requests.
    Once,
    Follow,
}

pub enum Request {
    Act(Action, oneshot::Sender<Result<String>>),
    Check(oneshot::Sender<Vec<Check>>),
}

/// When the present read began, if one is under way.
#[derive(Clone, Default)]
struct ReadClock(Arc<Mutex<Option<Instant>>>);

impl ReadClock {
    fn set(&self, began: Option<Instant>) {
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = began;
    }

    fn elapsed(&self) -> Duration {
        self.0
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .map_or(Duration::ZERO, |began| began.elapsed())
    }
}

pub struct SourceWorker {
    pub worker: Worker,
    pub requests: mpsc::UnboundedSender<Request>,
    clock: ReadClock,
}

impl SourceWorker {
    pub fn spawn(
        plugin: &'static SourcePlugin,
        context: Context,
        reading: Reading,
        report: Reporter,
    ) -> Self {
        let (requests, inbox) = mpsc::unbounded_channel();
        let clock = ReadClock::default();
        let mut driver = Driver {
            plugin,
            context,
            reading,
            report: report.clone(),
            inbox,
            clock: clock.clone(),
        };
        let worker = Worker::spawn(plugin.info.name, report, async move |mut stopped| {
            tokio::select! {
                result = driver.run() => result,
                _ = stopped.wait_for(|&stop| stop) => Ok(()),
            }
        });
        Self {
            worker,
            requests,
            clock,
        }
    }

    /// How long the present read has taken.
    pub fn reading_for(&self) -> Duration {
        self.clock.elapsed()
    }
}

struct Driver {
    plugin: &'static SourcePlugin,
    context: Context,
    reading: Reading,
    report: Reporter,
    inbox: mpsc::UnboundedReceiver<Request>,
    clock: ReadClock,
}

impl Driver {
    async fn run(&mut self) -> Result<()> {
        let mut source = (self.plugin.create)(&self.context)?;
        let mut config = self.context.config.clone();
        let mut examiner = Examiner::new(&self.context.home);
        let follows = self.reading == Reading::Follow;
        let mut last = None;
        loop {
            let began = Instant::now();
            self.clock.set(Some(began));
            let report = self.read(&mut *source, &mut examiner).await;
            self.clock.set(None);
            let report = report?;
            let next_read = began + (began.elapsed() * SPACING_FACTOR).min(LONGEST_SPACING);
            if last.as_ref() != Some(&report) {
                (self.report)(News::Report(Box::new(report.clone())));
            }
            let report = last.insert(report);
            if self
                .wait(&mut *source, report, &mut config)
                .await?
                .is_break()
            {
                return Ok(());
            }
            if follows && !report.partial && Instant::now() < next_read {
                sleep_until(next_read.into()).await;
            }
        }
    }

    /// Answers requests until another read is called for. Breaks when none ever will be.
    async fn wait(
        &mut self,
        source: &mut dyn Source,
        report: &Report,
        config: &mut watch::Receiver<Arc<Config>>,
    ) -> Result<ControlFlow<()>> {
        let follows = self.reading == Reading::Follow;
        loop {
            tokio::select! {
                changed = source.changed(), if follows || report.partial => changed?,
                Ok(()) = config.changed() => {}
                Some(request) = self.inbox.recv() => {
                    let is_preview = matches!(&request, Request::Act(action, _) if action.task == Task::Preview);
                    answer(source, request, report).await;
                    if is_preview {
                        continue;
                    }
                }
                else => return Ok(ControlFlow::Break(())),
            }
            return Ok(ControlFlow::Continue(()));
        }
    }

    async fn read(&self, source: &mut dyn Source, examiner: &mut Examiner) -> Result<Report> {
        // Taken before the read, so that a verdict from another host never passes for a newer one.
        let config = self.context.config();
        let mut report = source.read().await?;
        examiner.examine(&mut report, &config.privacy.projects);
        Ok(report)
    }
}

async fn answer(source: &mut dyn Source, request: Request, report: &Report) {
    match request {
        // An action that nobody waits for any more must not happen late.
        Request::Act(_, reply) if reply.is_closed() => {}
        Request::Act(action, reply) if action.task == Task::Preview => {
            let claim = report
                .sessions
                .iter()
                .find(|claim| action.is_offered_by(claim));
            reply
                .send(claim.map_or(Ok(String::new()), |claim| source.preview(claim)))
                .ok();
        }
        Request::Act(action, reply) => drop(reply.send(source.act(&action).await)),
        Request::Check(reply) => drop(reply.send(source.check(report).await)),
    }
}
