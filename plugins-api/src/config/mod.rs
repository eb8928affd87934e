//! The settings of `discord-presence-config.json`. Doc comments here become the user's reference.

mod display;
mod edit;
mod privacy;
mod secret;

use std::collections::BTreeMap;

use anyhow::{Result, anyhow};
pub use display::*;
pub use edit::*;
use figment::Figment;
use figment::error::{Actual, Kind};
use figment::providers::Serialized;
pub use privacy::*;
use schemars::JsonSchema;
pub use secret::*;
use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

use crate::{AgentId, AgentPlugin};

/// Settings of codex-discord-presence. Every key is optional.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Config {
    /// The format of this file. Versions 8 to 13 are read alike.
    pub schema_version: u32,
    /// `false` stops publishing; this is what `pause` and `resume` change.
    pub presence_enabled: bool,
    /// The Discord application for the CLI and editors. `CODEX_DISCORD_CLIENT_ID` overrides it.
    pub discord_client_id: ApplicationId,
    /// The Discord application for the desktop app. `CODEX_DISCORD_CLIENT_ID_DESKTOP` overrides it.
    pub discord_client_id_desktop: ApplicationId,
    /// Has no effect.
    pub discord_public_key: Option<String>,
    pub discord: Discord,
    pub privacy: Privacy,
    pub display: Display,
    pub pricing: Pricing,
    pub openai_plan: OpenAiPlan,
    pub notifications: Notifications,
    pub usage: Usage,
    pub remote: Remote,
    pub plugins: BTreeMap<String, Map<String, Value>>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            schema_version: 13,
            presence_enabled: true,
            discord_client_id: ApplicationId("1470480085453770854".into()),
            discord_client_id_desktop: ApplicationId("1478395304624652345".into()),
            discord_public_key: None,
            discord: Discord::default(),
            privacy: Privacy::default(),
            display: Display::default(),
            pricing: Pricing::default(),
            openai_plan: OpenAiPlan::default(),
            notifications: Notifications::default(),
            usage: Usage::default(),
            remote: Remote::default(),
            plugins: BTreeMap::new(),
        }
    }
}

impl Config {
    pub fn raw_section(&self, plugin: &str) -> Value {
        Value::Object(self.plugins.get(plugin).cloned().unwrap_or_default())
    }

    /// A plugin's `plugins.<name>` section.
    pub fn section<T: DeserializeOwned>(&self, plugin: &str) -> Result<T> {
        extract(&format!("plugins.{plugin}"), &self.raw_section(plugin))
    }

    pub fn enables(&self, plugin: &str) -> bool {
        self.plugins
            .get(plugin)
            .and_then(|section| section.get("enabled"))
            != Some(&Value::Bool(false))
    }

    pub(crate) fn has_own_art(&self) -> bool {
        let usual = Self::default();
        self.discord_client_id != usual.discord_client_id
            || self.discord_client_id_desktop != usual.discord_client_id_desktop
            || self
                .display
                .image_keys()
                .any(|key| !is_url(key) && !usual.display.image_keys().any(|own| own == key))
    }
}

/// Whether an image is named by address, and so is in no application's asset list.
pub fn is_url(key: &str) -> bool {
    ["https://", "http://", "mp:"]
        .iter()
        .any(|scheme| key.starts_with(scheme))
}

/// Reads the value found under the dotted `key`. An error names the whole key and what it allows.
pub fn extract<T: DeserializeOwned>(key: &str, value: &Value) -> Result<T> {
    extract_layers(key, &Figment::from(Serialized::defaults(value)))
}

pub fn extract_layers<T: DeserializeOwned>(key: &str, layers: &Figment) -> Result<T> {
    layers.extract().map_err(|error| {
        let path: Vec<&str> = key
            .split_terminator('.')
            .chain(error.path.iter().map(String::as_str))
            .collect();
        let kind = match path.first() {
            Some(&"plugins") => without_found_text(error.kind.clone()),
            _ => error.kind.clone(),
        };
        let cause = kind
            .to_string()
            .replace("expected a boolean", "expected true or false");
        anyhow!(
            "{}: {}",
            path.join("."),
            cause.replace("`one of ", "one of ").replace("``", "`")
        )
    })
}

/// Text in the wrong place may be a secret that was meant for another key.
fn without_found_text(kind: Kind) -> Kind {
    match kind {
        Kind::InvalidType(Actual::Str(_), expected) => {
            Kind::InvalidType(Actual::Other("text".into()), expected)
        }
        Kind::UnknownVariant(_, expected) => Kind::UnknownVariant(MASK.into(), expected),
        other => other,
    }
}

/// A Discord application id: digits, in quotes or not.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
pub struct ApplicationId(pub String);

impl<'de> Deserialize<'de> for ApplicationId {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(input)?;
        let id = value
            .as_str()
            .map_or_else(|| value.to_string(), |id| id.trim().into());
        match id.bytes().all(|byte| byte.is_ascii_digit()) {
            true => Ok(Self(id)),
            false => Err(D::Error::custom(format!(
                "found {value}, expected an application id, which is all digits"
            ))),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Discord {
    /// The agents whose sessions may reach the card.
    #[serde(deserialize_with = "registered_agents")]
    #[schemars(schema_with = "agents_schema")]
    pub providers: Vec<AgentId>,
    /// What shows when no session does.
    pub idle: Idle,
    /// The only socket or pipe to try. Without it, every known location is tried.
    pub socket: Option<String>,
    /// Up to two buttons, `{"label": …, "url": …}`. The url `{repository}` is the session's `origin`.
    pub buttons: Vec<ButtonSetting>,
}

fn agent_ids() -> Vec<&'static str> {
    AgentPlugin::all()
        .iter()
        .map(|plugin| plugin.id.as_str())
        .collect()
}

fn agents_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    schemars::json_schema!({"type": "array", "items": {"type": "string", "enum": agent_ids()}})
}

