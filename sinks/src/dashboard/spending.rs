//! What the last 30 days cost: when to have it counted, and the sums that the dashboard shows.

use std::collections::BTreeMap;
use std::iter::{self, Sum};
use std::ops::AddAssign;

use jiff::civil::Date;
use jiff::{SignedDuration, Timestamp};
use kit::{catalog, label, text};
use plugins_api::{Outcome, Session, Tokens};
use serde::Deserialize;

/// A count starts a process.
const BETWEEN_COUNTS: SignedDuration = SignedDuration::from_secs(60);
const UNKNOWN: &str = "unknown";

#[derive(Default)]
pub struct Spending {
    /// The last count that succeeded.
    pub report: Option<Report>,
    /// Why the last count failed, if it did.
    pub failure: Option<String>,
    is_counting: bool,
    last_count: Option<Count>,
}

/// How things stood when a count was asked for.
struct Count {
    at: Timestamp,
    day: Date,
    tokens: u64,
}

impl Spending {
    /// Whether to ask for a count now.
    pub fn ask(&mut self, sessions: &[Session], now: Timestamp, day: Date) -> bool {
        let local = sessions.iter().filter(|session| session.host.is_none());
        let totals = local.filter_map(|session| Some(session.tokens?.total));
        let tokens = totals.fold(0, u64::wrapping_add);
        let is_due = self.last_count.as_ref().is_none_or(|last| {
            let has_changed = last.tokens != tokens || last.day != day;
            has_changed && now.duration_since(last.at).abs() >= BETWEEN_COUNTS
        });
        if self.is_counting || !is_due {
            return false;
        }
        self.is_counting = true;
        self.last_count = Some(Count {
            at: now,
            day,
            tokens,
        });
        true
    }

    pub fn count_again(&mut self) {
        self.last_count = None;
    }

    pub fn receive(&mut self, outcome: Outcome) {
        self.is_counting = false;
        let parse = |json: String| serde_json::from_str(&json).map_err(|error| error.to_string());
        self.failure = None;
        match outcome.and_then(parse) {
            Ok(printed) => self.report = Some(Report::new(printed)),
            Err(why) => self.failure = Some(text::line(&why)),
        }
    }
}

/// What `usage --json` prints.
#[derive(Deserialize)]
struct Printed {
    rows: Vec<PrintedRow>,
    #[serde(default)]
    problems: Vec<String>,
}

#[derive(Deserialize)]
struct PrintedRow {
    day: Date,
    project: Option<String>,
    model: Option<String>,
    tokens: Tokens,
    cost_usd: Option<f64>,
    cost_partial: bool,
}

#[derive(Clone, Copy, Default)]
pub struct Amount {
    pub tokens: u64,
    pub usd: f64,
    /// Something has no price or could not be read, so `usd` is a lower bound.
    is_partial: bool,
}

impl Amount {
    pub fn cost(self) -> String {
        label::cost(self.usd, self.is_partial)
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Self) {
        self.tokens = self.tokens.saturating_add(more.tokens);
        self.usd += more.usd;
        self.is_partial |= more.is_partial;
    }
}

impl Sum for Amount {
    fn sum<I: Iterator<Item = Self>>(amounts: I) -> Self {
        let mut sum = Self::default();
        amounts.for_each(|amount| sum += amount);
        sum
    }
}

/// What the chart and the shares are of.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Measure {
    #[default]
    Cost,
    Tokens,
}

impl Measure {
    pub fn other(self) -> Self {
        match self {
            Self::Cost => Self::Tokens,
            Self::Tokens => Self::Cost,
        }
    }

    pub fn of(self, amount: Amount) -> f64 {
        match self {
            Self::Cost => amount.usd,
            Self::Tokens => amount.tokens as f64,
        }
    }

    pub fn label(self, amount: Amount) -> String {
        match self {
            Self::Cost => amount.cost(),
            Self::Tokens => label::tokens(amount.tokens),
        }
    }
}

/// What one project or model took.
pub struct Share {
    pub name: String,
    pub amount: Amount,
}

pub struct Project {
    pub total: Share,
    /// Dearest first.
    pub models: Vec<Share>,
    days: BTreeMap<Date, Amount>,
}

impl Project {
    fn new(name: &str, rows: &[&PrintedRow], problems: &[String]) -> Self {
        let mut days = BTreeMap::<_, Amount>::new();
        let mut models = BTreeMap::<_, Amount>::new();
        for row in rows {
            let amount = Amount {
                tokens: row.tokens.total,
                usd: row.cost_usd.unwrap_or(0.0),
                is_partial: row.cost_partial || row.cost_usd.is_none() || !problems.is_empty(),
            };
            let id = row.model.as_deref().unwrap_or(UNKNOWN);
            let model = catalog::model(id).map_or(id, |model| model.name);
            *days.entry(row.day).or_default() += amount;
            *models.entry(model).or_default() += amount;
        }
        let share = |(name, amount)| Share {
            name: text::name(name),
            amount,
        };
        let mut models: Vec<Share> = models.into_iter().map(share).collect();
        models.sort_by(|a, b| b.amount.usd.total_cmp(&a.amount.usd));
        Self {
            total: share((name, days.values().copied().sum())),
            models,
            days,
        }
    }

    pub fn on(&self, day: Date) -> Amount {
        self.days.get(&day).copied().unwrap_or_default()
    }
}

pub struct Report {
    /// First the sum of all projects, then each, dearest first.
    pub projects: Vec<Project>,
    /// What could not be read.
    pub problems: Vec<String>,
}

impl Report {
    fn new(printed: Printed) -> Self {
        let Printed { rows, problems } = printed;
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for row in &rows {
            let name = row.project.as_deref().unwrap_or(UNKNOWN);
            by_name.entry(name).or_default().push(row);
        }
        let all = Project::new("All projects", &Vec::from_iter(&rows), &problems);
        let each = by_name
            .iter()
            .map(|(name, rows)| Project::new(name, rows, &problems));
        let mut projects: Vec<Project> = iter::once(all).chain(each).collect();
        projects[1..].sort_by(|a, b| b.total.amount.usd.total_cmp(&a.total.amount.usd));
        Self { projects, problems }
    }

    pub fn all(&self) -> &Project {
        &self.projects[0]
    }
}
