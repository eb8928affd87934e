//! The usage store: a SQLite file of the user's history. It holds numbers, ids and folders, and no text of a session.

use std::collections::HashMap;
use std::convert::Infallible;
use std::io;
use std::ops::Range;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use kit::files;
use plugins_api::{AgentId, Check, Context, PROGRAM};
use rusqlite::{Connection, ErrorCode, OpenFlags, OptionalExtension, TransactionBehavior, params};
use sources::counting::{COUNTING_RULES, Start};

use crate::merge::merge;
use crate::record::{Placed, Quarter, Record};

/// Step `n` makes format `n + 1` of format `n`. A released step is never changed.
const MIGRATIONS: [&str; 1] = [include_str!("format-1.sql")];
const NAME: &str = "usage.sqlite3";
const SET_ASIDE: &str = "usage-damaged-";
/// Another writer holds the lock for one batch at a time.
const BUSY_WAIT: Duration = Duration::from_secs(60);

pub fn path(context: &Context) -> PathBuf {
    context.state_folder().join(NAME)
}

/// Keeps a damaged store under another name, since something may yet be saved from it.
pub fn set_aside(context: &Context) -> Result<()> {
    let name = format!(
        "{SET_ASIDE}{}.sqlite3",
        Timestamp::now().strftime("%Y%m%dT%H%M%S%3f")
    );
    for suffix in ["-journal", ""] {
        let [from, to] =
            [NAME, &name].map(|name| context.state_folder().join(format!("{name}{suffix}")));
        match std::fs::rename(from, to) {
            Err(error) if error.kind() != io::ErrorKind::NotFound => return Err(error.into()),
            _ => {}
        }
    }
    Ok(())
}

pub fn set_aside_files(context: &Context) -> Vec<Check> {
    let is_set_aside = |path: &PathBuf| {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with(SET_ASIDE) && name.ends_with(".sqlite3")
    };
    let check = |path: PathBuf| {
        Check::warning(
            format!(
                "a damaged usage store was set aside as {}, so sessions whose files are gone are missing",
                path.display()
            ),
            "put a backup in the store's place, or delete that file to accept the loss",
        )
    };
    files::list(&context.state_folder())
        .filter(is_set_aside)
        .map(check)
        .collect()
}

pub enum Failure {
    Damaged,
    CannotWrite,
    Other,
}

impl Failure {
    pub fn of(error: &anyhow::Error) -> Self {
        match error
            .downcast_ref::<rusqlite::Error>()
            .and_then(rusqlite::Error::sqlite_error_code)
        {
            Some(ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase) => Self::Damaged,
            Some(
                ErrorCode::DiskFull
                | ErrorCode::ReadOnly
                | ErrorCode::CannotOpen
                | ErrorCode::SystemIoFailure,
            ) => Self::CannotWrite,
            None if error.is::<UnreadableRecords>() => Self::Damaged,
            None if error.is::<io::Error>() => Self::CannotWrite,
            _ => Self::Other,
        }
    }
}

type UnreadableRecords = postcard::DeserializerError<postcard::UnexpectedEnd, Infallible>;

pub type LogId = i64;

/// One log, wherever its file has been and whether or not it still exists.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct StoredLog {
    pub agent: AgentId,
    pub session: String,
    pub project: Option<String>,
    /// Where it has worked, first where it began.
    pub folders: Vec<String>,
}

/// How far one file has been read.
pub struct Position {
    pub log: LogId,
    /// What the file was like then.
    pub state: FileState,
    pub has_damage: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct FileState {
    pub inode: i64,
    /// Changes with the file's size or time, and with the counting rules.
    pub revision: i64,
}

/// What one reading of a file adds.
pub struct Addition {
    pub file: i64,
    pub state: FileState,
    pub bookmark: String,
    pub has_damage: bool,
    /// Tells the log from every other of its agent, in whichever folder it lies.
    pub name: String,
    pub log: StoredLog,
    pub records: Vec<Placed>,
    pub start: Start,
}

/// The responses of one log and model in one quarter hour.
pub struct StoredRow {
    pub quarter: Quarter,
    pub log: LogId,
    pub model: String,
    encoded: Vec<u8>,
}

impl StoredRow {
    pub fn records(&self) -> Result<Vec<Record>> {
        Ok(postcard::from_bytes_exact(&self.encoded)?)
    }
}

pub struct Store(Connection);

impl Store {
    pub fn open(context: &Context) -> Result<Self> {
        // Made by us, so that it is private. Closing it later would drop SQLite's locks.
        if !path(context).exists() {
            files::open_lock(&path(context))?;
        }
        Self::migrated(Connection::open(path(context))?)
    }

