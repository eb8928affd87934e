//! `sessions`: live agents, as a table or in CodexBar's JSON.

use std::io::{IsTerminal, Read};
use std::process::ExitCode;

use anyhow::Result;
use jiff::Timestamp;
use kit::compat::wire::{Parts, Protocol, RULES_ON_STDIN, Row};
use kit::files::MIB;
use kit::system::print;
use kit::{label, text, wake};
use plugins_api::config::word;
use plugins_api::{Action, Context, Depth, Liveness, Snapshot, variable};
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

use super::actions::find_session;
use super::observer::Observer;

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
    /// Whether the JSON has titles and transcript paths [default: true, except over SSH]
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
    /// Bring a session's terminal to the front. Exits 1 for an unknown id, and 2 if it cannot be done
    Focus {
        /// The session's id, or a unique start of it
        id: String,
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
    if let Some(Command::Focus { id }) = &options.command {
        return focus(context, id, options.remote).await;
    }
    let mut observer = Observer::open(context, options.remote, options.watch).await?;
    let own_host = gethostname::gethostname().to_string_lossy().into_owned();
    if !options.watch {
        print(render(&observer.snapshot, &options, &own_host))?;
        for problem in observer
            .snapshot
            .problems
            .iter()
            .filter(|problem| options.remote && problem.check.failed())
        {
            eprintln!("{}: {}", problem.plugin, problem.check.message);
        }
        observer.close().await;
        return Ok(ExitCode::SUCCESS);
    }
    // Repeating the output tells a reader over SSH that the link is alive, and tells us when it is not.
    let (outputs, mut latest) =
        tokio::sync::watch::channel(render(&observer.snapshot, &options, &own_host));
    let follow = async {
        loop {
            observer.next().await?;
            let output = render(&observer.snapshot, &options, &own_host);
            outputs.send_if_modified(|last| std::mem::replace(last, output.clone()) != output);
        }
    };
    let repeat = async {
        let clear = if std::io::stdout().is_terminal() && options.protocol().is_none() {
            "\x1b[2J\x1b[H"
        } else {
            ""
        };
        loop {
            print(format!("{clear}{}", *latest.borrow_and_update()))?;
            tokio::select! { _ = latest.changed() => {}, () = wake::tick() => {} }
        }
    };
    tokio::select! { failed = follow => failed, failed = repeat => failed }
}

async fn focus(context: Context, id: &str, remote: bool) -> Result<ExitCode> {
    let mut observer = Observer::open(context.clone(), remote, false).await?;
    // Over SSH we are somebody's remote host, and never go on to a further one.
    if !remote
        && find_session(&observer.snapshot, id).is_err()
        && variable("SSH_CONNECTION").is_none()
    {
        observer = Observer::open(context, true, false).await?;
    }
    let outcome = match find_session(&observer.snapshot, id) {
        Ok(session) => Ok(observer.act(Action::focus(session)).await),
        Err(unknown) => Err(unknown),
    };
    observer.close().await;
    match outcome? {
        Ok(done) => print(done).map(|()| ExitCode::SUCCESS).map_err(Into::into),
        Err(error) => {
            eprintln!("error: {error:#}");
            Ok(ExitCode::from(2))
        }
    }
}

fn render(snapshot: &Snapshot, options: &Options, own_host: &str) -> String {
    let titles = options
        .titles
        .unwrap_or_else(|| variable("SSH_CONNECTION").is_none());
    let verdict = options.peer_sent_rules;
    let listed = snapshot.sessions.iter().filter(|session| {
        session.liveness != Liveness::Ended && (options.remote || session.host.is_none())
    });
    let mut rows: Vec<_> = listed
        .map(|session| {
            (
                Row::new(
                    session,
                    own_host,
                    Parts {
                        protocol: options.protocol().unwrap_or(Protocol::V2),
                        titles,
                        details: options.details,
                        verdict,
                    },
                ),
                session,
            )
        })
        .collect();
    rows.sort_by_key(|(row, _)| {
        (
            row.state != "active",
            std::cmp::Reverse(row.more.last_activity_at.or(row.more.started_at)),
        )
    });
    if let Some(protocol) = options.protocol() {
        let mut array: Value = rows
            .iter()
            .filter(|(_, session)| protocol.can_name(&session.provider))
            .map(|(row, _)| row.to_json())
            .collect();
        if options.pretty {
            array.sort_all_objects();
        }
        return if options.pretty {
            format!("{array:#}")
        } else {
            array.to_string()
        };
    }
    if rows.is_empty() {
        return "No agent sessions.".into();
    }
    let now = Timestamp::now();
    let cells = rows.iter().map(|(row, session)| {
        let details = [
            ("DOING", Some(session.doing())),
            ("MODEL", label::model(session)),
            (
                "TOKENS",
                session.tokens.map(|tokens| label::tokens(tokens.total)),
            ),
            ("COST", label::session_cost(session)),
            (
                "CONTEXT",
                session
                    .context
                    .and_then(|context| context.left_percent)
                    .map(|left| format!("{left}% left")),
            ),
        ];
        let usual = [
            (
                "STATE",
                Some(if session.needs_you {
                    "waiting".into()
                } else {
                    row.state.clone()
                }),
            ),
            ("PROVIDER", Some(word(&row.provider))),
            ("DIALECT", row.more.dialect.as_ref().map(word)),
            ("SOURCE", row.more.source.clone()),
            ("PROJECT", session.project.clone()),
            (
                "ACTIVITY",
                session
                    .last_activity
                    .or(session.started_at)
                    .map(|at| label::age(at, now)),
            ),
        ];
        let host = options.remote.then(|| ("HOST", row.more.host.clone()));
        usual
            .into_iter()
            .chain(details.into_iter().filter(|_| options.details))
            .chain(host)
            .chain([("ID", Some(row.id.clone()))])
            .collect()
    });
    table(cells.collect())
}

/// Each row has the same titled cells.
fn table(rows: Vec<Vec<(&str, Option<String>)>>) -> String {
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
