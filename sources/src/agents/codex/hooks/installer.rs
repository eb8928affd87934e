//! `hooks install|uninstall|status codex`.

use std::fs;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use kit::jsonc;
use plugins_api::{Check, Context, Installer, InstallerPlugin};

use super::file::{self, require_plain_json};
use super::install::{NOT_INSTALLED, install, uninstall};
use super::trust;
use crate::agents::codex::ID;
use crate::engine::installing::lock_path;

inventory::submit! {
    InstallerPlugin { agent: ID, installer: &CodexHooks }
}

struct CodexHooks;

#[async_trait(?Send)]
impl Installer for CodexHooks {
    fn install(&self, context: &Context) -> Result<String> {
        let path = file::path(context);
        let message = jsonc::edit(&path, &lock_path(context), install)?;
        // A file that needed no change keeps its encoding.
        require_plain_json(&fs::read(&path)?).with_context(|| path.display().to_string())?;
        Ok(message)
    }

    fn uninstall(&self, context: &Context) -> Result<String> {
        let path = file::path(context);
        if !path.exists() {
            return Ok(NOT_INSTALLED.into());
        }
        jsonc::edit(&path, &lock_path(context), uninstall)
    }

    async fn check(&self, context: &Context) -> Vec<Check> {
        trust::check(context).await
    }
}
