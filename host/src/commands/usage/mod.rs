//! `usage`: what was spent.

mod export;
mod remote;
mod table;

use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

use accounting::{Key, Period, Query, When};
use anyhow::Result;
use jiff::Timestamp;
use kit::system::{local_zone, print};
use kit::text;
use plugins_api::{AgentId, AgentPlugin, Context};

use super::print_styled;
use crate::settings::Settings;
use crate::usage::today::{self, Audience};
use crate::usage::{self, background};

#[derive(clap::Args)]
#[command(after_help = "Example: codex-discord-presence usage --by project,model --since 7d")]
pub struct Options {
    /// What the rows are
    #[arg(
        long,
        value_name = "KEY,…",
        value_delimiter = ',',
        default_value = "day",
        ignore_case = true
    )]
    by: Vec<Key>,
    /// The first day: 2027-01-04, 2027-01, today, yesterday, or a span such as 7d [default: 30d]
    #[arg(long, value_name = "WHEN")]
    since: Option<When>,
    /// The last day [default: today]
    #[arg(long, value_name = "WHEN")]
    until: Option<When>,
    /// Only this agent, such as codex or claude
    #[arg(long, value_parser = agent)]
    agent: Option<AgentId>,
    /// Only the repository or folder of this name
    #[arg(long)]
    project: Option<String>,
    /// Add the hosts of `remote.hosts`
    #[arg(long)]
    remote: bool,
    /// Print JSON
    #[arg(long)]
    json: bool,
    /// Print CSV
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    #[arg(long = background::FLAG, hide = true)]
    background: bool,
}

fn agent(id: &str) -> Result<AgentId, String> {
    let id = AgentId::from(id.trim().to_lowercase());
    let all: Vec<_> = AgentPlugin::all()
        .iter()
        .map(|plugin| plugin.id.as_str())
        .collect();
    AgentPlugin::find(&id)
        .map(|_| id)
        .ok_or_else(|| format!("expected one of {}", all.join(", ")))
}

/// The context with the user's settings in it.
pub fn configured(mut context: Context) -> Result<Context> {
    context.config =
        tokio::sync::watch::channel(Arc::clone(&Settings::load(&context, None)?.config)).1;
    Ok(context)
}

pub async fn run(context: Context, options: Options) -> Result<()> {
    let context = configured(context)?;
    if options.background {
        background::lower_priority();
        if !options.json {
            return Ok(print(today::label(&context, Audience::Public)?)?);
        }
    }
    let mut keys = Vec::new();
    for key in options.by {
        if !keys.contains(&key) {
            keys.push(key);
        }
    }
    let period = Period::new(options.since, options.until, Timestamp::now(), local_zone())?;
    let query = Query {
        keys,
        period,
        agent: options.agent,
        project: options.project,
    };
    let mut bar = ProgressBar::new();
    let report = usage::report(&context, &query, &mut |share| bar.show(share));
    drop(bar);
    let mut report = report?;
    if options.remote {
        remote::add_hosts(&context, &query, &mut report).await?;
    }
    if options.json {
        print(format!("{:#}", export::json(&query, &report)))?;
    } else if options.csv {
        print(export::csv(&query, &report)?.trim_end())?;
    } else {
        let width = terminal_size::terminal_size_of(std::io::stdout())
            .map(|(width, _)| usize::from(width.0));
        print_styled(&table::render(&query, &report, width))?;
    }
    for message in report.missing.iter().chain(&report.warnings) {
        eprintln!("warning: {}", text::line(message));
    }
    Ok(())
}

/// Appears on a terminal once counting has taken a while.
struct ProgressBar {
    next_draw: Option<Instant>,
    is_drawn: bool,
}

impl ProgressBar {
    const DELAY: Duration = Duration::from_millis(300);
    const FRAME: Duration = Duration::from_millis(100);
    const WIDTH: usize = 20;

    fn new() -> Self {
        Self {
            next_draw: std::io::stderr()
                .is_terminal()
                .then(|| Instant::now() + Self::DELAY),
            is_drawn: false,
        }
    }

    fn show(&mut self, share: f64) {
        if self.next_draw.is_some_and(|due| due <= Instant::now()) {
            let filled = "█".repeat((share * Self::WIDTH as f64) as usize);
            eprint!(
                "\rCounting {filled:░<width$} {:3.0}%",
                share * 100.0,
                width = Self::WIDTH
            );
            self.next_draw = Some(Instant::now() + Self::FRAME);
            self.is_drawn = true;
        }
    }
}

impl Drop for ProgressBar {
    fn drop(&mut self) {
        if self.is_drawn {
            eprint!("\r{:width$}\r", "", width = Self::WIDTH + 14);
        }
    }
}
