//! The normalized types: [`Report`] goes into the host, [`Snapshot`] and [`PublicView`] come out.

mod activity;
mod alert;
mod approval;
mod attention;
mod card;
mod event;
mod identity;
mod limits;
mod mounts;
mod process;
mod report;
mod snapshot;
mod stamp;
mod usage;
mod verdict;

pub use activity::*;
pub use alert::*;
pub use approval::*;
pub use attention::*;
pub use card::*;
pub use event::*;
pub use identity::*;
pub use limits::*;
pub use mounts::*;
pub use process::*;
pub use report::*;
pub use snapshot::*;
pub use stamp::*;
pub use usage::*;
pub use verdict::*;
