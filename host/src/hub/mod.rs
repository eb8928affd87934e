//! The owner of all shared state: it takes in reports and settings, resolves them, and hands out views.

mod plugins;
mod screen;
mod seen;
mod sinks;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use jiff::Timestamp;
use kit::compat::own_codex_account;
use kit::wake::{TICK, next_multiple};
use plugins::{Plugin, Plugins, Recipe};
use plugins_api::config::Config;
use plugins_api::{
    Audience, Check, Command, Context, Depth, Mode, Order, Outcome, PlanSource, Problem,
    PublicSettings, PublicView, Reach, Running, Snapshot, Stamp,
};
pub use screen::Screen;
use seen::MarksFile;
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until};

use crate::alerts::{Alerts, Channel};
use crate::compat::plan_cache;
use crate::resolve::{Memory, problem, resolve};
use crate::ruled_sessions::RuledSessions;
use crate::settings::{Keeper, Settings, Storage};
use crate::supervise::{Reading, SourceWorker};
use crate::usage::background::Background;
use crate::usage::today::{self, Audience as Viewer};
use crate::{fetched_prices, registry};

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
    /// The sources that run on demand, and have been asked for.
    demanded: BTreeSet<&'static str>,
    reading: Reading,
    mode: Option<Mode>,
    plugins: Plugins,
    commands: mpsc::UnboundedSender<Order>,
    command_inbox: mpsc::UnboundedReceiver<Order>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    views: watch::Sender<Arc<PublicView>>,
    privacy_revision: u64,
    memory: Memory,
    /// `None` in the demo.
    marks_file: Option<MarksFile>,
    alerts: Alerts,
    usage: Background,
    cached_plan: Option<String>,
    started: Instant,
    next_resolve: Instant,
}

impl Hub {
    /// Starts the sources. The settings are watched if the sources are.
    pub fn new(
        mut context: Context,
        settings: Settings,
        reaches: &'static [Reach],
        reading: Reading,
    ) -> Self {
        fetched_prices::refresh(&context);
        let config = watch::Sender::new(settings.config.clone());
        context.config = config.subscribe();
        let (commands, command_inbox) = mpsc::unbounded_channel();
        let mut hub = Self {
            keeper: None,
            memory: Memory::default(),
            marks_file: None,
            alerts: Alerts::new(Timestamp::now()),
            usage: Background::new(Timestamp::now()),
            cached_plan: None,
            context,
            settings,
            replies: Vec::new(),
            verdicts_due: None,
            config,
            reaches,
            demanded: BTreeSet::new(),
            reading,
            mode: None,
            plugins: Plugins::new(),
            commands,
            command_inbox,
            snapshots: watch::Sender::default(),
            views: watch::Sender::default(),
            privacy_revision: 0,
            started: Instant::now(),
            next_resolve: Instant::now(),
        };
        hub.start_sources();
        let mut storage = Storage::Memory;
        if !reaches.contains(&Reach::Demo) {
            storage = Storage::File;
            hub.recall();
        }
        hub.keeper = (reading == Reading::Follow)
            .then(|| Keeper::spawn(hub.context.clone(), hub.settings.clone(), storage));
        hub
    }

    /// Reads what earlier runs have left.
    fn recall(&mut self) {
        self.marks_file = Some(MarksFile::new(&self.context));
        self.memory.ruled = Arc::new(RuledSessions::read(&self.context));
        if let Some(plan) = plan_cache::read(&self.context) {
            self.cached_plan = Some(plan.id.clone());
            self.memory
                .plans
                .insert(own_codex_account(&self.context), plan);
        }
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
        for plugin in registry::sources() {
            let name = plugin.info.name;
            let belongs = self.reaches.contains(&plugin.reach) || self.demanded.contains(name);
            let is_wanted = belongs && registry::is_on(plugin, &self.context);
            let recipe = is_wanted.then(|| Recipe {
                section: self.settings.config.raw_section(name),
                public: None,
            });
            self.plugins.ensure(name, recipe, |report| {
                Plugin::Source(
                    SourceWorker::spawn(plugin, self.context.clone(), self.reading, report),
                    plugin.reach,
                )
            });
        }
    }

    fn start_on_demand(&mut self, name: &str) -> Outcome {
        let plugin = registry::sources_on(&self.context, Reach::OnDemand)
            .into_iter()
            .find(|plugin| plugin.info.name == name)
            .ok_or("that source is unknown or turned off")?;
        self.demanded.insert(plugin.info.name);
        self.start_sources();
        Ok("started".into())
    }

    /// Brings the running sinks in line with the config.
    fn start_sinks(&mut self) {
        let config = &self.settings.config;
        for plugin in registry::sinks() {
            let name = plugin.info.name;
            let is_wanted = self.mode.is_some_and(|mode| plugin.modes.contains(&mode))
                && sinks::is_on(plugin, config);
            let is_public = matches!(plugin.audience, Audience::Public(_));
            let recipe = is_wanted.then(|| Recipe {
                section: config.raw_section(name),
                public: is_public.then(|| PublicSettings::new(config, name)),
            });
            self.plugins.ensure(name, recipe, |report| {
                Plugin::Sink(match plugin.audience {
                    Audience::Public(create) => sinks::spawn_public(
                        name,
                        create,
                        &self.context,
                        self.views.subscribe(),
                        report,
                    ),
                    Audience::Alerts(recipient) => {
                        self.alerts
                            .spawn(Channel { name, recipient }, &self.context, report)
                    }
                    Audience::Local(create) => {
                        let (snapshots, commands) =
                            (self.snapshots.subscribe(), self.commands.clone());
                        sinks::spawn_local(
                            name,
                            create,
                            self.context.clone(),
                            snapshots,
                            commands,
                            report,
                        )
                    }
                })
            });
        }
    }

