//! What every store knows of a session.

use jiff::Timestamp;

/// No subagent is nested deeper, and a loop of parents ends here.
pub const DEEPEST_SUBAGENT: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub struct Session {
    pub id: String,
    /// Only a subagent has one.
    pub parent: Option<String>,
    pub folder: String,
    pub title: Option<String>,
    pub created_at: Timestamp,
}

impl Session {
    /// The session that the user began. `find` gives a session by its id.
    pub fn root(self, mut find: impl FnMut(&str) -> Option<Self>) -> Self {
        let mut session = self;
        for _ in 0..DEEPEST_SUBAGENT {
            match session.parent.as_deref().and_then(&mut find) {
                Some(parent) => session = parent,
                None => break,
            }
        }
        session
    }
}

/// OpenCode counts milliseconds since 1970.
pub fn time(milliseconds: i64) -> Timestamp {
    Timestamp::from_millisecond(milliseconds).unwrap_or_default()
}
