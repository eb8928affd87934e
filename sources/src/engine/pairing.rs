//! Pairs processes with the sessions that they began, where only the times tell.

use jiff::{SignedDuration, Timestamp};
use plugins_api::AgentProcess;

/// A process's first session is created within this long of its start.
const START_UP: SignedDuration = SignedDuration::from_secs(30);
/// File times lag the clock by a few milliseconds.
pub const CLOCK_SLACK: SignedDuration = SignedDuration::from_millis(50);

/// Gives each process the session that was created as it started, and takes that out of `sessions`.
///
/// Both lists are of one folder, and oldest first. Processes that start together create their sessions in the same
/// order; pairing by the last write would swap them.
pub fn by_start<T>(
    processes: &[&AgentProcess],
    sessions: &mut Vec<T>,
    created_at: impl Fn(&T) -> Timestamp,
) -> Vec<(u32, T)> {
    let began_with = |process: &AgentProcess, session: &T| {
        (-CLOCK_SLACK..START_UP).contains(&created_at(session).duration_since(process.started_at))
    };
    let mut pairs: Vec<(u32, T)> = Vec::new();
    let mut index = 0;
    while let Some(session) = sessions.get(index) {
        let is_unpaired = |process: &AgentProcess| pairs.iter().all(|(pid, _)| *pid != process.pid);
        let claimants: Vec<_> = processes
            .iter()
            .filter(|process| is_unpaired(process) && began_with(process, session))
            .collect();
        let (Some(first), Some(last)) = (claimants.first(), claimants.last()) else {
            index += 1;
            continue;
        };
        let available = sessions[index..]
            .iter()
            .filter(|session| began_with(last, session))
            .count();
        // With too few sessions, some processes have none yet, and the nearest start is the likeliest.
        let owner = if available >= claimants.len() {
            first
        } else {
            last
        };
        pairs.push((owner.pid, sessions.remove(index)));
    }
    pairs
}
