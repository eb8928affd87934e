//! Makes a table of a published catalog, our corrections and the table before it.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use jiff::civil::Date;

use super::litellm::Published;
use super::model::{Model, Row};
use super::price::Price;
use super::spelling::{key, without_date};
use super::table::{self, Edition, Table};
use super::{corrections, names};

/// A real catalog has more than twice as many.
const FEWEST_MODELS: usize = 100;
/// A real catalog prices some model of each. Single ids would not do, as makers retire them.
const MAIN_FAMILIES: [&str; 4] = ["claude-opus-", "claude-sonnet-", "gemini-", "gpt-"];

type Rows = BTreeMap<Vec<u8>, Row>;

/// The text of the new table, or why `json` makes no sense. Old sessions still need the models and the periods of
/// prices that the catalog has dropped, so those are kept from `previous`.
pub fn import(json: &[u8], edition: Edition, previous: Table) -> Result<String> {
    let published = Published::parse(json)?;
    let listed = published.makers_rows()?.into_iter();
    let mut rows: Rows = listed.map(|row| (key(&row.id), row)).collect();
    check_coverage(&rows)?;
    drop_dated_twins(&mut rows);
    for row in rows.values_mut() {
        row.name = names::name(&row.id);
    }
    for old in previous.models() {
        rows.entry(key(old.id)).or_insert_with(|| old.into());
    }
    correct(&mut rows, &published)?;
    for row in rows.values_mut() {
        if let Some(old) = previous.get(&row.id) {
            keep_past_prices(row, old, edition.date);
        }
    }
    Ok(table::write(edition, rows.into_values().collect()))
}

fn check_coverage(rows: &Rows) -> Result<()> {
    ensure!(
        rows.len() >= FEWEST_MODELS,
        "it prices only {} models, and a whole catalog has over {FEWEST_MODELS}",
        rows.len()
    );
    let costs_money = |row: &Row| {
        let mut rates = row.prices.iter().filter_map(|price| price.rates);
        rates.any(|rates| rates.input > 0.0 && rates.output > 0.0)
    };
    for family in MAIN_FAMILIES {
        let mut members = rows.values().filter(|row| row.id.starts_with(family));
        ensure!(members.any(costs_money), "it prices no {family}* model");
    }
    Ok(())
}

/// A dated id is found under its undated one, so it needs a row only if its prices differ.
fn drop_dated_twins(rows: &mut Rows) {
    let all = rows.clone();
    rows.retain(|_, row| {
        let undated = all.get(&key(without_date(&row.id)));
        undated.is_none_or(|undated| undated.id == row.id || undated.prices != row.prices)
    });
}

fn correct(rows: &mut Rows, published: &Published) -> Result<()> {
    for (id, correction) in corrections::by_id() {
        let mut added = match &correction.entry {
            Some(entry) => published.row_as(entry, &id)?,
            None => None,
        };
        if correction.unpriced {
            added.get_or_insert_default().id.clone_from(&id);
        }
        if let Some(mut row) = added {
            row.name = names::name(&id);
            rows.insert(key(&id), row);
        }
        if let Some(row) = rows.get_mut(&key(&id)) {
            correction.apply(row);
        }
    }
    Ok(())
}

/// Once a scheduled price has begun, the catalog may list it as if it had always applied. It then takes the start
/// date that we knew, and the periods before that stay.
fn keep_past_prices(row: &mut Row, old: Model, today: Date) {
    let first_listed_start = row.prices.iter().find_map(|price| price.from);
    let is_forgotten =
        |start: &Date| *start <= today && first_listed_start.is_none_or(|listed| *start < listed);
    let known_starts = old.prices().filter_map(|price| price.from);
    let Some(start) = known_starts.filter(is_forgotten).max() else {
        return;
    };
    if row.prices.is_empty() {
        return;
    }
    let past = old.prices().filter(|price| price.from < Some(start));
    let listed = row.prices.iter().map(|price| Price {
        from: price.from.or(Some(start)),
        ..*price
    });
    row.prices = past.chain(listed).collect();
}
