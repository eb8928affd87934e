//! The contract between the host and its plugins: the [`Agent`], [`Source`] and [`Sink`] traits, their registrations, and the
//! normalized types that travel between them.

mod agent;
mod check;
pub mod config;
mod context;
mod hooks;
mod model;
mod registry;
mod sink;
mod source;

pub use agent::*;
pub use check::{Check, Level};
pub use context::{Context, Depth, Timing, switch, variable};
pub use hooks::*;
pub use model::*;
pub use registry::*;
pub use sink::*;
pub use source::*;

/// The name of the executable, and of the files and services that belong to it.
pub const PROGRAM: &str = "codex-discord-presence";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
