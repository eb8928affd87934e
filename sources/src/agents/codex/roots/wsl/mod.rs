//! From Windows: the Codex homes inside running WSL distributions.

mod running;

use std::path::{MAIN_SEPARATOR, Path};

use anyhow::Result;
use async_trait::async_trait;
use kit::files;
use plugins_api::{Check, Context, Source, SourcePlugin, switch};
use running::Distributions;
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{RolloutSource, Root};
use crate::agents::codex::rollout::Location;

const NAME: &str = "wsl";

inventory::submit! {
    SourcePlugin::new(NAME, "Codex sessions in running WSL distributions, from Windows", create)
        .settings::<Settings>()
        .when(wanted)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let Settings { program, share } = context.config().section(NAME)?;
    let distributions = Distributions::new(program);
    RolloutSource::create(
        context,
        Wsl {
            distributions,
            share,
        },
    )
}

fn wanted(context: &Context) -> bool {
    let configured = context
        .config()
        .section::<Settings>(NAME)
        .is_ok_and(|settings| settings.program != Settings::default().program);
    let allowed =
        switch("CODEX_PRESENCE_INCLUDE_WSL").or_else(|| switch("CC_PRESENCE_INCLUDE_WSL"));
    (cfg!(windows) || configured) && allowed.unwrap_or(true)
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The program that lists distributions.
    program: String,
    /// Where their files are.
    share: String,
}

impl Default for Settings {
    fn default() -> Self {
        // `\\wsl.localhost` is the same share, but stalls for seconds on versions that lack it.
        Self {
            program: "wsl.exe".into(),
            share: r"\\wsl$".into(),
        }
    }
}

struct Wsl {
    distributions: Distributions,
    share: String,
}

#[async_trait(?Send)]
impl Root for Wsl {
    async fn locations(&mut self) -> Result<Vec<Location>> {
        let homes_in = |name| homes(Path::new(&format!("{}{MAIN_SEPARATOR}{name}", self.share)));
        let running = self.distributions.running().await;
        Ok(running.iter().flat_map(homes_in).collect())
    }

    fn problem(&self) -> Option<Check> {
        let program = self.distributions.overdue()?;
        Some(Check::warning(
            format!("{program} has not answered, so sessions in WSL are missing"),
            "see whether `wsl --list --running` answers, or set plugins.wsl.enabled to false",
        ))
    }
}

fn homes(distribution: &Path) -> Vec<Location> {
    let users = files::list(&distribution.join("home"))
        .filter_map(|home| Some((format!("/home/{}", home.file_name()?.to_str()?), home)));
    users
        .chain([("/root".into(), distribution.join("root"))])
        .map(|(own_name, home)| Location {
            codex_home: home.join(".codex"),
            foreign_home: Some(own_name),
        })
        .filter(|location| location.sessions().is_dir())
        .collect()
}
