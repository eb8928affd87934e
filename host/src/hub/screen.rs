//! The sinks that draw on the terminal. They are kept apart from the hub, so that they outlast a takeover.

use std::sync::Arc;

use plugins_api::config::Config;
use plugins_api::{Audience, Command, Context, Mode, Order, Snapshot};
use tokio::sync::{mpsc, watch};
use tokio::task::JoinSet;

use super::plugins::{Plugin, Plugins, Recipe};
use super::sinks;
use crate::registry;
use crate::usage::recent;

pub struct Screen {
    mode: Mode,
    context: Context,
    config: watch::Sender<Arc<Config>>,
    snapshots: watch::Sender<Arc<Snapshot>>,
    plugins: Plugins,
    orders: mpsc::UnboundedSender<Order>,
    inbox: mpsc::UnboundedReceiver<Order>,
    /// Dropping it ends the counts that are under way.
    counts: JoinSet<()>,
}

impl Screen {
    /// It opens at the first [`Self::show`], and only in a mode that has the terminal.
    pub fn new(context: &Context, mode: Mode) -> Self {
        let (config, receiver) = watch::channel(context.config());
        let (orders, inbox) = mpsc::unbounded_channel();
        Self {
            mode,
            context: Context {
                config: receiver,
                ..context.clone()
            },
            config,
            snapshots: watch::Sender::default(),
            plugins: Plugins::new(),
            orders,
            inbox,
            counts: JoinSet::new(),
        }
    }

    pub fn show(&mut self, snapshot: &Arc<Snapshot>, config: &Arc<Config>) {
        if !matches!(self.mode, Mode::Dashboard | Mode::Demo) {
            return;
        }
        let shown = self.snapshots.borrow().clone();
        // After a takeover, the last picture stays until there is a whole new one.
        let is_new = !Arc::ptr_eq(&shown, snapshot) && (snapshot.scanned || !shown.scanned);
        let has_new_config = !Arc::ptr_eq(&self.context.config(), config);
        if has_new_config {
            self.config.send_replace(config.clone());
        }
        if is_new || has_new_config {
            self.snapshots
                .send_replace(if is_new { snapshot.clone() } else { shown });
            self.start_sinks(config);
        }
    }

    fn start_sinks(&mut self, config: &Config) {
        for plugin in registry::sinks() {
            let (name, Audience::Local(create)) = (plugin.info.name, plugin.audience) else {
                continue;
            };
            let is_wanted = plugin.modes.contains(&Mode::Screen) && config.enables(name);
            // They read their settings as they change, and are never restarted for them.
            self.plugins
                .ensure(name, is_wanted.then(Recipe::default), |report| {
                    let (context, snapshots) = (self.context.clone(), self.snapshots.subscribe());
                    let orders = self.orders.clone();
                    Plugin::Sink(sinks::spawn_local(
                        name, create, context, snapshots, orders, report,
                    ))
                });
        }
    }

    /// The next that is for whichever instance publishes. Cancel-safe.
    pub async fn next_order(&mut self) -> Order {
        loop {
            tokio::select! {
                Some((command, reply)) = self.inbox.recv() => {
                    if command != Command::CountUsage {
                        return (command, reply);
                    }
                    let counting = recent::count(self.context.clone(), self.mode);
                    self.counts.spawn(async { _ = reply.send(counting.await) });
                }
                Some(_) = self.counts.join_next() => {}
                () = self.plugins.listen() => {}
            }
        }
    }

    pub async fn close(self) {
        self.plugins.stop().await;
    }
}
