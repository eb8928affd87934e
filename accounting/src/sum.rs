//! Sums the store's responses, each once, and prices them. Every core takes a day at a time.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use anyhow::Result;
use kit::system::on_every_core;
use parking_lot::Mutex;
use plugins_api::config::Pricing;
use plugins_api::{Context, Ledger, round_usd};

use crate::days::{Day, Days, IsWanted, Row};
use crate::pricing;
use crate::record::Record;
use crate::report::{Amount, Gaps, Group, Query, Report};
use crate::store::Store;

/// The days are fetched one after another, which further threads would only wait for.
const MOST_THREADS: usize = 4;

pub fn report(context: &Context, store: &mut Store, query: &Query, gaps: Gaps) -> Result<Report> {
    report_where(context, store, query, gaps, &mut |_| true)
}

/// Leaves out the logs that `is_wanted` refuses.
pub fn report_where(
    context: &Context,
    store: &mut Store,
    query: &Query,
    gaps: Gaps,
    is_wanted: IsWanted<'_>,
) -> Result<Report> {
    let config = context.config();
    let report = Mutex::new(Report::default());
    store.read(|store| {
        let days = Mutex::new(Days::new(store, query, is_wanted));
        let next_day = || days.lock().next_day();
        on_every_core(MOST_THREADS, || {
            while let Some(day) = next_day()? {
                for (group, amount) in sum_day(&day, &gaps, &config.pricing)? {
                    report.lock().add(query, &group, amount);
                }
            }
            Ok(())
        })
    })?;
    let mut report = report.into_inner();
    report.missing = gaps.missing;
    report.warnings = gaps.warnings;
    Ok(report)
}

#[derive(Default)]
struct GroupUsage {
    ledger: Ledger,
    has_damage: bool,
}

/// By group and model.
fn sum_day(day: &Day, gaps: &Gaps, pricing: &Pricing) -> Result<Vec<(Group, Amount)>> {
    let mut amounts = Vec::new();
    for (group, usage) in usage_by_group(&day.rows, gaps)? {
        for used in pricing::by_model(&usage.ledger, pricing) {
            let group = Group {
                day: Some(day.date),
                model: used.model,
                ..group.clone()
            };
            // Rounded here, so that the order in which days are finished changes no total.
            let cost_usd = used.cost.map(|cost| round_usd(cost.total()));
            let amount = Amount {
                tokens: used.tokens,
                cost_usd,
                cost_partial: cost_usd.is_none() || usage.has_damage,
            };
            amounts.push((group, amount));
        }
    }
    Ok(amounts)
}

fn usage_by_group<'a>(rows: &'a [Row], gaps: &Gaps) -> Result<BTreeMap<&'a Group, GroupUsage>> {
    let mut groups: BTreeMap<&Group, GroupUsage> = BTreeMap::new();
    for of_quarter in rows.chunk_by(|a, b| a.stored.quarter == b.stored.quarter) {
        let at = of_quarter[0].stored.quarter.start();
        for (Row { group, stored }, records) in of_quarter.iter().zip(originals(of_quarter)?) {
            let Some(group) = group else { continue };
            let usage = groups.entry(group).or_default();
            usage.has_damage |= gaps.damaged.contains(&stored.log);
            let model = Some(stored.model.as_str()).filter(|model| !model.is_empty());
            for record in records {
                usage.ledger.record(model, at, record.response());
            }
        }
    }
    Ok(groups)
}

/// The records of each row of one quarter, with one of each response that several logs hold. A copy keeps its
/// original's time, so both are in one quarter.
fn originals(rows: &[Row]) -> Result<Vec<Vec<Record>>> {
    let decoded = rows.iter().map(|row| row.stored.records());
    let mut by_row = decoded.collect::<Result<Vec<_>>>()?;
    let is_one_log = rows.iter().all(|row| row.stored.log == rows[0].stored.log);
    if is_one_log || !has_repeated_id(&by_row) {
        return Ok(by_row);
    }
    let mut all: Vec<(usize, Record)> = Vec::new();
    for (row, records) in by_row.iter_mut().enumerate() {
        all.extend(records.drain(..).map(|record| (row, record)));
    }
    all.sort_unstable_by_key(|(row, record)| {
        let fullest_first = Reverse(record.tokens().total);
        (
            record.id,
            record.origin,
            fullest_first,
            rows[*row].stored.log,
        )
    });
    all.dedup_by_key(|(_, record)| record.id);
    for (row, record) in all {
        by_row[row].push(record);
    }
    Ok(by_row)
}

/// Most quarters have none, and ids alone are quick to sort.
fn has_repeated_id(by_row: &[Vec<Record>]) -> bool {
    let mut ids: Vec<u64> = by_row.iter().flatten().map(|record| record.id).collect();
    ids.sort_unstable();
    ids.array_windows().any(|[a, b]| a == b)
}
