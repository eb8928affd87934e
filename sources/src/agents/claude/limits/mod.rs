//! Claude Code's plan and limits. There are three sources, and the host takes each window from the newest:
//! the [status line](status_line), [`.claude.json`](global_config), and a transcript's [refusal].

mod figures;
mod global_config;
mod login;
mod reading;
mod refusal;
mod status_line;

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use global_config::GlobalConfig;
use plugins_api::{AccountClaim, AccountId, Context};
use reading::FollowedReading;
pub use refusal::Refusal;
pub use status_line::COMMAND as STATUS_LINE_COMMAND;

use super::ID;

/// By config folder.
#[derive(Default)]
pub struct Accounts(BTreeMap<PathBuf, Account>);

struct Account {
    reading: FollowedReading,
    config: GlobalConfig,
}

impl Accounts {
    /// Those of which anything is known.
    pub fn read(&mut self, context: &Context, roots: &BTreeSet<PathBuf>) -> Vec<AccountClaim> {
        let mut claims = Vec::new();
        for root in roots.iter().filter(|root| root.is_dir()) {
            let account = self.0.entry(root.clone()).or_insert_with(|| Account {
                reading: FollowedReading::new(reading::path(context, root)),
                config: GlobalConfig::new(root, &context.home),
            });
            let login = account.config.login();
            let limits = login.limits.iter().chain(account.reading.limits());
            let claim = AccountClaim {
                id: AccountId::new(&ID, root),
                provider: ID,
                limits: limits.cloned().collect(),
                plan: login.plan.clone(),
                ..AccountClaim::default()
            };
            if claim.plan.is_some() || !claim.limits.is_empty() {
                claims.push(claim);
            }
        }
        claims
    }

    /// The file that the status line writes for a config folder.
    pub fn reading_file(&self, root: &Path) -> Option<PathBuf> {
        Some(self.0.get(root)?.reading.path.clone())
    }
}
