//! Watches and edits the config file for a running host, on a thread of its own.

use std::time::Duration;

use anyhow::{Result, bail};
use plugins_api::sys::jsonc::Document;
use plugins_api::sys::wake::{self, Waker};
use plugins_api::{Command, Context, Order, Outcome};
use tokio::sync::{mpsc, oneshot};

use super::{Rules, Settings, edit};
use crate::supervise::on_thread;

/// Lets an editor finish a save of several steps before we call its file broken.
const SAVE_TIME: Duration = Duration::from_millis(100);

/// New settings or why there are none, and whoever waits to hear of them.
type Update = (Result<Settings, String>, Option<(oneshot::Sender<Outcome>, Outcome)>);

pub struct Keeper {
    orders: mpsc::UnboundedSender<Order>,
    updates: mpsc::UnboundedReceiver<Update>,
}

impl Keeper {
    /// Without `on_disk`, changes live in memory alone.
    pub fn spawn(context: Context, mut settings: Settings, on_disk: bool) -> Self {
        let (orders, mut inbox) = mpsc::unbounded_channel::<Order>();
        let (outbox, updates) = mpsc::unbounded_channel();
        drop(on_thread("config", async move || {
            let mut waker =
                Waker::for_files(context.timing, on_disk.then(|| context.config_path()).into_iter().collect());
            // The file may have changed since the host read it.
            let mut order: Option<Order> = None;
            let mut broken = false;
            loop {
                let change = order.as_ref().map(|(change, _)| change).filter(|change| **change != Command::Reload);
                let mut outcome = Ok(());
                let mut loaded = if on_disk {
                    outcome = change.map_or(Ok(()), |change| edit::save(&context, change));
                    reload(&context, &settings)
                } else {
                    in_memory(&context, &settings, change)
                };
                if loaded.is_err() && order.is_none() {
                    tokio::time::sleep(SAVE_TIME).await;
                    loaded = reload(&context, &settings);
                }
                let loaded = loaded.map_err(|error| format!("{error:#}"));
                let outcome = outcome
                    .map_err(|error| format!("{error:#}"))
                    .and(loaded.as_ref().map(|_| "saved".into()).map_err(String::clone));
                if order.is_some() || broken || loaded.as_ref() != Ok(&settings) {
                    broken = loaded.is_err();
                    settings = loaded.clone().unwrap_or(settings);
                    outbox.send((loaded, order.take().map(|(_, reply)| (reply, outcome)))).ok();
                }
                tokio::select! {
                    () = waker.wait_for_save() => {}
                    () = symlinks_moved(&context, &settings), if !broken && !settings.rules.0.is_empty() => {}
                    next = inbox.recv() => match next {
                        Some(next) => order = Some(next),
                        None => return Ok(()),
                    },
                }
            }
        }));
        Self { orders, updates }
    }

    pub fn send(&self, order: Order) {
        self.orders.send(order).ok();
    }

    /// Cancel-safe.
    pub async fn next(keeper: &mut Option<Self>) -> Option<Update> {
        keeper.as_mut()?.updates.recv().await
    }
}

async fn symlinks_moved(context: &Context, settings: &Settings) {
    loop {
        wake::tick().await;
        if Rules::new(context, &settings.config.privacy.projects) != settings.rules {
            return;
        }
    }
}

fn reload(context: &Context, last: &Settings) -> Result<Settings> {
    match super::read(context)? {
        Some(file) => Settings::new(context, file, last.idle),
        None if last.file.as_object().is_some_and(|file| file.is_empty()) => Ok(last.clone()),
        // An editor in the middle of a save must not switch privacy off.
        None => bail!("{} is empty or missing; write {{}} to go back to the defaults", context.config_path().display()),
    }
}

fn in_memory(context: &Context, last: &Settings, change: Option<&Command>) -> Result<Settings> {
    let document = Document::parse(&last.file.to_string())?;
    change.map_or(Ok(()), |change| edit::apply(context, &document, change))?;
    Settings::new(context, document.value(), last.idle)
}
