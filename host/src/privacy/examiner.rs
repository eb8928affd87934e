//! Compares a source's claims with the folder rules and the disk.
//!
//! It runs on that source's thread, between the read and the report. So the host never hears of a folder before
//! the symlinks that may lead to it have been looked at, and a disk that hangs costs that source alone.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use kit::folder::{Names, without_symlinks};
use plugins_api::config::FolderRule;
use plugins_api::{Activity, Claim, Folder, Mounts, Report, Verdict};

use super::credentials::holds_credentials;
use super::path::ComparablePath;
use super::rule::{Area, Rule, digest_of};

/// Under one tick, so that each tick looks anew.
const FINDINGS_AGE: Duration = Duration::from_secs(9);

/// A system whose disk we can reach: its user's home as written there, and its mounts.
#[derive(Clone, PartialEq, Eq, Hash)]
struct System {
    home: String,
    mounts: Mounts,
}

/// What is known of one path.
#[derive(Clone, Default)]
struct Finding {
    rules: Vec<FolderRule>,
    is_folder: bool,
    /// All of its names are known.
    is_complete: bool,
    has_private_name: bool,
}

pub struct Examiner {
    home: String,
    rules: Vec<Rule>,
    digest: u64,
    findings: HashMap<(System, String), Finding>,
    findings_since: Instant,
    /// For each rule, where its symlinks lead. Looked up at most once a report, when a path is new.
    real_areas: HashMap<System, Vec<Vec<Area>>>,
}

impl Examiner {
    pub fn new(home: &Path) -> Self {
        Self {
            home: home.to_string_lossy().into_owned(),
            rules: Vec::new(),
            digest: digest_of(&[]),
            findings: HashMap::new(),
            findings_since: Instant::now(),
            real_areas: HashMap::new(),
        }
    }

    fn adopt(&mut self, rules: &[FolderRule]) {
        let digest = digest_of(rules);
        if digest != self.digest || self.findings_since.elapsed() > FINDINGS_AGE {
            self.findings.clear();
            self.findings_since = Instant::now();
        }
        if digest != self.digest {
            self.rules = rules.iter().map(Rule::new).collect();
            self.digest = digest;
        }
    }

    /// Those of `rules` that cover a folder of this system.
    pub fn rules_for(&mut self, folder: &str, rules: &[FolderRule]) -> Vec<FolderRule> {
        self.adopt(rules);
        self.finding(folder, &self.own_system()).rules
    }

    /// Whether a folder of this system exists, and so does any repository that it is a worktree of.
    pub fn is_traced(&mut self, folder: &str) -> bool {
        let finding = self.finding(folder, &self.own_system());
        finding.is_folder && finding.is_complete
    }

    fn own_system(&self) -> System {
        System {
            home: self.home.clone(),
            mounts: Mounts::default(),
        }
    }

    /// Gives a verdict to each claim that has a folder.
    pub fn examine(&mut self, report: &mut Report, rules: &[FolderRule]) {
        self.adopt(rules);
        for claim in &mut report.sessions {
            let verdict = claim.folder.as_ref().map(|folder| match claim.host {
                Some(_) => self.remote_verdict(claim, folder),
                None => self.local_verdict(claim, folder),
            });
            claim.verdict = verdict.map(|verdict| Verdict {
                rules_digest: self.digest,
                ..verdict
            });
        }
        self.real_areas.clear();
    }

    /// The host's own verdict, if it gave one, and what the names tell without its disk.
    fn remote_verdict(&self, claim: &Claim, folder: &Folder) -> Verdict {
        let mut verdict = claim.verdict.clone().unwrap_or_default();
        let names = folder
            .aliases
            .iter()
            .chain([&folder.path])
            .flat_map(|name| ComparablePath::meanings(name));
        let names: Vec<_> = names.collect();
        let homes: Vec<_> = folder
            .home
            .iter()
            .map(|home| ComparablePath::new(home))
            .collect();
        let covering = self
            .rules
            .iter()
            .filter(|rule| names.iter().any(|name| rule.covers(name, &homes)));
        verdict
            .rules
            .extend(covering.map(|rule| rule.setting.clone()));
        verdict
    }

