//! Sessions on other hosts, through the user's own `ssh` and its config: one long-lived connection a host.

mod claim;
mod connection;
mod host;
mod reply;
mod tailscale;

use std::collections::BTreeMap;
use std::mem;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use claim::Titles;
use connection::{Destination, Query};
use futures_util::future::join_all;
use host::{Host, HostKind};
use kit::wake::until;
use plugins_api::config::Config;
use plugins_api::{
    Action, Check, Context, Depth, Reach, RemoteUsage, Report, Source, SourcePlugin, UsageQuestion,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::time::Instant;

const NAME: &str = "ssh";
const PEER_LIST_AGE: Duration = Duration::from_secs(60);

inventory::submit! {
    SourcePlugin::new(NAME, "Sessions on the hosts of `remote`", create)
        .settings::<Settings>()
        .reach(Reach::Remote)
        .when(wanted)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let Settings { command } = context.config().section(NAME)?;
    ensure!(!command.is_empty(), "plugins.ssh.command is empty");
    Ok(Box::new(Ssh {
        context: context.clone(),
        command,
        hosts: BTreeMap::new(),
        peers: None,
        host_changed: Rc::default(),
    }))
}

fn wanted(context: &Context) -> bool {
    let remote = &context.config().remote;
    remote.tailscale || !remote.hosts.is_empty()
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The SSH client, with any options of your own.
    command: Vec<String>,
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            command: vec!["ssh".into()],
        }
    }
}

struct Ssh {
    context: Context,
    command: Vec<String>,
    /// By lower-case name.
    hosts: BTreeMap<String, Host>,
    /// `None` while `remote.tailscale` is off.
    peers: Option<PeerList>,
    host_changed: Rc<Notify>,
}

struct PeerList {
    names: Result<Vec<String>>,
    expires_at: Instant,
}

struct WantedHost {
    name: String,
    kind: HostKind,
}

impl Ssh {
    async fn refresh_peers(&mut self, config: &Config) {
        let is_fresh = |peers: &PeerList| Instant::now() < peers.expires_at;
        if !config.remote.tailscale {
            self.peers = None;
        } else if !self.peers.as_ref().is_some_and(is_fresh) {
            self.peers = Some(PeerList {
                expires_at: Instant::now() + PEER_LIST_AGE,
                names: tailscale::peers().await,
            });
        }
    }

    /// The user's hosts, and then the peers that are not among them.
    fn wanted_hosts(&self, config: &Config, problems: &mut Vec<Check>) -> Vec<WantedHost> {
        let named = || config.remote.hosts.iter().map(|entry| &entry.host);
        let mut wanted: Vec<_> = named()
            .map(|name| WantedHost {
                name: name.clone(),
                kind: HostKind::Named,
            })
            .collect();
        match self.peers.as_ref().map(|peers| &peers.names) {
            Some(Ok(peers)) => {
                for peer in peers {
                    if !named().any(|name| without_user(name).eq_ignore_ascii_case(peer)) {
                        wanted.push(WantedHost {
                            name: peer.clone(),
                            kind: HostKind::TailnetPeer,
                        });
                    }
                }
            }
            Some(Err(error)) => problems.push(Check::warning(
                format!("{error:#}"),
                "start Tailscale, or set remote.tailscale to false",
            )),
            None => {}
        }
        wanted
    }

    /// A connection is kept for as long as its host is wanted and its query is the same.
    fn update_hosts(&mut self, config: &Config, problems: &mut Vec<Check>) {
        let mut before = mem::take(&mut self.hosts);
        for WantedHost { name, kind } in self.wanted_hosts(config, problems) {
            let destination = match Destination::new(&self.command, &name) {
                Ok(destination) => destination,
                Err(error) => {
                    problems.push(Check::fault(
                        error.to_string(),
                        "correct it in remote.hosts",
                    ));
                    continue;
                }
            };
            let key = name.to_lowercase();
            if self.hosts.contains_key(&key) {
                continue;
            }
            let query = self.query_for(&name, config);
            let host = match before.remove(&key) {
                Some(host) if host.query == query => host,
                _ => Host::connect(destination, kind, query, self.host_changed.clone()),
            };
            self.hosts.insert(key, host);
        }
    }

    fn query_for(&self, host: &str, config: &Config) -> Query {
        let remote = &config.remote;
        Query {
            details: self.context.depth == Depth::Whole,
            titles: if remote.titles {
                Titles::Shown
            } else {
                Titles::Dropped
            },
            rules: remote
                .publishes(host)
                .then(|| config.privacy.projects.clone()),
        }
    }
}

fn without_user(host: &str) -> &str {
    host.rsplit('@').next().unwrap_or(host)
}

#[async_trait(?Send)]
impl Source for Ssh {
    async fn read(&mut self) -> Result<Report> {
        let config = self.context.config();
        let mut report = Report::default();
        self.refresh_peers(&config).await;
        self.update_hosts(&config, &mut report.problems);
        for host in self.hosts.values() {
            host.add_to(&mut report);
        }
        Ok(report)
    }

    async fn changed(&mut self) -> Result<()> {
        let next_listing = self.peers.as_ref().map(|peers| peers.expires_at);
        let first_answers = self.hosts.values().filter_map(Host::awaited_until);
        tokio::select! {
            () = self.host_changed.notified() => {}
            () = until(first_answers.chain(next_listing).min()) => {}
        }
        Ok(())
    }

    async fn act(&mut self, action: &Action) -> Result<String> {
        let host = action.session.host.as_deref().unwrap_or_default();
        Destination::new(&self.command, host)?
            .focus(&action.session.id)
            .await
    }

    async fn remote_usage(&mut self, question: &UsageQuestion) -> Vec<RemoteUsage> {
        let config = self.context.config();
        let mut hosts: Vec<&str> = config
            .remote
            .hosts
            .iter()
            .map(|known| known.host.as_str())
            .collect();
        hosts.sort_by_key(|host| host.to_lowercase());
        hosts.dedup_by_key(|host| host.to_lowercase());
        let ask = async |host: &str| Destination::new(&self.command, host)?.usage(question).await;
        join_all(hosts.into_iter().map(async |host| RemoteUsage {
            host: host.into(),
            output: ask(host).await,
        }))
        .await
    }

    async fn check(&mut self, _: &Report) -> Vec<Check> {
        self.hosts.values().filter_map(Host::check).collect()
    }
}
