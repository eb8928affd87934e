//! Rich Presence. The CLI's application and the desktop app's are two registrations of one type; each keeps its
//! own connection, since Discord allows an application only two new ones a minute.

mod budget;
mod host_port;
mod images;
mod ipc;
mod locate;
mod pacer;
mod publisher;
mod relay;
mod sockets;

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use host_port::{HostPort, Stopped};
use images::Images;
use ipc::IpcClient;
use kit::backoff::Backoff;
use kit::text;
use locate::Locator;
use pacer::Pacer;
use plugins_api::{Application, Check, Delivery, Public, PublicSettings, Sink, SinkPlugin};
use publisher::Publisher;
use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};
use tokio::time::sleep;

const BACKOFF: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_secs(60));

inventory::submit! {
    SinkPlugin::new("discord-cli", "The card of CLI and editor sessions", create_cli)
        .settings::<Settings>()
}

inventory::submit! {
    SinkPlugin::new("discord-desktop", "The card of desktop app sessions", create_desktop)
        .settings::<Settings>()
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The least time between two cards, from 4 to 20.
    #[serde(deserialize_with = "interval")]
    interval_seconds: u64,
    /// Where an application's image keys are looked up, once you use an application or a key of your own.
    api_url: String,
    /// The command that reaches Discord on Windows from inside WSL. Without it, our `.exe` is looked for on PATH.
    relay: Vec<String>,
}

fn interval<'de, D: Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    match u64::deserialize(input)? {
        seconds @ 4..=20 => Ok(seconds),
        _ => Err(D::Error::custom("expected 4 to 20")),
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            interval_seconds: 4,
            api_url: "https://discord.com/api/v10".into(),
            relay: Vec::new(),
        }
    }
}

struct Discord {
    application: Application,
    id: String,
    interval: Duration,
    locator: Locator,
    images: Images,
    backoff: Backoff,
}

fn create_cli(public: &PublicSettings) -> Result<Box<dyn Sink<Public>>> {
    create(public, Application::Cli, &public.cli_application)
}

fn create_desktop(public: &PublicSettings) -> Result<Box<dyn Sink<Public>>> {
    create(public, Application::Desktop, &public.desktop_application)
}

fn create(
    public: &PublicSettings,
    application: Application,
    id: &str,
) -> Result<Box<dyn Sink<Public>>> {
    let settings: Settings = public.section()?;
    let api_url = settings.api_url.trim_end_matches('/');
    let assets_url = format!("{api_url}/oauth2/applications/{id}/assets");
    Ok(Box::new(Discord {
        application,
        id: id.into(),
        interval: Duration::from_secs(settings.interval_seconds),
        locator: Locator::new(public.socket.clone(), settings.relay),
        images: Images::new(public.own_art.then_some(assets_url)),
        backoff: BACKOFF,
    }))
}

#[async_trait(?Send)]
impl Sink<Public> for Discord {
    async fn run(&mut self, port: Public) -> Result<()> {
        let mut host = HostPort::new(port, self.application);
        host.set_delivery(Delivery::Connecting);
        while self.attempt(&mut host).await.is_ok() {}
        Ok(())
    }

    async fn check(&mut self) -> Vec<Check> {
        let mut checks = vec![match self.locator.probe(&self.id).await {
            Ok(place) => Check::ok(format!(
                "Discord answers at {place}; application {}",
                self.id
            )),
            Err(error) => Check::warning(
                format!("Discord is not reachable: {error:#}"),
                self.locator.advice(),
            ),
        }];
        if self.application == Application::Cli && !checks[0].failed() {
            checks.push(Check::info(
                "if no card shows, turn on sharing in Discord under Settings > Activity Privacy",
            ));
        }
        checks
    }
}

impl Discord {
    /// Waits for a card, uses one connection until it fails, and pauses before the next.
    async fn attempt(&mut self, host: &mut HostPort) -> Result<(), Stopped> {
        while host.card().is_none() {
            host.next_view().await?;
        }
        let outcome = match host.follow_during(self.locator.connect(&self.id)).await? {
            Ok(client) => self.publish(client, host).await,
            Err(error) => Err(error),
        };
        let Err(error) = outcome else {
            return Err(Stopped);
        };
        host.may_show = false;
        host.set_delivery(Delivery::Unreachable {
            reason: text::line(&format!("{error:#}")),
        });
        host.follow_during(self.pause()).await
    }

    async fn publish(&mut self, client: IpcClient, host: &mut HostPort) -> Result<()> {
        let publisher = Publisher {
            client,
            pacer: Pacer::new(self.interval, host.view.privacy_revision),
            host,
            images: &mut self.images,
            backoff: &mut self.backoff,
        };
        publisher.run().await
    }

    async fn pause(&mut self) {
        tokio::select! {
            () = sleep(self.backoff.next_pause()) => {}
            () = self.locator.new_socket() => {}
        }
    }
}
