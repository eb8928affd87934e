//! Which session the user means.

use anyhow::{Result, bail};
use plugins_api::{PROGRAM, Session, Snapshot};

/// The session with this id, or the only one whose id starts so.
pub fn find_session<'a>(snapshot: &'a Snapshot, id: &str) -> Result<&'a Session> {
    let mut matching: Vec<_> = snapshot
        .sessions
        .iter()
        .filter(|session| session.id == id)
        .collect();
    matching.sort_by_key(|session| session.host.is_some());
    if let Some(exact) = matching.first() {
        return Ok(exact);
    }
    // `pid:12` is not short for `pid:123`.
    let abbreviates = |session: &&Session| {
        !id.is_empty() && !session.id.starts_with("pid:") && session.id.starts_with(id)
    };
    match snapshot
        .sessions
        .iter()
        .filter(abbreviates)
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only),
        [] => bail!("no session has the id {id}: see `{PROGRAM} sessions`"),
        ref several => bail!(
            "{} sessions have an id that starts with {id}",
            several.len()
        ),
    }
}
