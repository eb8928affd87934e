//! Builds the public card, field by field. What is not copied here cannot reach a public sink.

use jiff::SignedDuration;
use kit::compat::CODEX;
use kit::label;
use kit::text::{self, shorten, utf16_len};
use plugins_api::config::{Config, DesktopDesign, Idle};
use plugins_api::{
    Activity, Application, Button, Card, Counts, Exposure, Image, Kind, Limits, Session, Snapshot,
    Surface, Tokens, round_usd,
};

use super::{Clock, Memory, project, words};
use crate::fields::Fields;
use crate::settings::{REPOSITORY, Settings};

const LONGEST_TEXT: usize = 128;
const CUSTOM_MODEL: &str = "Custom model";
const PINNED: [&str; 5] = ["activity", "project", "model", "plan", "cost"];
/// A read or an edit takes milliseconds. It stays on the card for longer than Discord's update interval.
const LINGER: SignedDuration = SignedDuration::from_secs(5);

pub fn card(
    leader: Option<&Session>,
    eligible: &[&Session],
    snapshot: &Snapshot,
    settings: &Settings,
    memory: &mut Memory,
    clock: &Clock,
) -> Option<Card> {
    let config = &settings.config;
    let Some(session) = leader else {
        let details = if memory.application == Application::Desktop {
            "Codex App"
        } else {
            "Codex CLI / Codex VS Code Extension"
        };
        return (config.discord.idle == Idle::Card).then(|| {
            with_lines(
                blank(memory.application, config),
                details,
                "Waiting for session",
            )
        });
    };
    let codex = session.provider == CODEX;
    memory.application = if codex && session.surface == Some(Surface::Desktop) {
        Application::Desktop
    } else {
        Application::Cli
    };
    let mut card = blank(memory.application, config);
    if config.privacy.enabled || session.exposure == Exposure::Private {
        card.large_image
            .iter_mut()
            .for_each(|image| image.text = None);
        return Some(with_lines(card, "Using Codex", "In a coding session"));
    }

    let activity = activity(session, config, clock);
    let fields = Fields {
        today: memory.today.clone().filter(|_| settings.shows_today()),
        ..fields(session, activity.as_ref(), eligible, snapshot, settings)
    };
    let [details, state] = [&settings.details, &settings.state]
        .map(|line| line.render_within(|field| fields.get(field), LONGEST_TEXT, &PINNED));
    let begun = session
        .resumed_at
        .or(session.started_at)
        .unwrap_or(clock.now)
        .min(clock.now);
    card.started_at = Some(*memory.timers.entry(session.key()).or_insert(begun))
        .filter(|start| start.as_second() > 0);
    card.buttons = buttons(session, config);
    if codex {
        let display = &config.display;
        let key = activity
            .as_ref()
            .and_then(|activity| display.activity_small_image_keys.get(activity.kind));
        let small = image(
            key.unwrap_or(&display.small_image_key),
            fields.activity.as_ref().unwrap_or(&display.small_text),
        );
        card.small_image = small.filter(|_| config.privacy.show_systems);
    } else {
        // The applications' images are Codex's.
        (card.name, card.large_image) = (Some(session.provider.title().into()), None);
    }
    Some(with_lines(card, &details, &state))
}

/// What privacy leaves of the activity.
fn activity(session: &Session, config: &Config, clock: &Clock) -> Option<Activity> {
    let brief = |step: &&plugins_api::Step| {
        matches!(step.activity.kind, Kind::Reading | Kind::Editing)
            && clock.within(LINGER, Some(step.at))
    };
    let lingering = session
        .recent
        .first()
        .filter(|_| session.activity.kind == Kind::Thinking)
        .filter(brief);
    let mut activity = lingering
        .map_or(&session.activity, |step| &step.activity)
        .clone();
    let hidden = match activity.kind {
        Kind::Approval => true,
        Kind::Reading | Kind::Editing => {
            let is_public = activity
                .target
                .as_ref()
                .is_some_and(|file| session.verdict.public_files.contains(file));
            session.exposure != Exposure::Shown || !is_public
        }
        _ => false,
    };
    activity
        .target
        .take_if(|_| hidden || !config.privacy.show_activity_target);
    config.privacy.show_activity.then_some(activity)
}

