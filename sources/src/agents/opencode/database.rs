//! Opens OpenCode's database so that no file is created or changed, and no credential can be read.

use std::cell::RefCell;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, anyhow, bail, ensure};
use plugins_api::{Check, Stamp};
use rusqlite::config::DbConfig;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::{Connection, OpenFlags};

use crate::engine::command_line::is_listed;

/// Other tables hold credentials, so SQLite is told to refuse all but these.
const READABLE_TABLES: &str = "sqlite_master session message part session_v2 session_message";
/// All agents share one thread, so a lock is waited for briefly, and then not again for a while.
const LOCK_WAIT: Duration = Duration::from_millis(200);
const RETRY_AFTER: Duration = Duration::from_secs(2);
const UNLOCKED_VFS: &str = if cfg!(windows) {
    "win32-none"
} else {
    "unix-none"
};

thread_local! {
    /// The readers of one thread share a connection, since opening one costs more than reading a session.
    static OPENED: RefCell<Option<Opened>> = const { RefCell::new(None) };
}

/// A pair of tables for sessions and messages. OpenCode 2 copies the rows of version 1 into its own, with their ids.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Layout {
    V1,
    V2,
}

impl Layout {
    pub fn sessions(self) -> &'static str {
        match self {
            Self::V1 => "session",
            Self::V2 => "session_v2",
        }
    }

    pub fn messages(self) -> &'static str {
        match self {
            Self::V1 => "message",
            Self::V2 => "session_message",
        }
    }

    /// The column that tells a prompt from a reply, where there is one.
    pub fn kind_of_message(self) -> &'static str {
        match self {
            Self::V1 => "NULL",
            Self::V2 => "type",
        }
    }
}

pub struct Database {
    pub connection: Connection,
    /// Those that it has, oldest first.
    pub layouts: Vec<Layout>,
    files: Files,
}

/// Equal revisions mean that nothing was written in between.
#[derive(Clone, Copy, PartialEq)]
pub struct Revision {
    files: Files,
    /// A commit becomes visible a moment after its last write to a file, so the files alone do not tell.
    commits: i64,
}

#[derive(Clone, Copy, PartialEq)]
struct Files {
    main: Option<Stamp>,
    wal: Option<Stamp>,
    has_shm: bool,
}

struct Opened {
    path: PathBuf,
    files: Files,
    at: Instant,
    database: Result<Database>,
}

/// The database, its write-ahead log and that log's index.
pub fn files_of(path: &Path) -> [PathBuf; 3] {
    ["", "-wal", "-shm"].map(|suffix| {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        name.into()
    })
}

/// Runs `query` on one snapshot. A database that does not exist is an empty one.
pub fn read<T>(path: &Path, query: impl FnOnce(&Database) -> Result<T>) -> Result<T> {
    // SQLite follows a link, and keeps its other files beside the target.
    let real = dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    let opened = Opened::reuse_or_open(OPENED.take(), real);
    let result = match &opened.database {
        Ok(database) => database.in_snapshot(query),
        Err(error) => Err(anyhow!("{error:#}")),
    };
    // A connection whose query failed is opened anew, and a failure to open is remembered.
    if result.is_ok() || opened.database.is_err() {
        OPENED.set(Some(opened));
    }
    result.with_context(|| format!("cannot read {}", path.display()))
}

/// Closes this thread's connection.
pub fn close() {
    OPENED.set(None);
}

pub fn problem(error: &anyhow::Error) -> Check {
    Check::warning(
        format!("{error:#}"),
        "it is read again by itself; if OpenCode works and this stays, update this program",
    )
}

impl Opened {
    fn reuse_or_open(earlier: Option<Self>, path: PathBuf) -> Self {
        let [main, wal, shm] = files_of(&path);
        let files = Files {
            main: Stamp::of_file(&main),
            wal: Stamp::of_file(&wal),
            has_shm: shm.exists(),
        };
        let is_current = |earlier: &Self| match earlier.database {
            Ok(_) => earlier.files == files,
            Err(_) => earlier.at.elapsed() < RETRY_AFTER,
        };
        let reused = earlier.filter(|earlier| earlier.path == path && is_current(earlier));
        reused.unwrap_or_else(|| Self {
            database: Database::open(&path, files),
            at: Instant::now(),
            path,
            files,
        })
    }
}

