//! The owner of all shared state: it takes in reports and settings, resolves them, and hands out views.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use futures_util::StreamExt;
use futures_util::future::join_all;
use futures_util::stream::FuturesUnordered;
use jiff::Timestamp;
use plugins_api::config::Config;
use plugins_api::sys::wake::{TICK, next_multiple};
use plugins_api::{
    Action, Audience, Check, Command, Context, Delivery, Feed, Local, Mode, Order, Outcome, Plan, Problem, Public,
    PublicSettings, PublicView, Reach, Report, Running, SinkPlugin, Snapshot, text,
};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout, timeout_at};

use crate::resolve::{Memory, resolve};
use crate::settings::{Keeper, Settings};
use crate::supervise::{News, Reporter, Request, SourceWorker, Worker};
use crate::{plan_cache, registry};

/// A session's first card waits this long for the other sources, and the idle card this long.
const BRIEF_WAIT: Duration = Duration::from_millis(50);
const SCAN_WAIT: Duration = Duration::from_secs(5);
/// A source that has been in one read for this long loses its claims until the read returns.
const STALLED: Duration = Duration::from_secs(20);
const ACTION_WAIT: Duration = Duration::from_secs(15);
const STOP_WAIT: Duration = Duration::from_millis(600);

/// Why the foreground loop ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Quit,
    Yield,
}

/// A running plugin, and the last that it said.
struct Slot {
    /// Tells this worker's news from that of one it replaced.
    generation: u64,
    /// What it was created from; it is restarted when that changes.
    made_from: (Value, Option<PublicSettings>),
    running: Plugin,
    report: Option<Report>,
    delivery: Option<Delivery>,
    failure: Option<String>,
}

enum Plugin {
    Source(SourceWorker, Reach),
    Sink(Worker),
}

impl Slot {
    fn source(&self) -> Option<(&SourceWorker, Reach)> {
        if let Plugin::Source(worker, reach) = &self.running { Some((worker, *reach)) } else { None }
    }

    fn trouble(&self) -> Option<String> {
        let stalled = self.source().is_some_and(|(worker, _)| worker.reading_for() > STALLED);
        self.failure.clone().or_else(|| stalled.then(|| "is stuck reading".into()))
    }
}

pub struct Hub {
    context: Context,
    settings: Settings,
    /// Why the file's present content is not in force.
    settings_error: Option<String>,
    config: watch::Sender<Arc<Config>>,
    keeper: Option<Keeper>,
    reaches: &'static [Reach],
    follow: bool,
    mode: Option<Mode>,
    slots: BTreeMap<&'static str, Slot>,
    generations: u64,
    news: Channel<(u64, News)>,
    commands: Channel<Order>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    views: watch::Sender<Arc<PublicView>>,
    hidings: u64,
    memory: Memory,
    cached_plan: Option<String>,
    started: Instant,
    next_resolve: Instant,
}

type Channel<T> = (mpsc::UnboundedSender<T>, mpsc::UnboundedReceiver<T>);

impl Hub {
    /// Starts the sources. With `follow` they and the settings are watched; without, each is read once.
    pub fn new(mut context: Context, settings: Settings, reaches: &'static [Reach], follow: bool) -> Self {
        let config = watch::Sender::new(settings.config.clone());
        context.config = config.subscribe();
        let mut hub = Self {
            keeper: None,
            memory: Memory::default(),
            cached_plan: None,
            context,
            settings,
            settings_error: None,
            config,
            reaches,
            follow,
            mode: None,
            slots: BTreeMap::new(),
            generations: 0,
            news: mpsc::unbounded_channel(),
            commands: mpsc::unbounded_channel(),
            snapshots: watch::Sender::default(),
            views: watch::Sender::default(),
            hidings: 0,
            started: Instant::now(),
            next_resolve: Instant::now(),
        };
        hub.start_plugins();
        let real = !reaches.contains(&Reach::Demo);
        if real {
            hub.memory.plan = plan_cache::read(&hub.context);
            hub.cached_plan = hub.memory.plan.as_ref().map(|(id, _)| id.clone());
        }
        hub.keeper = follow.then(|| Keeper::spawn(hub.context.clone(), hub.settings.clone(), real));
        hub
    }