    /// Waits for one thing to happen, and resolves again. Cancel-safe.
    pub async fn step(&mut self) -> Option<Exit> {
        tokio::select! {
            () = self.plugins.listen() => {}
            Some((command, reply)) = self.command_inbox.recv() => return self.obey(command, reply),
            Some(update) = Keeper::next(&mut self.keeper) => {
                self.replies.extend(update.reply);
                self.adopt(update.settings);
            }
            () = self.usage.finished() => {}
            () = sleep_until(self.next_resolve) => fetched_prices::refresh(&self.context),
        }
        self.publish();
        None
    }

    /// It is carried out in the next step.
    pub fn order(&self, order: Order) {
        self.commands.send(order).ok();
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
                let outcome = self.act(action);
                tokio::spawn(async { reply.send(outcome.await) });
            }
            Command::MarkSeen(session) => _ = reply.send(self.mark_seen(&session)),
            Command::CountUsage => {
                reply.send(Err("that is not supported".into())).ok();
            }
            Command::StartSource(name) => _ = reply.send(self.start_on_demand(&name)),
            Command::Edit(edit) => self.keeper.as_ref()?.send(edit, reply),
        }
        None
    }

    fn adopt(&mut self, settings: Settings) {
        if settings.hides_more_than(&self.settings) {
            self.privacy_revision += 1;
        }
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
        self.reload_marks();
        let resolved = resolve(
            &self.plugins.reports(),
            &self.settings,
            self.context.timing,
            &self.memory,
            now,
        );
        let mut snapshot = resolved.snapshot;
        let ruled_before = std::mem::replace(&mut self.memory, resolved.memory).ruled;

        let scan_deadline = self.started
            + if snapshot.leader.is_some() {
                BRIEF_WAIT
            } else {
                SCAN_WAIT
            };
        self.add_own_state(&mut snapshot, scan_deadline);
        if snapshot.running.is_some() {
            self.usage.consider(&self.settings, &snapshot, now);
            self.cache_plan(&snapshot, now);
            self.begin_marks(&snapshot);
            if !Arc::ptr_eq(&ruled_before, &self.memory.ruled) {
                self.memory.ruled.write(&self.context);
            }
        }

        let next_alert = self
            .alerts
            .look(&mut snapshot, &self.settings, &self.context, now);

        // The tick caps the sleep, so that a laptop that was suspended catches up.
        let next_change = resolved
            .next
            .into_iter()
            .chain(next_alert)
            .min()
            .map(|next| Instant::now() + next.duration_since(now).unsigned_abs().min(TICK));
        let deadlines = next_change
            .into_iter()
            .chain((!snapshot.scanned).then_some(scan_deadline));
        self.next_resolve = deadlines.fold(next_multiple(TICK), Instant::min);
        self.show_card(&snapshot);
        if **self.snapshots.borrow() != snapshot {
            self.snapshots.send_replace(Arc::new(snapshot));
        }
        for (reply, outcome) in self.replies.drain(..) {
            reply.send(outcome).ok();
        }
    }

    /// Adds what the hub knows and the sources do not.
    fn add_own_state(&self, snapshot: &mut Snapshot, scan_deadline: Instant) {
        snapshot.scanned = self.snapshots.borrow().scanned
            || self.plugins.all_local_heard()
            || Instant::now() >= scan_deadline;
        if !snapshot.scanned {
            snapshot.card = None;
        }
        if self.mode.is_some_and(|mode| mode != Mode::Demo) {
            snapshot.running = Some(Running {
                pid: std::process::id(),
            });
        }
        snapshot.discord = self.plugins.delivery();
        snapshot.handover = self.settings.handover();
        snapshot.problems.splice(..0, self.own_problems());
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
        let unread = self
            .keeper
            .as_ref()
            .and_then(Keeper::failure)
            .map(|failure| {
                Check::fault(
                    format!("changes are not being read: {failure}"),
                    "it is retried by itself",
                )
            });
        let of_settings = self
            .settings
            .problems(&self.context)
            .into_iter()
            .chain(unread)
            .map(|check| ("config", check));
        let of_plugins = self.plugins.troubles().map(|(name, trouble)| {
            let fix = format!(
                "it is retried by itself; to turn it off, set plugins.{name}.enabled to false"
            );
            (name, Check::warning(trouble, fix))
        });
        of_settings
            .chain(of_plugins)
            .map(|(plugin, check)| problem(plugin, &check))
            .collect()
    }

    fn cache_plan(&mut self, snapshot: &Snapshot, now: Timestamp) {
        let own_id = own_codex_account(&self.context);
        let own = snapshot
            .accounts
            .iter()
            .find(|account| account.id == own_id);
        let Some(plan) = own.and_then(|account| account.plan.clone()) else {
            return;
        };
        if plan.source == PlanSource::Telemetry && self.cached_plan.as_ref() != Some(&plan.id) {
            self.cached_plan = Some(plan.id.clone());
            let context = self.context.clone();
            tokio::task::spawn_blocking(move || plan_cache::write(&context, &plan.id, now));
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
        if self.settings.shows_today() && self.context.depth == Depth::Whole {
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
