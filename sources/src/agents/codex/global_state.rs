//! Whether fast mode is on by default, from Codex's `config.toml` and then the desktop app's global state.
//! It only labels threads that never recorded their own tier, and never changes a price.

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use kit::files::{self, MIB};
use kit::wake::Waker;
use plugins_api::{AccountClaim, AccountId, Report, Source, SourcePlugin};
use serde::Deserialize;

inventory::submit! {
    SourcePlugin::new("global-state", "Codex's default service tier", |context| {
        let [config, state] = ["config.toml", ".codex-global-state.json"].map(|name| context.codex_home.join(name));
        let waker = Waker::for_files(context.timing, vec![config.clone(), state.clone()]).seldom();
        Ok(Box::new(GlobalState { account: AccountId::new(&super::ID, &context.codex_home), config, state, waker }))
    })
}

struct GlobalState {
    account: AccountId,
    config: PathBuf,
    state: PathBuf,
    waker: Waker,
}

#[derive(Deserialize)]
struct CodexConfig {
    service_tier: Option<String>,
}

#[derive(Deserialize)]
struct State {
    #[serde(rename = "electron-persisted-atom-state")]
    atoms: Atoms,
}

#[derive(Deserialize)]
struct Atoms {
    #[serde(rename = "default-service-tier")]
    tier: Option<String>,
}

#[async_trait(?Send)]
impl Source for GlobalState {
    async fn read(&mut self) -> Result<Report> {
        let configured = || {
            toml::from_str::<CodexConfig>(&files::read_text(&self.config, MIB).ok()?)
                .ok()?
                .service_tier
        };
        // The state holds the app's prompt history and can be large, so it is streamed.
        let stored = || {
            serde_json::from_reader::<_, State>(std::io::BufReader::new(
                files::open(&self.state).ok()?,
            ))
            .ok()?
            .atoms
            .tier
        };
        let fast_by_default = matches!(
            configured().or_else(stored).as_deref(),
            Some("fast" | "priority")
        );
        let account = AccountClaim {
            id: self.account.clone(),
            provider: super::ID,
            fast_by_default,
            ..AccountClaim::default()
        };
        Ok(Report {
            accounts: vec![account],
            ..Report::default()
        })
    }

    async fn changed(&mut self) -> Result<()> {
        self.waker.wait_for_save().await;
        Ok(())
    }
}
