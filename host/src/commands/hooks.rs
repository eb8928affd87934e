//! `hooks install|uninstall|status`, for each agent that has registered an installer.

use std::process::ExitCode;

use anyhow::{Context as _, Result};
use clap::builder::PossibleValuesParser;
use kit::compat::CODEX;
use kit::label;
use kit::system::print;
use plugins_api::{Check, Context, Installer, InstallerPlugin};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add our hooks to an agent's settings. Your own go on working
    Install(Target),
    /// Take them out again
    Uninstall(Target),
    /// Say whether they are installed, and whether the agent runs them
    Status(Target),
}

#[derive(clap::Args)]
pub struct Target {
    /// Whose hooks
    #[arg(default_value_t = CODEX.to_string(), value_parser = agents())]
    agent: String,
}

fn agents() -> PossibleValuesParser {
    let plugins = InstallerPlugin::all().into_iter();
    PossibleValuesParser::new(plugins.map(|plugin| plugin.agent.as_str()))
}

impl Target {
    fn installer(&self) -> Result<&'static dyn Installer> {
        InstallerPlugin::all()
            .into_iter()
            .find(|plugin| plugin.agent.as_str() == self.agent)
            .map(|plugin| plugin.installer)
            .with_context(|| format!("there are no hooks for {}", self.agent))
    }
}

pub async fn run(context: &Context, command: Command) -> Result<ExitCode> {
    match command {
        Command::Install(target) => print(target.installer()?.install(context)?)?,
        Command::Uninstall(target) => print(target.installer()?.uninstall(context)?)?,
        Command::Status(target) => {
            let checks = target.installer()?.check(context).await;
            for check in &checks {
                print(label::check(check))?;
            }
            if checks.iter().any(Check::failed) {
                return Ok(ExitCode::FAILURE);
            }
        }
    }
    Ok(ExitCode::SUCCESS)
}
