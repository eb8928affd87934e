//! The running plugins, and the last that each has said.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::future::join_all;
use kit::text;
use plugins_api::{Action, ActionKind, Check, Delivery, Outcome, PublicSettings, Reach, Report};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout, timeout_at};

use crate::supervise::{News, Reporter, Request, SourceWorker, Worker};

/// A source that has been in one read for this long loses its claims until the read returns.
const STALLED: Duration = Duration::from_secs(20);
const STUCK: &str = if cfg!(target_os = "macos") {
    "is stuck reading; macOS may be asking whether we may read a project's folder"
} else {
    "is stuck reading"
};
const ACTION_WAIT: Duration = Duration::from_secs(15);
const STOP_WAIT: Duration = Duration::from_millis(600);

/// What a plugin was created from; it is restarted when that changes.
#[derive(Default, PartialEq)]
pub struct Recipe {
    pub section: Value,
    pub public: Option<PublicSettings>,
}

pub enum Plugin {
    Source(SourceWorker, Reach),
    Sink(Worker),
}

struct Slot {
    /// Tells this worker's news from that of one it replaced.
    generation: u64,
    made_from: Recipe,
    running: Plugin,
    report: Option<Report>,
    delivery: Option<Delivery>,
    failure: Option<String>,
}

impl Slot {
    fn source(&self) -> Option<(&SourceWorker, Reach)> {
        if let Plugin::Source(worker, reach) = &self.running {
            Some((worker, *reach))
        } else {
            None
        }
    }

    fn trouble(&self) -> Option<String> {
        let stalled = self
            .source()
            .is_some_and(|(worker, _)| worker.reading_for() > STALLED);
        self.failure
            .clone()
            .or_else(|| stalled.then(|| STUCK.into()))
    }

    /// A source that has neither reported nor failed.
    fn is_silent(&self) -> bool {
        self.source().is_some() && self.report.is_none() && self.failure.is_none()
    }

    fn is_counting(&self) -> bool {
        self.report.as_ref().is_some_and(|report| report.partial)
    }
}

pub struct Plugins {
    slots: BTreeMap<&'static str, Slot>,
    generations: u64,
    /// With the generation of the worker that sent it.
    news: mpsc::UnboundedSender<(u64, News)>,
    inbox: mpsc::UnboundedReceiver<(u64, News)>,
}

impl Plugins {
    pub fn new() -> Self {
        let (news, inbox) = mpsc::unbounded_channel();
        Self {
            slots: BTreeMap::new(),
            generations: 0,
            news,
            inbox,
        }
    }

    /// Starts, restarts or stops one plugin, unless it already is as `wanted`.
    pub fn ensure(
        &mut self,
        name: &'static str,
        wanted: Option<Recipe>,
        start: impl FnOnce(Reporter) -> Plugin,
    ) {
        if self.slots.get(name).map(|slot| &slot.made_from) == wanted.as_ref() {
            return;
        }
        self.slots.remove(name);
        if let Some(made_from) = wanted {
            self.generations += 1;
            let (generation, news) = (self.generations, self.news.clone());
            let running = start(Arc::new(move |item| _ = news.send((generation, item))));
            self.slots.insert(
                name,
                Slot {
                    generation,
                    made_from,
                    running,
                    report: None,
                    delivery: None,
                    failure: None,
                },
            );
        }
    }

    /// Waits for news, and takes in all there is. Cancel-safe.
    pub async fn listen(&mut self) {
        let mut next = self.inbox.recv().await;
        while let Some(news) = next {
            self.hear(news);
            next = self.inbox.try_recv().ok();
        }
    }

    fn hear(&mut self, (generation, news): (u64, News)) {
        let Some(slot) = self
            .slots
            .values_mut()
            .find(|slot| slot.generation == generation)
        else {
            return;
        };
        match news {
            News::Report(report) => {
                slot.report = Some(*report);
                slot.failure = None;
            }
            News::Delivery(delivery) => slot.delivery = delivery,
            News::Failed(error) => {
                slot.report = None;
                slot.delivery = None;
                slot.failure = Some(error);
            }
            News::Recovered if slot.source().is_none() => slot.failure = None,
            News::Recovered => {}
        }
    }

