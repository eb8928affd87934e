//! Finds the user's Codex, for the wrapper and for `audit`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use tokio::process::Command;

use crate::program::quiet;

/// How to start the user's Codex.
pub struct CodexProgram {
    pub program: PathBuf,
    /// Goes before the user's arguments.
    pub script: Option<PathBuf>,
}

impl CodexProgram {
    pub fn quiet(&self) -> Command {
        let mut command = quiet(&self.program);
        command.args(&self.script);
        command
    }

    pub fn find() -> Result<Self> {
        let found =
            which::which_all("codex")?.find(|path| !cfg!(windows) || path.extension().is_some());
        let program = found.context("`codex` is not on PATH")?;
        // npm's codex.cmd cannot be given an argument with a line break, so start what it would have started.
        if program
            .extension()
            .is_some_and(|extension| extension.eq_ignore_ascii_case("cmd"))
        {
            let script = program
                .with_file_name("node_modules")
                .join("@openai")
                .join("codex")
                .join("bin")
                .join("codex.js");
            let node = Some(program.with_file_name("node.exe")).filter(|node| node.is_file());
            if let Some(node) = node
                .or_else(|| which::which("node").ok())
                .filter(|_| script.is_file())
            {
                return Ok(Self {
                    program: node,
                    script: Some(script),
                });
            }
        }
        Ok(Self {
            program,
            script: None,
        })
    }
}
