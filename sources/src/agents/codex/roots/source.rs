//! Reads the sessions of the Codex homes that a root finds.

use std::collections::BTreeSet;
use std::mem;
use std::path::Path;

use anyhow::Result;
use async_trait::async_trait;
use kit::process::Table;
use kit::wake::{Changes, Interest, Waker};
use kit::{label, text};
use plugins_api::{Action, AgentId, Check, Claim, Context, Depth, History, Report, Source, Timing};

use crate::agents::codex;
use crate::agents::codex::rollout::{Home, Location, VERIFIED_ROLLOUTS, Watching, locks};
use crate::engine::{focus, preview, urgency};

#[async_trait(?Send)]
pub trait Root {
    /// The homes that may be visited now. Asked again before every poll.
    async fn locations(&mut self) -> Result<Vec<Location>>;

    /// Why the last answer may lack homes.
    fn problem(&self) -> Option<Check> {
        None
    }
}

/// A root that is always the same one home.
#[async_trait(?Send)]
impl Root for Location {
    async fn locations(&mut self) -> Result<Vec<Location>> {
        Ok(vec![self.clone()])
    }
}

pub struct RolloutSource {
    root: Box<dyn Root>,
    timing: Timing,
    depth: Depth,
    homes: Vec<Home>,
    waker: Waker,
    changes: Changes,
    partial: bool,
}

impl RolloutSource {
    pub fn create(context: &Context, root: impl Root + 'static) -> Result<Box<dyn Source>> {
        let ours = |path: &Path| {
            path.iter()
                .any(|part| part == "sessions" || part == locks::FOLDER)
        };
        Ok(Box::new(Self {
            root: Box::new(root),
            timing: context.timing,
            depth: context.depth,
            homes: Vec::new(),
            waker: Waker::new(context.timing, Interest::Appends, ours),
            changes: Changes {
                due: true,
                ..Changes::default()
            },
            partial: false,
        }))
    }

    async fn locate(&mut self) -> Result<()> {
        let locations = self.root.locations().await?;
        self.homes.retain(|home| locations.contains(&home.location));
        for location in &locations {
            if !self.homes.iter().any(|home| home.location == *location) {
                self.homes
                    .push(Home::new(location.clone(), self.timing, self.depth));
            }
        }
        let local = || {
            locations
                .iter()
                .filter(|location| location.foreign_home.is_none())
        };
        let lock_folders = local()
            .map(|location| location.codex_home.join(locks::FOLDER))
            .collect();
        self.waker
            .watch(lock_folders, local().map(Location::sessions).collect());
        let local_homes = self
            .homes
            .iter()
            .filter(|home| home.location.foreign_home.is_none());
        self.waker
            .expect_files_in(local_homes.flat_map(Home::current_folders).collect());
        self.waker.also_poll(
            locations
                .iter()
                .any(|location| location.foreign_home.is_some()),
        );
        Ok(())
    }

    /// Tells the waker where the next change is likely.
    fn follow(&mut self) {
        // From Windows, a look at a distribution that has stopped since it was listed would start it again.
        let may_be_polled = |home: &&Home| !cfg!(windows) || home.location.foreign_home.is_none();
        let files = self.homes.iter().filter(may_be_polled);
        self.waker
            .follow(urgency::in_order(files.flat_map(Home::live_files)));
        self.waker
            .watch_exits(self.homes.iter().flat_map(Home::writers));
    }

    /// Notes on versions and line types that we do not know.
    fn format_checks(&self) -> Vec<Check> {
        let mut checks = Vec::new();
        let rollouts = || self.homes.iter().flat_map(Home::rollouts);
        let versions: BTreeSet<_> = rollouts()
            .filter_map(|rollout| rollout.header.as_ref()?.cli_version.as_deref())
            .collect();
        for version in versions
            .into_iter()
            .filter(|version| !VERIFIED_ROLLOUTS.contains(version))
        {
            checks.push(Check::info(format!(
                "rollouts of Codex {} are read, but that version is unverified",
                text::name(version)
            )));
        }
        let unknown: BTreeSet<_> = rollouts()
            .flat_map(|rollout| &rollout.unknown_types)
            .map(String::as_str)
            .collect();
        if !unknown.is_empty() {
            checks.push(Check::info(format!(
                "ignoring unknown line types: {}",
                Vec::from_iter(unknown).join(", ")
            )));
        }
        checks
    }
}

#[async_trait(?Send)]
impl Source for RolloutSource {
    async fn read(&mut self) -> Result<Report> {
        let changes = mem::take(&mut self.changes);
        if changes.due || changes.polled {
            self.locate().await?;
        }
        let mut report = Report::default();
        report.problems.extend(self.root.problem());
        for home in &mut self.homes {
            let watching = if self.waker.polling() || home.location.foreign_home.is_some() {
                Watching::Polling
            } else {
                Watching::Events
            };
            home.read(&changes, watching, &mut report);
        }
        report.problems.extend(self.waker.problem());
        self.partial = report.partial;
        Ok(report)
    }

    async fn changed(&mut self) -> Result<()> {
        if !self.partial {
            self.follow();
            self.changes = self.waker.wait().await;
        }
        Ok(())
    }

    async fn act(&mut self, action: &Action) -> Result<String> {
        focus::act(action, &mut Table::new(None)).await
    }

    fn preview(&mut self, claim: &Claim) -> Result<String> {
        let rollout = claim.transcript.as_deref().unwrap_or_default();
        preview::of_lines(Path::new(rollout), codex::passages::of)
    }

    async fn history(&mut self) -> Result<Vec<(AgentId, History)>> {
        let locations = self.root.locations().await?;
        Ok(locations
            .iter()
            .map(|location| (codex::ID, location.history()))
            .collect())
    }

    async fn check(&mut self, report: &Report) -> Vec<Check> {
        let mut checks = Vec::new();
        for home in &self.homes {
            let sessions = home.location.sessions();
            let shown = sessions.display();
            if sessions.read_dir().is_ok() {
                let recent = label::count(home.rollouts().count() as u64, "recent rollout");
                checks.push(Check::ok(format!("{shown}: {recent}")));
            } else if report.problems.is_empty() {
                checks.push(Check::info(format!(
                    "no sessions yet in {shown}; if you use Codex, give it a first prompt or set CODEX_HOME"
                )));
            }
        }
        checks.extend(self.format_checks());
        checks
    }
}
