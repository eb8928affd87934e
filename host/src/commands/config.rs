//! `config`, `pause` and `resume`.

use anyhow::{Context as _, Result};
use plugins_api::control::Request;
use plugins_api::sys::print;
use plugins_api::{Context, PROGRAM};
use serde_json::{Value, json};

use super::observer;
use crate::settings::{Settings, edit, reference};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print where the config file is, or would be
    Path,
    /// Print the settings in force, defaults included
    Show,
    /// Print the config's JSON schema
    Schema,
    /// Change one setting, keeping the file's comments and other keys
    Set {
        /// A dotted key, such as privacy.show_cost
        key: String,
        /// Text, or JSON for anything else
        #[arg(allow_hyphen_values = true)]
        value: String,
    },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Path => print(context.config_path().display())?,
        Command::Schema => print(format!("{:#}", reference::schema()))?,
        Command::Show => {
            let settings = Settings::load(context, None)?;
            print(format!("{:#}", json!(settings.config)))?;
            settings
                .problems
                .iter()
                .for_each(|problem| eprintln!("warning: {}", plugins_api::text::line(&problem.message)));
        }
        Command::Set { key, value } => {
            let value = typed(&key, &value)?;
            set(context, &key, value.clone()).await?;
            print(format!("{key} = {value}"))?;
        }
    }
    Ok(())
}

pub async fn set_publishing(context: &Context, enabled: bool) -> Result<()> {
    set(context, "presence_enabled", enabled.into()).await?;
    Ok(print(if enabled {
        "Publishing is on.".into()
    } else {
        format!("Paused: nothing is published until `{PROGRAM} resume`.")
    })?)
}

async fn set(context: &Context, key: &str, value: Value) -> Result<()> {
    // Through the running instance if there is one, so that the change holds by the time that we return.
    match observer::ask(context, &Request::Set(key.into(), value.clone())).await {
        Some(outcome) => outcome.map(drop).map_err(anyhow::Error::msg),
        None => edit::save(context, &plugins_api::Command::Set(vec![(key.into(), value)])),
    }
}

/// Reads a value as the kind that its setting has, so that text needs no quotes.
fn typed(key: &str, value: &str) -> Result<Value> {
    let schema = reference::schema();
    let setting = reference::find(&schema, &edit::steps(key));
    let setting = setting.with_context(|| format!("{key} is not a setting: `{PROGRAM} config show` lists them"))?;
    let is = |kind: &str| setting["type"] == kind || setting["type"][0] == kind;
    let parsed = jsonc_parser::parse_to_serde_value::<Value>(value, &Default::default());
    Ok(match parsed {
        Ok(Value::String(quoted)) if value.starts_with('"') => quoted.into(),
        Ok(parsed) if !value.trim().is_empty() && (!is("string") || parsed.is_null()) => parsed,
        Err(_) if is("array") && !value.contains(['[', '{']) => value.split(',').map(str::trim).collect(),
        _ => value.into(),
    })
}