    pub fn with_sinks(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self.publish();
        self.start_plugins();
        self
    }

    pub fn snapshot(&self) -> Arc<Snapshot> {
        self.snapshots.borrow().clone()
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    pub fn context(&self) -> &Context {
        &self.context
    }

    /// Brings the running plugins in line with the config.
    fn start_plugins(&mut self) {
        let config = self.settings.config.clone();
        for plugin in registry::sources() {
            let name = plugin.info.name;
            let wanted = self.reaches.contains(&plugin.reach) && config.enables(name) && (plugin.wanted)(&self.context);
            self.ensure(name, wanted.then(|| (config.raw_section(name), None)), |hub, report| {
                Plugin::Source(SourceWorker::spawn(plugin, hub.context.clone(), hub.follow, report), plugin.reach)
            });
        }
        for plugin in registry::sinks() {
            let name = plugin.info.name;
            let wanted = self.mode.is_some_and(|mode| plugin.modes.contains(&mode)) && config.enables(name);
            let public = || matches!(plugin.audience, Audience::Public(_)).then(|| PublicSettings::new(&config, name));
            self.ensure(name, wanted.then(|| (config.raw_section(name), public())), |hub, report| {
                Plugin::Sink(hub.spawn_sink(plugin, report))
            });
        }
    }

    fn ensure(
        &mut self,
        name: &'static str,
        wanted: Option<(Value, Option<PublicSettings>)>,
        start: impl FnOnce(&Self, Reporter) -> Plugin,
    ) {
        if self.slots.get(name).map(|slot| &slot.made_from) == wanted.as_ref() {
            return;
        }
        self.slots.remove(name);
        if let Some(made_from) = wanted {
            self.generations += 1;
            let (generation, news) = (self.generations, self.news.0.clone());
            let running = start(self, Arc::new(move |item| _ = news.send((generation, item))));
            self.slots
                .insert(name, Slot { generation, made_from, running, report: None, delivery: None, failure: None });
        }
    }

    fn spawn_sink(&self, plugin: &'static SinkPlugin, report: Reporter) -> Worker {
        let name = plugin.info.name;
        match plugin.audience {
            Audience::Public(create) => {
                let (settings, views) = (PublicSettings::new(&self.settings.config, name), self.views.subscribe());
                Worker::spawn(name, report.clone(), async move |stop| {
                    let report = report.clone();
                    let delivery = Box::new(move |delivery| report(News::Delivery(delivery)));
                    create(&settings)?.run(Public { feed: Feed::new(views.clone(), stop), delivery }).await
                })
            }
            Audience::Local(create) => {
                let (context, snapshots, commands) =
                    (self.context.clone(), self.snapshots.subscribe(), self.commands.0.clone());
                Worker::spawn(name, report, async move |stop| {
                    create(&context)?
                        .run(Local { feed: Feed::new(snapshots.clone(), stop), commands: commands.clone() })
                        .await
                })
            }
        }
    }

    /// Waits for one thing to happen, and resolves again. Cancel-safe.
    pub async fn step(&mut self) -> Option<Exit> {
        tokio::select! {
            Some(first) = self.news.1.recv() => {
                self.hear(first);
                while let Ok(more) = self.news.1.try_recv() {
                    self.hear(more);
                }
            }
            Some((command, reply)) = self.commands.1.recv() => return self.obey(command, reply),
            Some(update) = Keeper::next(&mut self.keeper) => {
                self.settings_error = update.error;
                self.adopt(update.settings);
                self.publish();
                update.reply.map(|(reply, outcome)| reply.send(outcome));
            }
            () = sleep_until(self.next_resolve) => {}
        }
        self.publish();
        None
    }

    fn hear(&mut self, (generation, news): (u64, News)) {
        let Some(slot) = self.slots.values_mut().find(|slot| slot.generation == generation) else { return };
        match news {
            News::Report(report) => (slot.report, slot.failure) = (Some(*report), None),
            News::Delivery(delivery) => slot.delivery = delivery,
            News::Failed(error) => (slot.report, slot.delivery, slot.failure) = (None, None, Some(error)),
            News::Recovered if slot.source().is_none() => slot.failure = None,
            News::Recovered => {}
        }
    }

    fn obey(&mut self, command: Command, reply: oneshot::Sender<Outcome>) -> Option<Exit> {
        match command {
            Command::Quit | Command::Yield => {
                reply.send(Ok("stopping".into())).ok();
                return Some(if command == Command::Quit { Exit::Quit } else { Exit::Yield });
            }
            Command::Act(action) => {
                let outcome = self.act(action);
                tokio::spawn(async { reply.send(outcome.await) });
            }
            change => self.keeper.as_ref()?.send((change, reply)),
        }
        None
    }

    fn adopt(&mut self, settings: Settings) {
        self.hidings += u64::from(settings.hides_more_than(&self.settings));
        self.config.send_replace(settings.config.clone());
        self.settings = settings;
        self.start_plugins();
    }

    fn publish(&mut self) {
        let now = Timestamp::now();
        let sound = self.slots.iter().filter(|(_, slot)| slot.trouble().is_none());
        let reports: Vec<_> = sound.filter_map(|(name, slot)| Some((*name, slot.report.as_ref()?))).collect();
        let resolved = resolve(&reports, &self.settings, self.context.timing, &self.memory, now);
        let mut snapshot = resolved.snapshot;
        self.memory = resolved.memory;

        let awaited = |slot: &Slot| {
            slot.source().is_some_and(|(_, reach)| reach != Reach::Remote)
                && slot.report.is_none()
                && slot.failure.is_none()
        };
        let patience = self.started + if snapshot.leader.is_some() { BRIEF_WAIT } else { SCAN_WAIT };
        snapshot.scanned =
            self.snapshots.borrow().scanned || !self.slots.values().any(awaited) || Instant::now() >= patience;
        snapshot.card.take_if(|_| !snapshot.scanned);
        snapshot.running = self.mode.filter(|&mode| mode != Mode::Demo).map(|_| Running { pid: std::process::id() });
        snapshot.discord = self.slots.values().find_map(|slot| slot.delivery.clone());
        snapshot.problems.splice(..0, self.own_problems());
        if snapshot.running.is_some() {
            self.cache_plan(snapshot.plan.as_ref(), now);
        }

        // The tick caps the sleep, so that a laptop that was suspended catches up.
        let soonest = resolved.next.map(|next| Instant::now() + next.duration_since(now).unsigned_abs().min(TICK));
        self.next_resolve = [soonest, (!snapshot.scanned).then_some(patience)]
            .into_iter()
            .flatten()
            .fold(next_multiple(TICK), Instant::min);
        replace_if_changed(&self.views, PublicView { card: snapshot.card.clone(), hidings: self.hidings });
        replace_if_changed(&self.snapshots, snapshot);
    }

    fn own_problems(&self) -> Vec<Problem> {
        let refused = self
            .settings_error
            .iter()
            .map(|error| Check::fault(error, "correct the file; the last good settings stay in force"));
        let of_settings = refused.chain(self.settings.problems.iter().cloned()).map(|check| ("config", check));
        let of_plugins = self.slots.iter().filter_map(|(name, slot)| {
            let fix = format!("it is retried by itself; to turn it off, set plugins.{name}.enabled to false");
            Some((*name, Check::warning(slot.trouble()?, fix)))
        });
        let problem = |(plugin, check): (&str, Check)| Problem {
            plugin: plugin.into(),
            check: Check { message: text::line(&check.message), ..check },
        };
        of_settings.chain(of_plugins).map(problem).collect()
    }

    fn cache_plan(&mut self, plan: Option<&Plan>, now: Timestamp) {
        if let Some(plan) = plan.filter(|plan| plan.source == plugins_api::PlanSource::Telemetry)
            && self.cached_plan.as_ref() != Some(&plan.id)
        {
            let (context, id) = (self.context.clone(), self.cached_plan.insert(plan.id.clone()).clone());
            tokio::task::spawn_blocking(move || plan_cache::write(&context, &id, now));
        }
    }

    /// Runs until every source has given a complete report or failed, or until the deadline.
    pub async fn settle(&mut self, within: Duration) {
        let deadline = Instant::now() + within;
        let unsettled = |slot: &Slot| {
            slot.source().is_some()
                && slot.failure.is_none()
                && slot.report.as_ref().is_none_or(|report| report.partial)
        };
        while self.slots.values().any(unsettled) {
            // A source that has said nothing at all is stuck, and is given less time than one that is counting.
            let counting = self.slots.values().any(|slot| unsettled(slot) && slot.report.is_some());
            let deadline =
                if counting { deadline } else { deadline.min(self.started + SCAN_WAIT + Duration::from_secs(1)) };
            match timeout_at(deadline, self.news.1.recv()).await {
                Ok(Some(news)) => self.hear(news),
                _ => break,
            }
        }
        for slot in self.slots.values_mut().filter(|slot| unsettled(slot) && slot.report.is_none()) {
            slot.failure = Some("did not answer in time".into());
        }
        self.publish();
    }

    fn ask_sources<T: 'static>(
        &self,
        request: impl Fn(oneshot::Sender<T>) -> Request,
    ) -> Vec<(&'static str, oneshot::Receiver<T>)> {
        let sound = self.slots.iter().filter(|(_, slot)| slot.trouble().is_none());
        let ask = |(name, slot): (&&'static str, &Slot)| {
            let (reply, answer) = oneshot::channel();
            slot.source()?.0.requests.send(request(reply)).ok()?;
            Some((*name, answer))
        };
        sound.filter_map(ask).collect()
    }