    fn local_verdict(&mut self, claim: &Claim, folder: &Folder) -> Verdict {
        let home = folder.home.clone().unwrap_or_else(|| self.home.clone());
        let system = System {
            home,
            mounts: folder.mounts.clone(),
        };
        let mut verdict = Verdict::default();
        let activities = claim.progress.iter().map(|progress| &progress.activity);
        for activity in activities.chain(claim.recent.first().map(|step| &step.activity)) {
            if self.may_name(activity, folder, &system) {
                verdict.public_files.extend(activity.target.clone());
            }
        }
        if self.rules.is_empty() {
            return Verdict {
                is_certain: true,
                ..verdict
            };
        }
        let own = self.finding(&folder.path, &system);
        verdict.is_certain = own.is_folder && own.is_complete;
        verdict.is_pending = claim.is_skimmed;
        for path in claim
            .visited
            .iter()
            .chain(&folder.aliases)
            .chain([&folder.path])
        {
            for rule in self.finding(path, &system).rules {
                if !verdict.rules.contains(&rule) {
                    verdict.rules.push(rule);
                }
            }
        }
        for subagent in &claim.subagents_elsewhere {
            if !subagent
                .visited
                .iter()
                .all(|path| self.is_free_of_rules(path, folder, &system))
            {
                verdict.withheld.subagents += 1;
                verdict.withheld_usage.absorb(&subagent.usage);
            }
        }
        verdict
    }

    /// A subagent's worktree is removed when it is done. One inside the session's own folder is still known.
    fn is_free_of_rules(&mut self, path: &str, session: &Folder, system: &System) -> bool {
        let finding = self.finding(path, system);
        let is_inside = ComparablePath::new(path)
            .below(&ComparablePath::new(&session.path))
            .is_some();
        finding.rules.is_empty() && finding.is_complete && (finding.is_folder || is_inside)
    }

    fn may_name(&mut self, activity: &Activity, session: &Folder, system: &System) -> bool {
        if activity.path.is_none() {
            return false;
        }
        let written = activity
            .clone()
            .in_folder(&session.path)
            .path
            .unwrap_or_default();
        let path = match written.strip_prefix('~') {
            Some(rest) if rest.starts_with(['/', '\\']) => format!("{}{rest}", system.home),
            // Another user's home.
            Some(_) => return false,
            None => written,
        };
        let finding = self.finding(&path, system);
        let is_free = self.rules.is_empty() || finding.rules.is_empty() && finding.is_complete;
        is_free && !finding.is_folder && !finding.has_private_name
    }

    fn finding(&mut self, path: &str, system: &System) -> Finding {
        let key = (system.clone(), path.to_owned());
        if let Some(known) = self.findings.get(&key) {
            return known.clone();
        }
        let finding = self.look_at(path, system);
        self.findings.insert(key, finding.clone());
        finding
    }

    fn look_at(&mut self, path: &str, system: &System) -> Finding {
        let reached = system.mounts.reach(path);
        let on_disk = match &reached {
            None => Names {
                all: Vec::new(),
                is_incomplete: true,
            },
            // Without rules, repositories do not matter.
            Some(reached) if self.rules.is_empty() => Names {
                all: vec![without_symlinks(reached)],
                is_incomplete: false,
            },
            Some(reached) => Names::of(reached, &system.mounts),
        };
        let mut names = ComparablePath::meanings(path);
        names.extend(
            on_disk
                .all
                .iter()
                .map(|name| ComparablePath::new(&name.to_string_lossy())),
        );
        let is_private = |name: &ComparablePath| holds_credentials(name) || is_an_agents_note(name);
        Finding {
            rules: self.rules_covering(&names, system),
            is_folder: reached.is_some_and(|reached| reached.is_dir()),
            is_complete: !on_disk.is_incomplete,
            has_private_name: names.iter().any(is_private),
        }
    }

    fn rules_covering(&mut self, names: &[ComparablePath], system: &System) -> Vec<FolderRule> {
        let own_system = self.own_system();
        let real_areas = self.real_areas.entry(system.clone()).or_insert_with(|| {
            let systems = if *system == own_system {
                vec![system]
            } else {
                vec![system, &own_system]
            };
            let of_rule = |rule: &Rule| {
                systems
                    .iter()
                    .flat_map(|on| rule.real_areas(&on.home, &on.mounts))
                    .collect()
            };
            self.rules.iter().map(of_rule).collect()
        });
        let homes = [&system.home, &self.home].map(|home| ComparablePath::new(home));
        let covering = self.rules.iter().zip(real_areas).filter(|(rule, areas)| {
            names
                .iter()
                .any(|name| rule.covers(name, &homes) || areas.iter().any(|area| area.covers(name)))
        });
        covering.map(|(rule, _)| rule.setting.clone()).collect()
    }
}

/// Claude Code names its plans after prompts, and keeps each project's memory outside the project.
fn is_an_agents_note(file: &ComparablePath) -> bool {
    let mut pairs = file.parts().zip(file.parts().skip(1));
    pairs
        .any(|(home, folder)| home.starts_with(".claude") && matches!(folder, "plans" | "projects"))
}
