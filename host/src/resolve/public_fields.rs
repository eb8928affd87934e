//! Copies what privacy leaves of a session, field by field. What is not copied here cannot reach the card.

use jiff::SignedDuration;
use kit::compat::CODEX;
use kit::label;
use plugins_api::config::{Config, Privacy};
use plugins_api::{
    Account, Activity, Counts, Exposure, Kind, Limits, Session, Step, Tokens, round_usd,
};

use super::clock::Clock;
use super::{project, words};
use crate::fields::Fields;
use crate::settings::Settings;

const CUSTOM_MODEL: &str = "Custom model";
/// A read or an edit takes milliseconds. It stays on the card for longer than Discord's update interval.
const LINGER: SignedDuration = SignedDuration::from_secs(5);

/// What a card draws on besides its own session.
pub struct Surroundings<'a> {
    /// The sessions that may be published.
    pub eligible: &'a [&'a Session],
    pub account: Option<&'a Account>,
    pub today: Option<&'a str>,
}

/// What privacy leaves of the activity.
pub fn activity(session: &Session, config: &Config, clock: &Clock) -> Option<Activity> {
    let brief = |step: &&Step| {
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

pub fn fields(
    session: &Session,
    activity: Option<&Activity>,
    surroundings: &Surroundings<'_>,
    settings: &Settings,
) -> Fields {
    let show = &settings.config.privacy;
    let counted = surroundings
        .eligible
        .iter()
        .copied()
        .filter(|session| session.exposure != Exposure::Private);
    let counts = Counts::of(counted);
    Fields {
        session: Some(public_session(session, settings)),
        activity: activity.map(Activity::to_string),
        plan: plan(session, surroundings.account, show),
        limits: surroundings
            .account
            .and_then(|account| account.limits.clone())
            .map(|own| limits(own, show)),
        counts: if show.show_activity {
            counts
        } else {
            Counts {
                open: counts.open,
                ..Counts::default()
            }
        },
        today: surroundings
            .today
            .filter(|_| show.show_cost)
            .map(String::from),
    }
}

fn public_session(session: &Session, settings: &Settings) -> Session {
    let show = &settings.config.privacy;
    let shows_branch =
        show.show_project_name && show.show_git_branch && session.exposure == Exposure::Shown;
    let withheld = session.verdict.withheld;
    let total_alone = |tokens: Tokens| Tokens {
        total: tokens.total.saturating_sub(withheld.tokens),
        ..Tokens::default()
    };
    let model = session.shown_model().filter(|_| show.show_model);
    Session {
        provider: session.provider.clone(),
        project: project(session, settings),
        branch: session
            .branch
            .clone()
            .filter(|branch| shows_branch && !words::repeats_worktree(branch)),
        model: model.map(|id| words::model(id).unwrap_or(CUSTOM_MODEL).into()),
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
        tokens: session.tokens.filter(|_| show.show_tokens).map(total_alone),
        cost_usd: session
            .cost_usd
            .filter(|_| show.show_cost)
            .map(|usd| round_usd(usd - withheld.cost_usd).max(0.0)),
        cost_partial: session.cost_partial,
        context: session.context.filter(|_| show.show_context),
        ..Session::default()
    }
}

pub fn project(session: &Session, settings: &Settings) -> Option<String> {
    let is_home = |folder| project::is_named_after_a_home(folder, &settings.homes);
    match &session.exposure {
        _ if !settings.config.privacy.show_project_name => Some("private project".into()),
        Exposure::Alias(alias) => Some(alias.clone()),
        _ if session.folder.as_ref().is_some_and(is_home) => Some("home folder".into()),
        _ => session.project.clone(),
    }
}

/// The card's application is Codex's, so another agent is named in the plan's place.
fn plan(session: &Session, account: Option<&Account>, show: &Privacy) -> Option<String> {
    if session.provider != CODEX {
        return Some(session.provider.title().into());
    }
    let plan = account?.plan.as_ref()?;
    (show.show_model && label::is_known_plan(&plan.id)).then(|| plan.label.clone())
}

fn limits(limits: Limits, show: &Privacy) -> Limits {
    let name = limits
        .limit_name
        .as_deref()
        .and_then(words::model)
        .filter(|_| show.show_model);
    Limits {
        limit_name: name.map(String::from),
        windows: if show.show_limits {
            // The name of a model's own window is a server's word, which we do not know to be harmless.
            let of_all_models = limits
                .windows
                .into_iter()
                .filter(|window| window.model.is_none());
            of_all_models.collect()
        } else {
            Vec::new()
        },
        credits: limits.credits.filter(|_| show.show_credits),
        ..limits
    }
}
