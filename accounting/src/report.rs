//! A question about usage, and its answer.

use std::collections::{BTreeMap, HashSet};
use std::ops::AddAssign;

use jiff::civil::Date;
use plugins_api::{AgentId, Tokens, round_usd};
use serde::{Deserialize, Serialize};

use crate::Period;
use crate::store::LogId;

/// What rows can be told apart by.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Key {
    Day,
    Week,
    Month,
    #[value(alias = "provider")]
    Agent,
    Project,
    Model,
    Session,
}

impl Key {
    /// As JSON and CSV name it.
    pub fn field(self) -> &'static str {
        match self {
            Self::Day => "day",
            Self::Week => "week",
            Self::Month => "month",
            Self::Agent => "provider",
            Self::Project => "project",
            Self::Model => "model",
            Self::Session => "session",
        }
    }

    pub fn is_time(self) -> bool {
        matches!(self, Self::Day | Self::Week | Self::Month)
    }
}

pub struct Query {
    pub keys: Vec<Key>,
    pub period: Period,
    pub agent: Option<AgentId>,
    pub project: Option<String>,
}

/// All that some usage can be grouped by.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize)]
#[serde(default)]
pub struct Group {
    pub day: Option<Date>,
    pub provider: Option<AgentId>,
    pub project: Option<String>,
    pub model: Option<String>,
    pub session: Option<String>,
}

impl Query {
    pub fn selects(&self, group: &Group) -> bool {
        let is_project = |wanted: &String| {
            group
                .project
                .as_ref()
                .is_some_and(|own| own.to_lowercase() == wanted.to_lowercase())
        };
        (self.agent.is_none() || self.agent == group.provider)
            && self.project.as_ref().is_none_or(is_project)
    }

    /// Whether groups must be told apart by `key`, to make rows or to be selected.
    pub fn needs(&self, key: Key) -> bool {
        match key {
            Key::Day => self.keys.iter().any(|key| key.is_time()),
            Key::Agent if self.agent.is_some() => true,
            Key::Project if self.project.is_some() => true,
            _ => self.keys.contains(&key),
        }
    }

    fn labels(&self, group: &Group) -> Vec<Option<String>> {
        let day = |format| group.day.map(|day| day.strftime(format).to_string());
        let label = |key: &Key| match key {
            Key::Day => day("%Y-%m-%d"),
            Key::Week => day("%G-W%V"),
            Key::Month => day("%Y-%m"),
            Key::Agent => group.provider.as_ref().map(AgentId::to_string),
            Key::Project => group.project.clone(),
            Key::Model => group.model.clone(),
            Key::Session => group.session.clone(),
        };
        self.keys.iter().map(label).collect()
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Amount {
    pub tokens: Tokens,
    /// `None` if none of it has a price.
    pub cost_usd: Option<f64>,
    /// Some of it has no price, or could not be read.
    pub cost_partial: bool,
}

impl AddAssign for Amount {
    fn add_assign(&mut self, more: Self) {
        self.tokens += more.tokens;
        self.cost_usd = self
            .cost_usd
            .into_iter()
            .chain(more.cost_usd)
            .reduce(|sum, more| round_usd(sum + more));
        self.cost_partial |= more.cost_partial;
    }
}

pub struct Row<'a> {
    /// One for each key of the query; `None` where it is not known.
    pub labels: &'a [Option<String>],
    pub amount: Amount,
}

/// What a report lacks.
#[derive(Default)]
pub struct Gaps {
    /// Why totals are partial.
    pub missing: Vec<String>,
    /// The logs that have lost lines.
    pub damaged: HashSet<LogId>,
    /// What the user should know, although the figures are whole.
    pub warnings: Vec<String>,
}

#[derive(Default)]
pub struct Report {
    rows: BTreeMap<Vec<Option<String>>, Amount>,
    /// Why the total is partial, besides responses without a price.
    pub missing: Vec<String>,
    pub warnings: Vec<String>,
}

impl Report {
    pub fn add(&mut self, query: &Query, group: &Group, amount: Amount) {
        if query.selects(group) {
            *self.rows.entry(query.labels(group)).or_default() += amount;
        }
    }

    /// By their labels if a key is a time, and otherwise the dearest first.
    pub fn rows(&self, query: &Query) -> Vec<Row<'_>> {
        let mut rows: Vec<_> = self
            .rows
            .iter()
            .map(|(labels, &amount)| Row { labels, amount })
            .collect();
        if !query.keys.iter().any(|key| key.is_time()) {
            let cost = |row: &Row<'_>| row.amount.cost_usd.unwrap_or(0.0);
            rows.sort_by(|a, b| {
                cost(b)
                    .total_cmp(&cost(a))
                    .then(b.amount.tokens.total.cmp(&a.amount.tokens.total))
            });
        }
        rows
    }

    pub fn total(&self) -> Amount {
        let mut total = Amount {
            cost_partial: !self.missing.is_empty(),
            ..Amount::default()
        };
        self.rows.values().for_each(|&amount| total += amount);
        if total.tokens.total == 0 {
            total.cost_usd = Some(0.0);
        }
        total
    }
}
