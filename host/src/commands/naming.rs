//! Which session the user means.

use anyhow::{Result, bail};
use kit::text;
use plugins_api::{Liveness, PROGRAM, Session, Snapshot};

/// How well a name fits a session. Only the sessions that it fits best are candidates.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Fit {
    BranchOrWindow,
    Part,
    WholeName,
    RemoteId,
    LocalId,
}

fn fit(session: &Session, name: &str) -> Option<Fit> {
    if session.id == name {
        return Some(match session.host {
            Some(_) => Fit::RemoteId,
            None => Fit::LocalId,
        });
    }
    let name = Some(name.trim().to_lowercase()).filter(|name| !name.is_empty())?;
    let lower = |text: &Option<String>| text.as_deref().unwrap_or_default().to_lowercase();
    let names = [&session.title, &session.project].map(lower);
    // `pid:12` is not short for `pid:123`.
    let is_in_id = !session.id.starts_with("pid:") && session.id.to_lowercase().contains(&name);
    if names.contains(&name) {
        Some(Fit::WholeName)
    } else if is_in_id || names.iter().any(|own| own.contains(&name)) {
        Some(Fit::Part)
    } else {
        let places = [&session.branch, &session.tmux].map(lower);
        places.contains(&name).then_some(Fit::BranchOrWindow)
    }
}

/// The sessions that `name` may stand for. One that has ended gives way to an open one, unless its id was given.
pub fn candidates<'a>(snapshot: &'a Snapshot, name: &str) -> Vec<&'a Session> {
    let merit = |session: &Session| {
        let fit = fit(session, name)?;
        Some((
            fit >= Fit::RemoteId || session.liveness != Liveness::Ended,
            fit,
        ))
    };
    let sessions = snapshot.sessions.iter();
    let best = sessions.clone().filter_map(merit).max();
    sessions
        .filter(|session| best.is_some() && merit(session) == best)
        .collect()
}

/// The one session that `name` stands for: its id, title or project, or a part of one.
pub fn find_session<'a>(snapshot: &'a Snapshot, name: &str) -> Result<&'a Session> {
    let shown = text::visible(name);
    match candidates(snapshot, name)[..] {
        [only] => Ok(only),
        [] => bail!(
            "no session has \"{shown}\" in its id, title or project: see `{PROGRAM} sessions`"
        ),
        ref several => {
            let line = |session: &&Session| format!("\n{}  {}", session.id, describe(session));
            let lines: String = several.iter().map(line).collect();
            bail!(
                "\"{shown}\" could be any of {} sessions:{lines}",
                several.len()
            )
        }
    }
}

/// `codex in shop (fix-tax): Round the cart total`
pub fn describe(session: &Session) -> String {
    let branch = session.branch.as_ref().map(|branch| format!(" ({branch})"));
    let title = session.title.as_ref().map(|title| format!(": {title}"));
    format!(
        "{} in {}{}{}",
        session.provider,
        session.place(),
        branch.unwrap_or_default(),
        title.unwrap_or_default()
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_best_fit_wins_and_equal_ones_are_all_candidates() {
        let session = |id: &str, project: &str, title: &str| Session {
            id: id.into(),
            project: Some(project.into()),
            title: Some(title.into()),
            branch: Some(format!("on-{id}")),
            ..Session::default()
        };
        let snapshot = Snapshot {
            sessions: vec![
                session("01-77", "shop", "Round the cart total"),
                session("01-88", "shop", "Coupon tests"),
                session("pid:123", "api", "Call the API of the shop"),
                session("02-99", "api-docs", "Überblick"),
                Session {
                    liveness: Liveness::Ended,
                    ..session("03", "blog", "Coupon")
                },
            ],
            ..Snapshot::default()
        };
        for (name, ids) in [
            ("CART", "01-77"),
            ("88", "01-88"),
            ("01", "01-77 01-88"),
            ("shop", "01-77 01-88"),
            ("api", "pid:123"),
            ("über", "02-99"),
            ("coupon", "01-88"),
            ("blog", "03"),
            ("on-01-88", "01-88"),
            ("pid:123", "pid:123"),
            ("pid:12", ""),
            (" ", ""),
        ] {
            let found = candidates(&snapshot, name);
            let found: Vec<_> = found.iter().map(|session| &*session.id).collect();
            assert_eq!(found.join(" "), ids, "{name}");
        }
    }
}
