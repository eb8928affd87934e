//! Finding and running other programs.

use std::ffi::OsStr;
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::process::Command;

/// A helper program: no console window, no input, and it ends when its handle is dropped.
pub fn quiet(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .kill_on_drop(true);
    #[cfg(windows)]
    command.creation_flags(0x0800_0000); // CREATE_NO_WINDOW
    command
}

/// The standard output of a program that succeeded within `limit`.
pub async fn output(command: &mut Command, limit: Duration) -> Result<Vec<u8>> {
    let name = command
        .as_std()
        .get_program()
        .to_string_lossy()
        .into_owned();
    let output = tokio::time::timeout(limit, command.output())
        .await
        .ok()
        .with_context(|| format!("{name} did not answer within {} s", limit.as_secs()))?
        .with_context(|| format!("cannot run {name}"))?;
    if !output.status.success() {
        let said = String::from_utf8_lossy(&output.stderr);
        bail!(
            "{name} failed ({}): {}",
            output.status,
            crate::text::clean(said.lines().last().unwrap_or(""), 200)
        );
    }
    Ok(output.stdout)
}

/// Runs a short helper and returns what it printed.
pub async fn run(program: &str, arguments: &[&str]) -> Result<String> {
    let bytes = output(quiet(program).args(arguments), Duration::from_secs(5)).await?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
