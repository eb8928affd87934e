//! From inside WSL: the Codex home of the Windows user.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use async_trait::async_trait;
use kit::program;
use kit::system::inside_wsl;
use plugins_api::SourcePlugin;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Location, RolloutSource, Root};

const NAME: &str = "windows";

inventory::submit! {
    SourcePlugin::new(NAME, "Codex sessions on Windows, from inside WSL", |context| {
        let settings: Settings = context.config().section(NAME)?;
        let profile = settings.profile.map(|profile| (context.expand(&profile), profile));
        RolloutSource::create(context, Windows { profile, native: context.codex_home.clone() })
    })
    .settings::<Settings>()
    .when(|context| inside_wsl() || context.config().section::<Settings>(NAME).is_ok_and(|own| own.profile.is_some()))
}

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
struct Settings {
    /// The Windows profile folder, such as `/mnt/c/Users/Ada`. Without it, Windows is asked.
    profile: Option<String>,
}

struct Windows {
    /// As we reach it, and as Windows writes it.
    profile: Option<(PathBuf, String)>,
    native: PathBuf,
}

#[async_trait(?Send)]
impl Root for Windows {
    async fn locations(&mut self) -> Result<Vec<Location>> {
        let (mounted, own_name) = match &self.profile {
            Some(profile) => profile,
            None => self.profile.insert(ask_windows().await?),
        };
        let location = Location {
            codex_home: mounted.join(".codex"),
            foreign_home: Some(own_name.clone()),
        };
        Ok(Some(location)
            .filter(|location| location.codex_home != self.native && location.sessions().is_dir())
            .into_iter()
            .collect())
    }
}

/// The Windows user's name often differs from the Linux user's, so it is never guessed.
async fn ask_windows() -> Result<(PathBuf, String)> {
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
    let profile = encoding_rs::UTF_16LE.decode(&output).0.trim().to_owned();
    ensure!(
        profile.contains(":\\"),
        "Windows did not name a profile folder: set plugins.windows.profile"
    );
    Ok((
        program::run("wslpath", &["-u", &profile])
            .await?
            .trim_end()
            .into(),
        profile,
    ))
}
