//! From Windows: the Codex homes inside running WSL distributions.

use std::path::{MAIN_SEPARATOR, Path};
use std::time::Duration;

use anyhow::{Result, bail};
use async_trait::async_trait;
use encoding_rs::UTF_16LE;
use kit::{files, program};
use plugins_api::{Context, Source, SourcePlugin, switch};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::timeout;

use super::source::{RolloutSource, Root};
use crate::agents::codex::rollout::Location;

const NAME: &str = "wsl";
const UTILITY_DISTRIBUTIONS: [&str; 3] = ["docker-desktop", "podman-", "rancher-desktop"];

inventory::submit! {
    SourcePlugin::new(NAME, "Codex sessions in running WSL distributions, from Windows", create)
        .settings::<Wsl>()
        .when(wanted)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    RolloutSource::create(context, context.config().section::<Wsl>(NAME)?)
}

fn wanted(context: &Context) -> bool {
    let configured = context
        .config()
        .section::<Wsl>(NAME)
        .is_ok_and(|wsl| wsl.program != Wsl::default().program);
    let allowed =
        switch("CODEX_PRESENCE_INCLUDE_WSL").or_else(|| switch("CC_PRESENCE_INCLUDE_WSL"));
    (cfg!(windows) || configured) && allowed.unwrap_or(true)
}

#[derive(Deserialize, JsonSchema)]
#[serde(default)]
struct Wsl {
    /// The program that lists distributions.
    program: String,
    /// Where their files are.
    share: String,
}

impl Default for Wsl {
    fn default() -> Self {
        // `\\wsl.localhost` is the same share, but stalls for seconds on versions that lack it.
        Self {
            program: "wsl.exe".into(),
            share: r"\\wsl$".into(),
        }
    }
}

#[async_trait(?Send)]
impl Root for Wsl {
    /// Touching a stopped distribution's files starts it, so the list is fetched before every visit.
    async fn locations(&mut self) -> Result<Vec<Location>> {
        let mut list = program::quiet(&self.program);
        list.args(["--list", "--quiet", "--running"])
            .env_remove("WSL_UTF8");
        let output = match timeout(Duration::from_secs(5), list.output()).await {
            Err(_) => bail!("{} did not answer within 5 s", self.program),
            Ok(Ok(output)) if output.status.success() => output.stdout,
            // Without WSL or a running distribution, it is missing or fails with a translated message.
            Ok(_) => return Ok(Vec::new()),
        };
        let (names, ..) = UTF_16LE.decode(&output);
        let mut locations = Vec::new();
        for name in names.lines().map(str::trim) {
            if is_users_distribution(name) {
                let folder = format!("{}{MAIN_SEPARATOR}{name}", self.share);
                locations.extend(homes(Path::new(&folder)));
            }
        }
        Ok(locations)
    }
}

fn is_users_distribution(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let is_name = name.starts_with(char::is_alphanumeric) && name.chars().all(is_allowed);
    let is_utility = UTILITY_DISTRIBUTIONS
        .iter()
        .any(|utility| name.starts_with(utility));
    is_name && !is_utility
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