    /// Listens until no source is silent or counting. A silent one is stuck, and is given up on sooner.
    pub async fn settle(&mut self, if_silent: Instant, deadline: Instant) {
        while self
            .slots
            .values()
            .any(|slot| slot.is_silent() || slot.is_counting())
        {
            let deadline = if self.slots.values().any(Slot::is_counting) {
                deadline
            } else {
                deadline.min(if_silent)
            };
            if timeout_at(deadline, self.listen()).await.is_err() {
                break;
            }
        }
        for slot in self.slots.values_mut().filter(|slot| slot.is_silent()) {
            slot.failure = Some("did not answer in time".into());
        }
    }

    pub fn all_local_heard(&self) -> bool {
        let is_local = |slot: &Slot| {
            slot.source()
                .is_some_and(|(_, reach)| reach != Reach::Remote)
        };
        !self
            .slots
            .values()
            .any(|slot| is_local(slot) && slot.is_silent())
    }

    fn sound(&self) -> impl Iterator<Item = (&'static str, &Slot)> {
        self.slots
            .iter()
            .filter(|(_, slot)| slot.trouble().is_none())
            .map(|(name, slot)| (*name, slot))
    }

    pub fn reports(&self) -> Vec<(&'static str, &Report)> {
        self.sound()
            .filter_map(|(name, slot)| Some((name, slot.report.as_ref()?)))
            .collect()
    }

    pub fn troubles(&self) -> impl Iterator<Item = (&'static str, String)> {
        self.slots
            .iter()
            .filter_map(|(name, slot)| Some((*name, slot.trouble()?)))
    }

    pub fn delivery(&self) -> Option<Delivery> {
        self.slots.values().find_map(|slot| slot.delivery.clone())
    }

    fn source_for(&self, action: &Action) -> Option<&SourceWorker> {
        let offers = |slot: &&Slot| {
            let mut claims = slot.report.iter().flat_map(|report| &report.sessions);
            claims.any(|claim| action.is_offered_by(claim))
        };
        let slot = self.sound().map(|(_, slot)| slot).find(offers)?;
        slot.source().map(|(source, _)| source)
    }

    pub fn offers(&self, action: &Action) -> bool {
        self.source_for(action).is_some()
    }

    /// Gives an action to the source whose claim offers it.
    pub fn act(&self, action: Action) -> impl Future<Output = Outcome> + use<> {
        let refusal = why_nobody_offers(action.kind());
        let (reply, answer) = oneshot::channel();
        if let Some(source) = self.source_for(&action) {
            source.requests.send(Request::Act(action, reply)).ok();
        }
        async move {
            let answer = timeout(ACTION_WAIT, answer)
                .await
                .or(Err("no answer in time"))?;
            answer
                .or(Err(refusal))?
                .map_err(|error| text::line(&format!("{error:#}")))
        }
    }

    /// Each running source's rows for `doctor`.
    pub async fn check_sources(&self, within: Duration) -> Vec<(&'static str, Vec<Check>)> {
        let ask = |(name, slot): (&'static str, &Slot)| {
            let (reply, answer) = oneshot::channel();
            slot.source()?.0.requests.send(Request::Check(reply)).ok()?;
            Some(async move {
                let checks = timeout(within, answer).await.ok().and_then(Result::ok);
                let unfinished = || {
                    vec![Check::warning(
                        "its checks did not finish",
                        "run `doctor` again",
                    )]
                };
                (name, checks.unwrap_or_else(unfinished))
            })
        };
        join_all(self.sound().filter_map(ask)).await
    }

    /// Waits briefly for what has something to tidy up: sinks, and sources that run other programs.
    pub async fn stop(self) {
        let stopping = self
            .slots
            .into_values()
            .filter_map(|slot| match slot.running {
                Plugin::Sink(worker)
                | Plugin::Source(SourceWorker { worker, .. }, Reach::Remote) => Some(worker.stop()),
                Plugin::Source(..) => None,
            });
        timeout(STOP_WAIT, join_all(stopping)).await.ok();
    }
}

fn why_nobody_offers(kind: ActionKind) -> &'static str {
    match kind {
        ActionKind::Focus => "no running process is known for this session",
        ActionKind::Answer => "that request is no longer pending",
        ActionKind::Preview => "there is no preview of this session",
        ActionKind::Steer | ActionKind::Interrupt => {
            "that session does not run in Codex's daemon: see `doctor`"
        }
    }
}
