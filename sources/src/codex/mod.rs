//! The rollout reader that every Codex root shares.

mod family;
mod history;
mod home;
mod line;
mod locks;
mod quota;
mod record;
mod rollout;
mod root;
mod turn;

pub use line::LINE_TYPES;
pub use locks::open_threads;
pub use record::surface;
pub use root::{Location, RolloutSource, Root};

/// The Codex versions whose rollouts a fixture replays.
pub const VERIFIED_ROLLOUTS: [&str; 4] = ["0.100.0", "0.145.0", "0.155.0", "0.177.4"];

#[cfg(test)]
mod tests;
