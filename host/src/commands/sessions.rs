//! `sessions`: live agents, as a table or in CodexBar's JSON.

use std::cmp::Reverse;
use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use kit::compat::wire::{Parts, Protocol, RULES_ON_STDIN, Row};
use kit::files::MIB;
use kit::system::{print, reader_gone};
use kit::{label, text, wake};
use plugins_api::config::word;
use plugins_api::{Context, Depth, Liveness, Session, Snapshot, variable};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::observer::{Hosts, Observer};
use super::{CLEAR_SCREEN, focus};
use crate::supervise::Reading;

const TITLE_COLUMNS: usize = 40;
/// These are left out while no row has a value.
const OPTIONAL_COLUMNS: [&str; 3] = ["BRANCH", "TMUX", "TITLE"];

#[derive(clap::Args)]
pub struct Options {
    #[command(subcommand)]
    command: Option<Command>,
    /// Print JSON that CodexBar's first protocol can read: Codex and Claude Code only
    #[arg(long, global = true)]
    json: bool,
    /// Print JSON that CodexBar's second protocol can read: also pi and OMP
    #[arg(long, global = true)]
    json_v2: bool,
    /// Print JSON with every agent
    #[arg(long, global = true)]
    json_v3: bool,
    /// Indent the JSON and sort its keys
    #[arg(long, global = true)]
    pretty: bool,
    /// Add activity, model, tokens, cost and context
    #[arg(long, global = true)]
    details: bool,
    /// Include the hosts of `remote.hosts`
    #[arg(long, global = true)]
    remote: bool,
    /// Keep running, and print again on every change and every 10 s
    #[arg(long, global = true)]
    watch: bool,
    /// Whether to give titles and transcript paths [default: true, except in JSON over SSH]
    #[arg(long, global = true, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    titles: Option<bool>,
    #[arg(skip)]
    peer_sent_rules: bool,
}

impl Options {
    /// `None` for the table.
    fn protocol(&self) -> Option<Protocol> {
        match self {
            Self { json_v3: true, .. } => Some(Protocol::V3),
            Self { json_v2: true, .. } => Some(Protocol::V2),
            Self { json: true, .. } => Some(Protocol::V1),
            _ => None,
        }
    }
}

#[derive(clap::Subcommand)]
enum Command {
    /// List live agents (the default)
    List,
    /// Bring a session's terminal to the front. Exits 1 for an unknown name, and 2 if it cannot be done
    Focus {
        /// Any unique part of the session's id, title or project
        session: String,
    },
}

pub async fn run(mut context: Context, mut options: Options) -> Result<ExitCode> {
    if variable(RULES_ON_STDIN).is_some() {
        context.peer_rules = serde_json::from_reader(std::io::stdin().lock().take(MIB)).ok();
        options.peer_sent_rules = context.peer_rules.is_some();
    }
    context.depth = if options.details {
        Depth::Whole
    } else {
        Depth::Ends
    };
    let hosts = if options.remote {
        Hosts::All
    } else {
        Hosts::Local
    };
    if let Some(Command::Focus { session }) = &options.command {
        return focus::by_name(context, session, hosts).await;
    }
    if options.watch {
        return watch(
            Observer::open(context, hosts, Reading::Follow).await?,
            &options,
        )
        .await;
    }
    let observer = Observer::open(context, hosts, Reading::Once).await?;
    print(render(&observer.snapshot, &options))?;
    for problem in observer
        .snapshot
        .problems
        .iter()
        .filter(|problem| options.remote && problem.check.failed())
    {
        eprintln!("{}: {}", problem.plugin, problem.check.message);
    }
    observer.close().await;
    Ok(ExitCode::SUCCESS)
}

/// Repeating the output tells a reader over SSH that the link is alive, and tells us when it is not.
async fn watch(mut observer: Observer, options: &Options) -> Result<ExitCode> {
    let (outputs, mut latest) = tokio::sync::watch::channel(render(&observer.snapshot, options));
    let follow = async {
        loop {
            observer.next().await?;
            let output = render(&observer.snapshot, options);
            if *outputs.borrow() != output {
                outputs.send_replace(output);
            }
        }
    };
    let repeat = async {
        let redraws = std::io::stdout().is_terminal() && options.protocol().is_none();
        let clear = if redraws { CLEAR_SCREEN } else { "" };
        loop {
            print(format!("{clear}{}", *latest.borrow_and_update()))?;
            tokio::select! {
                _ = latest.changed() => {}
                () = wake::tick() => {}
            }
        }
    };
    tokio::select! {
        failed = follow => failed,
        failed = repeat => failed,
        () = reader_gone() => Ok(ExitCode::SUCCESS),
    }
}

