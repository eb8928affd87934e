//! Codex's session files, which it calls rollouts. Every root reads them through this.

mod ending;
mod family;
mod history;
mod home;
mod kin;
mod limits;
mod line;
mod location;
pub mod locks;
mod reader;
mod record;
mod steps;
mod titles;
mod trim;

pub use home::{Home, Watching};
pub use line::LINE_TYPES;
pub use location::Location;
pub use reader::RolloutReader;
pub use record::surface;

/// The Codex versions whose rollouts a fixture replays.
pub const VERIFIED_ROLLOUTS: [&str; 4] = ["0.100.0", "0.145.0", "0.155.0", "0.177.4"];

#[cfg(test)]
mod tests;
