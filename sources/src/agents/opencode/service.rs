//! OpenCode 2 runs all sessions in one background service, and records nothing of which screen shows which.

use std::path::Path;

use anyhow::Result;
use plugins_api::{AgentProcess, Role};

use super::database::Database;
use super::pairing::Pairing;
use super::session::Session;
use super::tables::{self, Prompted};

pub struct Hosted {
    pub pid: u32,
    pub session: Session,
}

/// A session is a screen's if nothing else can have begun it. Otherwise it is the service's, while it works.
pub fn sessions(
    database: &Database,
    processes: &[AgentProcess],
    pairing: &Pairing<'_>,
) -> Result<Vec<Hosted>> {
    // Version 1 logs the folder that it opens.
    let is_version_1 = |process: &AgentProcess| {
        let mut pairs = pairing.proven.iter();
        pairs.any(|pair| pair.process.pid == process.pid && pair.run.folder.is_some())
    };
    let (servers, screens): (Vec<_>, Vec<_>) = processes
        .iter()
        .filter(|process| !is_version_1(process))
        .partition(|process| process.launch.role == Role::Server);
    let Some(service) = servers.first() else {
        return Ok(Vec::new());
    };
    let prompted = tables::prompted_since(database, service.started_at)?;
    let hosted = prompted.iter().filter_map(|own| {
        let screen = only_screen(&own.session, &screens)
            .filter(|screen| is_only_session(own, screen, &prompted))
            .filter(|screen| !had_visitor(own, screen, processes, pairing));
        let owner = screen.or(own.is_busy.then_some(service))?;
        Some(Hosted {
            pid: owner.pid,
            session: own.session.clone(),
        })
    });
    Ok(hosted.collect())
}

fn only_screen<'a>(session: &Session, screens: &[&'a AgentProcess]) -> Option<&'a AgentProcess> {
    let folder = Some(Path::new(&session.folder));
    let mut there = screens
        .iter()
        .filter(|screen| screen.folder.as_deref() == folder);
    there.next().filter(|_| there.next().is_none()).copied()
}

/// Whether the screen began or resumed this session, and no other in its folder has had a prompt since it started.
fn is_only_session(own: &Prompted, screen: &AgentProcess, all: &[Prompted]) -> bool {
    let session = &own.session;
    let is_rival = |other: &Prompted| {
        other.session.id != session.id
            && other.session.folder == session.folder
            && other.at >= screen.started_at
    };
    let is_resumed = screen.launch.resumes.as_ref() == Some(&session.id);
    (is_resumed || session.created_at >= screen.started_at) && !all.iter().any(is_rival)
}

/// Whether a process that has ended since, such as `opencode run`, may have begun the session.
fn had_visitor(
    own: &Prompted,
    screen: &AgentProcess,
    processes: &[AgentProcess],
    pairing: &Pairing<'_>,
) -> bool {
    let window = screen.started_at..own.session.created_at;
    let runs = pairing
        .all
        .iter()
        .filter(|run| window.contains(&run.began_at));
    let living = processes
        .iter()
        .filter(|process| window.contains(&process.started_at));
    runs.count() > living.count()
}
