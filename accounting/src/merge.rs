//! Joins what was just read from a log with what the store has of it.
//!
//! Reading the same lines twice changes nothing, and nothing that was once counted is dropped. That is why a kill,
//! a second writer, or a file that moves or shrinks can neither lose a response nor double one.

use std::collections::{HashMap, HashSet};

use sources::counting::Start;

use crate::record::{Origin, Placed};

/// One record for each id, with the time of its first mention and its fullest figures.
pub fn distinct(mut records: Vec<Placed>) -> Vec<Placed> {
    records.sort_by_key(|placed| placed.record.id);
    records.dedup_by(|later, kept| {
        let is_same = later.record.id == kept.record.id;
        if is_same && later.record.tokens().total >= kept.record.tokens().total {
            kept.model = later.model.clone();
            kept.record = later.record;
        }
        is_same
    });
    records
}

pub fn merge(mut stored: Vec<Placed>, read: Vec<Placed>, start: Start) -> Vec<Placed> {
    if start == Start::Beginning {
        drop_renamed(&mut stored, &read);
    }
    stored.extend(read);
    distinct(stored)
}

/// A response without an id goes by its place, which changes when a log is migrated. Its figures still tell it.
fn drop_renamed(stored: &mut Vec<Placed>, read: &[Placed]) {
    let figures = |placed: &Placed| {
        let tokens = placed.record.tokens();
        [tokens.input, tokens.cached_input, tokens.output]
    };
    let ids = |records: &[Placed]| -> HashSet<u64> {
        records.iter().map(|placed| placed.record.id).collect()
    };
    let (stored_ids, read_ids) = (ids(stored), ids(read));
    let mut unmatched: HashMap<[u64; 3], usize> = HashMap::new();
    for placed in read
        .iter()
        .filter(|placed| !stored_ids.contains(&placed.record.id))
    {
        *unmatched.entry(figures(placed)).or_default() += 1;
    }
    stored.retain(|placed| {
        if placed.record.origin != Origin::Unnamed || read_ids.contains(&placed.record.id) {
            return true;
        }
        match unmatched.get_mut(&figures(placed)) {
            Some(count) if *count > 0 => {
                *count -= 1;
                false
            }
            _ => true,
        }
    });
}
