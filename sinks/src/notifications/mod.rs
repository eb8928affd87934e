//! Desktop notifications: an agent needs you, a long turn has finished, a limit is nearly used up or has reset.

mod announcer;
mod desktop;

use announcer::Announcer;
use anyhow::{Context as _, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use kit::wake::{TICK, next_multiple, until};
use plugins_api::{Check, Context, Local, Sink, SinkPlugin};

inventory::submit! {
    SinkPlugin::local("notifications", "Desktop notifications, once `notifications.enabled` is on", create)
}

struct Notifier {
    context: Context,
}

fn create(context: &Context) -> Result<Box<dyn Sink<Local>>> {
    Ok(Box::new(Notifier {
        context: context.clone(),
    }))
}

#[async_trait(?Send)]
impl Sink<Local> for Notifier {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let mut announcer = Announcer::default();
        loop {
            // A reset changes the snapshot only if that window is the one on show.
            let look_again = announcer.awaits_reset().then(|| next_multiple(TICK));
            tokio::select! {
                snapshot = port.feed.next() => {
                    if snapshot.is_none() {
                        return Ok(());
                    }
                }
                () = until(look_again) => {}
            }
            let settings = self.context.config().notifications.clone();
            // This runs while they are off too, so that turning them on announces nothing old.
            let notices = announcer.notices(&port.feed.latest(), &settings, Timestamp::now());
            if settings.enabled {
                for notice in notices {
                    desktop::show(&notice.title, &notice.body)
                        .await
                        .context("cannot show a notification")?;
                }
            }
        }
    }

    async fn check(&mut self) -> Vec<Check> {
        if self.context.config().notifications.enabled {
            vec![desktop::check()]
        } else {
            vec![Check::info(
                "off; `config set notifications.enabled true` turns them on",
            )]
        }
    }
}