fn registered_agents<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<AgentId>, D::Error> {
    let agents = Vec::<AgentId>::deserialize(input)?;
    match agents
        .iter()
        .find(|agent| AgentPlugin::find(agent).is_none())
    {
        Some(unknown) => Err(D::Error::custom(format!(
            "found `{unknown}`, expected one of {}",
            agent_ids().join(", ")
        ))),
        None => Ok(agents),
    }
}

impl Default for Discord {
    fn default() -> Self {
        Self {
            providers: vec![AgentId::new("codex")],
            idle: Idle::Card,
            socket: None,
            buttons: Vec::new(),
        }
    }
}

#[derive(
    Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Idle {
    Card,
    Clear,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ButtonSetting {
    pub label: String,
    pub url: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Pricing {
    /// Prices one model as another: `{"my-model": "gpt-5.5"}`.
    pub aliases: BTreeMap<String, String>,
    /// Your own flat rates by model, in US dollars: `input_per_million`, `cached_input_per_million`,
    /// `output_per_million`. A missing or negative rate is 0.
    pub overrides: BTreeMap<String, PriceOverride>,
    /// Where `prices update` fetches a catalog in LiteLLM's format. Nothing else contacts it.
    pub catalog_url: String,
}

impl Default for Pricing {
    fn default() -> Self {
        Self {
            aliases: BTreeMap::new(),
            overrides: BTreeMap::new(),
            catalog_url: LITELLM_CATALOG.into(),
        }
    }
}

const LITELLM_CATALOG: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct PriceOverride {
    pub input_per_million: f64,
    pub cached_input_per_million: f64,
    pub output_per_million: f64,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct OpenAiPlan {
    /// `auto` takes the plan from Codex; `manual` takes `tier`.
    pub mode: PlanMode,
    /// The plan shown in manual mode.
    pub tier: PlanTier,
    /// Adds the monthly price to the plan's name.
    pub show_price: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlanMode {
    #[default]
    Auto,
    Manual,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PlanTier {
    Free,
    Go,
    Plus,
    #[default]
    Pro,
    #[serde(
        rename = "pro_5x",
        alias = "pro5x",
        alias = "pro-5x",
        alias = "pro_100",
        alias = "pro-100"
    )]
    Pro5x,
    #[serde(
        rename = "pro_20x",
        alias = "pro20x",
        alias = "pro-20x",
        alias = "pro_200",
        alias = "pro-200"
    )]
    Pro20x,
    Business,
    Enterprise,
}

impl PlanTier {
    pub const ALL: [Self; 8] = [
        Self::Free,
        Self::Go,
        Self::Plus,
        Self::Pro,
        Self::Pro5x,
        Self::Pro20x,
        Self::Business,
        Self::Enterprise,
    ];

    pub fn id(self) -> String {
        word(&self)
    }
}

/// The word by which JSON knows a plain enum value.
pub fn word(value: &impl Serialize) -> String {
    serde_json::to_value(value)
        .ok()
        .and_then(|word| word.as_str().map(String::from))
        .unwrap_or_default()
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Notifications {
    /// Turns desktop notifications on; `n` in the dashboard.
    pub enabled: bool,
    /// Notify when an agent waits for an approval or an answer, or its turn has failed.
    pub needs_you: bool,
    /// Notify when a turn at least this long finishes. 0: never.
    pub long_turn_seconds: u32,
    /// Notify when a limit has this much left or less. 0: never.
    pub limit_left_percent: u8,
    /// Notify when a limit that was that low has reset.
    pub limit_reset: bool,
    /// ntfy, the webhook and the command get an alert that still stands after this long.
    pub away_seconds: u32,
}

impl Default for Notifications {
    fn default() -> Self {
        Self {
            enabled: false,
            needs_you: true,
            long_turn_seconds: 60,
            limit_left_percent: 10,
            limit_reset: true,
            away_seconds: 60,
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Remote {
    /// SSH destinations: `{"host": "dev@build", "publish": false}`. `publish` lets a host's sessions reach the card.
    pub hosts: Vec<RemoteHost>,
    /// Also ask every online Linux or macOS peer of your tailnet. They are never published.
    pub tailscale: bool,
    /// Ask hosts for session titles and transcript paths.
    pub titles: bool,
}

impl Remote {
    /// Whether a host's sessions may reach the card.
    pub fn publishes(&self, host: &str) -> bool {
        self.hosts
            .iter()
            .any(|known| known.publish && known.host.eq_ignore_ascii_case(host))
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RemoteHost {
    pub host: String,
    #[serde(default)]
    pub publish: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Usage {
    /// A running instance adds to the usage store once a day, so that history outlives the agents' own files.
    pub keep_history: bool,
    /// How long after its start it first does so.
    pub first_count_seconds: u32,
}

impl Default for Usage {
    fn default() -> Self {
        Self {
            keep_history: true,
            first_count_seconds: 300,
        }
    }
}
