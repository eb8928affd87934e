//! The contract of what `hooks install` puts into an agent's own settings.

use anyhow::Result;
use async_trait::async_trait;

use crate::{AgentId, Check, Context};

/// Registers an agent's installer: `inventory::submit! { InstallerPlugin { … } }`.
pub struct InstallerPlugin {
    pub agent: AgentId,
    pub installer: &'static dyn Installer,
}

inventory::collect!(InstallerPlugin);

impl InstallerPlugin {
    /// In the order of their agents' ids.
    pub fn all() -> Vec<&'static Self> {
        let mut all: Vec<_> = inventory::iter::<Self>.into_iter().collect();
        all.sort_by_key(|plugin| &plugin.agent);
        all
    }
}

/// Installing and uninstalling return what to tell the user. Either succeeds if there is nothing to do.
#[async_trait(?Send)]
pub trait Installer: Sync {
    /// Also mends entries of ours that name another copy of this program.
    fn install(&self, context: &Context) -> Result<String>;

    fn uninstall(&self, context: &Context) -> Result<String>;

    /// For an agent that can have several config folders: uninstalls from each that we installed into.
    fn uninstall_everywhere(&self, context: &Context) -> Vec<Result<String>> {
        vec![self.uninstall(context)]
    }

    /// Whether the hooks are there, and whether the agent will run them.
    async fn check(&self, context: &Context) -> Vec<Check>;
}
