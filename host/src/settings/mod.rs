//! From the config file, the environment and the command line to checked settings.

pub mod buttons;
pub mod edit;
mod file;
mod keeper;
mod layout;
mod privacy;
pub mod reference;
mod rule_edits;
pub mod secrets;

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, ensure};
use buttons::{REPOSITORY, button_address};
use figment::Figment;
use figment::providers::Serialized;
pub use keeper::{Keeper, Storage};
use plugins_api::config::{
    ApplicationId, Config, FolderRule, Idle, RuleMode, Unsaved, extract, extract_layers,
};
use plugins_api::{Check, Context, Stamp, variable};
use serde_json::{Value, json};

use crate::fields::{CARD_FIELDS, TODAY};
use crate::privacy::{Rule, digest_of};
use crate::registry;
use crate::template::Template;

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub config: Arc<Config>,
    pub rules_digest: u64,
    pub rules_without_folder: Vec<FolderRule>,
    /// The user's home folder, with and without its symlinks.
    pub homes: Vec<String>,
    pub details: Template,
    pub state: Template,
    /// Why privacy mode has been turned on.
    pub faults: Vec<String>,
    pub origin: Origin,
}

/// What settings are made from.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Origin {
    /// The file's last good content; `None` if it has had none.
    pub content: Option<Arc<Value>>,
    /// The file at the last look.
    pub stamp: Option<Stamp>,
    /// Why it could not be read at that look.
    pub unreadable: Option<String>,
    pub unsaved: Unsaved,
    /// The command line's `--idle`, which outlasts reloads.
    pub idle: Option<Idle>,
}

impl Settings {
    /// As if there were no file.
    pub fn defaults(context: &Context, idle: Option<Idle>) -> Result<Self> {
        Self::new(
            context,
            Origin {
                idle,
                ..Origin::default()
            },
        )
    }

    fn new(context: &Context, origin: Origin) -> Result<Self> {
        let file =
            edit::apply_in_memory(context, origin.content.as_deref(), &origin.unsaved.edits)?;
        let (config, faults) = checked_config(context, &file, &origin)?;
        let (details, state) = layout::templates(&config.display.presence_layout);
        let template = |key: &str, own: &Option<String>, usual: String| {
            let own = own.as_deref().map(|own| kit::text::clean(own, 1024));
            Template::parse(&own.unwrap_or(usual), &CARD_FIELDS)
                .with_context(|| format!("display.{key}_template"))
        };
        let homes = [Ok(context.home.clone()), dunce::canonicalize(&context.home)];
        let lacks_folder =
            |rule: &&FolderRule| !Rule::new(rule).matches_a_folder(&context.home.to_string_lossy());
        Ok(Self {
            rules_digest: digest_of(&config.privacy.projects),
            rules_without_folder: config
                .privacy
                .projects
                .iter()
                .filter(lacks_folder)
                .cloned()
                .collect(),
            homes: homes
                .iter()
                .flatten()
                .map(|home| home.to_string_lossy().into())
                .collect(),
            details: template("details", &config.display.details_template, details)?,
            state: template("state", &config.display.state_template, state)?,
            config: Arc::new(config),
            faults,
            origin,
        })
    }

    /// Whether the card has today's total.
    pub fn shows_today(&self) -> bool {
        self.config.privacy.show_cost && (self.details.names(TODAY) || self.state.names(TODAY))
    }

    pub fn problems(&self, context: &Context) -> Vec<Check> {
        let fix = format!("correct it in {}", context.config_path().display());
        self.faults
            .iter()
            .map(|fault| Check::fault(format!("privacy mode is on because of {fault}"), &fix))
            .collect()
    }

    /// Whether a card made with `old` may show something that one made with these may not.
    pub fn hides_more_than(&self, old: &Self) -> bool {
        fn lost<T: PartialEq>(before: &[T], after: &[T]) -> bool {
            before.iter().any(|item| !after.contains(item))
        }
        let (before, after) = (&old.config, &self.config);
        let turned_off = switches(before)
            .zip(switches(after))
            .any(|(was_on, is_on)| was_on && !is_on);
        let mut published = before.remote.hosts.iter().filter(|host| host.publish);
        turned_off
            || published.any(|host| !after.remote.publishes(&host.host))
            || lost(&before.discord.providers, &after.discord.providers)
            || lost(&before.discord.buttons, &after.discord.buttons)
            || lost(&after.privacy.projects, &before.privacy.projects)
            || (&old.details, &old.state) != (&self.details, &self.state)
    }
}

