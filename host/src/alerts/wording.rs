//! From a remembered alert to what a sink gets.

use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use kit::label;
use plugins_api::{AgentPlugin, Alert, Attention, Exposure, Session};

use super::memory::{Cause, Record};
use crate::resolve::public_fields;
use crate::settings::Settings;

/// For the user's own screen. `session` is `None` for a limit, and for a session that is no longer listed.
pub fn local(record: &Record, session: Option<&Session>, zone: &TimeZone, now: Timestamp) -> Alert {
    let mut alert = bare(record);
    alert.body = match (&record.cause, session) {
        (Cause::LimitLow(low), _) => {
            let resets = low
                .resets_at
                .map(|at| format!(", resets {}", label::moment(at, now, zone)));
            format!(
                "{}: {}% left{}",
                low.name,
                low.left_percent,
                resets.unwrap_or_default()
            )
        }
        (Cause::LimitReset(name), _) => format!("{name} is available again"),
        (_, Some(session)) if session.needs_you => {
            format!("{}: {}", session.place(), session.doing())
        }
        (cause, _) => body(cause, session.map(Session::place).as_deref()),
    };
    alert
}

/// Of the session, only the project's public name is copied.
pub fn public(record: &Record, session: Option<&Session>, settings: &Settings) -> Alert {
    let project = session
        .filter(|session| may_be_named(session, settings))
        .and_then(|session| public_fields::project(session, settings));
    Alert {
        body: body(&record.cause, project.as_deref()),
        project,
        ..bare(record)
    }
}

fn may_be_named(session: &Session, settings: &Settings) -> bool {
    let config = &settings.config;
    let is_published = |host: &str| config.remote.publishes(host);
    !config.privacy.enabled
        && config.privacy.show_project_name
        && matches!(session.exposure, Exposure::Shown | Exposure::Alias(_))
        && !session.verdict.is_pending
        && session.host.as_deref().is_none_or(is_published)
}

fn bare(record: &Record) -> Alert {
    // Another host may call its agent anything.
    let agent = AgentPlugin::find(&record.agent);
    let who = agent.map_or("An agent", |agent| agent.title);
    let limit = agent.map_or_else(
        || "A limit".into(),
        |agent| format!("A {} limit", agent.title),
    );
    Alert {
        id: record.id.clone(),
        kind: record.cause.kind(),
        agent: agent.map(|agent| agent.id.clone()),
        project: None,
        failure: match record.cause {
            Cause::Failed(failure) => failure,
            _ => None,
        },
        at: Timestamp::from_second(record.at.as_second()).unwrap_or(record.at),
        title: match record.cause {
            Cause::Approval | Cause::Question | Cause::Failed(_) => format!("{who} needs you"),
            Cause::Finished(_) => format!("{who} has finished"),
            Cause::Exited(_) => format!("{who} has exited"),
            Cause::LimitLow(_) => format!("{limit} is nearly used up"),
            Cause::LimitReset(_) => format!("{limit} has reset"),
        },
        body: String::new(),
    }
}

fn body(cause: &Cause, place: Option<&str>) -> String {
    let wait = |attention, failure| {
        let state = Session {
            attention: Some(attention),
            failure,
            ..Session::default()
        }
        .doing();
        place.map_or_else(|| state.clone(), |place| format!("{place}: {state}"))
    };
    match *cause {
        Cause::Approval => wait(Attention::Approval, None),
        Cause::Question => wait(Attention::Question, None),
        Cause::Failed(failure) => wait(Attention::Failed, failure),
        Cause::Finished(length) | Cause::Exited(length) => match place {
            Some(place) => format!("{place}, after {}", span(length)),
            None => format!("After {}", span(length)),
        },
        Cause::LimitLow(_) | Cause::LimitReset(_) => String::new(),
    }
}

fn span(length: SignedDuration) -> String {
    let start = Timestamp::UNIX_EPOCH;
    label::age(start, start.checked_add(length).unwrap_or(start))
}