fn render(snapshot: &Snapshot, options: &Options) -> String {
    let protocol = options.protocol();
    let parts = Parts {
        protocol: protocol.unwrap_or(Protocol::V2),
        titles: options
            .titles
            .unwrap_or_else(|| protocol.is_none() || variable("SSH_CONNECTION").is_none()),
        details: options.details,
        verdict: options.peer_sent_rules,
    };
    let is_listed = |session: &&Session| {
        session.liveness != Liveness::Ended
            && (options.remote || session.host.is_none())
            && protocol.is_none_or(|protocol| protocol.can_name(&session.provider))
    };
    let mut sessions: Vec<&Session> = snapshot.sessions.iter().filter(is_listed).collect();
    sessions.sort_by_key(|session| {
        (
            !session.is_in_turn(),
            Reverse(session.last_activity.or(session.started_at)),
        )
    });
    let own_host = gethostname::gethostname().to_string_lossy().into_owned();
    let row = |session: &Session| Row::new(session, &own_host, parts);
    if protocol.is_some() {
        let mut array: Value = sessions
            .iter()
            .map(|session| row(session).to_json())
            .collect();
        if !options.pretty {
            return array.to_string();
        }
        array.sort_all_objects();
        return format!("{array:#}");
    }
    if sessions.is_empty() {
        return "No agent sessions.".into();
    }
    sessions.sort_by_key(|session| session.inbox_order());
    table(
        sessions
            .iter()
            .map(|session| cells(session, row(session), options))
            .collect(),
    )
}

/// Each with its column's title.
fn cells(session: &Session, row: Row, options: &Options) -> Vec<(&'static str, Option<String>)> {
    let age = session
        .last_activity
        .or(session.started_at)
        .map(|at| label::age(at, Timestamp::now()));
    let title = row.more.session_name;
    let mut cells = vec![
        ("STATE", Some(session.doing())),
        ("PROVIDER", Some(row.provider.to_string())),
        ("DIALECT", row.more.dialect.as_ref().map(word)),
        ("SOURCE", row.more.source),
        ("PROJECT", session.project.clone()),
        ("BRANCH", session.branch.clone()),
        ("TMUX", session.tmux.clone()),
        ("TITLE", title.map(|title| text::fit(&title, TITLE_COLUMNS))),
        ("ACTIVITY", age),
    ];
    if options.details {
        let context_left = session.context.and_then(|context| context.left_percent);
        cells.extend([
            ("MODEL", label::model(session)),
            (
                "TOKENS",
                session.tokens.map(|tokens| label::tokens(tokens.total)),
            ),
            ("COST", label::session_cost(session)),
            ("CONTEXT", context_left.map(|left| format!("{left}% left"))),
        ]);
    }
    if options.remote {
        cells.push(("HOST", row.more.host));
    }
    cells.push(("ID", Some(row.id)));
    cells
}

/// Each row has the same titled cells.
fn table(mut rows: Vec<Vec<(&str, Option<String>)>>) -> String {
    for optional in OPTIONAL_COLUMNS {
        let mut cells = rows.iter().flatten();
        if !cells.any(|(title, cell)| *title == optional && cell.is_some()) {
            rows.iter_mut()
                .for_each(|row| row.retain(|(title, _)| *title != optional));
        }
    }
    let titles = rows[0].iter().map(|(title, _)| title.to_string()).collect();
    let body = rows.into_iter().map(|row| {
        row.into_iter()
            .map(|(_, cell)| cell.unwrap_or_else(|| "—".into()))
            .collect()
    });
    let lines: Vec<Vec<String>> = std::iter::once(titles).chain(body).collect();
    let widths: Vec<usize> = (0..lines[0].len())
        .map(|column| {
            lines
                .iter()
                .map(|line| line[column].width())
                .max()
                .unwrap_or(0)
        })
        .collect();
    let line = |cells: &Vec<String>| {
        cells
            .iter()
            .zip(&widths)
            .map(|(cell, &width)| text::pad(cell, width))
            .collect::<Vec<_>>()
            .join("  ")
    };
    lines
        .iter()
        .map(|cells| line(cells).trim_end().to_owned())
        .collect::<Vec<_>>()
        .join("\n")
}
