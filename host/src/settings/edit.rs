//! Changes to the config file. One that would make it invalid is refused, and the file stays as it was.

use anyhow::{Result, bail};
use kit::jsonc::{self, Document};
use plugins_api::Context;
use plugins_api::config::Edit;
use serde_json::{Value, json};

use super::file::Content;
use super::{Origin, Settings, rule_edits};

/// Makes a change if it adds no fault, and says what it did to the folder rules.
pub fn apply_checked(context: &Context, document: &Document, edit: &Edit) -> Result<Vec<String>> {
    let faults = |content: &Value| {
        Settings::new(
            context,
            Origin {
                content: Some(content.clone().into()),
                ..Origin::default()
            },
        )
        .map(|made| made.faults)
    };
    let before = document.value();
    apply(context, document, edit)?;
    let after = document.value();
    let known_faults = faults(&before).unwrap_or_default();
    if let Some(fault) = faults(&after)?
        .into_iter()
        .find(|fault| !known_faults.contains(fault))
    {
        bail!(fault);
    }
    rule_edits::describe(context, edit, &before, &after)
}

fn apply(context: &Context, document: &Document, edit: &Edit) -> Result<()> {
    match edit {
        Edit::Set(pairs) => pairs
            .iter()
            .try_for_each(|(key, value)| document.set(&steps(key), value))?,
        // The second form is for a key that was written with its dots by mistake.
        Edit::Unset(key) => {
            _ = document
                .remove(&steps(key))
                .or_else(|| document.remove(&[key]))
        }
        Edit::AddRule(rule) => rule_edits::add(context, document, rule)?,
        Edit::RemoveRules(folders) => folders
            .iter()
            .for_each(|folder| rule_edits::remove(context, document, folder)),
    }
    Ok(())
}

pub fn apply_in_memory(
    context: &Context,
    content: Option<&Value>,
    edits: &[Edit],
) -> Result<Value> {
    let content = content.cloned().unwrap_or_else(|| json!({}));
    if edits.is_empty() {
        return Ok(content);
    }
    let document = Document::parse(&content.to_string())?;
    edits
        .iter()
        .try_for_each(|edit| apply(context, &document, edit))?;
    Ok(document.value())
}

/// Saves `edit`, along with `earlier` ones that could not be saved before. Returns what to tell the user.
pub fn save(context: &Context, earlier: &[Edit], edit: &Edit) -> Result<String> {
    jsonc::edit(
        &context.config_path(),
        &context.state_folder().join("config.lock"),
        |document| {
            // It may have lost its rules, and one change must not make it pass for whole.
            let was_empty = matches!(Content::read(context)?, Content::Empty);
            if was_empty {
                document.set(&["privacy", "enabled"], &true.into())?;
            }
            earlier
                .iter()
                .try_for_each(|edit| apply(context, document, edit))?;
            let mut said = apply_checked(context, document, edit)?;
            if was_empty && document.value()["privacy"]["enabled"] == true {
                said.push("The file was empty, so privacy mode stays on until you set privacy.enabled to false.".into());
            }
            Ok(said.join("\n"))
        },
    )
}

/// Splits a dotted key. The model ids under `pricing` have dots of their own.
pub fn steps(key: &str) -> Vec<&str> {
    let mut steps: Vec<&str> = key.splitn(3, '.').collect();
    match steps[..] {
        ["pricing", "overrides", rest] => {
            if let Some((model, rate)) = rest
                .rsplit_once('.')
                .filter(|(_, rate)| rate.ends_with("_per_million"))
            {
                steps.splice(2.., [model, rate]);
            }
            steps
        }
        ["pricing", ..] => steps,
        _ => key.split('.').collect(),
    }
}
