//! From Windows: the Codex homes inside running WSL distributions.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use kit::{files, program};
use plugins_api::{Context, SourcePlugin, switch};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Location, RolloutSource, Root};

const NAME: &str = "wsl";
const UTILITY_DISTRIBUTIONS: [&str; 3] = ["docker-desktop", "podman-", "rancher-desktop"];

inventory::submit! {
    SourcePlugin::new(NAME, "Codex sessions in running WSL distributions, from Windows", |context| {
        RolloutSource::create(context, context.config().section::<Wsl>(NAME)?)
    })
    .settings::<Wsl>()
    .when(wanted)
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
        let output = match tokio::time::timeout(Duration::from_secs(5), list.output()).await {
            Err(_) => anyhow::bail!("{} did not answer within 5 s", self.program),
            Ok(Ok(output)) if output.status.success() => output.stdout,
            // Without WSL or a running distribution, it is missing or fails with a translated message.
            Ok(_) => return Ok(Vec::new()),
        };
        let (names, ..) = encoding_rs::UTF_16LE.decode(&output);
        let is_name = |name: &&str| {
            name.starts_with(char::is_alphanumeric)
                && name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c))
        };
        let is_utility = |name: &&str| {
            UTILITY_DISTRIBUTIONS
                .iter()
                .any(|utility| name.starts_with(utility))
        };
        let distributions = names
            .lines()
            .map(str::trim)
            .filter(|name| is_name(name) && !is_utility(name));
        Ok(distributions
            .flat_map(|name| {
                homes(&PathBuf::from(format!(
                    "{}{}{name}",
                    self.share,
                    std::path::MAIN_SEPARATOR
                )))
            })
            .collect())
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
