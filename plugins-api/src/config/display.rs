//! The `display` section.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Kind;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Display {
    /// A template for the card's first line, such as `{activity} - {project} ({branch})`.
    pub details_template: Option<String>,
    /// A template for the card's second line.
    pub state_template: Option<String>,
    /// The large image: an asset key of the application, or an `https://` address.
    pub large_image_key: String,
    /// Its hover text.
    pub large_text: String,
    /// The large image for the desktop app.
    pub desktop_large_image_key: String,
    /// Its hover text.
    pub desktop_large_text: String,
    /// The small image.
    pub small_image_key: String,
    /// Its hover text when the activity is hidden.
    pub small_text: String,
    pub activity_small_image_keys: ActivityImages,
    /// `chat_gpt_app` shows desktop sessions under the CLI's application and image, named `ChatGPT App`.
    pub desktop_presence_design: DesktopDesign,
    pub presence_layout: Layout,
    /// The dashboard's logo, where there is room. `image` draws the file; the others draw text art.
    pub terminal_logo_mode: LogoMode,
    /// A PNG or JPEG file for `image`.
    pub terminal_logo_path: Option<String>,
}

impl Default for Display {
    fn default() -> Self {
        Self {
            details_template: None,
            state_template: None,
            large_image_key: "codex-logo".into(),
            large_text: "Codex".into(),
            desktop_large_image_key: "codex-app".into(),
            desktop_large_text: "Codex App".into(),
            small_image_key: "openai".into(),
            small_text: "OpenAI".into(),
            activity_small_image_keys: ActivityImages::default(),
            desktop_presence_design: DesktopDesign::CodexApp,
            presence_layout: Layout::default(),
            terminal_logo_mode: LogoMode::Auto,
            terminal_logo_path: None,
        }
    }
}

impl Display {
    pub(super) fn image_keys(&self) -> impl Iterator<Item = &String> {
        let ActivityImages {
            thinking,
            reading,
            editing,
            running,
            waiting,
            idle,
        } = &self.activity_small_image_keys;
        let by_activity = [thinking, reading, editing, running, waiting, idle]
            .into_iter()
            .flatten();
        [
            &self.large_image_key,
            &self.desktop_large_image_key,
            &self.small_image_key,
        ]
        .into_iter()
        .chain(by_activity)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct ActivityImages {
    /// The small image while thinking.
    pub thinking: Option<String>,
    /// While reading or searching.
    pub reading: Option<String>,
    /// While editing.
    pub editing: Option<String>,
    /// While running a command.
    pub running: Option<String>,
    /// While waiting for input or approval.
    pub waiting: Option<String>,
    /// While idle.
    pub idle: Option<String>,
}

impl ActivityImages {
    pub fn get(&self, kind: Kind) -> Option<&String> {
        match kind {
            Kind::Thinking => &self.thinking,
            Kind::Reading | Kind::Searching => &self.reading,
            Kind::Editing => &self.editing,
            Kind::Running => &self.running,
            Kind::Approval | Kind::Waiting => &self.waiting,
            Kind::Idle => &self.idle,
        }
        .as_ref()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum DesktopDesign {
    CodexApp,
    ChatGptApp,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LogoMode {
    Auto,
    Ascii,
    Image,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Layout {
    /// `descriptive` spells out the labels of lines that have no template.
    pub label_style: LabelStyle,
    /// The order and line of the fields, where there is no template: `{"field": …, "enabled": …, "zone": …}`.
    pub fields: Vec<LayoutField>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum LabelStyle {
    #[default]
    Compact,
    Descriptive,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LayoutField {
    pub field: CardField,
    pub enabled: Option<bool>,
    pub zone: Option<Zone>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum CardField {
    Activity,
    Project,
    Branch,
    Model,
    Cost,
    Tokens,
    Context,
    Quotas,
    Credits,
    Systems,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Zone {
    Details,
    State,
}
