//! Finds the times at which a chat was resumed.

use jiff::Timestamp;
use plugins_api::{Damage, Line};

use super::gist::Gist;
use super::record::Record;
use crate::engine::tail::{ParseLine, Parser};

#[derive(Default)]
pub struct Resumes {
    times: Vec<Timestamp>,
    /// The chat has been loaded, and the line with the time is still to come.
    is_loading: bool,
}

impl Resumes {
    /// A resume that changes nothing else writes no time. It gets that of the next prompt, or of the last write.
    pub fn times(&self, modified_at: Timestamp) -> Vec<Timestamp> {
        let last = self.is_loading.then_some(modified_at);
        self.times.iter().copied().chain(last).collect()
    }
}

impl Parser for Resumes {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        if line.bytes.starts_with(br#"{"$set":{"sessionId""#) {
            self.is_loading = true;
        } else if self.is_loading {
            let record: Record = line.parse()?;
            let updated_at = record.set.and_then(|set| set.last_updated);
            self.times.extend(updated_at);
            // A compression loads the chat too, in the process that already has it.
            self.is_loading = updated_at.is_none() && record.content != Gist::Compressed;
        }
        Ok(())
    }
}
