//! Sums the store's responses, each once, and prices them.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

use anyhow::Result;
use jiff::civil::Date;
use plugins_api::{Context, Ledger};

use crate::pricing;
use crate::record::{Quarter, Record};
use crate::report::{Amount, Gaps, Group, Key, Query, Report};
use crate::store::{LogId, Store, StoredLog, StoredRow};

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
    let mut groups = Groups {
        store,
        query,
        is_wanted,
        of_logs: HashMap::new(),
    };
    let quarters = Quarter::of(query.period.start())..Quarter::of(query.period.end());
    let mut summer = Summer::new(context, query, &gaps);
    store.read(|| {
        store.for_each_row(quarters, |stored| {
            summer.take(Row {
                group: groups.of(stored.log)?,
                stored,
            });
            Ok(())
        })
    })?;
    let mut report = summer.finish();
    report.missing = gaps.missing;
    report.warnings = gaps.warnings;
    Ok(report)
}

/// The group that each log falls into, by what the query needs of it.
struct Groups<'a> {
    store: &'a Store,
    query: &'a Query,
    is_wanted: &'a mut dyn FnMut(&StoredLog) -> bool,
    of_logs: HashMap<LogId, Option<Rc<Group>>>,
}

impl Groups<'_> {
    /// `None` for a log that is left out.
    fn of(&mut self, id: LogId) -> Result<Option<Rc<Group>>> {
        if let Some(known) = self.of_logs.get(&id) {
            return Ok(known.clone());
        }
        let log = self.store.log(id)?;
        let group = (self.is_wanted)(&log).then(|| {
            Rc::new(Group {
                provider: Some(log.agent).filter(|_| self.query.needs(Key::Agent)),
                project: log.project.filter(|_| self.query.needs(Key::Project)),
                session: Some(log.session).filter(|_| self.query.needs(Key::Session)),
                ..Group::default()
            })
        });
        self.of_logs.insert(id, group.clone());
        Ok(group)
    }
}

struct Row {
    /// A row that is left out still claims its responses from their copies.
    group: Option<Rc<Group>>,
    stored: StoredRow,
}

#[derive(Default)]
struct DayUsage {
    ledger: Ledger,
    has_damage: bool,
}

/// Holds one day's sums at most.
struct Summer<'a> {
    context: &'a Context,
    query: &'a Query,
    gaps: &'a Gaps,
    of_quarter: Vec<Row>,
    day: Date,
    of_day: BTreeMap<Rc<Group>, DayUsage>,
    report: Report,
}

impl<'a> Summer<'a> {
    fn new(context: &'a Context, query: &'a Query, gaps: &'a Gaps) -> Self {
        Self {
            context,
            query,
            gaps,
            of_quarter: Vec::new(),
            day: Date::default(),
            of_day: BTreeMap::new(),
            report: Report::default(),
        }
    }

    /// Rows come in the order of time.
    fn take(&mut self, row: Row) {
        if self
            .of_quarter
            .last()
            .is_some_and(|last| last.stored.quarter != row.stored.quarter)
        {
            self.close_quarter();
        }
        self.of_quarter.push(row);
    }

    fn finish(mut self) -> Report {
        self.close_quarter();
        self.close_day();
        self.report
    }

    fn close_quarter(&mut self) {
        let Some(at) = self
            .of_quarter
            .first()
            .map(|row| row.stored.quarter.start())
        else {
            return;
        };
        let day = self.query.period.zone.to_datetime(at).date();
        if day != self.day {
            self.close_day();
            self.day = day;
        }
        drop_copies(&mut self.of_quarter);
        for Row { group, stored } in self.of_quarter.drain(..) {
            let Some(group) = group else { continue };
            let usage = self.of_day.entry(group).or_default();
            usage.has_damage |= self.gaps.damaged.contains(&stored.log);
            let model = Some(stored.model.as_str()).filter(|model| !model.is_empty());
            for record in &stored.records {
                usage.ledger.record(model, at, record.response());
            }
        }
    }

    fn close_day(&mut self) {
        let config = self.context.config();
        for (group, usage) in std::mem::take(&mut self.of_day) {
            for used in pricing::by_model(&usage.ledger, &config.pricing) {
                let group = Group {
                    day: Some(self.day),
                    model: used.model,
                    ..Group::clone(&group)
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
fn drop_copies(rows: &mut [Row]) {
    if !has_copies(rows) {
        return;
    }
    let mut all: Vec<(usize, Record)> = Vec::new();
    for (index, row) in rows.iter_mut().enumerate() {
        all.extend(row.stored.records.drain(..).map(|record| (index, record)));
    }
    all.sort_unstable_by(|(a_row, a), (b_row, b)| {
        let rank = |row: &usize, record: &Record| {
            (
                record.origin,
                Reverse(record.tokens().total),
                rows[*row].stored.log,
            )
        };
        a.id.cmp(&b.id)
            .then_with(|| rank(a_row, a).cmp(&rank(b_row, b)))
    });
    all.dedup_by_key(|(_, record)| record.id);
    for (index, record) in all {
        rows[index].stored.records.push(record);
    }
}

/// Most quarters have none, and ids alone are quick to sort.
fn has_copies(rows: &[Row]) -> bool {
    if rows.iter().all(|row| row.stored.log == rows[0].stored.log) {
        return false;
    }
    let records = rows.iter().flat_map(|row| &row.stored.records);
    let mut ids: Vec<u64> = records.map(|record| record.id).collect();
    ids.sort_unstable();
    ids.windows(2).any(|pair| pair[0] == pair[1])
}
