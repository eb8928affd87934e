//! Starts a sink with the port that its audience allows.

use std::sync::Arc;

use plugins_api::config::Config;
use plugins_api::{
    Audience, Context, CreateLocal, CreatePublic, Feed, Local, Order, Public, PublicSettings,
    PublicView, SinkPlugin, Snapshot, Stamp,
};
use tokio::sync::{mpsc, watch};

use crate::alerts::Channel;
use crate::supervise::{News, Reporter, Worker};

/// An alert sink has no thread until it is set up.
pub fn is_on(plugin: &SinkPlugin, config: &Config) -> bool {
    match plugin.audience {
        Audience::Alerts(_) => Channel::of(plugin, config).is_some(),
        _ => config.enables(plugin.info.name),
    }
}

pub fn spawn_public(
    name: &'static str,
    create: CreatePublic,
    context: &Context,
    views: watch::Receiver<Arc<PublicView>>,
    report: Reporter,
) -> Worker {
    let settings = PublicSettings::new(&context.config(), name);
    let config_path = context.config_path();
    Worker::spawn(name, report.clone(), async move |stop| {
        let (report, config_path) = (report.clone(), config_path.clone());
        let port = Public {
            feed: Feed::new(views.clone(), stop),
            delivery: Box::new(move |delivery| report(News::Delivery(delivery))),
            is_outdated: Box::new(move |view| Stamp::of_file(&config_path) != view.config_stamp),
        };
        create(&settings)?.run(port).await
    })
}

pub fn spawn_local(
    name: &'static str,
    create: CreateLocal,
    context: Context,
    snapshots: watch::Receiver<Arc<Snapshot>>,
    commands: mpsc::UnboundedSender<Order>,
    report: Reporter,
) -> Worker {
    Worker::spawn(name, report, async move |stop| {
        let port = Local {
            feed: Feed::new(snapshots.clone(), stop),
            commands: commands.clone(),
        };
        create(&context)?.run(port).await
    })
}
