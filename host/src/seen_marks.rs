//! Which finished and failed turns the user has seen.

use std::collections::VecDeque;

use jiff::{SignedDuration, Timestamp};
use plugins_api::{Claim, Ending, SessionKey, is_far_ahead};
use serde::{Deserialize, Serialize};

use crate::ruled_sessions::session_digest;

/// Far more than are ever open at once. The oldest go first.
const MOST_MARKS: usize = 1024;
/// A turn that finished this long before marks were first kept is taken to have been read.
const OLD_NEWS: SignedDuration = SignedDuration::from_hours(1);

/// Holds digests and times, and no names.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct SeenMarks {
    pub kept_since: Option<Timestamp>,
    marks: VecDeque<Mark>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    session: String,
    /// Every turn that had ended by this time was seen.
    at: Timestamp,
}

impl SeenMarks {
    pub fn add(&mut self, key: &SessionKey, at: Timestamp) {
        let session = session_digest(key);
        self.marks.retain(|mark| mark.session != session);
        self.marks.push_back(Mark { session, at });
        self.marks
            .drain(..self.marks.len().saturating_sub(MOST_MARKS));
    }

    /// Takes from a claim the endings that are no news to the user.
    pub fn clear_endings(&self, claim: &mut Claim, now: Timestamp) {
        if claim.progress.iter().all(|own| own.ending.is_none()) {
            return;
        }
        let session = session_digest(&claim.key());
        let mark = self.marks.iter().rfind(|mark| mark.session == session);
        let kept_since = self.kept_since.map_or(now, |since| since.min(now));
        for progress in &mut claim.progress {
            let ended_at = progress.since;
            let is_old = progress.ending == Some(Ending::Finished)
                && kept_since.duration_since(ended_at) > OLD_NEWS;
            if is_old || mark.is_some_and(|mark| mark.covers(ended_at, now)) {
                progress.ending = None;
            }
        }
    }
}

impl Mark {
    /// A mark from before the clock was set back says nothing of the turns since.
    fn covers(&self, ended_at: Timestamp, now: Timestamp) -> bool {
        ended_at <= self.at && (!is_far_ahead(self.at, now) || ended_at > now)
    }
}

#[cfg(test)]
mod tests {
    use plugins_api::{Failure, Kind, Progress, Witness};

    use super::*;

    fn at(minute: i64) -> Timestamp {
        Timestamp::from_second(1_800_000_000 + minute * 60).unwrap()
    }

    fn is_news(marks: &SeenMarks, ending: Ending, ended: i64, now: i64) -> bool {
        let mut claim = Claim {
            progress: vec![Progress {
                ending: Some(ending),
                ..Progress::new(Witness::Files, Kind::Waiting, at(ended))
            }],
            ..Claim::default()
        };
        marks.clear_endings(&mut claim, at(now));
        claim.progress[0].ending.is_some()
    }

    #[test]
    fn only_a_turn_that_finished_long_before_the_first_start_is_old() {
        let mut marks = SeenMarks::default();
        assert!(is_news(&marks, Ending::Finished, -59, 0));
        assert!(!is_news(&marks, Ending::Finished, -61, 0));
        assert!(is_news(&marks, Ending::Failed(Failure::Limit), -6000, 0));
        marks.kept_since = Some(at(0));
        assert!(is_news(&marks, Ending::Finished, -59, 6000));
        assert!(!is_news(&marks, Ending::Finished, -61, 6000));
    }

    #[test]
    fn a_mark_hides_no_later_turn_even_after_the_clock_is_set_back() {
        let mut marks = SeenMarks::default();
        marks.add(&Claim::default().key(), at(30));
        assert!(!is_news(&marks, Ending::Finished, 30, 31));
        assert!(is_news(&marks, Ending::Finished, 31, 31));
        assert!(!is_news(&marks, Ending::Finished, 30, 1));
        assert!(is_news(&marks, Ending::Finished, 0, 1));
    }

    #[test]
    fn the_oldest_marks_go() {
        let mut marks = SeenMarks::default();
        let first = Claim::default().key();
        marks.add(&first, at(0));
        for number in 0..MOST_MARKS {
            assert!(!is_news(&marks, Ending::Finished, 0, 0));
            let id = number.to_string();
            marks.add(
                &SessionKey {
                    id,
                    ..first.clone()
                },
                at(0),
            );
        }
        assert!(is_news(&marks, Ending::Finished, 0, 0));
    }
}
