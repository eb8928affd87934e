//! Prices, the usage store, and the reports that are summed from it. This is apart from the host so that it can be
//! built for speed, and the host for size.

mod days;
pub mod merge;
mod period;
pub mod pricing;
pub mod record;
mod report;
pub mod store;
pub mod sum;

pub use period::{Period, When};
pub use report::{Amount, Gaps, Group, Key, Query, Report, Row};
