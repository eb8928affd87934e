//! A Linux process cannot open a Windows pipe. From inside WSL we start our own Windows executable, which
//! connects to Discord and passes frames over its standard streams.

use std::path::PathBuf;
use std::process::{ExitCode, Stdio};

use anyhow::{Context as _, Result, bail};
use clap::{Arg, ArgMatches, Command, value_parser};
use kit::program;
use kit::system::runtime;
use plugins_api::{Context, Subcommand};
use tokio::io::{copy, join, split, stdin, stdout};

use super::ipc::Transport;
use super::sockets::{open_socket, usual_sockets};

const NAME: &str = "discord-relay";
const EXECUTABLES: [&str; 2] = [
    "codex-discord-rich-presence.exe",
    "codex-discord-presence.exe",
];

inventory::submit! {
    Subcommand { name: NAME, define, run }
}

fn define(command: Command) -> Command {
    let pipe = Arg::new("pipe").value_parser(value_parser!(PathBuf));
    command.hide(true).arg(pipe)
}

fn run(arguments: &ArgMatches, _: Result<Context>) -> Result<ExitCode> {
    let runtime = runtime()?;
    let result = runtime.block_on(serve(arguments.get_one::<PathBuf>("pipe")));
    // A read of standard input cannot be cancelled.
    runtime.shutdown_background();
    result
}

/// The relay's command: our Windows build, beside this executable or on PATH.
pub fn find() -> Option<Vec<String>> {
    let beside = |name| {
        Some(std::env::current_exe().ok()?.with_file_name(name)).filter(|path| path.is_file())
    };
    let executable = EXECUTABLES
        .iter()
        .find_map(|name| beside(name).or_else(|| which::which(name).ok()))?;
    Some(vec![executable.to_str()?.into(), NAME.into()])
}

pub fn start(command: &[String]) -> Result<Box<dyn Transport>> {
    let (executable, arguments) = command
        .split_first()
        .context("the relay's command is empty")?;
    // It ends by itself when its input closes.
    let mut child = program::quiet(executable)
        .args(arguments)
        .stdin(Stdio::piped())
        .stderr(Stdio::null())
        .kill_on_drop(false)
        .spawn()?;
    Ok(Box::new(join(
        child.stdout.take().context("no output")?,
        child.stdin.take().context("no input")?,
    )))
}

async fn serve(pipe: Option<&PathBuf>) -> Result<ExitCode> {
    for path in pipe.map_or_else(usual_sockets, |pipe| vec![pipe.clone()]) {
        if let Ok(discord) = open_socket(&path).await {
            let (mut from_discord, mut to_discord) = split(discord);
            let mut input = stdin();
            let mut output = stdout();
            tokio::select! {
                _ = copy(&mut input, &mut to_discord) => {}
                _ = copy(&mut from_discord, &mut output) => {}
            }
            return Ok(ExitCode::SUCCESS);
        }
    }
    bail!("Discord is not running")
}
