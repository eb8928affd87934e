//! Brings the store up to date with the logs, on every core.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::sync::atomic::{AtomicUsize, Ordering};

use accounting::Gaps;
use accounting::store::{Position, Store};
use anyhow::Result;
use jiff::Timestamp;
use kit::system::on_every_core;
use parking_lot::Mutex;
use plugins_api::Context;
use sources::counting::Bookmark;

use super::listing::{Listed, list_all};
use super::reading::LogReader;
use super::saving::{Progress, Saver};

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
        let saver = Saver::new(store, jobs.iter().map(|job| job.listed), progress);
        let failures = read_all(context, &jobs, &saver)?;
        saver.finish(&gone)?;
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

/// A log that could not be read at all or, without an error, that has damaged lines.
struct Failed<'a> {
    listed: &'a Listed,
    error: Option<anyhow::Error>,
}

fn read_all<'a>(context: &Context, jobs: &[Job<'a>], saver: &Saver<'_>) -> Result<Vec<Failed<'a>>> {
    let (next, failures) = (AtomicUsize::new(0), Mutex::new(Vec::new()));
    on_every_core(jobs.len(), || {
        let mut reader = LogReader::new(context);
        while let Some(Job { listed, bookmark }) = jobs.get(next.fetch_add(1, Ordering::Relaxed)) {
            let fail = |error| failures.lock().push(Failed { listed, error });
            match reader.read(listed, bookmark.as_ref()) {
                Ok(addition) => {
                    if addition.has_damage {
                        fail(None);
                    }
                    saver.add(listed, addition)?;
                }
                Err(error) if has_gone(&error) => {}
                Err(error) => fail(Some(error)),
            }
        }
        anyhow::Ok(())
    })?;
    Ok(failures.into_inner())
}

/// The log was moved or deleted since it was listed.
fn has_gone(error: &anyhow::Error) -> bool {
    let error = error.downcast_ref::<std::io::Error>();
    error.is_some_and(|error| error.kind() == ErrorKind::NotFound)
}
