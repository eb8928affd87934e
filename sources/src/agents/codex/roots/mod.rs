//! A root is a way to find Codex homes. [`RolloutSource`] makes a source of one.

mod native;
mod source;
mod windows;
mod wsl;

pub use source::{RolloutSource, Root};

pub use super::rollout::Location;
