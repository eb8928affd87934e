//! Gathers what the reading threads find into batches. The thread that fills one saves it, while the others read on.

use accounting::store::{Addition, Store};
use anyhow::Result;
use parking_lot::Mutex;

use super::listing::Listed;

/// A batch is saved at about this many responses, which bounds both memory and what a kill undoes.
const BATCH_RECORDS: usize = 25_000;
/// What a file costs in a batch besides its responses.
const FILE_WEIGHT: usize = 8;
/// Opening a file takes as long as reading this many bytes.
const OPENING_BYTES: u64 = 4096;

/// Is told the share that is done, from 0 to 1.
pub type Progress<'a> = &'a mut (dyn FnMut(f64) + Send);

pub struct Saver<'a> {
    store: Mutex<&'a mut Store>,
    batch: Mutex<Batch<'a>>,
    all_work: u64,
}

struct Batch<'a> {
    additions: Vec<Addition>,
    weight: usize,
    work_done: u64,
    progress: Progress<'a>,
}

fn work(listed: &Listed) -> u64 {
    listed.size + OPENING_BYTES
}

impl<'a> Saver<'a> {
    pub fn new<'l>(
        store: &'a mut Store,
        to_read: impl Iterator<Item = &'l Listed>,
        progress: Progress<'a>,
    ) -> Self {
        Self {
            store: Mutex::new(store),
            batch: Mutex::new(Batch {
                additions: Vec::new(),
                weight: 0,
                work_done: 0,
                progress,
            }),
            all_work: to_read.map(work).sum(),
        }
    }

    pub fn add(&self, listed: &Listed, addition: Addition) -> Result<()> {
        let mut batch = self.batch.lock();
        batch.work_done += work(listed);
        let share = batch.work_done as f64 / self.all_work as f64;
        (batch.progress)(share);
        batch.weight += addition.records.len() + FILE_WEIGHT;
        batch.additions.push(addition);
        if batch.weight < BATCH_RECORDS {
            return Ok(());
        }
        // The next batch begins only once the last is saved, so a slow disk holds the readers back.
        let mut store = self.store.lock();
        let full = std::mem::take(&mut batch.additions);
        batch.weight = 0;
        drop(batch);
        store.save(full, &[])
    }

    /// Saves the rest, and forgets the files that are `gone`.
    pub fn finish(self, gone: &[i64]) -> Result<()> {
        let rest = self.batch.into_inner().additions;
        self.store.into_inner().save(rest, gone)
    }
}
