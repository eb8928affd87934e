//! Joins bare agent processes to the sessions that they run, where there is evidence for it.

use plugins_api::{Claim, Liveness, Process, Progress, Standing, Surface, Witness};

/// A process that joins no session keeps a row of its own.
pub fn join_processes(claims: Vec<Claim>) -> Vec<Claim> {
    let (mut processes, mut sessions): (Vec<_>, Vec<_>) = claims
        .into_iter()
        .partition(|claim| claim.standing == Standing::Process);
    processes.retain(|process| !by_pid(process, &mut sessions));
    processes.retain(|process| !by_argument(process, &mut sessions));
    processes.sort_by_key(|process| process.started_at);
    let mut accounted_for = vec![false; sessions.len()];
    for process in &processes {
        let rivals = processes
            .iter()
            .filter(|other| shares_folder(other, process))
            .count();
        let candidates = accounted_for
            .iter_mut()
            .zip(&mut sessions)
            .filter(|(taken, session)| !**taken && could_run(process, session));
        let mut candidates: Vec<_> = candidates.collect();
        let alone = rivals == 1 && candidates.len() == 1;
        candidates.sort_by_key(|(_, session)| session.last_activity);
        match candidates.pop() {
            // With rivals we know that the process is one of these rows, and not which.
            Some((taken, session)) => {
                *taken = true;
                if alone {
                    attach(process, session);
                } else if matches!(session.process, Process::Quit(_)) {
                    session.process = Process::Unknown;
                }
            }
            None => sessions.push(process.clone()),
        }
    }
    sessions
}

fn attach(process: &Claim, session: &mut Claim) {
    let is_earlier = |progress: &Progress| Some(progress.at) < process.started_at;
    // A hook's wait died with the process that was writing the session then.
    if matches!(session.process, Process::Writer(pid) if process.process.pid() == Some(pid)) {
        session
            .progress
            .retain(|progress| progress.witness != Witness::Hook || !is_earlier(progress));
    }
    // Whoever resumes a session sees how its last turn ended.
    for progress in &mut session.progress {
        if is_earlier(progress) {
            progress.ending = None;
        }
    }
    session.process = process.process;
    session.tmux.clone_from(&process.tmux);
}

fn is_local_peer(process: &Claim, session: &Claim) -> bool {
    session.provider == process.provider
        && session.host.is_none()
        && session.process != Process::Elsewhere
}

fn by_pid(process: &Claim, sessions: &mut [Claim]) -> bool {
    let Process::Terminal(pid) = process.process else {
        return false;
    };
    let own = sessions.iter_mut().filter(|session| {
        is_local_peer(process, session)
            && [Process::Writer(pid), process.process].contains(&session.process)
    });
    let mut own: Vec<_> = own.collect();
    if let Some(unprompted) = own
        .iter()
        .all(|session| session.standing == Standing::Supplement)
        .then(|| own.first_mut())
        .flatten()
    {
        **unprompted = Claim {
            id: unprompted.id.clone(),
            standing: Standing::Session,
            ..process.clone()
        };
    }
    own.iter_mut().for_each(|session| attach(process, session));
    !own.is_empty()
}

fn is_unattached(session: &Claim) -> bool {
    session.standing == Standing::Session
        && session.liveness != Liveness::Ended
        && !matches!(session.process, Process::Terminal(_))
}

fn by_argument(process: &Claim, sessions: &mut [Claim]) -> bool {
    let named = |session: &&mut Claim| {
        is_local_peer(process, session)
            && is_unattached(session)
            && process.resumes.as_ref() == Some(&session.id)
    };
    sessions
        .iter_mut()
        .find(named)
        .map(|session| attach(process, session))
        .is_some()
}

fn shares_folder(a: &Claim, b: &Claim) -> bool {
    let same = |(a, b): (&plugins_api::Folder, &plugins_api::Folder)| {
        a.path == b.path || b.aliases.first() == Some(&a.path)
    };
    a.provider == b.provider && a.folder.as_ref().zip(b.folder.as_ref()).is_some_and(same)
}

/// A new process never takes a session that has been silent since before it began, unless the daemon still holds
/// that for a terminal that quit, as after `codex resume --last`.
fn could_run(process: &Claim, session: &Claim) -> bool {
    let since_its_start = session.last_activity.or(session.started_at) >= process.started_at
        || matches!(session.process, Process::Quit(_));
    is_local_peer(process, session)
        && is_unattached(session)
        && shares_folder(process, session)
        && session.surface == Some(Surface::Cli)
        && since_its_start
}
