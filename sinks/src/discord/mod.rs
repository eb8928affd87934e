//! Rich Presence. The CLI's application and the desktop app's are two registrations of one type; each keeps its
//! own connection, since Discord allows an application only two new ones a minute.

mod images;
mod ipc;
mod locate;
mod pace;
mod relay;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use images::Images;
use ipc::{Link, Reply};
use jiff::Timestamp;
use kit::wake::until;
use locate::Locator;
use plugins_api::{
    Application, Card, Check, Delivery, Public, PublicSettings, PublicView, Sink, SinkPlugin,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

const HEARTBEAT: Duration = Duration::from_secs(30);
const FIRST_BACKOFF: Duration = Duration::from_secs(5);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
const REPLY_TIME: Duration = Duration::from_secs(10);
/// When the user hides more, a reply is waited for only this long: hanging up removes the card too.
const URGENT_REPLY_TIME: Duration = Duration::from_secs(1);
/// Lets the other application's card go out first, so that the profile is never blank between the two.
const OVERLAP: Duration = Duration::from_millis(250);
const FAREWELL_TIME: Duration = Duration::from_millis(300);

inventory::submit! {
    SinkPlugin::new("discord-cli", "The card of CLI and editor sessions", |settings| create(settings, Application::Cli))
        .settings::<Settings>()
}

inventory::submit! {
    SinkPlugin::new("discord-desktop", "The card of desktop app sessions", |settings| create(settings, Application::Desktop))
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

fn interval<'de, D: serde::Deserializer<'de>>(input: D) -> Result<u64, D::Error> {
    Some(u64::deserialize(input)?)
        .filter(|seconds| (4..=20).contains(seconds))
        .ok_or_else(|| serde::de::Error::custom("expected 4 to 20"))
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
    backoff: Duration,
}

fn create(public: &PublicSettings, application: Application) -> Result<Box<dyn Sink<Public>>> {
    let settings: Settings = public.section()?;

    let id = if application == Application::Cli {
        &public.cli_application
    } else {
        &public.desktop_application
    };
    Ok(Box::new(Discord {
        application,
        interval: Duration::from_secs(settings.interval_seconds),
        locator: Locator::new(public.socket.clone(), settings.relay),
        images: Images::new(public.own_art.then(|| {
            format!(
                "{}/oauth2/applications/{id}/assets",
                settings.api_url.trim_end_matches('/')
            )
        })),
        id: id.clone(),
        backoff: FIRST_BACKOFF,
    }))
}

/// The port, with the newest view and what the host was last told.
struct Desk {
    port: Public,
    application: Application,
    view: Arc<PublicView>,
    state: Delivery,
    told: Option<Delivery>,
    /// From when a card is sent until Discord has confirmed a clear, or the connection is gone.
    may_show: bool,
}

impl Desk {
    fn card(&self) -> Option<&Card> {
        self.view
            .card
            .as_ref()
            .filter(|card| card.application == self.application)
    }

    fn tell(&mut self, state: Delivery) {
        self.state = state;
        let news = match self.card() {
            Some(_) => Some(self.state.clone()),
            None => self.may_show.then_some(Delivery::Clearing),
        };
        if news != self.told {
            (self.port.delivery)(news.clone());
            self.told = news;
        }
    }

    /// `None` when the sink must stop. Cancel-safe.
    async fn next(&mut self) -> Option<()> {
        self.view = self.port.feed.next().await?;
        self.tell(self.state.clone());
        Some(())
    }

    /// Keeps up with the feed until `work` is done.
    async fn during<T>(&mut self, work: impl Future<Output = T>) -> Option<T> {
        let mut work = pin!(work);
        loop {
            tokio::select! { biased; more = self.next() => more?, result = &mut work => return Some(result) }
        }
    }
}

#[async_trait(?Send)]
impl Sink<Public> for Discord {
    async fn run(&mut self, port: Public) -> Result<()> {
        let mut desk = Desk {
            view: port.feed.latest(),
            port,
            application: self.application,
            state: Delivery::Connecting,
            told: None,
            may_show: false,
        };
        desk.tell(Delivery::Connecting);
        while self.attempt(&mut desk).await.is_some() {}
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
    /// One connection and the pause after it. `None` when the sink must stop.
    async fn attempt(&mut self, desk: &mut Desk) -> Option<()> {
        while desk.card().is_none() {
            desk.next().await?;
        }
        let error = match desk.during(self.locator.connect(&self.id)).await? {
            Ok(link) => self.publish(link, desk).await.err()?,
            Err(error) => error,
        };
        desk.may_show = false;
        desk.tell(Delivery::Unreachable {
            reason: kit::text::line(&format!("{error:#}")),
        });
        let pause = self.backoff;
        self.backoff = (pause * 2).min(LONGEST_BACKOFF);
        desk.during(async {
            tokio::select! { () = sleep(pause) => {}, () = self.locator.new_socket() => {} }
        })
        .await
    }

    /// Keeps Discord's card equal to ours until the sink must stop, or the connection fails.
    async fn publish(&mut self, mut link: Link, desk: &mut Desk) -> Result<()> {
        desk.tell(Delivery::Connecting);
        self.images.connected();
        // The last card sent and when. One command is in flight at most, since a clear can overtake a set.
        let (mut sent, mut sent_at): (Option<Card>, _) = (None, Instant::now());
        let (mut reply_due, mut clear_due) = (None::<Instant>, None::<Instant>);
        // Whether what Discord shows may be something that the user has since hidden.
        let (mut privacy_revision, mut exposed) = (desk.view.privacy_revision, false);
        loop {
            let now = Instant::now();
            let wanted = desk.card().map(|card| self.images.vet(card));
            let urgent = std::mem::replace(&mut privacy_revision, desk.view.privacy_revision)
                != privacy_revision
                && wanted != sent
                && sent.is_some();
            if urgent {
                exposed = true;
                reply_due = reply_due.map(|due| due.min(now + URGENT_REPLY_TIME));
            }
            clear_due.take_if(|_| wanted.is_some());
            let due = match (&wanted, &sent) {
                _ if reply_due.is_some() => None,
                (None, None) => None,
                _ if exposed && wanted != sent => Some(now),
                (None, Some(_)) => {
                    let overlap = || {
                        if desk.view.card.is_some() {
                            pace::next_card(self.interval).max(now) + OVERLAP
                        } else {
                            now
                        }
                    };
                    Some(pace::next_update().max(*clear_due.get_or_insert_with(overlap)))
                }
                _ if wanted == sent => {
                    Some(pace::next_card(self.interval).max(sent_at + HEARTBEAT))
                }
                _ => Some(pace::next_card(self.interval)),
            };
            let is_due = due.is_some_and(|due| due <= Instant::now());
            let is_outdated = is_due && wanted.is_some() && (desk.port.is_outdated)(&desk.view);
            if is_due && !is_outdated {
                desk.may_show |= wanted.is_some();
                pace::count(wanted.is_some());
                link.show(wanted.as_ref()).await?;
                (sent, sent_at, reply_due) = (wanted, now, Some(now + REPLY_TIME));
                continue;
            }
            tokio::select! {
                more = desk.next() => if more.is_none() {
                    if sent.is_some() {
                        timeout(FAREWELL_TIME, async { link.show(None).await?; link.reply().await }).await.ok();
                    }
                    return Ok(());
                },
                reply = link.reply() => {
                    reply_due = None;
                    match (reply?, &sent) {
                        (Reply::Rejected(reason), _) if exposed || sent.is_none() => bail!("it kept the old card ({reason}), so we hung up"),
                        (Reply::Rejected(reason), _) => desk.tell(Delivery::Rejected { reason }),
                        (Reply::Accepted(stored), card) => {
                            self.backoff = FIRST_BACKOFF;
                            exposed &= wanted != sent;
                            desk.may_show = card.is_some();
                            card.iter().for_each(|card| self.images.compare(card, &stored));
                            let shown = |card: &Card| Delivery::Shown { at: Timestamp::now(), card: Box::new(card.clone()) };
                            desk.tell(card.as_ref().map_or(Delivery::Connecting, shown));
                        }
                    }
                }
                () = self.images.refresh() => {}
                () = until(due), if !is_outdated => {}
                () = until(reply_due) => bail!("it stopped answering"),
            }
        }
    }
}
