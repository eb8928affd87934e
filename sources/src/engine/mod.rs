//! What agents share: finding their processes, following their logs, and folding what those say into claims.

pub mod command_line;
pub mod counting;
pub mod description;
pub mod failure;
pub mod focus;
pub mod fold;
pub mod installing;
pub mod listing;
pub mod pairing;
pub mod preview;
mod scan;
pub mod session;
mod source;
pub mod summary;
pub mod tail;
pub mod urgency;

#[cfg(test)]
mod suite;
