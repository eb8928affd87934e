//! The owner of all shared state: it takes in reports and settings, resolves them, and hands out views.

mod plugins;

use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kit::compat::own_codex_account;
use kit::text;
use kit::wake::{TICK, next_multiple};
use plugins::{Plugin, Plugins};
use plugins_api::config::Config;
use plugins_api::{
    Audience, Check, Command, Context, Feed, Local, Mode, Order, Outcome, Plan, Problem, Public,
    PublicSettings, PublicView, Reach, Running, Snapshot, Stamp,
};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use crate::compat::plan_cache;
use crate::resolve::{Memory, resolve};
use crate::ruled_sessions::RuledSessions;
use crate::settings::{Keeper, Settings, Storage};
use crate::supervise::{News, SourceWorker, Worker};
use crate::usage::background::Background;
use crate::usage::today::{self, Audience as Viewer};
use crate::{pricing, registry};

/// A session's first card waits this long for the other sources, and the idle card this long.
const BRIEF_WAIT: Duration = Duration::from_millis(50);
const SCAN_WAIT: Duration = Duration::from_secs(5);
/// Past this, sessions that have no verdict under new rules leave the card until they do.
const VERDICT_WAIT: Duration = Duration::from_millis(250);

/// Why the foreground loop ends.
#[derive(Clone, Copy, PartialEq)]
pub enum Exit {
    Quit,
    Yield,
}

pub struct Hub {
    context: Context,
    settings: Settings,
    /// Replies to changes that are not yet in force.
    replies: Vec<(oneshot::Sender<Outcome>, Outcome)>,
    /// After a change of the rules, until when the sources' new verdicts are waited for.
    verdicts_due: Option<Instant>,
    config: watch::Sender<Arc<Config>>,
    keeper: Option<Keeper>,
    reaches: &'static [Reach],
    follow: bool,
    mode: Option<Mode>,
    plugins: Plugins,
    commands: Channel<Order>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    views: watch::Sender<Arc<PublicView>>,
    privacy_revision: u64,
    memory: Memory,
    usage: Background,
    cached_plan: Option<String>,
    started: Instant,
    next_resolve: Instant,
}

type Channel<T> = (mpsc::UnboundedSender<T>, mpsc::UnboundedReceiver<T>);

impl Hub {
    /// Starts the sources. With `follow` they and the settings are watched; without, each is read once.
    pub fn new(
        mut context: Context,
        settings: Settings,
        reaches: &'static [Reach],
        follow: bool,
    ) -> Self {
        pricing::fetched::refresh(&context);
        let config = watch::Sender::new(settings.config.clone());
        context.config = config.subscribe();
        let mut hub = Self {
            keeper: None,
            memory: Memory::default(),
            usage: Background::new(Timestamp::now()),
            cached_plan: None,
            context,
            settings,
            replies: Vec::new(),
            verdicts_due: None,
            config,
            reaches,
            follow,
            mode: None,
            plugins: Plugins::new(),
            commands: mpsc::unbounded_channel(),
            snapshots: watch::Sender::default(),
            views: watch::Sender::default(),
            privacy_revision: 0,
            started: Instant::now(),
            next_resolve: Instant::now(),
        };
        hub.start_sources();
        let real = !reaches.contains(&Reach::Demo);
        if real {
            hub.memory.ruled = Arc::new(RuledSessions::read(&hub.context));
            let cached = plan_cache::read(&hub.context);
            hub.cached_plan = cached.as_ref().map(|plan| plan.id.clone());
            hub.memory
                .plans
                .extend(cached.map(|plan| (own_codex_account(&hub.context), plan)));
        }
        let storage = if real { Storage::File } else { Storage::Memory };
        hub.keeper =
            follow.then(|| Keeper::spawn(hub.context.clone(), hub.settings.clone(), storage));
        hub
    }

