//! Changes to the config file. One that would make it invalid is refused, and the file stays as it was.

use anyhow::{Context as _, Result, bail};
use plugins_api::sys::jsonc::{self, Document};
use plugins_api::{Command, Context};

use super::Settings;

pub fn apply(context: &Context, document: &Document, change: &Command) -> Result<()> {
    let faults =
        |document: &Document| Settings::check(context, document.value(), None).map(|settings| settings.problems);
    let before = faults(document).unwrap_or_default();
    match change {
        Command::Set(pairs) => pairs.iter().try_for_each(|(key, value)| document.set(&steps(key), value))?,
        Command::Append(key, value) => document.append(&steps(key), value)?,
        Command::Remove(key, value) => {
            let list = steps(key).iter().fold(document.value(), |parent, step| parent[step].clone());
            let index = list.as_array().and_then(|list| list.iter().position(|element| element == value));
            let index =
                index.with_context(|| format!("{key} has no entry for exactly this; edit the file"))?.to_string();
            document.remove(&[&steps(key)[..], &[&index]].concat());
        }
        _ => {}
    }
    match faults(document)?.into_iter().find(|fault| !before.contains(fault)) {
        Some(fault) => bail!("{}", fault.message.split_once("because of ").map_or(&*fault.message, |(_, cause)| cause)),
        None => Ok(()),
    }
}

pub fn save(context: &Context, change: &Command) -> Result<()> {
    jsonc::edit(&context.config_path(), &context.state_folder().join("config.lock"), |document| {
        apply(context, document, change)
    })
}

/// Splits a dotted key. The model ids under `pricing` have dots of their own.
pub fn steps(key: &str) -> Vec<&str> {
    let mut steps: Vec<&str> = key.splitn(3, '.').collect();
    match steps[..] {
        ["pricing", "overrides", rest] => {
            if let Some((model, rate)) = rest.rsplit_once('.').filter(|(_, rate)| rate.ends_with("_per_million")) {
                steps.splice(2.., [model, rate]);
            }
            steps
        }
        ["pricing", ..] => steps,
        _ => key.split('.').collect(),
    }
}