    /// Offers an action to every source. At most one takes it up.
    pub fn act(&self, action: Action) -> impl Future<Output = Outcome> + use<> {
        let asked = self.ask_sources(|reply| Request::Act(action.clone(), reply));
        let mut answers: FuturesUnordered<_> = asked.into_iter().map(|(_, answer)| answer).collect();
        let first_taker = async move {
            while let Some(answer) = answers.next().await {
                if let Ok(Some(result)) = answer {
                    return result.map_err(|error| text::line(&format!("{error:#}")));
                }
            }
            Err("no running source can do that: see `doctor`".into())
        };
        async { timeout(ACTION_WAIT, first_taker).await.unwrap_or_else(|_| Err("no answer in time".into())) }
    }

    /// Each running source's rows for `doctor`.
    pub async fn check_sources(&self, within: Duration) -> Vec<(&'static str, Vec<Check>)> {
        let wait = |(name, answer)| async move {
            let checks = timeout(within, answer).await.ok().and_then(Result::ok);
            (name, checks.unwrap_or_else(|| vec![Check::warning("its checks did not finish", "run `doctor` again")]))
        };
        join_all(self.ask_sources(Request::Check).into_iter().map(wait)).await
    }

    /// Waits briefly for what has something to tidy up: sinks, and sources that run other programs.
    pub async fn stop(self) {
        let stopping = self.slots.into_values().filter_map(|slot| match slot.running {
            Plugin::Sink(worker) | Plugin::Source(SourceWorker { worker, .. }, Reach::Remote) => Some(worker.stop()),
            Plugin::Source(..) => None,
        });
        timeout(STOP_WAIT, join_all(stopping)).await.ok();
    }
}

fn replace_if_changed<T: PartialEq>(channel: &watch::Sender<Arc<T>>, value: T) {
    if **channel.borrow() != value {
        channel.send_replace(Arc::new(value));
    }
}
