//! Takes presence, publishes while it has it, and waits for it again.

use std::pin::{Pin, pin};
use std::time::Duration;

use anyhow::Result;
use kit::wake;
use plugins_api::config::{Handover, Idle};
use plugins_api::{Context, Mode, Reach};

use super::instance::Lease;
use super::{handover, say, view};
use crate::hub::{Exit, Hub, Screen};
use crate::settings::Settings;
use crate::supervise::Reading;

/// After yielding, leaves the lock to the instance that asked for it.
const HANDOVER: Duration = Duration::from_secs(1);

/// Holds presence whenever it can, until `stop`.
pub async fn serve(
    context: &Context,
    mode: Mode,
    idle: Option<Idle>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let mut server = Server {
        context,
        mode,
        idle,
        screen: Screen::new(context, mode),
        is_patient: matches!(mode, Mode::Service | Mode::Wrapper),
        pause: None,
        last: None,
        inherited: None,
    };
    let result = server.run(pin!(stop)).await;
    server.screen.close().await;
    result
}

struct Server<'a> {
    context: &'a Context,
    mode: Mode,
    idle: Option<Idle>,
    screen: Screen,
    /// It waits for presence instead of taking it over, and for a config that it can read.
    is_patient: bool,
    /// Before the next try for presence.
    pause: Option<Duration>,
    /// The last good settings.
    last: Option<Settings>,
    inherited: Option<Handover>,
}

impl Server<'_> {
    async fn run(&mut self, mut stop: Pin<&mut impl Future<Output = ()>>) -> Result<()> {
        loop {
            let acquired =
                tokio::select! { biased; () = &mut stop => None, lease = self.acquire() => lease };
            let Some(_lease) = acquired else {
                return Ok(());
            };
            let settings = match self.next_settings() {
                Ok(settings) => settings,
                Err(error) => {
                    self.wait_for_mending(error).await?;
                    continue;
                }
            };
            let reaches = &[Reach::Local, Reach::Remote];
            let hub = Hub::new(self.context.clone(), settings, reaches, Reading::Follow);
            let (exit, settings) =
                host(hub.with_sinks(self.mode), &mut self.screen, stop.as_mut()).await;
            match exit {
                Exit::Quit => return Ok(()),
                Exit::Yield if self.mode == Mode::Headless => {
                    say("Another instance has taken over.").await;
                    return Ok(());
                }
                Exit::Yield => {}
            }
            self.last = Some(settings);
            self.is_patient = true;
            self.pause = Some(HANDOVER);
        }
    }

    /// A dashboard that has yielded shows the other instance meanwhile. `None` if its user quits.
    async fn acquire(&mut self) -> Option<Lease> {
        let acquiring = handover::inherit_during(self.context, async {
            if let Some(pause) = self.pause {
                tokio::time::sleep(pause).await;
            }
            if self.is_patient {
                Lease::wait(self.context).await
            } else {
                Lease::take_over(self.context).await
            }
        });
        let (lease, handover) = match self.last.as_ref().filter(|_| self.mode == Mode::Dashboard) {
            Some(settings) => tokio::select! {
                acquired = acquiring => acquired,
                () = view::show_other_instance(&mut self.screen, self.context, settings) => return None,
            },
            None => acquiring.await,
        };
        self.inherited = handover.or(self.inherited.take());
        Some(lease)
    }

    /// What was inherited is used up only once the file could be read.
    fn next_settings(&mut self) -> Result<Settings> {
        let loaded = match &self.last {
            Some(last) => last.reload(self.context)?,
            None => Settings::load(self.context, self.idle)?,
        };
        match self.inherited.take() {
            Some(handover) => loaded.inherit(self.context, handover),
            None => Ok(loaded),
        }
    }

    async fn wait_for_mending(&mut self, error: anyhow::Error) -> Result<()> {
        if !self.is_patient {
            return Err(error);
        }
        if self.mode == Mode::Service && self.pause != Some(wake::TICK) {
            say(format!("not publishing until this is corrected: {error:#}")).await;
        }
        self.pause = Some(wake::TICK);
        Ok(())
    }
}

/// Gives back the last good settings.
pub async fn host(
    mut hub: Hub,
    screen: &mut Screen,
    mut stop: Pin<&mut impl Future<Output = ()>>,
) -> (Exit, Settings) {
    let exit = loop {
        screen.show(&hub.snapshot(), &hub.settings().config);
        tokio::select! {
            () = &mut stop => break Exit::Quit,
            order = screen.next_order() => hub.order(order),
            exit = hub.step() => if let Some(exit) = exit { break exit },
        }
    };
    let settings = hub.settings().clone();
    hub.stop().await;
    (exit, settings)
}