    /// For a disk that cannot be written to.
    pub fn copy_in_memory(context: &Context) -> Result<Self> {
        let mut copy = Connection::open_in_memory()?;
        if path(context).is_file() {
            let original =
                Connection::open_with_flags(path(context), OpenFlags::SQLITE_OPEN_READ_ONLY)?;
            rusqlite::backup::Backup::new(&original, &mut copy)?.run_to_completion(
                i32::MAX,
                Duration::from_millis(50),
                None,
            )?;
        }
        Self::migrated(copy)
    }

    fn migrated(mut connection: Connection) -> Result<Self> {
        connection.busy_timeout(BUSY_WAIT)?;
        // A batch is bounded, and writing part of it early costs a further sync.
        connection.pragma_update(None, "cache_spill", false)?;
        let format = |connection: &Connection| {
            connection.pragma_query_value(None, "user_version", |row| row.get::<_, u32>(0))
        };
        if format(&connection)? as usize != MIGRATIONS.len() {
            let transaction =
                connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            let found = format(&transaction)? as usize;
            ensure!(
                found <= MIGRATIONS.len(),
                "it has format {found}, from a newer {PROGRAM}; it is left as it is"
            );
            MIGRATIONS[found..]
                .iter()
                .try_for_each(|step| transaction.execute_batch(step))?;
            transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
            transaction.commit()?;
        }
        Ok(Self(connection))
    }

