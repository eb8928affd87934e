//! Brings the store up to date with the logs, on every core.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{Receiver, sync_channel};

use accounting::Gaps;
use accounting::store::{Addition, Position, Store};
use anyhow::Result;
use jiff::Timestamp;
use plugins_api::Context;
use sources::counting::Bookmark;

use super::listing::{Listed, list_all};
use super::reading::LogReader;

/// A batch is saved at about this many responses, which bounds both memory and what a kill undoes.
const BATCH_RECORDS: usize = 50_000;
/// What a file costs in a batch besides its responses.
const FILE_WEIGHT: usize = 8;

/// Is told the share that is done, from 0 to 1.
pub type Progress<'a> = &'a mut dyn FnMut(f64);

struct Job<'a> {
    listed: &'a Listed,
    bookmark: Option<Bookmark>,
}

/// How the logs differ from what the store has read.
#[derive(Default)]
struct Plan<'a> {
    jobs: Vec<Job<'a>>,
    /// Unchanged logs that have lost lines.
    damaged: Vec<&'a Listed>,
    /// The files that no longer exist.
    gone: Vec<i64>,
}

fn plan<'a>(
    store: &Store,
    logs: &'a [Listed],
    mut positions: HashMap<i64, Position>,
) -> Result<Plan<'a>> {
    let mut plan = Plan::default();
    for listed in logs {
        match positions.remove(&listed.file) {
            Some(position) if position.state == listed.state => {
                plan.damaged.extend(position.has_damage.then_some(listed));
            }
            Some(position) if position.state.inode == listed.state.inode => {
                let bookmark = bookmark_of(store, listed)?;
                plan.jobs.push(Job { listed, bookmark });
            }
            _ => plan.jobs.push(Job {
                listed,
                bookmark: None,
            }),
        }
    }
    // An original is then stored before its copies.
    plan.jobs.sort_by_key(|job| job.listed.modified);
    plan.gone = positions.into_keys().collect();
    Ok(plan)
}

pub fn update(
    context: &Context,
    store: &mut Store,
    since: Timestamp,
    progress: Progress<'_>,
) -> Result<Gaps> {
    let (listing, positions) = list_all(context, || store.positions());
    let Plan {
        jobs,
        damaged: mut may_have_damage,
        gone,
    } = plan(store, &listing.logs, positions?)?;
    let mut gaps = Gaps {
        missing: listing.problems,
        ..Gaps::default()
    };
    if !jobs.is_empty() || !gone.is_empty() {
        let failures = run(context, &jobs, |results| {
            save(store, results, &jobs, &gone, progress)
        })?;
        let matter = failures
            .into_iter()
            .filter(|failure| failure.listed.modified >= since);
        for failure in matter {
            match failure.error {
                Some(error) => gaps.missing.push(format!(
                    "cannot read {}: {error:#}",
                    failure.listed.past.log.path.display()
                )),
                None => may_have_damage.push(failure.listed),
            }
        }
    }
    may_have_damage.retain(|listed| listed.modified >= since);
    note_damage(store, &may_have_damage, &mut gaps)?;
    Ok(gaps)
}

fn bookmark_of(store: &Store, listed: &Listed) -> Result<Option<Bookmark>> {
    Ok(store
        .bookmark(listed.file)?
        .and_then(|bookmark| serde_json::from_str(&bookmark).ok()))
}

fn note_damage(store: &Store, damaged: &[&Listed], gaps: &mut Gaps) -> Result<()> {
    if damaged.is_empty() {
        return Ok(());
    }
    let positions = store.positions()?;
    for listed in damaged {
        let problem = bookmark_of(store, listed)?
            .and_then(|bookmark| bookmark.problem(&listed.past.log.path));
        gaps.missing.extend(problem.map(|check| check.message));
        gaps.damaged
            .extend(positions.get(&listed.file).map(|position| position.log));
    }
    Ok(())
}

type Results<'a> = Receiver<(&'a Listed, Result<Addition>)>;

/// Reads the logs on other threads, while `consume` takes the results on this one.
fn run<'a, T>(context: &Context, jobs: &[Job<'a>], consume: impl FnOnce(Results<'a>) -> T) -> T {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let next = AtomicUsize::new(0);
    std::thread::scope(|scope| {
        let (results, inbox) = sync_channel(256);
        for _ in 0..cores.min(jobs.len()) {
            let (results, next) = (results.clone(), &next);
            scope.spawn(move || {
                let mut reader = LogReader::new(context);
                while let Some(job) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
                    if results
                        .send((job.listed, reader.read(job.listed, job.bookmark.as_ref())))
                        .is_err()
                    {
                        return;
                    }
                }
            });
        }
        drop(results);
        consume(inbox)
    })
}

/// A log that could not be read at all or, without an error, that has damaged lines.
struct Failed<'a> {
    listed: &'a Listed,
    error: Option<anyhow::Error>,
}

fn save<'a>(
    store: &mut Store,
    results: Results<'a>,
    jobs: &[Job<'a>],
    gone: &[i64],
    progress: Progress<'_>,
) -> Result<Vec<Failed<'a>>> {
    let work = |listed: &Listed| listed.size as f64 + 4096.0;
    let all_work: f64 = jobs.iter().map(|job| work(job.listed)).sum();
    let (mut batch, mut weight, mut done, mut failures) = (Vec::new(), 0, 0.0, Vec::new());
    for (listed, result) in results {
        done += work(listed);
        progress(done / all_work);
        match result {
            Ok(addition) => {
                failures.extend(addition.has_damage.then_some(Failed {
                    listed,
                    error: None,
                }));
                weight += addition.records.len() + FILE_WEIGHT;
                batch.push(addition);
            }
            // It was moved or deleted since it was listed.
            Err(error)
                if error
                    .downcast_ref::<std::io::Error>()
                    .is_some_and(|error| error.kind() == ErrorKind::NotFound) => {}
            Err(error) => failures.push(Failed {
                listed,
                error: Some(error),
            }),
        }
        if weight >= BATCH_RECORDS {
            store.save(std::mem::take(&mut batch), &[])?;
            weight = 0;
        }
    }
    store.save(batch, gone)?;
    Ok(failures)
}
