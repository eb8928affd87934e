//! Reads the `privacy` section so that it fails closed: what is valid holds, and anything else turns privacy
//! mode on.

use anyhow::{Result, anyhow, ensure};
use plugins_api::config::{CardField, FolderRule, Layout, Privacy, RuleMode, extract};
use serde_json::{Map, Value, json};

use crate::privacy::readings;

/// The settings, and a message for each key at fault.
pub fn read(file: &Value, layout: &Layout) -> (Privacy, Vec<String>) {
    let (mut valid, mut rules, mut faults) = (Map::new(), Vec::new(), Vec::new());
    for field in layout
        .fields
        .iter()
        .filter(|field| field.enabled == Some(false))
    {
        valid.insert(switch(field.field).into(), false.into());
    }
    for (key, value) in file["privacy"].as_object().into_iter().flatten() {
        if let ("projects", Value::Array(listed)) = (key.as_str(), value) {
            for (index, listed) in listed.iter().enumerate() {
                rule(&format!("privacy.projects.{index}"), listed).map_or_else(
                    |fault| faults.push(fault.to_string()),
                    |rule| rules.push(rule),
                );
            }
        } else if let Err(fault) = extract::<Privacy>("privacy", &json!({key: value})) {
            faults.push(fault.to_string());
        } else {
            valid.insert(key.clone(), value.clone());
        }
    }
    let misplaced = misplaced("", file, &json!(Privacy::default()));
    faults.extend(
        misplaced.iter().map(|key| {
            format!("{key}: it is out of place; \"privacy\": {{ … }} and \"presence_enabled\" go at the top level")
        }),
    );
    faults.extend(near_misses(file));
    let privacy: Privacy = extract("privacy", &valid.into()).unwrap_or_default();
    (
        Privacy {
            projects: rules,
            ..privacy
        },
        faults,
    )
}

/// Top-level keys that look like a slip of the finger for one of the two that hide things.
fn near_misses(file: &Value) -> Vec<String> {
    const MOST_SLIPS: usize = 2;
    let letters = |key: &str| {
        key.to_lowercase()
            .replace(|c: char| !c.is_alphanumeric(), "")
    };
    let mut faults = Vec::new();
    for key in file.as_object().into_iter().flat_map(Map::keys) {
        let is_close =
            |meant: &str| strsim::osa_distance(&letters(key), &letters(meant)) <= MOST_SLIPS;
        let means_presence = ["presence_enabled", "presence", "enabled", "paused"]
            .into_iter()
            .any(is_close);
        match key.as_str() {
            "privacy" | "presence_enabled" => {}
            _ if is_close("privacy") || matches!(key.as_str(), "hide" | "hidden") => {
                faults.push(format!("{key}: did you mean \"privacy\"?"))
            }
            _ if means_presence => {
                faults.push(format!("{key}: did you mean \"presence_enabled\"?"))
            }
            _ => {}
        }
    }
    faults
}

/// The keys outside the `privacy` object that look as if they were meant for it.
fn misplaced(prefix: &str, value: &Value, switches: &Value) -> Vec<String> {
    let check = |(key, value): (&String, &Value)| match (prefix, key.as_str()) {
        ("", "pricing" | "plugins") if value.get("privacy").is_none() => Vec::new(),
        (_, "presence_enabled") if !prefix.is_empty() => vec![format!("{prefix}{key}")],
        ("", "privacy") if value.is_object() => Vec::new(),
        _ if key.to_lowercase().starts_with("priva")
            || key != "enabled" && switches.get(key).is_some() =>
        {
            vec![format!("{prefix}{key}")]
        }
        _ => misplaced(&format!("{prefix}{key}."), value, switches),
    };
    value
        .as_object()
        .into_iter()
        .flatten()
        .flat_map(check)
        .collect()
}

fn rule(key: &str, listed: &Value) -> Result<FolderRule> {
    let rule: FolderRule = extract(key, listed)?;
    readings(&rule.path).map_err(|cause| anyhow!("{key}.path: {cause}"))?;
    let named = rule
        .alias
        .as_deref()
        .is_some_and(|alias| !alias.trim().is_empty());
    ensure!(
        rule.mode != RuleMode::Alias || named,
        "{key}.alias: the mode \"alias\" needs one"
    );
    Ok(rule)
}

fn switch(field: CardField) -> &'static str {
    match field {
        CardField::Activity => "show_activity",
        CardField::Project => "show_project_name",
        CardField::Branch => "show_git_branch",
        CardField::Model => "show_model",
        CardField::Cost => "show_cost",
        CardField::Tokens => "show_tokens",
        CardField::Context => "show_context",
        CardField::Quotas => "show_limits",
        CardField::Credits => "show_credits",
        CardField::Systems => "show_systems",
    }
}
