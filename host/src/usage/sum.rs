//! Sums the store's responses, each once, and prices them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};

use anyhow::Result;
use jiff::civil::Date;
use plugins_api::{Context, Ledger};

use super::count::Gaps;
use super::record::{Quarter, Record};
use super::report::{Amount, Group, Key, Query, Report};
use super::store::{LogId, Store, StoredLog, StoredRow};
use crate::pricing;

pub fn report(context: &Context, store: &Store, query: &Query, gaps: Gaps) -> Result<Report> {
    report_where(context, store, query, gaps, &mut |_| true)
}

/// Leaves out the logs that `is_wanted` refuses.
pub fn report_where(
    context: &Context,
    store: &Store,
    query: &Query,
    gaps: Gaps,
    is_wanted: &mut dyn FnMut(&StoredLog) -> bool,
) -> Result<Report> {
    let mut summer = Summer {
        context,
        query,
        gaps: &gaps,
        groups: Groups {
            store,
            query,
            is_wanted,
            of_logs: HashMap::new(),
            indexes: BTreeMap::new(),
            all: Vec::new(),
        },
        quarter: Quarter(0),
        rows: Vec::new(),
        day: Date::default(),
        of_day: BTreeMap::new(),
        report: Report::default(),
    };
    let quarters = Quarter::of(query.period.start())..Quarter::of(query.period.end());
    store.read(|| {
        store.for_each_row(quarters, |row| summer.take(row))?;
        summer.close_quarter()
    })?;
    summer.close_day();
    let mut report = summer.report;
    report.missing = gaps.missing;
    report.warnings = gaps.warnings;
    Ok(report)
}

/// Numbers the groups that logs fall into, by what the query needs of them.
struct Groups<'a> {
    store: &'a Store,
    query: &'a Query,
    is_wanted: &'a mut dyn FnMut(&StoredLog) -> bool,
    of_logs: HashMap<LogId, Option<usize>>,
    indexes: BTreeMap<Group, usize>,
    all: Vec<Group>,
}

impl Groups<'_> {
    /// `None` for a log that is left out.
    fn of(&mut self, id: LogId) -> Result<Option<usize>> {
        if let Some(&known) = self.of_logs.get(&id) {
            return Ok(known);
        }
        let log = self.store.log(id)?;
        let index = (self.is_wanted)(&log).then(|| {
            let group = Group {
                provider: Some(log.agent).filter(|_| self.query.needs(Key::Agent)),
                project: log.project.filter(|_| self.query.needs(Key::Project)),
                session: Some(log.session).filter(|_| self.query.needs(Key::Session)),
                ..Group::default()
            };
            *self.indexes.entry(group).or_insert_with_key(|group| {
                self.all.push(group.clone());
                self.all.len() - 1
            })
        });
        self.of_logs.insert(id, index);
        Ok(index)
    }
}

struct OwnedRow {
    log: LogId,
    model: String,
    records: Vec<Record>,
}

#[derive(Default)]
struct DayUsage {
    ledger: Ledger,
    has_damage: bool,
}

/// Takes rows in the order of time, and holds one day's sums at most.
struct Summer<'a> {
    context: &'a Context,
    query: &'a Query,
    gaps: &'a Gaps,
    groups: Groups<'a>,
    quarter: Quarter,
    rows: Vec<OwnedRow>,
    day: Date,
    of_day: BTreeMap<usize, DayUsage>,
    report: Report,
}

impl Summer<'_> {
    fn take(&mut self, row: StoredRow<'_>) -> Result<()> {
        if row.quarter != self.quarter {
            self.close_quarter()?;
            self.quarter = row.quarter;
            let day = self
                .query
                .period
                .zone
                .to_datetime(row.quarter.start())
                .date();
            if day != self.day {
                self.close_day();
                self.day = day;
            }
        }
        self.rows.push(OwnedRow {
            log: row.log,
            model: row.model.into(),
            records: row.records,
        });
        Ok(())
    }

    fn close_quarter(&mut self) -> Result<()> {
        drop_copies(&mut self.rows);
        let at = self.quarter.start();
        for row in self.rows.drain(..) {
            let Some(group) = self.groups.of(row.log)? else {
                continue;
            };
            let usage = self.of_day.entry(group).or_default();
            usage.has_damage |= self.gaps.damaged.contains(&row.log);
            let model = Some(row.model.as_str()).filter(|model| !model.is_empty());
            for record in &row.records {
                usage.ledger.record(model, at, record.response());
            }
        }
        Ok(())
    }

    fn close_day(&mut self) {
        let config = self.context.config();
        for (group, usage) in std::mem::take(&mut self.of_day) {
            for used in pricing::by_model(&usage.ledger, &config.pricing) {
                let group = Group {
                    day: Some(self.day),
                    model: used.model,
                    ..self.groups.all[group].clone()
                };
                let cost_usd = used.cost.map(|cost| cost.total());
                let amount = Amount {
                    tokens: used.tokens,
                    cost_usd,
                    cost_partial: cost_usd.is_none() || usage.has_damage,
                };
                self.report.add(self.query, &group, amount);
            }
        }
    }
}

/// Keeps one of each response that several logs hold. A copy keeps its original's time, so both are in one quarter.
fn drop_copies(rows: &mut [OwnedRow]) {
    if !has_copies(rows) {
        return;
    }
    let mut all: Vec<(usize, Record)> = Vec::new();
    for (index, row) in rows.iter_mut().enumerate() {
        all.extend(row.records.drain(..).map(|record| (index, record)));
    }
    all.sort_unstable_by(|(a_row, a), (b_row, b)| {
        let rank = |row: &usize, record: &Record| {
            (
                record.origin,
                Reverse(record.tokens().total),
                rows[*row].log,
            )
        };
        a.id.cmp(&b.id)
            .then_with(|| rank(a_row, a).cmp(&rank(b_row, b)))
    });
    all.dedup_by_key(|(_, record)| record.id);
    for (index, record) in all {
        rows[index].records.push(record);
    }
}

/// Most quarters have none, and ids alone are quick to sort.
fn has_copies(rows: &[OwnedRow]) -> bool {
    if rows.iter().all(|row| row.log == rows[0].log) {
        return false;
    }
    let records = rows.iter().flat_map(|row| &row.records);
    let mut ids: Vec<u64> = records.map(|record| record.id).collect();
    ids.sort_unstable();
    ids.windows(2).any(|pair| pair[0] == pair[1])
}