    /// By file.
    pub fn positions(&self) -> Result<HashMap<i64, Position>> {
        let mut select = self
            .0
            .prepare("SELECT file, log, inode, revision, has_damage FROM positions")?;
        let rows = select.query_map([], |row| {
            let state = FileState {
                inode: row.get(2)?,
                revision: row.get(3)?,
            };
            Ok((
                row.get(0)?,
                Position {
                    log: row.get(1)?,
                    state,
                    has_damage: row.get(4)?,
                },
            ))
        })?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// `None` also if the file was read under other counting rules.
    pub fn bookmark(&self, file: i64) -> Result<Option<String>> {
        let mut select = self
            .0
            .prepare_cached("SELECT bookmark FROM positions WHERE file = ? AND rules = ?")?;
        Ok(select
            .query_row(params![file, COUNTING_RULES], |row| row.get(0))
            .optional()?)
    }

    pub fn log(&self, id: LogId) -> Result<StoredLog> {
        let mut select = self
            .0
            .prepare_cached("SELECT agent, session, project, folders FROM logs WHERE id = ?")?;
        Ok(select.query_row([id], |row| {
            Ok(StoredLog {
                agent: row.get::<_, String>(0)?.into(),
                session: row.get(1)?,
                project: row.get(2)?,
                folders: serde_json::from_str(row.get_ref(3)?.as_str()?).unwrap_or_default(),
            })
        })?)
    }

    /// Runs `work` on one state of the store, whatever other processes add meanwhile.
    pub fn read<T>(&mut self, work: impl FnOnce(&mut Self) -> Result<T>) -> Result<T> {
        self.0.execute_batch("BEGIN")?;
        let result = work(self);
        let ended = self.0.execute_batch("ROLLBACK");
        result.and_then(|answer| Ok(ended.map(|()| answer)?))
    }

    /// The first of `quarters` in which anything was billed.
    pub fn first_billed(&self, quarters: &Range<Quarter>) -> Result<Option<Quarter>> {
        let mut select = self.0.prepare_cached(
            "SELECT min(quarter) FROM responses WHERE quarter >= ? AND quarter < ?",
        )?;
        let first: Option<i64> =
            select.query_row([quarters.start.0, quarters.end.0], |row| row.get(0))?;
        Ok(first.map(Quarter))
    }

    /// In the order of time.
    pub fn rows(&self, quarters: Range<Quarter>) -> Result<Vec<StoredRow>> {
        let mut select = self.0.prepare_cached(
            "SELECT quarter, log, model, records FROM responses WHERE quarter >= ? AND quarter < ? ORDER BY quarter",
        )?;
        let rows = select.query_map([quarters.start.0, quarters.end.0], stored_row)?;
        Ok(rows.collect::<Result<_, _>>()?)
    }

    /// Saves all of `additions` and forgets the files that are `gone`, or does nothing.
    pub fn save(&mut self, additions: Vec<Addition>, gone: &[i64]) -> Result<()> {
        let transaction =
            rusqlite::Transaction::new_unchecked(&self.0, TransactionBehavior::Immediate)?;
        for addition in additions {
            self.add(addition)?;
        }
        for file in gone {
            self.0
                .prepare_cached("DELETE FROM positions WHERE file = ?")?
                .execute([file])?;
        }
        Ok(transaction.commit()?)
    }

    fn add(&self, addition: Addition) -> Result<()> {
        let mut select = self
            .0
            .prepare_cached("SELECT id, rules FROM logs WHERE agent = ? AND name = ?")?;
        let key = params![addition.log.agent.as_str(), addition.name];
        let known: Option<(LogId, u32)> = select
            .query_row(key, |row| Ok((row.get(0)?, row.get(1)?)))
            .optional()?;
        let (mut log, mut records) = (addition.log, addition.records);
        if let Some((id, rules)) = known {
            log = self.log(id)?.with(log, addition.start);
            let stored = self.take_records(id)?;
            if rules == COUNTING_RULES || addition.start == Start::Bookmark {
                records = merge(stored, records, addition.start);
            }
        }
        let id = self.put_log(known.map(|(id, _)| id), &addition.name, &log)?;
        self.put_records(id, records)?;
        let FileState { inode, revision } = addition.state;
        self.0
            .prepare_cached("REPLACE INTO positions VALUES (?, ?, ?, ?, ?, ?, ?)")?
            .execute(params![
                addition.file,
                id,
                COUNTING_RULES,
                inode,
                revision,
                addition.has_damage,
                addition.bookmark
            ])?;
        Ok(())
    }

    fn put_log(&self, id: Option<LogId>, name: &str, log: &StoredLog) -> Result<LogId> {
        let folders = serde_json::to_string(&log.folders)?;
        let values = params![
            id,
            log.agent.as_str(),
            name,
            COUNTING_RULES,
            log.session,
            log.project,
            folders
        ];
        Ok(self
            .0
            .prepare_cached("REPLACE INTO logs VALUES (?, ?, ?, ?, ?, ?, ?)")?
            .insert(values)?)
    }

    fn take_records(&self, log: LogId) -> Result<Vec<Placed>> {
        let mut delete = self.0.prepare_cached(
            "DELETE FROM responses WHERE log = ? RETURNING quarter, log, model, records",
        )?;
        let (mut rows, mut all) = (delete.query([log])?, Vec::new());
        while let Some(row) = rows.next()? {
            let row = stored_row(row)?;
            let model = std::sync::Arc::<str>::from(row.model.as_str());
            all.extend(row.records()?.into_iter().map(|record| Placed {
                quarter: row.quarter,
                model: model.clone(),
                record,
            }));
        }
        Ok(all)
    }

    fn put_records(&self, log: LogId, mut records: Vec<Placed>) -> Result<()> {
        let mut insert = self
            .0
            .prepare_cached("INSERT INTO responses VALUES (?, ?, ?, ?)")?;
        records.sort_unstable_by(|a, b| (a.quarter, &a.model).cmp(&(b.quarter, &b.model)));
        for row in records.chunk_by(|a, b| (a.quarter, &a.model) == (b.quarter, &b.model)) {
            let encoded =
                postcard::to_vec(&row.iter().map(|placed| placed.record).collect::<Vec<_>>())?;
            insert.execute(params![row[0].quarter.0, log, &*row[0].model, encoded])?;
        }
        Ok(())
    }
}

fn stored_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<StoredRow> {
    Ok(StoredRow {
        quarter: Quarter(row.get(0)?),
        log: row.get(1)?,
        model: row.get(2)?,
        encoded: row.get(3)?,
    })
}

impl StoredLog {
    /// The project stays as it was first found, when its folder was likeliest to exist. Only a log's first lines
    /// say whose subagent it is.
    fn with(mut self, newer: Self, start: Start) -> Self {
        if start == Start::Beginning {
            self.session = newer.session;
        }
        self.project = self.project.or(newer.project);
        for folder in newer.folders {
            if !self.folders.contains(&folder) {
                self.folders.push(folder);
            }
        }
        self
    }
}
