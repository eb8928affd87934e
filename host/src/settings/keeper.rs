//! Watches and edits the config file for a running host, on a thread of its own.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use kit::jsonc::Document;
use kit::wake::{SLOW_TICK, Waker, next_multiple};
use plugins_api::config::{Edit, Unsaved};
use plugins_api::{Context, Outcome, Stamp};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::time::{Instant, sleep_until, timeout_at};

use super::file::Content;
use super::{Origin, Settings, edit};
use crate::supervise::{News, Worker};

/// Lets an editor finish a save of several steps before we call its file broken.
const GRACE: Duration = Duration::from_secs(1);

type Order = (Edit, oneshot::Sender<Outcome>);

pub struct Update {
    /// The settings now in force.
    pub settings: Settings,
    /// Whoever asked for the change, and what to tell them once it is in force.
    pub reply: Option<(oneshot::Sender<Outcome>, Outcome)>,
}

/// Where changes go.
#[derive(Clone, Copy, PartialEq)]
pub enum Storage {
    File,
    /// For the demo.
    Memory,
}

pub struct Keeper {
    orders: mpsc::UnboundedSender<Order>,
    updates: mpsc::UnboundedReceiver<Update>,
    failure: watch::Receiver<Option<String>>,
    _worker: Worker,
}

impl Keeper {
    pub fn spawn(context: Context, settings: Settings, storage: Storage) -> Self {
        let (orders, inbox) = mpsc::unbounded_channel();
        let (outbox, updates) = mpsc::unbounded_channel();
        let (failures, failure) = watch::channel(None);
        let report = Arc::new(move |news| match news {
            News::Failed(error) => _ = failures.send_replace(Some(error)),
            _ => _ = failures.send_replace(None),
        });
        // It outlasts a failure, and so do the changes that could not be saved.
        let mut watched = Watched {
            context,
            announced: settings.clone(),
            settings,
            storage,
            inbox,
            outbox,
        };
        Self {
            orders,
            updates,
            failure,
            _worker: Worker::spawn("config", report, async move |_| watched.run().await),
        }
    }

    /// Why the thread is being restarted, if it is.
    pub fn failure(&self) -> Option<String> {
        self.failure.borrow().clone()
    }

    pub fn send(&self, edit: Edit, reply: oneshot::Sender<Outcome>) {
        self.orders.send((edit, reply)).ok();
    }

    /// Cancel-safe.
    pub async fn next(keeper: &mut Option<Self>) -> Option<Update> {
        keeper.as_mut()?.updates.recv().await
    }
}

struct Watched {
    context: Context,
    settings: Settings,
    /// The settings that the host has.
    announced: Settings,
    storage: Storage,
    inbox: mpsc::UnboundedReceiver<Order>,
    outbox: mpsc::UnboundedSender<Update>,
}

impl Watched {
    async fn run(&mut self) -> Result<()> {
        let file = (self.storage == Storage::File).then(|| self.context.config_path());
        let mut waker = Waker::for_files(self.context.timing, file.into_iter().collect());
        let mut order: Option<Order> = None;
        loop {
            // Also the first time: the file may have changed since the host read it.
            self.reload(&mut waker).await?;
            let reply = order.take().map(|(edit, reply)| {
                (
                    reply,
                    self.make(&edit).map_err(|error| format!("{error:#}")),
                )
            });
            if reply.is_some() || self.settings != self.announced {
                self.announced = self.settings.clone();
                self.outbox
                    .send(Update {
                        settings: self.settings.clone(),
                        reply,
                    })
                    .ok();
            }
            let has_rules = !self.settings.config.privacy.projects.is_empty();
            tokio::select! {
                () = waker.wait_for_save() => {}
                // The folder of a rule may have come or gone.
                () = sleep_until(next_multiple(SLOW_TICK)), if has_rules => {}
                next = self.inbox.recv() => match next {
                    Some(next) => order = Some(next),
                    None => return Ok(()),
                },
            }
        }
    }

    async fn reload(&mut self, waker: &mut Waker) -> Result<()> {
        if self.storage == Storage::Memory {
            return Ok(());
        }
        let is_closed = self.settings.origin.unreadable.is_some();
        let grace_ends = Instant::now() + if is_closed { Duration::ZERO } else { GRACE };
        loop {
            let stamp = Stamp::of_file(&self.context.config_path());
            let loaded = self.settings.reload(&self.context);
            let is_sound = loaded
                .as_ref()
                .is_ok_and(|loaded| loaded.origin.unreadable.is_none());
            if is_sound || Instant::now() >= grace_ends {
                self.settings = loaded
                    .or_else(|error| self.settings.failed_closed(&self.context, &error, stamp))?;
                return Ok(());
            }
            timeout_at(grace_ends, waker.wait_for_save()).await.ok();
        }
    }

    fn make(&mut self, edit: &Edit) -> Result<String> {
        if self.storage == Storage::Memory {
            self.settings = self.with_edit(edit)?;
            return Ok("changed, for this run".into());
        }
        match self.save(edit) {
            Ok(said) => {
                self.settings.origin.unsaved = Unsaved::default();
                self.settings = self.settings.reload(&self.context)?;
                Ok(said)
            }
            Err(error) => self.hold(edit, error),
        }
    }

    /// A wrong value may be the very one that this change corrects, but lost content is never written over.
    fn save(&self, edit: &Edit) -> Result<String> {
        if matches!(
            Content::read(&self.context),
            Ok(Content::Missing | Content::Empty)
        ) {
            self.settings.reload(&self.context)?;
        }
        edit::save(&self.context, &self.settings.origin.unsaved.edits, edit)
    }

    /// A change that cannot be saved still holds if it hides more, or only takes back such a change.
    fn hold(&mut self, edit: &Edit, not_saved: anyhow::Error) -> Result<String> {
        let Ok(changed) = self.with_edit(edit) else {
            return Err(not_saved);
        };
        let as_saved = self
            .settings
            .with_unsaved(&self.context, Unsaved::default())?;
        let holds_changes = !self.settings.origin.unsaved.edits.is_empty();
        if holds_changes && changed.config == as_saved.config {
            self.settings = as_saved;
            return Ok(String::new());
        }
        let takes_back = holds_changes && !as_saved.hides_more_than(&changed);
        if !changed.hides_more_than(&self.settings) && !takes_back {
            return Err(not_saved);
        }
        self.settings = changed;
        bail!(
            "it holds until the file next changes or the program stops, but was not saved: {not_saved:#}"
        )
    }

    fn with_edit(&self, edit: &Edit) -> Result<Settings> {
        let origin = &self.settings.origin;
        let content = edit::apply_in_memory(
            &self.context,
            origin.content.as_deref(),
            &origin.unsaved.edits,
        )?;
        edit::apply_checked(&self.context, &Document::parse(&content.to_string())?, edit)?;
        let edits = origin.unsaved.edits.iter().chain([edit]).cloned().collect();
        let over = origin.unreadable.is_none().then(|| origin.content_digest());
        Settings::new(
            &self.context,
            Origin {
                unsaved: Unsaved { edits, over },
                ..origin.clone()
            },
        )
    }
}
