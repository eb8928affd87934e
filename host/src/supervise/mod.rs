//! Runs each plugin on a thread of its own, and starts it again when it fails.
//!
//! A thread each means that a plugin may block, on a hung mount or by a bug, and stall nobody but itself.

mod source;
mod worker;

pub use source::{Reading, Request, SourceWorker};
pub use worker::{News, Reporter, Worker, on_thread, quiet_plugin_panics};
