//! The normalized types: [`Report`] goes into the host, [`Snapshot`] and [`PublicView`] come out.

mod activity;
mod card;
mod limits;
mod report;
mod snapshot;
mod usage;
mod verdict;

pub use activity::*;
pub use card::*;
pub use limits::*;
pub use report::*;
pub use snapshot::*;
pub use usage::*;
pub use verdict::*;
