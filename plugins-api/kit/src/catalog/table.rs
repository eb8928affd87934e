//! The table's text: a header, then a line for each model, sorted by id. It is searched as it stands, so nothing is
//! parsed at start and only the pages that a search touches are loaded.

use std::cmp::Ordering;

use anyhow::{Context, Result, ensure};
use jiff::civil::Date;
use serde::Serialize;

use super::model::{Model, Row};
use super::spelling::compare_ids;

const FORMAT: &str = "models 1";

/// Where a table's figures came from, and when.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub struct Edition<'a> {
    pub source: &'a str,
    pub date: Date,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Table<'a>(&'a str);

impl<'a> Table<'a> {
    pub(super) const fn trusted(text: &'a str) -> Self {
        Self(text)
    }

    /// Accepts only text that is whole, and exactly as we would have written it.
    pub fn checked(text: &'a str) -> Result<Self> {
        let table = Self(text);
        ensure!(
            text.split('\t').next() == Some(FORMAT),
            "it is not in the format that this version reads"
        );
        let edition = table.header().context("its first line is damaged")?;
        let rows: Vec<Row> = table.models().map(Row::from).collect();
        let prices = rows.iter().flat_map(|row| &row.prices);
        let mut rates = prices.filter_map(|price| price.rates);
        ensure!(
            rates.all(|rates| rates.is_plausible()) && write(edition, rows) == text,
            "it is damaged or cut short"
        );
        Ok(table)
    }

    pub fn edition(self) -> Edition<'a> {
        self.header().expect("a table's header is checked")
    }

    fn header(self) -> Option<Edition<'a>> {
        let mut cells = self.0.lines().next()?.split('\t').skip(1);
        Some(Edition {
            date: cells.next()?.parse().ok()?,
            source: cells.next()?,
        })
    }

    pub fn models(self) -> impl Iterator<Item = Model<'a>> {
        self.body().lines().filter_map(Model::parse)
    }

    pub(super) fn ids(self) -> impl Iterator<Item = &'a str> {
        self.body().lines().map(id_in)
    }

    /// A binary search for exactly this id.
    pub fn get(self, id: &str) -> Option<Model<'a>> {
        let mut lines = self.body();
        while !lines.is_empty() {
            let first_half = &lines.as_bytes()[..lines.len() / 2];
            let start = memchr::memrchr(b'\n', first_half).map_or(0, |end| end + 1);
            let (line, later_lines) = lines[start..].split_once('\n')?;
            match compare_ids(id, id_in(line)) {
                Ordering::Less => lines = &lines[..start],
                Ordering::Equal => return Model::parse(line),
                Ordering::Greater => lines = later_lines,
            }
        }
        None
    }

    fn body(self) -> &'a str {
        self.0.split_once('\n').map_or("", |(_, body)| body)
    }
}

fn id_in(line: &str) -> &str {
    line.split_once('\t').map_or(line, |(id, _)| id)
}

/// The header counts the models, so that a file that was cut at the end of a line is noticed.
pub(super) fn write(edition: Edition, mut rows: Vec<Row>) -> String {
    rows.sort_by(|a, b| compare_ids(&a.id, &b.id));
    let Edition { source, date } = edition;
    let lines: String = rows.iter().map(|row| format!("{row}\n")).collect();
    format!("{FORMAT}\t{date}\t{source}\t{}\n{lines}", rows.len())
}