/// The config, and the faults that have turned its privacy mode on.
fn checked_config(
    context: &Context,
    file: &Value,
    origin: &Origin,
) -> Result<(Config, Vec<String>)> {
    let mut config = general(file, origin.idle)?;
    let (privacy, mut faults) = privacy::read(file, &config.display.presence_layout);
    faults.splice(..0, origin.unreadable.clone());
    config.privacy = privacy;
    config.privacy.enabled |= !faults.is_empty();
    config
        .privacy
        .projects
        .extend(context.peer_rules.iter().flatten().cloned());
    // The asking machine hears of rules alone, so a fault here reaches it as a rule for everything.
    if context.peer_rules.is_some() && !faults.is_empty() {
        config.privacy.projects.push(FolderRule {
            path: "/".into(),
            mode: RuleMode::Private,
            alias: None,
        });
    }
    tidy_pricing(&mut config);
    check_plugin_sections(&config)?;
    check_buttons(&config)?;
    Ok((config, faults))
}

/// Every setting that shows more when it is on.
fn switches(config: &Config) -> impl Iterator<Item = bool> {
    let others = [
        config.presence_enabled,
        !config.privacy.enabled,
        config.discord.idle == Idle::Card,
        config.openai_plan.show_price,
    ];
    config.privacy.switches().into_iter().chain(others)
}

fn check_plugin_sections(config: &Config) -> Result<()> {
    for info in registry::plugins().filter(|info| config.plugins.contains_key(info.name)) {
        let (key, section) = (
            format!("plugins.{}", info.name),
            config.raw_section(info.name),
        );
        extract::<reference::Switch>(&key, &section)?;
        info.section
            .iter()
            .try_for_each(|own| (own.validate)(&key, &section))?;
    }
    Ok(())
}

/// Everything but `privacy`, which must not make the whole file fail.
fn general(file: &Value, idle: Option<Idle>) -> Result<Config> {
    let mut file = file.clone();
    file.as_object_mut().map(|file| file.remove("privacy"));
    drop_blanks(&mut file);
    let mut layers = Figment::from(Serialized::defaults(file));
    for (key, name) in [
        ("discord_client_id", "CODEX_DISCORD_CLIENT_ID"),
        (
            "discord_client_id_desktop",
            "CODEX_DISCORD_CLIENT_ID_DESKTOP",
        ),
    ] {
        if let Some(id) = variable(name) {
            serde_json::from_value::<ApplicationId>(json!(id))
                .with_context(|| format!("overridden by {name}"))?;
            layers = layers.merge(Serialized::default(key, id));
        }
    }
    if let Some(idle) = idle {
        layers = layers.merge(Serialized::default("discord.idle", idle));
    }
    extract_layers("", &layers)
}

/// Null and blank mean the default, and text is trimmed.
fn drop_blanks(value: &mut Value) {
    match value {
        Value::String(text) => *text = text.trim().into(),
        Value::Array(items) => items.iter_mut().for_each(drop_blanks),
        Value::Object(map) => map.retain(|_, value| {
            drop_blanks(value);
            !value.is_null() && *value != ""
        }),
        _ => {}
    }
}

fn tidy_pricing(config: &mut Config) {
    // Before schema 10 the original wrote its own guesses into every file, where they look like choices.
    let is_old_default = |from: &str, to: &str| {
        let guessed = from.starts_with("gpt-5.3-codex-spark") && to == "gpt-5.3-codex"
            || from.starts_with("gpt-5.3-codex") && to == "gpt-5.2-codex";
        config.schema_version < 10 && guessed
    };
    let id = |model: &String| model.trim().to_lowercase();
    let aliases = config
        .pricing
        .aliases
        .iter()
        .map(|(from, to)| (id(from), id(to)));
    config.pricing.aliases = aliases
        .filter(|(from, to)| !is_old_default(from, to))
        .collect();
    config.pricing.overrides = config
        .pricing
        .overrides
        .iter()
        .map(|(model, rates)| (id(model), *rates))
        .collect();
}

fn check_buttons(config: &Config) -> Result<()> {
    ensure!(
        config.discord.buttons.len() <= 2,
        "discord.buttons: Discord allows at most 2"
    );
    for (index, button) in config.discord.buttons.iter().enumerate() {
        let sample = button.url.replace(REPOSITORY, "https://example.com/a");
        button_address(&sample).ok_or_else(|| {
            anyhow!(
                "discord.buttons.{index}.url: expected an http(s) address of at most 512 characters, or {REPOSITORY}"
            )
        })?;
    }
    Ok(())
}
