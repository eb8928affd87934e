//! Whether fast mode is on by default, from Codex's `config.toml` and then the desktop app's global state.
//! It only labels threads that never recorded their own tier, and never changes a price.

use std::io::BufReader;
use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use kit::files::{self, MIB};
use kit::wake::Waker;
use plugins_api::{AccountClaim, AccountId, Context, Report, Source, SourcePlugin};
use serde::Deserialize;

use crate::agents::codex;

inventory::submit! {
    SourcePlugin::new("global-state", "Codex's default service tier", create)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let config = context.codex_home.join("config.toml");
    let state = context.codex_home.join(".codex-global-state.json");
    let waker = Waker::for_files(context.timing, vec![config.clone(), state.clone()]).seldom();
    Ok(Box::new(GlobalState {
        account: AccountId::new(&codex::ID, &context.codex_home),
        config,
        state,
        waker,
    }))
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

impl GlobalState {
    fn configured_tier(&self) -> Option<String> {
        let text = files::read_text(&self.config, MIB).ok()?;
        let config: CodexConfig = toml::from_str(&text).ok()?;
        config.service_tier
    }

    /// The state holds the app's prompt history and can be large, so it is streamed.
    fn desktop_tier(&self) -> Option<String> {
        let file = BufReader::new(files::open(&self.state).ok()?);
        let state: State = serde_json::from_reader(file).ok()?;
        state.atoms.tier
    }
}

#[async_trait(?Send)]
impl Source for GlobalState {
    async fn read(&mut self) -> Result<Report> {
        let tier = self.configured_tier().or_else(|| self.desktop_tier());
        let fast_by_default = matches!(tier.as_deref(), Some("fast" | "priority"));
        let account = AccountClaim {
            id: self.account.clone(),
            provider: codex::ID,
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