impl Database {
    fn open(path: &Path, files: Files) -> Result<Self> {
        let mut connection = match files.main {
            Some(_) => connect(path, files)?,
            None => Connection::open_in_memory()?,
        };
        connection.authorizer(Some(authorize))?;
        connection.set_prepared_statement_cache_capacity(32);
        Ok(Self {
            layouts: layouts(&connection)?,
            connection,
            files,
        })
    }

    fn in_snapshot<T>(&self, query: impl FnOnce(&Self) -> Result<T>) -> Result<T> {
        let _snapshot = self.connection.unchecked_transaction()?;
        query(self)
    }

    pub fn revision(&self) -> Result<Revision> {
        let mut statement = self.connection.prepare_cached("PRAGMA data_version")?;
        Ok(Revision {
            files: self.files,
            commits: statement.query_row([], |row| row.get(0))?,
        })
    }
}

/// A plain read-only connection would create `-wal` and `-shm`, or write to the latter.
fn connect(path: &Path, files: Files) -> Result<Connection> {
    for file in files_of(path) {
        // Opening a FIFO would block for ever.
        ensure!(file.is_file() || !file.exists(), "not a regular file");
    }
    let name = path.to_str().context("its path is not Unicode")?;
    let name = name
        .replace('%', "%25")
        .replace('?', "%3F")
        .replace('#', "%23");
    let open = |options: &str| -> Result<Connection> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_URI;
        let connection = Connection::open_with_flags(format!("file:{name}?{options}"), flags)?;
        connection.busy_timeout(LOCK_WAIT)?;
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
        Ok(connection)
    };
    // SQLite deletes the `-wal` of an empty database.
    let is_empty = files.main.is_some_and(|main| main.size == 0);
    if files.wal.is_none() || is_empty {
        return open("immutable=1");
    }
    if files.has_shm {
        return open("readonly_shm=1");
    }
    // In this mode the index of `-wal` is kept in memory. The file system layer takes no real lock.
    let connection = open(&format!("vfs={UNLOCKED_VFS}"))?;
    connection.pragma_update(None, "locking_mode", "exclusive")?;
    Ok(connection)
}

fn authorize(context: AuthContext<'_>) -> Authorization {
    match context.action {
        AuthAction::Read { table_name, .. } if is_listed(READABLE_TABLES, table_name) => {
            Authorization::Allow
        }
        AuthAction::Pragma {
            pragma_name: "data_version",
            ..
        }
        | AuthAction::Select
        | AuthAction::Function { .. }
        | AuthAction::Transaction { .. } => Authorization::Allow,
        _ => Authorization::Deny,
    }
}

fn layouts(connection: &Connection) -> Result<Vec<Layout>> {
    let mut statement = connection.prepare("SELECT name FROM sqlite_master")?;
    let names = statement.query_map([], |row| row.get(0))?;
    let names: Vec<String> = names.collect::<Result<_, _>>()?;
    let mut layouts = vec![Layout::V1, Layout::V2];
    layouts.retain(|layout| names.iter().any(|name| name == layout.sessions()));
    if layouts.is_empty() && !names.is_empty() {
        bail!("it has no table of sessions that we know, so a newer OpenCode may have written it");
    }
    Ok(layouts)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn credentials_cannot_be_read_even_through_a_view() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("100% #1.db");
        let schema = "CREATE TABLE session (id); CREATE TABLE credential (value); CREATE TABLE account (access_token);
            CREATE VIEW message AS SELECT value FROM credential";
        Connection::open(&path)
            .unwrap()
            .execute_batch(schema)
            .unwrap();
        let run = |sql: &str| {
            read(&path, |database| {
                Ok(database.connection.prepare(sql)?.exists([])?)
            })
        };
        assert!(!run("SELECT * FROM session").unwrap());
        for table in ["credential", "account", "message"] {
            let error = format!("{:#}", run(&format!("SELECT * FROM {table}")).unwrap_err());
            assert!(error.contains("prohibited"), "{error}");
        }
    }

    #[test]
    fn a_writers_commits_are_seen_while_it_has_the_database_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("opencode.db");
        let writer = Connection::open(&path).unwrap();
        writer
            .execute_batch("PRAGMA journal_mode=WAL; CREATE TABLE session (id)")
            .unwrap();
        let revision = || read(&path, Database::revision).unwrap();
        let before = revision();
        assert!(before == revision());
        writer
            .execute_batch("INSERT INTO session VALUES (1)")
            .unwrap();
        assert!(before != revision());
        close();
    }
}
