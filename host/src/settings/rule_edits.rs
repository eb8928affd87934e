//! Adds and removes folder rules, and says what that covers or uncovers.

use std::path::Path;

use anyhow::{Result, bail};
use kit::git::Checkout;
use kit::jsonc::Document;
use kit::{label, text};
use plugins_api::config::{Edit, FolderRule, RuleMode};
use plugins_api::{Context, Mounts};
use serde_json::{Value, json};

use crate::privacy::{Examiner, Rule, listed_paths, rule_path_for};

fn listed(file: &Value) -> &[Value] {
    file["privacy"]["projects"]
        .as_array()
        .map_or(&[], Vec::as_slice)
}

fn rule_for(path: &str) -> Rule {
    Rule::new(&FolderRule {
        path: path.into(),
        mode: RuleMode::Hide,
        alias: None,
    })
}

pub fn add(context: &Context, document: &Document, rule: &FolderRule) -> Result<()> {
    let written = json!(FolderRule {
        path: rule_path_for(&rule.path, &context.home),
        ..rule.clone()
    });
    if listed(&document.value()).contains(&written) {
        return Ok(());
    }
    remove(context, document, &rule.path);
    document.append(&["privacy", "projects"], &written)
}

/// A rule that lists several folders stays, since the others still need it.
pub fn remove(context: &Context, document: &Document, folder: &str) {
    let unwanted = rule_for(&rule_path_for(folder, &context.home));
    let is_unwanted = |path: &str| {
        listed_paths(path).is_empty()
            && rule_for(path).has_same_folder(&unwanted, &context.home.to_string_lossy())
    };
    for (index, rule) in listed(&document.value()).iter().enumerate().rev() {
        if rule["path"].as_str().is_some_and(is_unwanted) {
            document.remove(&["privacy", "projects", &index.to_string()]);
        }
    }
}

/// A sentence for the rule that an edit added, and one for each that it dropped.
pub fn describe(
    context: &Context,
    edit: &Edit,
    before: &Value,
    after: &Value,
) -> Result<Vec<String>> {
    let dropped = listed(before)
        .iter()
        .filter(|rule| !listed(after).contains(rule));
    let mut said: Vec<String> = dropped
        .map(|rule| format!("Dropped the rule {}.", name(rule)))
        .collect();
    match edit {
        Edit::AddRule(rule) => {
            said.insert(0, coverage(context, rule));
            let others = covering(context, after, &rule.path).into_iter();
            let stricter = others.filter(|other| other.mode.strictness() > rule.mode.strictness());
            said.extend(
                stricter
                    .map(|other| format!("The stricter rule {} still wins.", name(&json!(other)))),
            );
        }
        Edit::RemoveRules(folders) => {
            let folder = folders.last().map_or("", String::as_str);
            let remaining = covering(context, after, folder);
            let still = remaining
                .first()
                .map(|rule| format!("The rule {} still covers it.", name(&json!(rule))));
            if said.is_empty() {
                bail!(
                    "no rule is for exactly {}. {}",
                    text::visible(folder),
                    still.unwrap_or_default()
                );
            }
            said.extend(still);
        }
        Edit::Set(_) | Edit::Unset(_) => {}
    }
    Ok(said)
}

/// `~/clients (hide)`.
fn name(rule: &Value) -> String {
    let named = rule["path"].as_str().zip(rule["mode"].as_str());
    text::visible(&named.map_or_else(
        || rule.to_string(),
        |(path, mode)| format!("{path} ({mode})"),
    ))
}

fn covering(context: &Context, file: &Value, folder: &str) -> Vec<FolderRule> {
    let rules: Vec<FolderRule> = listed(file)
        .iter()
        .filter_map(|rule| serde_json::from_value(rule.clone()).ok())
        .collect();
    Examiner::new(&context.home).rules_for(folder, &rules)
}

fn coverage(context: &Context, rule: &FolderRule) -> String {
    let path = rule_path_for(&rule.path, &context.home);
    let effect = match rule.mode {
        RuleMode::Hide => "Hidden".into(),
        RuleMode::Private => "Private".into(),
        RuleMode::Alias => format!(
            "Shown as \"{}\"",
            text::name(rule.alias.as_deref().unwrap_or_default())
        ),
    };
    let checkout = Checkout::at(Path::new(&rule.path), &Mounts::default());
    let worktrees = match checkout.map_or(0, |checkout| checkout.count_worktrees()) {
        0 => "any worktrees".into(),
        count => format!("its {}", label::count(count as u64, "worktree")),
    };
    let exists = rule_for(&path).matches_a_folder(&context.home.to_string_lossy());
    let doubt = if exists {
        ""
    } else {
        " It matches no folder here."
    };
    format!(
        "{effect}: {}, all below it and {worktrees}.{doubt}",
        text::visible(&path)
    )
}
