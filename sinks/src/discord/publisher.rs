//! Keeps Discord's card equal to ours over one connection, by doing what the pacer says.

use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use anyhow::{Result, bail};
use jiff::Timestamp;
use kit::backoff::Backoff;
use kit::wake::until;
use plugins_api::Delivery;
use serde_json::Value;
use tokio::time::{Instant, timeout};

use super::budget::Budget;
use super::host_port::HostPort;
use super::images::Images;
use super::ipc::{IpcClient, Reply};
use super::pacer::{AfterRejection, Pacer, Step, Wanted};

const LAST_CLEAR_TIME: Duration = Duration::from_millis(300);

/// The two applications' sinks run on threads of their own, and share this.
fn shared_budget() -> MutexGuard<'static, Budget> {
    static BUDGET: Mutex<Budget> = Mutex::new(Budget::new());
    BUDGET.lock().unwrap_or_else(PoisonError::into_inner)
}

pub struct Publisher<'a> {
    pub client: IpcClient,
    pub pacer: Pacer,
    pub host: &'a mut HostPort,
    pub images: &'a mut Images,
    /// Reset whenever Discord accepts an update.
    pub backoff: &'a mut Backoff,
}

impl Publisher<'_> {
    /// Returns when the sink must stop, and fails when the connection does.
    pub async fn run(mut self) -> Result<()> {
        self.host.set_delivery(Delivery::Connecting);
        self.images.connected();
        loop {
            let now = Instant::now();
            self.pacer
                .want(self.wanted(), self.host.view.privacy_revision, now);
            let step = self.pacer.next(now, &shared_budget());
            let wake_at = match step {
                // The user may just have hidden what this card says, so the next view is waited for.
                Step::Send if self.host.is_view_outdated() => None,
                Step::Send | Step::Clear => {
                    self.send().await?;
                    continue;
                }
                Step::WaitUntil(moment) => Some(moment),
                Step::Wait => None,
                Step::HangUp => bail!("it stopped answering"),
            };
            tokio::select! {
                followed = self.host.next_view() => {
                    if followed.is_err() {
                        self.clear_before_stopping().await;
                        return Ok(());
                    }
                }
                reply = self.client.reply() => match reply? {
                    Reply::Accepted(stored) => self.on_accepted(&stored),
                    Reply::Rejected(reason) => self.on_rejected(reason)?,
                },
                () = self.images.refresh() => {}
                () = until(wake_at) => {}
            }
        }
    }

    fn wanted(&self) -> Wanted {
        match self.host.card() {
            Some(card) => Wanted::Card(Box::new(self.images.vet(card))),
            None if self.host.view.card.is_some() => Wanted::OtherApplicationsCard,
            None => Wanted::Nothing,
        }
    }

    async fn send(&mut self) -> Result<()> {
        self.pacer.record_sent(Instant::now(), &mut shared_budget());
        let card = self.pacer.sent_card();
        if card.is_some() {
            self.host.may_show = true;
        }
        self.client.show(card).await
    }

    fn on_accepted(&mut self, stored: &Value) {
        self.backoff.reset();
        self.pacer.record_accepted();
        let card = self.pacer.sent_card();
        self.host.may_show = card.is_some();
        let delivery = match card {
            Some(card) => {
                self.images.compare(card, stored);
                Delivery::Shown {
                    at: Timestamp::now(),
                    card: Box::new(card.clone()),
                }
            }
            None => Delivery::Connecting,
        };
        self.host.set_delivery(delivery);
    }

    fn on_rejected(&mut self, reason: String) -> Result<()> {
        if self.pacer.record_rejected() == AfterRejection::HangUp {
            bail!("it kept the old card ({reason}), so we hung up");
        }
        self.host.set_delivery(Delivery::Rejected { reason });
        Ok(())
    }

    /// A failure does not matter, since hanging up removes the card too.
    async fn clear_before_stopping(&mut self) {
        if self.pacer.sent_card().is_none() {
            return;
        }
        let clear = async {
            self.client.show(None).await?;
            self.client.reply().await
        };
        timeout(LAST_CLEAR_TIME, clear).await.ok();
    }
}
