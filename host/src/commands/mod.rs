//! The commands other than the foreground modes.

pub mod actions;
pub mod approvals;
mod bar;
pub mod config;
pub mod doctor;
pub mod editing;
pub mod focus;
pub mod hooks;
mod naming;
pub mod notify_test;
pub mod observer;
pub mod prices;
pub mod publishing;
pub mod service;
pub mod sessions;
pub mod status;
mod status_text;
pub mod uninstall;
pub mod usage;

use std::io::Write;

const CLEAR_SCREEN: &str = "\x1b[2J\x1b[H";

#[derive(Clone, Copy, clap::Args)]
pub struct Format {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

/// Prints text that has colours in it, which go unless it reaches a terminal that wants them.
fn print_styled(text: &str) -> std::io::Result<()> {
    let mut plain =
        anstream::AutoStream::new(Vec::new(), anstream::AutoStream::choice(&std::io::stdout()));
    plain.write_all(text.trim_end().as_bytes())?;
    kit::system::print(String::from_utf8_lossy(&plain.into_inner()))
}

fn paint(style: anstyle::Style, text: impl std::fmt::Display) -> String {
    format!("{style}{text}{style:#}")
}
