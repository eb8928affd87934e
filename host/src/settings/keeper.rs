//! Watches and edits the config file for a running host, on a thread of its own.

use std::time::Duration;

use anyhow::Result;
use plugins_api::sys::jsonc::Document;
use plugins_api::sys::wake::{self, Waker};
use plugins_api::{Command, Context, Order, Outcome};
use tokio::sync::{mpsc, oneshot};

use super::{Rules, Settings, edit};
use crate::supervise::on_thread;

/// Lets an editor finish a save of several steps before we call its file broken.
const SAVE_TIME: Duration = Duration::from_millis(100);

pub struct Update {
    /// The settings now in force.
    pub settings: Settings,
    /// Why they are not the file's.
    pub error: Option<String>,
    /// Whoever asked for the change, and what to tell them once it is in force.
    pub reply: Option<(oneshot::Sender<Outcome>, Outcome)>,
}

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
            let mut error = None;
            loop {
                let before = (settings.clone(), error.take());
                let reply =
                    order.take().map(|(change, reply)| (reply, make(&context, &mut settings, &change, on_disk)));
                // After a change that could not be saved, the file would undo it.
                if on_disk && reply.as_ref().is_none_or(|(_, outcome)| outcome.is_ok()) {
                    let mut loaded = settings.reload(&context);
                    if loaded.is_err() {
                        tokio::time::sleep(SAVE_TIME).await;
                        loaded = settings.reload(&context);
                    }
                    match loaded {
                        Ok(loaded) => settings = loaded,
                        Err(failure) => error = Some(format!("{failure:#}")),
                    }
                } else {
                    error.clone_from(&before.1);
                }
                if reply.is_some() || (&settings, &error) != (&before.0, &before.1) {
                    outbox.send(Update { settings: settings.clone(), error: error.clone(), reply }).ok();
                }
                tokio::select! {
                    () = waker.wait_for_save() => {}
                    () = symlinks_moved(&context, &settings), if error.is_none() && !settings.rules.0.is_empty() => {}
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

/// A change that hides more holds even if it cannot be saved. None is written over a file that is broken or missing.
fn make(context: &Context, settings: &mut Settings, change: &Command, on_disk: bool) -> Outcome {
    let in_memory = || {
        let document = Document::parse(&settings.file.to_string())?;
        edit::apply(context, &document, change)?;
        Settings::new(context, document.value(), settings.idle)
    };
    let save = || {
        // A value that is wrong may be the very one that this change corrects.
        if super::read(context)?.is_none() {
            settings.reload(context)?;
        }
        edit::save(context, change)
    };
    let saved: Result<()> = if on_disk { save() } else { Ok(()) };
    match (saved, in_memory()) {
        (Ok(()), _) if on_disk => Ok("saved".into()),
        (Ok(()), changed) => changed
            .map(|changed| *settings = changed)
            .map(|()| "changed, for this run".into())
            .map_err(|error| format!("{error:#}")),
        (Err(error), Ok(changed)) if changed.hides_more_than(settings) => {
            *settings = changed;
            Err(format!("it holds until the file next changes, but was not saved: {error:#}"))
        }
        (Err(error), _) => Err(format!("{error:#}")),
    }
}
