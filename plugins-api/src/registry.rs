//! What every registration has in common.

use std::process::ExitCode;

use anyhow::Result;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::Context;
use crate::config::extract;

pub struct Info {
    /// The one name of a plugin: its section under `plugins`, its log lines and its `doctor` rows.
    pub name: &'static str,
    pub about: &'static str,
    pub section: Option<Section>,
}

/// The type of a plugin's `plugins.<name>` section, for validation and the generated reference.
pub struct Section {
    pub schema: fn(&mut SchemaGenerator) -> Schema,
    pub validate: fn(&str, &Value) -> Result<()>,
}

impl Section {
    pub const fn of<T: JsonSchema + DeserializeOwned>() -> Self {
        Self {
            schema: T::json_schema,
            validate: |key, value| extract::<T>(key, value).map(drop),
        }
    }
}

/// A command-line subcommand that a plugin brings along. It runs without the config having been read.
pub struct Subcommand {
    pub name: &'static str,
    pub define: fn(clap::Command) -> clap::Command,
    pub run: fn(&clap::ArgMatches, Result<Context>) -> Result<ExitCode>,
}

inventory::collect!(Subcommand);
