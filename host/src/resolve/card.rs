//! Builds the public card.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kit::compat::CODEX;
use kit::text::{self, shorten, utf16_len};
use plugins_api::config::{ButtonSetting, Config, DesktopDesign, Idle};
use plugins_api::{
    Activity, Application, Button, Card, Exposure, Image, Session, SessionKey, Surface,
};

use super::clock::Clock;
use super::public_fields::{self, Surroundings};
use crate::settings::Settings;
use crate::settings::buttons::{REPOSITORY, button_address};

const LONGEST_TEXT: usize = 128;
const PINNED: [&str; 5] = ["activity", "project", "model", "plan", "cost"];

#[derive(Clone, Debug, Default)]
pub struct CardMemory {
    /// The timer of each session that has had the card, for as long as it could have it again.
    timers: BTreeMap<SessionKey, Timestamp>,
    /// The idle card stays with the application that was last active.
    application: Application,
}

pub fn card(
    leader: Option<&Session>,
    surroundings: &Surroundings<'_>,
    settings: &Settings,
    memory: &mut CardMemory,
    clock: &Clock,
) -> Option<Card> {
    let config = &settings.config;
    memory.timers.retain(|key, _| {
        surroundings
            .eligible
            .iter()
            .any(|session| session.key() == *key)
    });
    let Some(session) = leader else {
        return idle_card(memory.application, config);
    };
    let is_codex = session.provider == CODEX;
    let is_desktop = is_codex && session.surface == Some(Surface::Desktop);
    memory.application = if is_desktop {
        Application::Desktop
    } else {
        Application::Cli
    };
    let mut card = blank(memory.application, config);
    if config.privacy.enabled || session.exposure == Exposure::Private {
        card.large_image = card.large_image.map(|image| Image {
            text: None,
            ..image
        });
        return Some(with_lines(card, "Using Codex", "In a coding session"));
    }

    let activity = public_fields::activity(session, config, clock);
    let fields = public_fields::fields(session, activity.as_ref(), surroundings, settings);
    let [details, state] = [&settings.details, &settings.state]
        .map(|line| line.render_within(|field| fields.get(field), LONGEST_TEXT, &PINNED));
    let begun = session
        .resumed_at
        .or(session.started_at)
        .unwrap_or(clock.now)
        .min(clock.now);
    let timer = *memory.timers.entry(session.key()).or_insert(begun);
    card.started_at = (timer.as_second() > 0).then_some(timer);
    card.buttons = buttons(session, config);
    if is_codex {
        card.small_image = small_image(activity.as_ref(), config);
    } else {
        // The applications' images are Codex's.
        card.name = Some(session.provider.title().into());
        card.large_image = None;
    }
    Some(with_lines(card, &details, &state))
}

fn idle_card(application: Application, config: &Config) -> Option<Card> {
    let details = match application {
        Application::Desktop => "Codex App",
        Application::Cli => "Codex CLI / Codex VS Code Extension",
    };
    (config.discord.idle == Idle::Card)
        .then(|| with_lines(blank(application, config), details, "Waiting for session"))
}

fn small_image(activity: Option<&Activity>, config: &Config) -> Option<Image> {
    let display = &config.display;
    let key = activity.and_then(|activity| display.activity_small_image_keys.get(activity.kind));
    let hover = activity.map_or_else(|| display.small_text.clone(), Activity::to_string);
    image(key.unwrap_or(&display.small_image_key), &hover).filter(|_| config.privacy.show_systems)
}

fn buttons(session: &Session, config: &Config) -> Vec<Button> {
    if session.exposure != Exposure::Shown || !config.privacy.show_project_name {
        return Vec::new();
    }
    let repository = session
        .folder
        .as_ref()
        .and_then(|folder| folder.repository.as_deref());
    let button = |own: &ButtonSetting| {
        let url = if own.url.contains(REPOSITORY) {
            own.url.replace(REPOSITORY, repository?)
        } else {
            own.url.clone()
        };
        let label = Some(shorten(&text::name(&own.label), 32, utf16_len))
            .filter(|label| !label.is_empty())?;
        Some(Button {
            label,
            url: button_address(&url)?,
        })
    };
    config.discord.buttons.iter().filter_map(button).collect()
}

/// The application and its large image.
fn blank(application: Application, config: &Config) -> Card {
    let display = &config.display;
    let usual = Card {
        large_image: image(&display.large_image_key, &display.large_text),
        ..Card::default()
    };
    match (application, display.desktop_presence_design) {
        (Application::Cli, _) => usual,
        (Application::Desktop, DesktopDesign::ChatGptApp) => Card {
            name: Some("ChatGPT App".into()),
            ..usual
        },
        (Application::Desktop, DesktopDesign::CodexApp) => Card {
            application,
            large_image: image(
                &display.desktop_large_image_key,
                &display.desktop_large_text,
            ),
            ..usual
        },
    }
}

fn image(key: &str, hover: &str) -> Option<Image> {
    // Older Discord builds allow 256 characters, and one bad field rejects the whole card.
    (utf16_len(key) <= 256).then(|| Image {
        key: text::line(key),
        text: fitted(hover),
    })
}

fn with_lines(card: Card, details: &str, state: &str) -> Card {
    Card {
        details: fitted(details),
        state: fitted(state),
        ..card
    }
}

/// Discord wants 2 to 128 UTF-16 units, or no field at all.
fn fitted(text: &str) -> Option<String> {
    const BLANK: char = '\u{2800}';
    let text = shorten(&text::line(text), LONGEST_TEXT, utf16_len);
    match utf16_len(&text) {
        0 => None,
        1 => Some(format!("{text}{BLANK}")),
        _ => Some(text),
    }
}
