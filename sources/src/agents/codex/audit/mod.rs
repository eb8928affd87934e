//! `audit`: the installed Codex's own schemas against what we rely on. A schema cannot show who gets which
//! message or what a call sets off; only the end-to-end script does, and only for verified versions.

mod findings;
mod needs;

use std::path::Path;
use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::{Arg, ArgAction, ArgMatches, Command};
use findings::{Findings, ProtocolSchemas};
use kit::compat::CodexProgram;
use kit::files::{self, MIB};
use kit::process::Table;
use kit::system::{print, runtime};
use kit::{label, program, text};
use plugins_api::{Check, Context, Source, Subcommand};
use serde_json::{Value, json};

use super::daemon::Daemon;
use super::daemon::gate::Gate;
use super::daemon::protocol::VERIFIED_DAEMONS;
use super::hooks::trust;
use super::rollout::VERIFIED_ROLLOUTS;

const COMMAND_TIME: Duration = Duration::from_secs(60);

inventory::submit! {
    Subcommand { name: "audit", define, run }
}

fn define(command: Command) -> Command {
    let json = Arg::new("json")
        .long("json")
        .action(ArgAction::SetTrue)
        .help("Print JSON");
    command
        .about("Check the installed Codex's schemas, daemon and hook trust against what we rely on")
        .arg(json)
}

struct Part {
    name: &'static str,
    checks: Vec<Check>,
}

impl Part {
    fn is_healthy(&self) -> bool {
        !self.checks.iter().any(Check::failed)
    }
}

fn run(arguments: &ArgMatches, context: Result<Context>) -> Result<ExitCode> {
    let parts = runtime()?.block_on(audit(&context?))?;
    let healthy = parts.iter().all(Part::is_healthy);
    if arguments.get_flag("json") {
        let mut report = json!({"healthy": healthy});
        for part in &parts {
            report[part.name] = json!({"healthy": part.is_healthy(), "checks": part.checks});
        }
        print(format!("{report:#}"))?;
    } else {
        for part in &parts {
            print(part.name)?;
            for check in &part.checks {
                print(format!("  {}", label::check(check)))?;
            }
        }
    }
    Ok(if healthy {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

async fn audit(context: &Context) -> Result<[Part; 3]> {
    let schema = match check_schemas(context).await {
        Ok(checks) => checks,
        Err(error) => vec![Check::warning(
            format!("{error:#}"),
            "install or update Codex",
        )],
    };
    let mut daemon = Daemon::new(context);
    daemon.read().await?;
    Ok([
        Part {
            name: "schema",
            checks: schema,
        },
        Part {
            name: "connection",
            checks: vec![daemon.health()],
        },
        Part {
            name: "trust",
            checks: trust::check(context).await,
        },
    ])
}

/// One copy of Codex on this machine.
struct Installation {
    program: CodexProgram,
    version: String,
}

impl Installation {
    async fn on_path() -> Result<Self> {
        let program = CodexProgram::find()?;
        let output = program::output(program.quiet().arg("--version"), COMMAND_TIME).await?;
        let output = String::from_utf8_lossy(&output);
        let version = text::name(output.split_whitespace().last().unwrap_or_default());
        Ok(Self { program, version })
    }

    /// `None` if no daemon runs, or its version is not known.
    fn of_daemon(context: &Context) -> Option<Self> {
        let daemon = Gate::new(context).find(&mut Table::new(None))?;
        if !daemon.version.starts_with(char::is_numeric) {
            return None;
        }
        let program = CodexProgram {
            program: daemon.executable?,
            script: None,
        };
        Some(Self {
            program,
            version: daemon.version,
        })
    }

    async fn write_schemas(&self, arguments: &[&str], folder: &Path) -> Result<()> {
        let mut command = self.program.quiet();
        command
            .arg("app-server")
            .args(arguments)
            .arg("--out")
            .arg(folder);
        program::output(&mut command, COMMAND_TIME).await?;
        Ok(())
    }
}

async fn check_schemas(context: &Context) -> Result<Vec<Check>> {
    let temporary = tempfile::tempdir()?;
    let folder = temporary.path();
    let codex = Installation::on_path().await?;
    // The daemon updates itself, and then it is its protocol that we speak.
    let other = Installation::of_daemon(context).filter(|daemon| daemon.version != codex.version);
    let daemon = other.as_ref().unwrap_or(&codex);
    daemon
        .write_schemas(&["generate-json-schema", "--experimental"], folder)
        .await?;
    codex
        .write_schemas(&["generate-internal-json-schema"], folder)
        .await?;

    let mut findings = Findings::default();
    findings.compare_protocol(&ProtocolSchemas {
        calls: read_schema(folder, "ClientRequest.json")?,
        requests: read_schema(folder, "ServerRequest.json")?,
        notifications: read_schema(folder, "ServerNotification.json")?,
        types: read_schema(folder, "codex_app_server_protocol.schemas.json")?,
    });
    findings.compare_rollouts(&read_schema(folder, "RolloutLine.json")?);
    let mut checks = vec![
        check_version("rollouts of Codex", &codex.version, &VERIFIED_ROLLOUTS),
        check_version("the daemon of Codex", &daemon.version, &VERIFIED_DAEMONS),
    ];
    checks.extend(findings.checks());
    Ok(checks)
}

fn read_schema(folder: &Path, name: &'static str) -> Result<Value> {
    let bytes = files::read(&folder.join(name), 64 * MIB).context(name)?;
    serde_json::from_slice(&bytes).context(name)
}

fn check_version(what: &str, version: &str, verified: &[&str]) -> Check {
    if verified.contains(&version) {
        return Check::ok(format!("{what} {version}: verified"));
    }
    let verified = verified.join(", ");
    Check::info(format!(
        "{what} {version}: unverified (verified: {verified})"
    ))
}