fn fields(
    session: &Session,
    activity: Option<&Activity>,
    eligible: &[&Session],
    snapshot: &Snapshot,
    settings: &Settings,
) -> Fields {
    let show = &settings.config.privacy;
    let open = show.show_project_name && session.exposure == Exposure::Shown;
    let project = match &session.exposure {
        _ if !show.show_project_name => Some("private project".into()),
        Exposure::Alias(alias) => Some(alias.clone()),
        _ if session
            .folder
            .as_ref()
            .is_some_and(|folder| project::is_named_after_a_home(folder, &settings.homes)) =>
        {
            Some("home folder".into())
        }
        _ => session.project.clone(),
    };
    let account = snapshot.account_of(session);
    let plan = if session.provider == CODEX {
        let known = account
            .and_then(|account| account.plan.as_ref())
            .filter(|plan| label::is_known_plan(&plan.id));
        known
            .filter(|_| show.show_model)
            .map(|plan| plan.label.clone())
    } else {
        Some(session.provider.title().into())
    };
    let limits = account
        .and_then(|account| account.limits.clone())
        .map(|limits| Limits {
            windows: if show.show_limits {
                limits.windows
            } else {
                Vec::new()
            },
            credits: limits.credits.filter(|_| show.show_credits),
            limit_name: limits
                .limit_name
                .as_deref()
                .and_then(words::model)
                .filter(|_| show.show_model)
                .map(String::from),
            ..limits
        });
    let withheld = session.verdict.withheld;
    let shown = Session {
        provider: session.provider.clone(),
        project,
        branch: session
            .branch
            .clone()
            .filter(|branch| open && show.show_git_branch && !words::repeats_worktree(branch)),
        model: session
            .shown_model()
            .filter(|_| show.show_model)
            .map(|id| words::model(id).unwrap_or(CUSTOM_MODEL).into()),
        effort: session
            .effort
            .clone()
            .filter(|effort| words::is_effort(effort)),
        fast: session.fast,
        subagents: if show.show_activity {
            session.subagents.saturating_sub(withheld.subagents)
        } else {
            0
        },
        tokens: session
            .tokens
            .filter(|_| show.show_tokens)
            .map(|tokens| Tokens {
                total: tokens.total.saturating_sub(withheld.tokens),
                ..Tokens::default()
            }),
        cost_usd: session
            .cost_usd
            .filter(|_| show.show_cost)
            .map(|usd| round_usd(usd - withheld.cost_usd).max(0.0)),
        cost_partial: session.cost_partial,
        context: session.context.filter(|_| show.show_context),
        ..Session::default()
    };
    let counts = Counts::of(
        eligible
            .iter()
            .copied()
            .filter(|session| session.exposure != Exposure::Private),
    );
    let counts = if show.show_activity {
        counts
    } else {
        Counts {
            open: counts.open,
            ..Counts::default()
        }
    };
    Fields {
        session: Some(shown),
        activity: activity.map(Activity::to_string),
        plan,
        limits,
        counts,
        today: None,
    }
}

fn buttons(session: &Session, config: &Config) -> Vec<Button> {
    if session.exposure != Exposure::Shown || !config.privacy.show_project_name {
        return Vec::new();
    }
    let repository = session
        .folder
        .as_ref()
        .and_then(|folder| folder.repository.as_deref());
    let button = |own: &plugins_api::config::ButtonSetting| {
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

/// The address without credentials, if Discord would take it.
pub fn button_address(address: &str) -> Option<String> {
    let mut url = url::Url::parse(address)
        .ok()
        .filter(|url| matches!(url.scheme(), "https" | "http"))?;
    url.set_username("").and(url.set_password(None)).ok()?;
    Some(String::from(url)).filter(|url| url.len() <= 512)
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
