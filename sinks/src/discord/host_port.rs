//! The sink's side of its port: the newest view comes in, and news of the card's delivery goes out.

use std::pin::pin;
use std::sync::Arc;

use plugins_api::{Application, Card, Delivery, Public, PublicView};

/// The host has asked the sink to stop.
pub struct Stopped;

pub struct HostPort {
    port: Public,
    application: Application,
    pub view: Arc<PublicView>,
    delivery: Delivery,
    /// What the host was last told.
    reported: Option<Delivery>,
    /// True from when a card is sent until Discord has confirmed a clear, or the connection is gone.
    pub may_show: bool,
}

impl HostPort {
    pub fn new(port: Public, application: Application) -> Self {
        Self {
            view: port.feed.latest(),
            port,
            application,
            delivery: Delivery::Connecting,
            reported: None,
            may_show: false,
        }
    }

    /// The view's card, if it is this application's to show.
    pub fn card(&self) -> Option<&Card> {
        let card = self.view.card.as_ref();
        card.filter(|card| card.application == self.application)
    }

    /// Whether the config file has been saved since the view was made.
    pub fn is_view_outdated(&self) -> bool {
        (self.port.is_outdated)(&self.view)
    }

    pub fn set_delivery(&mut self, delivery: Delivery) {
        self.delivery = delivery;
        self.report();
    }

    fn report(&mut self) {
        let current = if self.card().is_some() {
            Some(self.delivery.clone())
        } else if self.may_show {
            Some(Delivery::Clearing)
        } else {
            None
        };
        if current != self.reported {
            (self.port.delivery)(current.clone());
            self.reported = current;
        }
    }

    /// Cancel-safe.
    pub async fn next_view(&mut self) -> Result<(), Stopped> {
        self.view = self.port.feed.next().await.ok_or(Stopped)?;
        self.report();
        Ok(())
    }

    /// Keeps up with the views until `work` is done.
    pub async fn follow_during<T>(&mut self, work: impl Future<Output = T>) -> Result<T, Stopped> {
        let mut work = pin!(work);
        loop {
            tokio::select! {
                biased;
                followed = self.next_view() => followed?,
                result = &mut work => return Ok(result),
            }
        }
    }
}
