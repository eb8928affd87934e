//! What plugins and the host share: the [`Source`] and [`Sink`] traits, their registrations, the normalized
//! types that travel between them, and the few system seams that more than one crate needs.

pub mod catalog;
mod check;
pub mod config;
mod context;
pub mod control;
pub mod label;
mod model;
mod plugin;
mod sink;
mod source;
pub mod sys;
pub mod text;
pub mod wire;

pub use check::{Check, Level};
pub use context::{Context, Depth, Timing};
pub use model::*;
pub use plugin::{Info, Section, Subcommand};
pub use sink::*;
pub use source::*;

/// The name of the executable, and of the files and services that belong to it.
pub const PROGRAM: &str = "codex-discord-presence";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");
