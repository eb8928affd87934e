//! What was spent: the logs of all agents are counted into a store, which outlives them, and reports are summed from it.

pub mod background;
mod count;
mod listing;
mod reading;
pub mod recent;
mod saving;
pub mod today;

use accounting::store::{self, Failure, Store, set_aside_files};
use accounting::{Gaps, Query, Report, sum};
use anyhow::Result;
use jiff::Timestamp;
use plugins_api::Context;
pub use saving::Progress;

/// Brings the store up to date, and answers from it.
pub fn report(context: &Context, query: &Query, progress: Progress<'_>) -> Result<Report> {
    with_store(context, query.period.start(), progress, |store, gaps| {
        sum::report(context, store, query, gaps)
    })
}

/// `since` is the earliest time whose gaps matter.
fn with_store<T>(
    context: &Context,
    since: Timestamp,
    progress: Progress<'_>,
    answer: impl Fn(&mut Store, Gaps) -> Result<T>,
) -> Result<T> {
    let mut attempt = |store: Result<Store>, warning: Option<String>| {
        let mut store = store?;
        let mut gaps = count::update(context, &mut store, since, progress)?;
        gaps.warnings.extend(warning);
        gaps.missing.extend(
            set_aside_files(context)
                .into_iter()
                .map(|check| check.message),
        );
        answer(&mut store, gaps)
    };
    let error = match attempt(Store::open(context), None) {
        Ok(answer) => return Ok(answer),
        Err(error) => error,
    };
    let path = store::path(context);
    match Failure::of(&error) {
        Failure::Damaged => attempt(
            store::set_aside(context).and_then(|()| Store::open(context)),
            None,
        ),
        Failure::CannotWrite => {
            let warning = format!(
                "cannot save to {}: {error:#}; the figures are whole, but not kept",
                path.display()
            );
            attempt(Store::copy_in_memory(context), Some(warning))
        }
        Failure::Other => Err(error.context(path.display().to_string())),
    }
}
