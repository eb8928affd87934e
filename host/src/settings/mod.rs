//! From the config file, the environment and the command line to checked settings.

pub mod edit;
mod keeper;
mod layout;
mod privacy;
pub mod reference;
mod rules;

use std::sync::Arc;

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use figment::Figment;
use figment::providers::Serialized;
pub use keeper::Keeper;
use plugins_api::config::{ApplicationId, Config, Idle, extract, extract_layers};
use plugins_api::sys::{jsonc, variable};
use plugins_api::{Check, Context};
pub use rules::Rules;
use serde_json::{Value, json};

use crate::fields::CARD_FIELDS;
use crate::registry;
use crate::template::Template;

/// The place of the session's repository in a button's address.
pub const REPOSITORY: &str = "{repository}";

#[derive(Clone, Debug, PartialEq)]
pub struct Settings {
    pub config: Arc<Config>,
    pub rules: Rules,
    /// The user's home folder, with and without its symlinks.
    pub homes: Vec<String>,
    pub details: Template,
    pub state: Template,
    /// What was wrong under `privacy`, which has therefore failed closed.
    pub problems: Vec<Check>,
    /// The file's content, from which these were made.
    pub file: Value,
    /// The command line's `--idle`, which outlasts reloads.
    pub idle: Option<Idle>,
}

impl Settings {
    pub fn load(context: &Context, idle: Option<Idle>) -> Result<Self> {
        Self::new(context, read(context)?.unwrap_or_else(|| json!({})), idle)
    }

    /// The file as it is now. One that has become empty or missing is an error: an editor in the middle of a save
    /// must not switch privacy off.
    pub fn reload(&self, context: &Context) -> Result<Self> {
        match read(context)? {
            Some(file) => Self::new(context, file, self.idle),
            None if self.file == json!({}) => Ok(self.clone()),
            None => {
                bail!("{} is empty or missing; write {{}} to go back to the defaults", context.config_path().display())
            }
        }
    }

    /// Any error names the file.
    pub fn new(context: &Context, file: Value, idle: Option<Idle>) -> Result<Self> {
        Self::check(context, file, idle).with_context(|| context.config_path().display().to_string())
    }

    fn check(context: &Context, file: Value, idle: Option<Idle>) -> Result<Self> {
        let mut config = general(&file, idle)?;
        let (privacy, faults) = privacy::read(&file, &config.display.presence_layout);
        config.privacy = privacy;
        tidy_pricing(&mut config);
        for info in registry::plugins().filter(|info| config.plugins.contains_key(info.name)) {
            let (key, section) = (format!("plugins.{}", info.name), config.raw_section(info.name));
            extract::<reference::Switch>(&key, &section)?;
            info.section.iter().try_for_each(|own| (own.validate)(&key, &section))?;
        }
        check_buttons(&config)?;
        let (details, state) = layout::templates(&config.display.presence_layout);
        let template = |key: &str, own: &Option<String>, usual: String| {
            let own = own.as_deref().map(|own| plugins_api::text::clean(own, 1024));
            Template::parse(&own.unwrap_or(usual), &CARD_FIELDS).with_context(|| format!("display.{key}_template"))
        };
        let fix = format!("correct it in {}", context.config_path().display());
        Ok(Self {
            rules: Rules::new(context, &config.privacy.projects),
            homes: [Ok(context.home.clone()), dunce::canonicalize(&context.home)]
                .iter()
                .flatten()
                .map(|home| home.to_string_lossy().into())
                .collect(),
            details: template("details", &config.display.details_template, details)?,
            state: template("state", &config.display.state_template, state)?,
            problems: faults
                .iter()
                .map(|fault| Check::fault(format!("privacy mode is on because of {fault}"), &fix))
                .collect(),
            config: Arc::new(config),
            file,
            idle,
        })
    }

    /// Whether a card made with `old` may show something that one made with these may not.
    pub fn hides_more_than(&self, old: &Self) -> bool {
        fn lost<T: PartialEq>(before: &[T], after: &[T]) -> bool {
            before.iter().any(|item| !after.contains(item))
        }
        let shown = |config: &Config| {
            let switches = json!(config.privacy).as_object().cloned().unwrap_or_default();
            let on = switches.into_iter().filter(|(key, on)| *on == (key != "enabled")).map(|(key, _)| key);
            let hosts = config.remote.hosts.iter().filter(|host| host.publish).map(|host| format!("@{}", host.host));
            let others = [
                (config.presence_enabled, "presence"),
                (config.discord.idle == Idle::Card, "idle"),
                (config.openai_plan.show_price, "price"),
            ];
            on.chain(hosts)
                .chain(others.into_iter().filter(|(on, _)| *on).map(|(_, name)| name.into()))
                .collect::<Vec<String>>()
        };
        let (before, after) = (&old.config, &self.config);
        lost(&shown(before), &shown(after))
            || lost(&before.discord.providers, &after.discord.providers)
            || lost(&before.discord.buttons, &after.discord.buttons)
            || lost(&self.rules.0, &old.rules.0)
            || (&old.details, &old.state) != (&self.details, &self.state)
    }
}

/// The file's content, or `None` if it is missing or empty.
fn read(context: &Context) -> Result<Option<Value>> {
    let path = context.config_path();
    let content = || jsonc::read(&path)?.map_or(Ok(None), |text| jsonc::parse(&text));
    content().with_context(|| path.display().to_string())
}

/// Everything but `privacy`, which must not make the whole file fail.
fn general(file: &Value, idle: Option<Idle>) -> Result<Config> {
    let mut file = file.clone();
    file.as_object_mut().map(|file| file.remove("privacy"));
    drop_blanks(&mut file);
    let mut layers = Figment::from(Serialized::defaults(file));
    for (key, name) in [
        ("discord_client_id", "CODEX_DISCORD_CLIENT_ID"),
        ("discord_client_id_desktop", "CODEX_DISCORD_CLIENT_ID_DESKTOP"),
    ] {
        if let Some(id) = variable(name) {
            serde_json::from_value::<ApplicationId>(json!(id)).with_context(|| format!("overridden by {name}"))?;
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
    let aliases = config.pricing.aliases.iter().map(|(from, to)| (id(from), id(to)));
    config.pricing.aliases = aliases.filter(|(from, to)| !is_old_default(from, to)).collect();
    config.pricing.overrides = config.pricing.overrides.iter().map(|(model, rates)| (id(model), *rates)).collect();
}

fn check_buttons(config: &Config) -> Result<()> {
    ensure!(config.discord.buttons.len() <= 2, "discord.buttons: Discord allows at most 2");
    for (index, button) in config.discord.buttons.iter().enumerate() {
        let sample = button.url.replace(REPOSITORY, "https://example.com/a");
        crate::resolve::button_address(&sample).ok_or_else(|| {
            anyhow!(
                "discord.buttons.{index}.url: expected an http(s) address of at most 512 characters, or {REPOSITORY}"
            )
        })?;
    }
    Ok(())
}
