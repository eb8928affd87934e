//! From inside WSL: the Codex home of the Windows user.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use encoding_rs::UTF_16LE;
use kit::program;
use kit::system::inside_wsl;
use plugins_api::{Context, Source, SourcePlugin};
use schemars::JsonSchema;
use serde::Deserialize;

use super::source::{RolloutSource, Root};
use crate::agents::codex::rollout::Location;

const NAME: &str = "windows";

inventory::submit! {
    SourcePlugin::new(NAME, "Codex sessions on Windows, from inside WSL", create)
        .settings::<Settings>()
        .when(wanted)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let settings: Settings = context.config().section(NAME)?;
    let profile = settings.profile.map(|path| Profile {
        mounted: context.expand(&path),
        windows_path: path,
    });
    RolloutSource::create(
        context,
        Windows {
            profile,
            native: context.codex_home.clone(),
        },
    )
}

fn wanted(context: &Context) -> bool {
    let settings = context.config().section::<Settings>(NAME);
    inside_wsl() || settings.is_ok_and(|settings| settings.profile.is_some())
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The Windows profile folder, such as `/mnt/c/Users/Ada`. Without it, Windows is asked.
    profile: Option<String>,
}

/// The Windows user's profile folder.
struct Profile {
    /// The folder as we reach it.
    mounted: PathBuf,
    windows_path: String,
}

struct Windows {
    /// `None` until Windows has been asked.
    profile: Option<Profile>,
    /// The home that the `native` source reads, which is not read twice.
    native: PathBuf,
}

#[async_trait(?Send)]
impl Root for Windows {
    async fn locations(&mut self) -> Result<Vec<Location>> {
        let profile = match &self.profile {
            Some(profile) => profile,
            None => self.profile.insert(ask_windows().await?),
        };
        let location = Location {
            codex_home: profile.mounted.join(".codex"),
            foreign_home: Some(profile.windows_path.clone()),
        };
        if location.codex_home == self.native || !location.sessions().is_dir() {
            return Ok(Vec::new());
        }
        Ok(vec![location])
    }
}

/// The Windows user's name often differs from the Linux user's, so it is never guessed.
async fn ask_windows() -> Result<Profile> {
    // A service's PATH lacks the Windows folders.
    let shell =
        which::which("cmd.exe").unwrap_or_else(|_| "/mnt/c/Windows/System32/cmd.exe".into());
    let mut echo = program::quiet(shell);
    // `/U` makes it print UTF-16 instead of the console's code page.
    let output = program::output(
        echo.args(["/D", "/U", "/C", "echo", "%USERPROFILE%"]),
        Duration::from_secs(5),
    )
    .await?;
    let profile = UTF_16LE.decode(&output).0.trim().to_owned();
    ensure!(
        profile.contains(":\\"),
        "Windows did not name a profile folder: set plugins.windows.profile"
    );
    let mounted = program::run("wslpath", &["-u", &profile]).await?;
    Ok(Profile {
        mounted: mounted.trim_end().into(),
        windows_path: profile,
    })
}
