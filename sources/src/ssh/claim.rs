//! Turns a host's row into a claim, and trusts nothing in it.

use jiff::{SignedDuration, Timestamp};
use kit::compat::wire::Row;
use kit::text;
use plugins_api::{
    ActionKind, Attention, Bucket, Claim, Ending, Failure, Folder, Kind, Ledger, Liveness,
    ModelUsage, Process, Progress, Response, Tier, Witness,
};

use crate::engine::session::clean_title;

/// A smaller difference is the time that the greeting took to arrive.
const LEAST_SKEW: SignedDuration = SignedDuration::from_secs(3);
const MOST_ALIASES: usize = 8;
const MOST_MODELS: usize = 64;

/// What becomes of sessions' titles and the paths of their transcripts.
#[derive(Clone, Copy, PartialEq)]
pub enum Titles {
    Shown,
    Dropped,
}

/// The host that rows come from.
pub struct Origin {
    pub host: String,
    titles: Titles,
    /// What to add to the host's times.
    skew: SignedDuration,
    home: Option<String>,
}

impl Origin {
    pub fn new(host: &str, titles: Titles) -> Self {
        Self {
            host: host.into(),
            titles,
            skew: SignedDuration::ZERO,
            home: None,
        }
    }

    /// A greeting holds the host's clock in seconds, and its home folder.
    pub fn read_greeting(&mut self, greeting: &str) {
        let (clock, home) = greeting.split_once(' ').unwrap_or((greeting, ""));
        let clock = clock
            .parse()
            .ok()
            .and_then(|seconds| Timestamp::from_second(seconds).ok());
        self.skew = clock
            .map(|clock| Timestamp::now().duration_since(clock))
            .filter(|skew| skew.abs() >= LEAST_SKEW)
            .unwrap_or_default();
        self.home = Some(text::line(home)).filter(|home| !home.is_empty());
    }

    pub fn claim(&self, row: Row) -> Option<Claim> {
        let id = text::name(&row.id);
        if id.is_empty() {
            log::debug!("ssh: {}: a row is not listed: it has no id", self.host);
            return None;
        }
        let more = &row.more;
        let mut claim = Claim {
            id,
            provider: row.agent(),
            host: Some(self.host.clone()),
            offers: vec![ActionKind::Focus],
            surface: row.surface(),
            folder: self.folder(&row),
            model: name(more.model.as_deref()),
            effort: name(more.effort.as_deref()),
            fast: more.fast,
            started_at: self.local_time(more.started_at),
            last_activity: self.local_time(more.last_activity_at),
            liveness: Liveness::Live,
            process: more.pid.map_or(Process::Elsewhere, Process::Terminal),
            tmux: name(more.tmux.as_deref()),
            progress: vec![self.progress(&row)],
            subagents: more.subagents.unwrap_or(0),
            usage: more.models.as_deref().map(ledger),
            context: more.context,
            verdict: row.more.verdict,
            ..Claim::default()
        };
        if self.titles == Titles::Shown {
            claim.title = row.more.session_name.as_deref().and_then(clean_title);
            claim.transcript = row.more.transcript_path.as_deref().map(text::line);
        }
        Some(claim)
    }

    fn local_time(&self, time: Option<Timestamp>) -> Option<Timestamp> {
        time?.checked_add(self.skew).ok()
    }

    fn progress(&self, row: &Row) -> Progress {
        let more = &row.more;
        let mut activity = row.activity();
        activity.target = name(activity.target.as_deref());
        let asking = more.needs_you == Some(true) && activity.kind != Kind::Approval;
        if asking {
            activity = Kind::Waiting.into();
        }
        let since = [more.activity_since, more.last_activity_at, more.started_at]
            .into_iter()
            .find_map(|time| self.local_time(time))
            .unwrap_or_default();
        let ending = match more.attention {
            _ if asking || activity.kind != Kind::Waiting => None,
            Some(Attention::Done) => Some(Ending::Finished),
            Some(Attention::Failed) => Some(Ending::Failed(more.failure.unwrap_or(Failure::Error))),
            _ => None,
        };
        Progress {
            asking,
            ending,
            ..Progress::new(Witness::Files, activity, since)
        }
    }

    fn folder(&self, row: &Row) -> Option<Folder> {
        let folder = match &row.more.folder {
            Some(folder) => folder.clone(),
            None => Folder {
                path: row.more.cwd.clone()?,
                ..Folder::default()
            },
        };
        let aliases = folder.aliases.iter().take(MOST_ALIASES);
        Some(Folder {
            path: text::line(&folder.path),
            aliases: aliases.map(|alias| text::line(alias)).collect(),
            home: self.home.clone(),
            branch: name(folder.branch.as_deref()),
            repository: folder.repository.as_deref().map(text::line),
            checkout: folder.checkout.as_deref().map(text::line),
            ..folder
        })
    }
}

fn name(text: Option<&str>) -> Option<String> {
    text.map(text::name).filter(|name| !name.is_empty())
}

/// The host has priced its responses, and their sums cannot be priced again.
fn ledger(models: &[ModelUsage]) -> Ledger {
    let bucket = |usage: &ModelUsage| Bucket {
        model: name(usage.model.as_deref()),
        sum: Response {
            tier: Tier::Other,
            tokens: usage.tokens,
            recorded: usage.cost,
            ..Response::default()
        },
        ..Bucket::default()
    };
    Ledger(models.iter().take(MOST_MODELS).map(bucket).collect())
}
