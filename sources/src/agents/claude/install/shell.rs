//! The shell commands by which Claude Code runs this program, and how to recognize them again.
//!
//! Each names our Codex home, since Claude Code may be started without the `CODEX_HOME` that the user's instance has.

use std::path::Path;

use anyhow::{Context as _, Result};
use plugins_api::{Context, variable};

use crate::engine::installing::own_program;

const QUIETLY: &str = " 2>/dev/null || true";
/// A status line of the user's gets the same input after us, and alone decides the output and the exit code.
const BEFORE_OURS: &str = r#"i=$(cat); printf '%s\n' "$i" | "#;
const BEFORE_THEIRS: &str = concat!(r#" >/dev/null 2>&1; printf '%s\n' "$i" | {"#, "\n");
const AFTER_THEIRS: &str = "\n}";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Shell {
    Posix,
    PowerShell,
}

impl Shell {
    /// On Windows, Claude Code uses Git Bash if there is one.
    fn of_claude() -> Self {
        if !cfg!(windows) || has_git_bash() {
            Self::Posix
        } else {
            Self::PowerShell
        }
    }
}

fn has_git_bash() -> bool {
    let has_bash = |folder: &Path| folder.join("bin/bash.exe").is_file();
    variable("CLAUDE_CODE_GIT_BASH_PATH").is_some()
        || which::which("git").is_ok_and(|git| git.ancestors().any(has_bash))
}

/// A copy of this program, as a command starts it.
#[derive(Debug, PartialEq)]
pub struct Invocation {
    pub shell: Shell,
    pub codex_home: String,
    pub program: String,
}

impl Invocation {
    pub fn own(context: &Context) -> Result<Self> {
        let codex_home = context
            .codex_home
            .to_str()
            .context("the Codex home's path is not Unicode")?;
        let spelled = |path: &str| {
            if cfg!(windows) {
                path.replace('\\', "/")
            } else {
                path.into()
            }
        };
        Ok(Self {
            shell: Shell::of_claude(),
            codex_home: spelled(codex_home),
            program: spelled(&own_program()?),
        })
    }

    pub fn command(&self, subcommand: &str) -> Result<String> {
        Ok(match self.shell {
            Shell::Posix => self.posix(subcommand)? + QUIETLY,
            Shell::PowerShell => {
                let [home, program] = [&self.codex_home, &self.program].map(|path| escape(path));
                format!("$env:CODEX_HOME='{home}'; & '{program}' {subcommand}")
            }
        })
    }

    /// Runs `subcommand` and then `theirs`. Only for a POSIX shell.
    pub fn command_before(&self, subcommand: &str, theirs: &str) -> Result<String> {
        let ours = self.posix(subcommand)?;
        Ok(format!(
            "{BEFORE_OURS}{ours}{BEFORE_THEIRS}{theirs}{AFTER_THEIRS}"
        ))
    }

    fn posix(&self, subcommand: &str) -> Result<String> {
        let home = shlex::try_quote(&self.codex_home)?;
        let program = shlex::try_quote(&self.program)?;
        Ok(format!("CODEX_HOME={home} {program} {subcommand}"))
    }

    /// The reverse of [`Self::command`].
    pub fn parse(command: &str, subcommand: &str) -> Option<Self> {
        if let Some(ours) = command.strip_suffix(QUIETLY) {
            return Self::parse_posix(ours, subcommand);
        }
        let (home, program) = command
            .strip_prefix("$env:CODEX_HOME='")?
            .strip_suffix(&format!("' {subcommand}"))?
            .split_once("'; & '")?;
        Some(Self {
            shell: Shell::PowerShell,
            codex_home: unescape(home),
            program: unescape(program),
        })
    }

    /// The reverse of [`Self::command_before`]. Also gives the user's command.
    pub fn parse_before<'a>(command: &'a str, subcommand: &str) -> Option<(Self, &'a str)> {
        let (ours, theirs) = command
            .strip_prefix(BEFORE_OURS)?
            .strip_suffix(AFTER_THEIRS)?
            .split_once(BEFORE_THEIRS)?;
        Some((Self::parse_posix(ours, subcommand)?, theirs))
    }

    fn parse_posix(ours: &str, subcommand: &str) -> Option<Self> {
        let [home, program, last] = <[String; 3]>::try_from(shlex::split(ours)?).ok()?;
        let codex_home = home.strip_prefix("CODEX_HOME=")?.into();
        (last == subcommand).then_some(Self {
            shell: Shell::Posix,
            codex_home,
            program,
        })
    }
}

/// PowerShell ends a string at any of these, unless it is doubled.
const SINGLE_QUOTES: [&str; 5] = ["'", "‘", "’", "‚", "‛"];

fn escape(text: &str) -> String {
    SINGLE_QUOTES.iter().fold(text.into(), |text, quote| {
        text.replace(quote, &quote.repeat(2))
    })
}

fn unescape(text: &str) -> String {
    SINGLE_QUOTES.iter().fold(text.into(), |text, quote| {
        text.replace(&quote.repeat(2), quote)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_powershell_command_doubles_quotes_and_is_recognized() {
        let ours = Invocation {
            shell: Shell::PowerShell,
            codex_home: "C:/Users/O'Neil/.codex".into(),
            program: "C:/Ada’s $tools/presence.exe".into(),
        };
        let command = ours.command("run").unwrap();
        assert_eq!(
            command,
            "$env:CODEX_HOME='C:/Users/O''Neil/.codex'; & 'C:/Ada’’s $tools/presence.exe' run"
        );
        assert_eq!(Invocation::parse(&command, "run"), Some(ours));
        assert_eq!(Invocation::parse(&command, "other"), None);
    }
}
