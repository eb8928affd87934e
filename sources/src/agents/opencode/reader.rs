//! Follows one session. Rows are changed in place, but only from its last reply on, so only those are read again.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use jiff::{SignedDuration, Timestamp};
use kit::{label, text};
use plugins_api::{Emit, Event, Log, Purpose, StoreReader};

use super::database::{self, Database, Layout, Revision};
use super::json_store::{self, JsonStore};
use super::message::{Author, Message, Messages, Outcome};
use super::session::Session;
use super::{tables, turn};

/// The last so many messages tell the state.
const MESSAGES_FOR_STATE: u32 = 64;
/// The calls of the last so many messages are enough for the list of recent steps.
const MESSAGES_WITH_CALLS: usize = 10;
/// The reply that follows tool calls begins within milliseconds. If none does, the turn was stopped.
const LONGEST_GAP: SignedDuration = SignedDuration::from_secs(5);

pub struct SessionReader {
    id: String,
    /// The session's JSON file, if the database does not have it.
    file: Option<PathBuf>,
    database: PathBuf,
    files: JsonStore,
    purpose: Purpose,
    revision: Option<Revision>,
    session: Option<Session>,
    place: Option<Place>,
    /// When the last message ended, if another reply is due.
    gap_since: Option<Timestamp>,
}

/// How far the session has been told.
struct Place {
    /// Messages from this time on may still change.
    since: Timestamp,
    unsettled: Vec<Message>,
    /// The number of rows before that time, which falls when the user undoes a turn.
    settled_rows: i64,
    damaged: u64,
}

impl StoreReader for SessionReader {
    fn read(&mut self, emit: Emit<'_>) -> Result<()> {
        database::read(&self.database.clone(), |database| {
            self.catch_up(database, emit)
        })?;
        let is_over = |since: &mut Timestamp| Timestamp::now().duration_since(*since) > LONGEST_GAP;
        if let Some(at) = self.gap_since.take_if(is_over) {
            emit(Event::TurnStopped(at));
        }
        let damaged = self.place.as_ref().map_or(0, |place| place.damaged);
        ensure!(
            damaged == 0,
            "OpenCode's session {}: skipped {}",
            text::name(&self.id),
            label::count(damaged, "damaged message")
        );
        Ok(())
    }
}

impl SessionReader {
    pub fn new(log: &Log, database: &Path, files: JsonStore, purpose: Purpose) -> Self {
        Self {
            id: log.key.clone().unwrap_or_default(),
            file: (log.path != database).then(|| log.path.clone()),
            database: database.into(),
            files,
            purpose,
            revision: None,
            session: None,
            place: None,
            gap_since: None,
        }
    }

    fn catch_up(&mut self, database: &Database, emit: Emit<'_>) -> Result<()> {
        let revision = Some(database.revision()?);
        if self.revision == revision {
            return Ok(());
        }
        let session = match &self.file {
            Some(path) => Some(json_store::read_session(path)?),
            None => tables::session(database, &self.id)?,
        };
        // A session that was deleted keeps what was told of it.
        if let Some(session) = session {
            let messages = self.load_news(database, emit)?;
            self.tell_session(&session, emit);
            self.tell_messages(database, &session, messages, emit)?;
        }
        self.revision = revision;
        Ok(())
    }

    /// The messages that may have changed. If any that were told are gone, it starts again with all.
    fn load_news(&mut self, database: &Database, emit: Emit<'_>) -> Result<Messages> {
        if let Some(place) = &self.place {
            let messages = self.load(database, place.since)?;
            let is_kept =
                |told: &Message| messages.list.iter().any(|message| message.id == told.id);
            let settled_rows = tables::count_before(database, &self.id, place.since)?;
            if place.unsettled.iter().all(is_kept) && settled_rows == place.settled_rows {
                return Ok(messages);
            }
            emit(Event::Restarted);
            self.place = None;
            self.session = None;
        }
        let since = match self.purpose {
            Purpose::State => tables::start_of_last(database, &self.id, MESSAGES_FOR_STATE)?,
            Purpose::Everything | Purpose::Usage => Timestamp::UNIX_EPOCH,
        };
        self.load(database, since)
    }

    /// Each message once, oldest first. OpenCode 2's copy of one is the last choice, since it lacks the total.
    fn load(&self, database: &Database, since: Timestamp) -> Result<Messages> {
        let mut messages = Messages::default();
        if database.layouts.contains(&Layout::V1) {
            tables::add_messages(database, Layout::V1, &self.id, since, &mut messages)?;
        }
        // No version that has a database writes to the files.
        if self.place.is_none() && self.purpose != Purpose::State {
            self.files.add_messages(&self.id, &mut messages);
        }
        if database.layouts.contains(&Layout::V2) {
            tables::add_messages(database, Layout::V2, &self.id, since, &mut messages)?;
        }
        let mut seen = HashSet::new();
        messages
            .list
            .retain(|message| seen.insert(message.id.clone()));
        messages.list.sort_by_key(|message| message.created_at);
        Ok(messages)
    }

    fn tell_session(&mut self, session: &Session, emit: Emit<'_>) {
        if self.session.as_ref() == Some(session) {
            return;
        }
        emit(Event::Began(session.created_at));
        emit(Event::Folder(&session.folder));
        if let Some(title) = &session.title {
            emit(Event::Title(title));
        }
        self.session = Some(session.clone());
    }

    fn tell_messages(
        &mut self,
        database: &Database,
        session: &Session,
        messages: Messages,
        emit: Emit<'_>,
    ) -> Result<()> {
        let Messages { mut list, damaged } = messages;
        if self.purpose != Purpose::Usage {
            for message in list.iter_mut().rev().take(MESSAGES_WITH_CALLS) {
                if message.author == Author::Model && message.calls.is_empty() {
                    message.calls = tables::calls(database, &message.id)?;
                }
            }
        }
        let told = self.place.as_ref();
        if told.is_none_or(|place| place.unsettled != list) {
            turn::tell_usage(session, &list, emit);
            if self.purpose != Purpose::Usage {
                turn::tell_state(&list, emit);
                self.gap_since = match list.last().map(|last| last.outcome) {
                    Some(Outcome::CalledTools(at)) => Some(at),
                    _ => None,
                };
            }
        }
        let last_reply = list.iter().rfind(|message| message.author == Author::Model);
        let since = last_reply.map_or(Timestamp::UNIX_EPOCH, |reply| reply.created_at);
        list.retain(|message| message.created_at >= since);
        list.shrink_to_fit();
        self.place = Some(Place {
            since,
            unsettled: list,
            settled_rows: tables::count_before(database, &self.id, since)?,
            damaged: damaged.max(told.map_or(0, |place| place.damaged)),
        });
        Ok(())
    }
}