    pub fn with_sinks(mut self, mode: Mode) -> Self {
        self.mode = Some(mode);
        self.publish();
        self.start_sinks();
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

    /// Brings the running sources in line with the config.
    fn start_sources(&mut self) {
        let config = &self.settings.config;
        for plugin in registry::sources() {
            let name = plugin.info.name;
            let wanted =
                self.reaches.contains(&plugin.reach) && registry::is_on(plugin, &self.context);
            self.plugins.ensure(
                name,
                wanted.then(|| (config.raw_section(name), None)),
                |report| {
                    Plugin::Source(
                        SourceWorker::spawn(plugin, self.context.clone(), self.follow, report),
                        plugin.reach,
                    )
                },
            );
        }
    }

    /// The same for the sinks.
    fn start_sinks(&mut self) {
        let config = &self.settings.config;
        for plugin in registry::sinks() {
            let name = plugin.info.name;
            let wanted =
                self.mode.is_some_and(|mode| plugin.modes.contains(&mode)) && config.enables(name);
            let public = || {
                matches!(plugin.audience, Audience::Public(_))
                    .then(|| PublicSettings::new(config, name))
            };
            self.plugins.ensure(
                name,
                wanted.then(|| (config.raw_section(name), public())),
                |report| {
                    Plugin::Sink(match plugin.audience {
                        Audience::Public(create) => {
                            let (settings, views) =
                                (PublicSettings::new(config, name), self.views.subscribe());
                            let config_path = self.context.config_path();
                            Worker::spawn(name, report.clone(), async move |stop| {
                                let path = config_path.clone();
                                let is_outdated = Box::new(move |view: &PublicView| {
                                    Stamp::of_file(&path) != view.config_stamp
                                });
                                let report = report.clone();
                                let delivery =
                                    Box::new(move |delivery| report(News::Delivery(delivery)));
                                create(&settings)?
                                    .run(Public {
                                        feed: Feed::new(views.clone(), stop),
                                        delivery,
                                        is_outdated,
                                    })
                                    .await
                            })
                        }
                        Audience::Local(create) => {
                            let (context, snapshots, commands) = (
                                self.context.clone(),
                                self.snapshots.subscribe(),
                                self.commands.0.clone(),
                            );
                            Worker::spawn(name, report, async move |stop| {
                                let feed = Feed::new(snapshots.clone(), stop);
                                create(&context)?
                                    .run(Local {
                                        feed,
                                        commands: commands.clone(),
                                    })
                                    .await
                            })
                        }
                    })
                },
            );
        }
    }

    /// Waits for one thing to happen, and resolves again. Cancel-safe.
    pub async fn step(&mut self) -> Option<Exit> {
        tokio::select! {
            () = self.plugins.listen() => {}
            Some((command, reply)) = self.commands.1.recv() => return self.obey(command, reply),
            Some(update) = Keeper::next(&mut self.keeper) => {
                self.replies.extend(update.reply);
                self.adopt(update.settings);
            }
            () = self.usage.finished() => {}
            () = sleep_until(self.next_resolve) => pricing::fetched::refresh(&self.context),
        }
        self.publish();
        None
    }

    fn obey(&mut self, command: Command, reply: oneshot::Sender<Outcome>) -> Option<Exit> {
        match command {
            Command::Quit | Command::Yield => {
                reply.send(Ok("stopping".into())).ok();
                return Some(if command == Command::Quit {
                    Exit::Quit
                } else {
                    Exit::Yield
                });
            }
            Command::Act(action) => {
                let outcome = self.plugins.act(action);
                tokio::spawn(async { reply.send(outcome.await) });
            }
            Command::Edit(edit) => self.keeper.as_ref()?.send(edit, reply),
        }
        None
    }

    fn adopt(&mut self, settings: Settings) {
        self.privacy_revision += u64::from(settings.hides_more_than(&self.settings));
        if settings.rules_digest != self.settings.rules_digest {
            self.verdicts_due = Some(Instant::now() + VERDICT_WAIT);
        }
        self.config.send_replace(settings.config.clone());
        self.settings = settings;
        self.start_sources();
        self.start_sinks();
    }

    fn has_old_verdicts(&self) -> bool {
        let claims = self
            .plugins
            .reports()
            .into_iter()
            .flat_map(|(_, report)| &report.sessions);
        claims
            .filter_map(|claim| claim.verdict.as_ref())
            .any(|verdict| verdict.rules_digest != self.settings.rules_digest)
    }

    fn publish(&mut self) {
        if let Some(due) = self
            .verdicts_due
            .filter(|&due| Instant::now() < due && self.has_old_verdicts())
        {
            self.next_resolve = due;
            return;
        }
        let now = Timestamp::now();
        if self.mode.is_some() {
            self.memory.today = self.usage.today(&self.settings, now);
        }
        let resolved = resolve(
            &self.plugins.reports(),
            &self.settings,
            self.context.timing,
            &self.memory,
            now,
        );
        let mut snapshot = resolved.snapshot;
        let ruled_before = std::mem::replace(&mut self.memory, resolved.memory).ruled;

        let patience = self.started
            + if snapshot.leader.is_some() {
                BRIEF_WAIT
            } else {
                SCAN_WAIT
            };
        snapshot.scanned = self.snapshots.borrow().scanned
            || self.plugins.all_local_heard()
            || Instant::now() >= patience;
        snapshot.card.take_if(|_| !snapshot.scanned);
        snapshot.running = self
            .mode
            .filter(|&mode| mode != Mode::Demo)
            .map(|_| Running {
                pid: std::process::id(),
            });
        snapshot.discord = self.plugins.delivery();
        snapshot.handover = self.settings.handover();
        snapshot.problems.splice(..0, self.own_problems());
        if snapshot.running.is_some() {
            self.usage.consider(&self.settings, &snapshot, now);
            let own_id = own_codex_account(&self.context);
            let own = snapshot
                .accounts
                .iter()
                .find(|account| account.id == own_id);
            self.cache_plan(own.and_then(|account| account.plan.as_ref()), now);
            if !Arc::ptr_eq(&ruled_before, &self.memory.ruled) {
                self.memory.ruled.write(&self.context);
            }
        }

        // The tick caps the sleep, so that a laptop that was suspended catches up.
        let soonest = resolved
            .next
            .map(|next| Instant::now() + next.duration_since(now).unsigned_abs().min(TICK));
        self.next_resolve = [soonest, (!snapshot.scanned).then_some(patience)]
            .into_iter()
            .flatten()
            .fold(next_multiple(TICK), Instant::min);
        self.show_card(&snapshot);
        replace_if_changed(&self.snapshots, snapshot);
        for (reply, outcome) in self.replies.drain(..) {
            reply.send(outcome).ok();
        }
    }

    /// No new card goes out while a save of the config, which may hide it, is still to be read.
    fn show_card(&self, snapshot: &Snapshot) {
        let config_stamp = self.settings.origin.stamp;
        let view = PublicView {
            card: snapshot.card.clone(),
            privacy_revision: self.privacy_revision,
            config_stamp,
        };
        let is_new = **self.views.borrow() != view;
        if is_new
            && (view.card.is_none() || Stamp::of_file(&self.context.config_path()) == config_stamp)
        {
            self.views.send_replace(Arc::new(view));
        }
    }

    fn own_problems(&self) -> Vec<Problem> {
        let of_settings = self
            .settings
            .problems(&self.context)
            .into_iter()
            .map(|check| ("config", check));
        let of_plugins = self.plugins.troubles().map(|(name, trouble)| {
            let fix = format!(
                "it is retried by itself; to turn it off, set plugins.{name}.enabled to false"
            );
            (name, Check::warning(trouble, fix))
        });
        let problem = |(plugin, check): (&str, Check)| Problem {
            plugin: plugin.into(),
            check: Check {
                message: text::line(&check.message),
                ..check
            },
        };
        of_settings.chain(of_plugins).map(problem).collect()
    }

    fn cache_plan(&mut self, plan: Option<&Plan>, now: Timestamp) {
        if let Some(plan) = plan.filter(|plan| plan.source == plugins_api::PlanSource::Telemetry)
            && self.cached_plan.as_ref() != Some(&plan.id)
        {
            let (context, id) = (
                self.context.clone(),
                self.cached_plan.insert(plan.id.clone()).clone(),
            );
            tokio::task::spawn_blocking(move || plan_cache::write(&context, &id, now));
        }
    }

    /// Runs until every source has given a complete report or failed, or until the deadline.
    pub async fn settle(&mut self, within: Duration) {
        self.plugins
            .settle(
                self.started + SCAN_WAIT + Duration::from_secs(1),
                Instant::now() + within,
            )
            .await;
        if self.settings.shows_today() && self.context.depth == plugins_api::Depth::Whole {
            self.memory.today = today::label(&self.context, Viewer::Public).ok();
        }
        self.publish();
    }

    pub fn plugins(&self) -> &Plugins {
        &self.plugins
    }

    pub async fn stop(self) {
        self.plugins.stop().await;
    }
}

fn replace_if_changed<T: PartialEq>(channel: &watch::Sender<Arc<T>>, value: T) {
    if **channel.borrow() != value {
        channel.send_replace(Arc::new(value));
    }
}
