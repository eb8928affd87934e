//! `config`.

use anyhow::{Context as _, Result, ensure};
use kit::system::print;
use kit::text;
use plugins_api::config::Edit;
use plugins_api::{Context, PROGRAM};
use serde_json::{Value, json};

use super::editing::{edit, print_remarks};
use crate::settings::edit::steps;
use crate::settings::secrets::masked;
use crate::settings::{Settings, reference};

#[derive(clap::Subcommand)]
pub enum Command {
    /// Print where the config file is, or would be
    Path,
    /// Print the settings in force, defaults included and secrets masked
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
    /// Print one setting: text as it is, and anything else as JSON
    Get {
        /// A dotted key, such as privacy.show_cost
        key: String,
    },
    /// Take one setting out of the file, so that its default applies
    Unset {
        /// A dotted key, such as privacy.show_cost
        key: String,
    },
}

pub async fn run(context: &Context, command: Command) -> Result<()> {
    match command {
        Command::Path => print(context.config_path().display())?,
        Command::Schema => print(format!("{:#}", reference::schema()))?,
        Command::Show => print(format!("{:#}", in_force(context)?))?,
        Command::Get { key } => match get(context, &key)? {
            Value::String(plain) => print(text::visible(&plain))?,
            other => print(format!("{other:#}"))?,
        },
        Command::Set { key, value } => {
            let schema = reference::schema();
            let setting =
                reference::find(&schema, &steps(&key)).with_context(|| not_a_setting(&key))?;
            let value = typed(setting, &value);
            let remarks = edit(context, Edit::set(&key, value.clone())).await?;
            print(format!("{key} = {}", masked(setting, &value)))?;
            print_remarks(&remarks)?;
        }
        Command::Unset { key } => {
            ensure!(is_known_or_written(context, &key), not_a_setting(&key));
            let remarks = edit(context, Edit::Unset(key.clone())).await?;
            print(format!("{key} is unset"))?;
            print_remarks(&remarks)?;
        }
    }
    Ok(())
}

fn in_force(context: &Context) -> Result<Value> {
    let settings = Settings::load(context, None)?;
    for problem in settings.problems(context) {
        eprintln!("warning: {}", text::line(&problem.message));
    }
    Ok(masked(&reference::schema(), &json!(settings.config)))
}

fn value_at<'a>(root: &'a Value, key: &str) -> Option<&'a Value> {
    steps(key)
        .iter()
        .try_fold(root, |parent, step| parent.get(step))
}

/// A plugin's defaults are only in the schema.
fn get(context: &Context, key: &str) -> Result<Value> {
    let schema = reference::schema();
    let setting = reference::find(&schema, &steps(key)).with_context(|| not_a_setting(key))?;
    Ok(value_at(&in_force(context)?, key)
        .unwrap_or(&setting["default"])
        .clone())
}

/// A mistyped key can be taken out too.
fn is_known_or_written(context: &Context, key: &str) -> bool {
    let content = Settings::load(context, None)
        .ok()
        .and_then(|settings| settings.origin.content);
    reference::find(&reference::schema(), &steps(key)).is_some()
        || content.is_some_and(|content| value_at(&content, key).or(content.get(key)).is_some())
}

fn not_a_setting(key: &str) -> String {
    format!("{key} is not a setting: `{PROGRAM} config show` lists them")
}

/// Reads a value as the kind that its setting has, so that text needs no quotes.
fn typed(setting: &Value, value: &str) -> Value {
    let is = |kind: &str| setting["type"] == kind || setting["type"][0] == kind;
    let parsed = jsonc_parser::parse_to_serde_value::<Value>(value, &Default::default());
    match parsed {
        Ok(Value::String(quoted)) if value.starts_with('"') => quoted.into(),
        Ok(parsed) if !value.trim().is_empty() && (!is("string") || parsed.is_null()) => parsed,
        Err(_) if is("array") && !value.contains(['[', '{']) => {
            value.split(',').map(str::trim).collect()
        }
        _ => value.into(),
    }
}
