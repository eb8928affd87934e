//! The plugin host: it supervises sources and sinks, resolves what the first report into what the second show,
//! and runs the command line. It names no plugin.

mod alerts;
mod cli;
mod commands;
mod compat;
mod fetched_prices;
mod fields;
mod hub;
mod privacy;
mod registry;
mod resolve;
mod ruled_sessions;
mod run;
mod seen_marks;
mod settings;
#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod static_libc;
mod supervise;
mod template;
mod usage;
mod verbose;

use std::io::Write;
use std::process::ExitCode;

// A plugin crate that nothing names is not linked, and would register nothing.
use sinks as _;
use sources as _;

/// The whole program, with every plugin that is linked into the calling binary.
pub fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    if cfg!(target_feature = "crt-static") {
        static_libc::use_built_in_lookups();
    }
    supervise::quiet_plugin_panics();
    cli::run().unwrap_or_else(|error| {
        let lines: Vec<_> = format!("{error:#}").lines().map(kit::text::line).collect();
        writeln!(std::io::stderr(), "error: {}", lines.join("\n")).ok();
        run::desktop::hold_window_open();
        ExitCode::FAILURE
    })
}
