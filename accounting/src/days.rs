//! Hands out the store's rows a day at a time, each with the group that it counts for.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use anyhow::Result;
use jiff::civil::Date;

use crate::record::Quarter;
use crate::report::{Group, Key, Query};
use crate::store::{LogId, Store, StoredLog, StoredRow};

/// Says whether a log counts.
pub type IsWanted<'a> = &'a mut (dyn FnMut(&StoredLog) -> bool + Send);

pub struct Day {
    pub date: Date,
    /// In the order of time.
    pub rows: Vec<Row>,
}

pub struct Row {
    /// `None` for a row that is left out. It still claims its responses from their copies.
    pub group: Option<Arc<Group>>,
    pub stored: StoredRow,
}

pub struct Days<'a> {
    store: &'a mut Store,
    query: &'a Query,
    is_wanted: IsWanted<'a>,
    remaining: Range<Quarter>,
    groups: HashMap<LogId, Option<Arc<Group>>>,
}

impl<'a> Days<'a> {
    pub fn new(store: &'a mut Store, query: &'a Query, is_wanted: IsWanted<'a>) -> Self {
        Self {
            store,
            query,
            is_wanted,
            remaining: Quarter::of(query.period.start())..Quarter::of(query.period.end()),
            groups: HashMap::new(),
        }
    }

    /// Passes over the days on which nothing was billed.
    pub fn next_day(&mut self) -> Result<Option<Day>> {
        let Some(first) = self.store.first_billed(&self.remaining)? else {
            return Ok(None);
        };
        let zone = &self.query.period.zone;
        let date = zone.to_datetime(first.start()).date();
        let midnight = Quarter::of(zone.to_timestamp(date.tomorrow()?.into())?);
        // Where a clock is set back across midnight, that midnight has passed already.
        let end = midnight.clamp(Quarter(first.0 + 1), self.remaining.end);
        self.remaining.start = end;
        let stored = self.store.rows(first..end)?;
        let with_group = |stored: StoredRow| {
            let group = self.group_of(stored.log)?;
            Ok(Row { group, stored })
        };
        let rows = stored.into_iter().map(with_group).collect::<Result<_>>()?;
        Ok(Some(Day { date, rows }))
    }

    /// A group holds only what the query needs of a log.
    fn group_of(&mut self, id: LogId) -> Result<Option<Arc<Group>>> {
        if let Some(known) = self.groups.get(&id) {
            return Ok(known.clone());
        }
        let log = self.store.log(id)?;
        let group = (self.is_wanted)(&log).then(|| {
            Arc::new(Group {
                provider: self.query.needs(Key::Agent).then_some(log.agent),
                project: log.project.filter(|_| self.query.needs(Key::Project)),
                session: self.query.needs(Key::Session).then_some(log.session),
                ..Group::default()
            })
        });
        self.groups.insert(id, group.clone());
        Ok(group)
    }
}
