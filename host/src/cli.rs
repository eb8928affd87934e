//! The command line.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};
use kit::system::{print, runtime};
use plugins_api::{Context, Decision, PROGRAM, Task};

use crate::commands::{
    Format, actions, approvals, config, doctor, focus, hooks, notify_test, prices, publishing,
    service, sessions, status, uninstall, usage,
};
use crate::{fetched_prices, registry, run, verbose};

/// Shows what your coding agents are doing, what it costs and whether they need you, here and on Discord.
#[derive(Parser)]
#[command(name = PROGRAM, version)]
struct Cli {
    /// Say why each session was or was not found. Commands then read the files themselves
    #[arg(long, global = true)]
    verbose: bool,
    #[command(flatten)]
    foreground: run::Options,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    /// Run Codex, with presence while it lives
    Codex {
        /// Passed on untouched
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Show what is happening now, and the card that others see
    Status(status::Options),
    /// List live agents, or bring one to the front
    Sessions(sessions::Options),
    /// Go to the session that has waited for you longest
    Next,
    /// Show what was spent, by day, project, model or more
    Usage(usage::Options),
    /// Show the prices in use, or fetch newer ones
    Prices(prices::Options),
    /// Run every plugin's checks, each with its fix
    Doctor(Format),
    /// Send a test alert to the desktop, ntfy, the webhook and the command, where set up
    NotifyTest,
    /// Stop publishing
    Pause,
    /// Publish again
    Resume,
    /// Keep a folder, all below it and its worktrees off the card
    Hide(publishing::HideOptions),
    /// Remove the rule for a folder
    Unhide {
        /// The folder, as `hide` was given it
        path: String,
    },
    /// Show or change settings
    #[command(subcommand)]
    Config(config::Command),
    /// Let Codex or Claude Code tell us what their files do not
    #[command(subcommand)]
    Hooks(hooks::Command),
    /// Start at login
    #[command(subcommand)]
    Service(service::Command),
    /// Remove the service and our hooks from every agent
    Uninstall(uninstall::Options),
    /// Show the whole of each request that an agent is waiting on
    Approvals(Format),
    /// Approve a request, once
    Approve {
        /// The id that `approvals` showed, or a unique start of it
        id: String,
    },
    /// Refuse a request
    Decline {
        /// The id that `approvals` showed, or a unique start of it
        id: String,
        /// Why, or what to do instead. Claude Code passes it on to its model
        #[arg(allow_hyphen_values = true)]
        message: Option<String>,
    },
    /// Answer Claude Code's questions
    Answer {
        /// The id that `approvals` showed, or a unique start of it
        id: String,
        /// One for each question: your own words, or the numbers of choices, such as 2 or 1,3
        #[arg(required = true, allow_hyphen_values = true)]
        text: Vec<String>,
    },
    /// Add a message to a running Codex turn
    Steer {
        /// Any unique part of the session's id, title or project
        session: String,
        #[arg(allow_hyphen_values = true)]
        text: String,
    },
    /// Stop a running Codex turn
    Interrupt {
        /// Any unique part of the session's id, title or project
        session: String,
    },
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
}

fn definition() -> clap::Command {
    let brought = registry::subcommands()
        .into_iter()
        .map(|own| (own.define)(clap::Command::new(own.name).display_order(100)));
    Cli::command().subcommands(brought)
}

/// Of the program's own options, only `--verbose` goes with a command.
fn parse(arguments: &[OsString]) -> Result<clap::ArgMatches, clap::Error> {
    let mut definition = definition();
    let matches = definition.try_get_matches_from_mut(arguments)?;
    let foreground = run::Options::augment_args(clap::Command::new(PROGRAM));
    let is_given = |option: &&clap::Arg| {
        matches.value_source(option.get_id().as_str()) == Some(ValueSource::CommandLine)
    };
    match matches
        .subcommand_name()
        .zip(foreground.get_arguments().find(is_given))
    {
        Some((command, option)) => Err(definition.error(
            ErrorKind::ArgumentConflict,
            format!("'--{}' cannot be used with '{command}'", option.get_id()),
        )),
        None => Ok(matches),
    }
}

pub fn run() -> Result<ExitCode> {
    let arguments: Vec<OsString> = std::env::args_os().collect();
    // Ahead of the parser, which would take `--help` and `--` for its own.
    if arguments.get(1).is_some_and(|first| first == "codex") {
        return run::wrapper::run(&arguments[2..]);
    }
    let matches = match parse(&arguments) {
        Ok(matches) => matches,
        Err(error) => {
            error.print().ok();
            return Ok(if error.use_stderr() {
                ExitCode::FAILURE
            } else {
                ExitCode::SUCCESS
            });
        }
    };
    if let Some((name, own_matches)) = matches.subcommand()
        && let Some(own) = registry::subcommands()
            .into_iter()
            .find(|own| own.name == name)
    {
        return (own.run)(own_matches, Context::from_environment());
    }
    let cli = Cli::from_arg_matches(&matches)?;
    if cli.verbose {
        verbose::turn_on();
    }
    if cli.foreground.service {
        service::prepare(&Context::from_environment()?);
    }
    let runtime = runtime()?;
    let result = runtime.block_on(dispatch(cli, Context::from_environment()?));
    // Exit never waits for a stuck call.
    runtime.shutdown_background();
    result
}

async fn dispatch(cli: Cli, context: Context) -> Result<ExitCode> {
    fetched_prices::refresh(&context);
    match cli.command {
        None => run::foreground(context, cli.foreground).await?,
        Some(Command::Codex { .. }) => anyhow::bail!("`codex` must be the first argument"),
        Some(Command::Status(options)) => status::run(context, options).await?,
        Some(Command::Sessions(options)) => return sessions::run(context, options).await,
        Some(Command::Next) => return focus::next(context).await,
        Some(Command::Usage(options)) => usage::run(context, options).await?,
        Some(Command::Prices(options)) => prices::run(context, options).await?,
        Some(Command::Doctor(format)) => return doctor::run(context, format).await,
        Some(Command::NotifyTest) => return notify_test::run(context).await,
        Some(Command::Pause) => publishing::pause(&context).await?,
        Some(Command::Resume) => publishing::resume(&context).await?,
        Some(Command::Hide(options)) => publishing::hide(&context, options).await?,
        Some(Command::Unhide { path }) => publishing::unhide(&context, &path).await?,
        Some(Command::Config(command)) => config::run(&context, command).await?,
        Some(Command::Hooks(command)) => return hooks::run(&context, command).await,
        Some(Command::Service(command)) => return service::run(&context, command).await,
        Some(Command::Uninstall(options)) => uninstall::run(&context, options).await?,
        Some(Command::Approvals(format)) => approvals::list(context, format).await?,
        Some(Command::Approve { id }) => actions::answer(context, &id, Decision::Approve).await?,
        Some(Command::Decline { id, message }) => {
            let decision = message.map_or(Decision::Decline, Decision::DeclineBecause);
            actions::answer(context, &id, decision).await?
        }
        Some(Command::Answer { id, text }) => {
            actions::answer(context, &id, Decision::Answers(text)).await?
        }
        Some(Command::Steer { session, text }) => {
            actions::on_turn(context, &session, Task::Steer { text }).await?
        }
        Some(Command::Interrupt { session }) => {
            actions::on_turn(context, &session, Task::Interrupt).await?
        }
        Some(Command::Completions { shell }) => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut definition(), PROGRAM, &mut script);
            print(String::from_utf8(script)?.trim_end())?;
        }
    }
    Ok(ExitCode::SUCCESS)
}
