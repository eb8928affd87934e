//! The chats of older releases, such as 0.24: one JSON object, which is written whole at each change.

use std::io::BufReader;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use jiff::Timestamp;
use kit::files;
use plugins_api::{Emit, Event, Purpose, Stamp, StoreReader};
use serde::Deserialize;

use super::reader::ChatReader;
use super::record::Record;
use crate::engine::tail::cause_of;

pub fn is_whole(path: &Path) -> bool {
    path.extension()
        .is_some_and(|extension| extension == "json")
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Chat {
    start_time: Option<Timestamp>,
    messages: Vec<Record>,
}

pub struct WholeChat {
    path: PathBuf,
    purpose: Purpose,
    /// The file as it was last read, and what was wrong with it.
    stamp: Option<Stamp>,
    fault: Option<String>,
}

impl WholeChat {
    pub fn new(path: PathBuf, purpose: Purpose) -> Self {
        Self {
            path,
            purpose,
            stamp: None,
            fault: None,
        }
    }

    fn tell(&self, chat: Chat, emit: Emit<'_>) {
        if self.stamp.is_some() {
            emit(Event::Restarted);
        }
        let header = Record {
            start_time: chat.start_time,
            ..Record::default()
        };
        let mut reader = ChatReader::new(self.purpose);
        for record in std::iter::once(header).chain(chat.messages) {
            reader.read(&record, emit);
        }
    }
}

impl StoreReader for WholeChat {
    fn read(&mut self, emit: Emit<'_>) -> Result<()> {
        let cannot_read = || format!("cannot read {}", self.path.display());
        let file = files::open(&self.path).with_context(cannot_read)?;
        let stamp = Some(Stamp::of(&file.metadata().with_context(cannot_read)?));
        if stamp != self.stamp {
            let chat = serde_json::from_reader(BufReader::new(file));
            self.fault = chat.as_ref().err().map(cause_of);
            if let Ok(chat) = chat {
                self.tell(chat, emit);
            }
            self.stamp = stamp;
        }
        match &self.fault {
            Some(fault) => Err(anyhow!("{}: {fault}", cannot_read())),
            None => Ok(()),
        }
    }
}
