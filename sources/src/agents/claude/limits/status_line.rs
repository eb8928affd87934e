//! `claude-status-line`, which Claude Code runs after each reply. It keeps the limits and prints a line.
//! It exits 0 whatever happens, since any other code blanks the line.

use std::io::{self, Read, stdin};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};
use clap::{ArgMatches, Command};
use jiff::Timestamp;
use kit::files::MIB;
use kit::system::{digest, local_zone, print};
use kit::{label, text};
use plugins_api::{Context, PROGRAM, Subcommand, Window};
use serde::Deserialize;

use super::figures::{self, FIVE_HOURS, SEVEN_DAYS};
use super::reading::{self, Sighting};
use crate::agents::claude::folders::config_folder;
use crate::engine::listing::modified_at;

pub const COMMAND: &str = "claude-status-line";
const MOST_INPUT: u64 = 8 * MIB;

inventory::submit! {
    Subcommand { name: COMMAND, define, run }
}

fn define(command: Command) -> Command {
    command.hide(true)
}

fn run(_: &ArgMatches, context: Result<Context>) -> Result<ExitCode> {
    let line = match read_input() {
        Ok(input) => match context.and_then(|context| input.record(&context)) {
            Ok(()) => input.line(),
            Err(error) => format!("{} | {PROGRAM} cannot save this: {error}", input.line()),
        },
        Err(error) => format!("{PROGRAM}: {error}"),
    };
    print(text::line(&line))?;
    Ok(ExitCode::SUCCESS)
}

fn read_input() -> Result<Input> {
    let mut bytes = Vec::new();
    stdin().take(MOST_INPUT + 1).read_to_end(&mut bytes)?;
    // Claude Code may still be writing.
    io::copy(&mut stdin(), &mut io::sink())?;
    ensure!(
        bytes.len() as u64 <= MOST_INPUT,
        "Claude Code's input is larger than 8 MiB"
    );
    // The parser's own message may quote the input.
    serde_json::from_slice(&bytes).map_err(|error| {
        let column = error.column();
        anyhow::anyhow!("Claude Code's input is not what we expect, at column {column}")
    })
}

/// All that is read. The session's name and folders have no field to land in.
#[derive(Deserialize)]
struct Input {
    session_id: Option<String>,
    transcript_path: Option<PathBuf>,
    model: Option<Model>,
    cost: Option<Cost>,
    context_window: Option<Usage>,
    rate_limits: Option<RateLimits>,
}

#[derive(Deserialize)]
struct Model {
    display_name: Option<String>,
}

#[derive(Deserialize)]
struct Cost {
    total_api_duration_ms: Option<f64>,
}

#[derive(Deserialize)]
struct RateLimits {
    five_hour: Option<Usage>,
    seven_day: Option<Usage>,
}

#[derive(Clone, Copy, Deserialize)]
struct Usage {
    used_percentage: Option<f64>,
    resets_at: Option<f64>,
}

impl Usage {
    fn window(self, minutes: u32) -> Option<Window> {
        let resets_at = figures::from_seconds(self.resets_at);
        Some(Window::used(minutes, self.used_percentage?, resets_at))
    }
}

impl Input {
    fn windows(&self) -> Vec<Window> {
        let Some(limits) = &self.rate_limits else {
            return Vec::new();
        };
        let five_hours = limits.five_hour.and_then(|usage| usage.window(FIVE_HOURS));
        let seven_days = limits.seven_day.and_then(|usage| usage.window(SEVEN_DAYS));
        five_hours.into_iter().chain(seven_days).collect()
    }

    fn record(&self, context: &Context) -> Result<()> {
        let api_time = self
            .cost
            .as_ref()
            .and_then(|cost| cost.total_api_duration_ms);
        let sighting = Sighting {
            session: digest(self.session_id.as_deref().unwrap_or_default().as_bytes()),
            api_milliseconds: api_time.unwrap_or_default() as u64,
            windows: self.windows(),
        };
        let last_write = self.transcript_path.as_deref().and_then(modified_at);
        let path = reading::path(context, &config_folder(context));
        reading::record(&path, sighting, last_write)
    }

    /// `Opus 5.6 | context 99% left | 5h 77% left until 18:15 | 7d 43% left until Sat 06:52`.
    fn line(&self) -> String {
        let mut parts = Vec::new();
        let model = self.model.as_ref();
        parts.extend(model.and_then(|model| model.display_name.as_deref().map(text::name)));
        if let Some(used) = self.context_window.and_then(|usage| usage.used_percentage) {
            parts.push(format!("context {:.0}% left", (100.0 - used).max(0.0)));
        }
        let zone = local_zone();
        for window in self.windows() {
            let until = |at| format!(" until {}", label::moment(at, Timestamp::now(), &zone));
            let until = window.resets_at.map(until).unwrap_or_default();
            parts.push(format!(
                "{} {}% left{until}",
                window.name(),
                window.left_percent
            ));
        }
        parts.join(" | ")
    }
}
