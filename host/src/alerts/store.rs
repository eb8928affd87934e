//! The files in `discord-presence/alerts`. One that cannot be written or read costs at most a repeated alert.

use std::path::PathBuf;

use kit::files::{self, Keep};
use kit::system::digest;
use plugins_api::{Check, Context, Retry, Undelivered};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const NOT_DELIVERED: &str = "the last alert was not delivered";
const GIVEN_UP: &str = "nothing more is sent to this address";

pub struct Stored(PathBuf);

impl Stored {
    pub fn new(context: &Context, name: &str) -> Self {
        Self(
            context
                .state_folder()
                .join("alerts")
                .join(format!("{name}.json")),
        )
    }

    pub fn read<T: DeserializeOwned>(&self) -> Option<T> {
        files::read_json(&self.0)
    }

    pub fn write(&self, content: &impl Serialize) {
        let json = serde_json::to_vec(content).unwrap_or_default();
        files::replace(&self.0, &json, Keep::Derived).ok();
    }
}

/// Why a sink's last attempt failed. It is in a file so that `doctor` and `notify-test` share it with any instance.
pub struct LastFailure {
    sink: &'static str,
    file: Stored,
    settings_digest: String,
}

#[derive(Serialize, Deserialize)]
struct Failure {
    /// Other settings get a fresh start.
    settings_digest: String,
    reason: String,
    is_final: bool,
}

impl LastFailure {
    pub fn of(context: &Context, sink: &'static str) -> Self {
        let section = context.config().raw_section(sink).to_string();
        Self {
            sink,
            file: Stored::new(context, &format!("{sink}.failure")),
            settings_digest: digest(section.as_bytes()),
        }
    }

    pub fn note(&self, outcome: &Result<(), Undelivered>) {
        match outcome {
            Ok(()) => _ = std::fs::remove_file(&self.file.0),
            Err(error) => self.file.write(&Failure {
                settings_digest: self.settings_digest.clone(),
                reason: error.reason.clone(),
                is_final: error.retry == Retry::Never,
            }),
        }
    }

    fn read(&self) -> Option<Failure> {
        let failure: Failure = self.file.read()?;
        (failure.settings_digest == self.settings_digest).then_some(failure)
    }

    pub fn is_final(&self) -> bool {
        self.read().is_some_and(|failure| failure.is_final)
    }

    /// Whether [`Self::check`] made it.
    pub fn is_told_by(check: &Check) -> bool {
        [NOT_DELIVERED, GIVEN_UP]
            .iter()
            .any(|start| check.message.starts_with(start))
    }

    pub fn check(&self) -> Option<Check> {
        let Failure {
            reason, is_final, ..
        } = self.read()?;
        Some(if is_final {
            Check::fault(
                format!("{GIVEN_UP}: {reason}"),
                format!("set a new one in plugins.{}", self.sink),
            )
        } else {
            Check::warning(
                format!("{NOT_DELIVERED}: {reason}"),
                "correct that, then run `notify-test`",
            )
        })
    }
}
