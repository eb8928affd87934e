//! Sessions on other hosts, through the user's own `ssh` and its config: one long-lived connection a host.

mod connection;
mod reply;
mod tailscale;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::rc::Rc;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use connection::{Destination, Question};
use futures_util::future::join_all;
use kit::wake::until;
use kit::{label, text};
use plugins_api::{
    Action, Check, Claim, Context, Depth, Level, Reach, RemoteUsage, Report, Source, SourcePlugin,
    UsageQuestion,
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::sync::Notify;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep};

const NAME: &str = "ssh";
const FIRST_BACKOFF: Duration = Duration::from_secs(1);
const LONGEST_BACKOFF: Duration = Duration::from_secs(30);
/// Most peers of a tailnet run no agent, and should seldom be bothered.
const LONGEST_PEER_BACKOFF: Duration = Duration::from_secs(900);
const PEER_LIST_AGE: Duration = Duration::from_secs(60);
/// How long a one-shot command waits for a host's first answer.
const FIRST_ANSWER: Duration = Duration::from_secs(5);

inventory::submit! {
    SourcePlugin::new(NAME, "Sessions on the hosts of `remote`", |context| {
        let Settings { command } = context.config().section(NAME)?;
        anyhow::ensure!(!command.is_empty(), "plugins.ssh.command is empty");
        Ok(Box::new(Ssh { context: context.clone(), command, hosts: BTreeMap::new(), peers: None, bell: Rc::default() }))
    })
    .settings::<Settings>()
    .reach(Reach::Remote)
    .when(|context| context.config().remote.tailscale || !context.config().remote.hosts.is_empty())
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

type Answer = Result<Vec<Claim>, String>;

struct Host {
    name: String,
    /// Found on the tailnet, not named by the user.
    discovered: bool,
    question: Question,
    /// `None` until it has answered or failed. A failed host has no rows.
    state: Rc<RefCell<Option<Answer>>>,
    patience: Instant,
    /// Dropping it ends the connection.
    _task: JoinSet<()>,
}

impl Host {
    fn cannot_check_rules(&self, claims: &[Claim]) -> Option<Check> {
        let has_rules = self
            .question
            .rules
            .as_ref()
            .is_some_and(|rules| !rules.is_empty());
        (has_rules && claims.iter().any(|claim| claim.verdict.is_none())).then(|| {
            Check::warning(
                format!(
                    "{}: it cannot check your folder rules, so its sessions are private",
                    self.name
                ),
                "install this version of codex-discord-presence there",
            )
        })
    }
}

struct Ssh {
    context: Context,
    command: Vec<String>,
    /// By lower-case name.
    hosts: BTreeMap<String, Host>,
    peers: Option<(Instant, Result<Vec<String>, String>)>,
    bell: Rc<Notify>,
}

impl Ssh {
    fn follow(&self, destination: Destination, discovered: bool, question: Question) -> Host {
        let (state, bell, mut task) = (
            Rc::new(RefCell::new(None)),
            self.bell.clone(),
            JoinSet::new(),
        );
        let (name, shared) = (destination.host.clone(), state.clone());
        let asked = question.clone();
        task.spawn_local(async move {
            let longest = if discovered {
                LONGEST_PEER_BACKOFF
            } else {
                LONGEST_BACKOFF
            };
            let mut backoff = FIRST_BACKOFF;
            loop {
                let began = Instant::now();
                let error = destination.stream(&asked, |claims| {
                    shared.replace(Some(Ok(claims)));
                    bell.notify_one();
                });
                let error = format!("{:#}", error.await);
                let had_answered = matches!(shared.replace(Some(Err(error))), Some(Ok(_)));
                bell.notify_one();
                backoff = if had_answered && began.elapsed() > LONGEST_BACKOFF {
                    FIRST_BACKOFF
                } else {
                    backoff
                };
                sleep(backoff).await;
                backoff = (backoff * 2).min(longest);
            }
        });
        Host {
            name,
            discovered,
            question,
            state,
            patience: Instant::now() + FIRST_ANSWER,
            _task: task,
        }
    }

    fn awaited(&self) -> impl Iterator<Item = Instant> {
        self.hosts
            .values()
            .filter(|host| host.state.borrow().is_none() && Instant::now() < host.patience)
            .map(|host| host.patience)
    }
}

#[async_trait(?Send)]
impl Source for Ssh {
    async fn read(&mut self) -> Result<Report> {
        let config = self.context.config();
        let remote = &config.remote;
        self.peers
            .take_if(|(listed, _)| !remote.tailscale || listed.elapsed() >= PEER_LIST_AGE);
        if remote.tailscale && self.peers.is_none() {
            self.peers = Some((
                Instant::now(),
                tailscale::peers()
                    .await
                    .map_err(|error| format!("{error:#}")),
            ));
        }
        let mut report = Report::default();
        let peers = self
            .peers
            .as_ref()
            .map_or(Ok(Vec::new()), |(_, peers)| peers.clone())
            .unwrap_or_else(|error| {
                report.problems.push(Check::warning(
                    error,
                    "start Tailscale, or set remote.tailscale to false",
                ));
                Vec::new()
            });
        let is_named = |peer: &String| {
            remote.hosts.iter().any(|own| {
                own.host
                    .rsplit('@')
                    .next()
                    .is_some_and(|name| name.eq_ignore_ascii_case(peer))
            })
        };
        let wanted = remote.hosts.iter().map(|own| (&own.host, false)).chain(
            peers
                .iter()
                .filter(|peer| !is_named(peer))
                .map(|peer| (peer, true)),
        );

        let mut before = std::mem::take(&mut self.hosts);
        for (name, discovered) in wanted {
            let key = name.to_lowercase();
            let question = Question {
                details: self.context.depth == Depth::Whole,
                titles: remote.titles,
                rules: remote
                    .publishes(name)
                    .then(|| config.privacy.projects.clone()),
            };
            match Destination::new(&self.command, name) {
                Err(error) => report.problems.push(Check::fault(
                    error.to_string(),
                    "correct it in remote.hosts",
                )),
                Ok(_) if self.hosts.contains_key(&key) => {}
                Ok(destination) => {
                    let kept = before.remove(&key).filter(|host| host.question == question);
                    let host =
                        kept.unwrap_or_else(|| self.follow(destination, discovered, question));
                    self.hosts.insert(key, host);
                }
            }
        }
        for host in self.hosts.values() {
            let error = match &*host.state.borrow() {
                Some(Ok(claims)) => {
                    report.sessions.extend(claims.iter().cloned());
                    report.problems.extend(host.cannot_check_rules(claims));
                    continue;
                }
                None if Instant::now() < host.patience => continue,
                None => "no answer yet".into(),
                Some(Err(error)) => text::line(error),
            };
            let fix = format!(
                "check that `ssh {} codex-discord-presence sessions` works without a prompt",
                host.name
            );
            let check = Check::warning(format!("{}: {error}", host.name), fix);
            report.problems.push(if host.discovered {
                Check {
                    level: Level::Info,
                    ..check
                }
            } else {
                check
            });
        }
        Ok(Report {
            partial: self.awaited().next().is_some(),
            ..report
        })
    }

    async fn changed(&mut self) -> Result<()> {
        let next_listing = self
            .peers
            .as_ref()
            .map(|(listed, _)| *listed + PEER_LIST_AGE);
        tokio::select! { () = self.bell.notified() => {}, () = until(self.awaited().chain(next_listing).min()) => {} }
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
        let answering = self.hosts.values().filter_map(|host| {
            Some((
                &host.name,
                host.state.borrow().as_ref()?.as_ref().ok()?.len(),
            ))
        });
        answering
            .map(|(name, rows)| {
                Check::ok(format!("{name}: {}", label::count(rows as u64, "session")))
            })
            .collect()
    }
}
