//! The queries. Those about one session go through an index.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Params, Row, params};
use serde_json::Value;

use super::database::{Database, Layout};
use super::message::Messages;
use super::session::{DEEPEST_SUBAGENT, Session, time};
use super::tool_call::{Part, ToolCall};

const SESSION_COLUMNS: &str = "id, parent_id, directory, title, time_created";

/// Sums over a session's messages, one of which moves when a message is added, changed or deleted.
#[derive(Hash)]
pub struct Tally {
    pub session: String,
    sums: [i64; 3],
}

/// A session of OpenCode 2, with its latest turn.
pub struct Prompted {
    pub session: Session,
    pub at: Timestamp,
    pub is_busy: bool,
}

/// A message with its text.
pub struct WholeMessage {
    pub layout: Layout,
    pub id: String,
    /// Empty in OpenCode 1, where `data` has a role.
    pub kind: String,
    pub data: Value,
}

fn select<T>(
    database: &Database,
    sql: &str,
    parameters: impl Params,
    read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut statement = database.connection.prepare_cached(sql)?;
    let rows = statement.query_map(parameters, read)?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// The rows of every layout, the oldest layout's first.
fn select_in_each<T>(
    database: &Database,
    sql: impl Fn(Layout) -> String,
    parameters: impl Params + Copy,
    mut read: impl FnMut(&Row<'_>) -> rusqlite::Result<T>,
) -> Result<Vec<T>> {
    let mut all = Vec::new();
    for &layout in &database.layouts {
        all.extend(select(database, &sql(layout), parameters, &mut read)?);
    }
    Ok(all)
}

fn read_session(row: &Row<'_>) -> rusqlite::Result<Session> {
    Ok(Session {
        id: row.get(0)?,
        parent: row.get(1)?,
        folder: row.get(2)?,
        title: row.get(3)?,
        created_at: time(row.get(4)?),
    })
}

/// A session that is in both layouts comes twice.
pub fn sessions(database: &Database) -> Result<Vec<Session>> {
    let sql = |layout: Layout| format!("SELECT {SESSION_COLUMNS} FROM {}", layout.sessions());
    select_in_each(database, sql, (), read_session)
}

pub fn session(database: &Database, id: &str) -> Result<Option<Session>> {
    let sql = |layout: Layout| {
        format!(
            "SELECT {SESSION_COLUMNS} FROM {} WHERE id = ?",
            layout.sessions()
        )
    };
    Ok(select_in_each(database, sql, [id], read_session)?.pop())
}

/// The ids of a session's subagents, and of theirs.
pub fn descendants(database: &Database, id: &str) -> Result<Vec<String>> {
    let sql = |layout: Layout| format!("SELECT id FROM {} WHERE parent_id = ?", layout.sessions());
    let mut all = Vec::new();
    let mut parents = vec![id.to_owned()];
    for _ in 0..DEEPEST_SUBAGENT {
        for parent in std::mem::take(&mut parents) {
            parents.extend(select_in_each(database, sql, [&parent], |row| {
                row.get::<_, String>(0)
            })?);
        }
        parents.retain(|child| child != id);
        parents.sort();
        parents.dedup();
        all.extend(parents.iter().cloned());
    }
    Ok(all)
}

/// OpenCode 2's sessions, without subagents, that have had a prompt since then.
pub fn prompted_since(database: &Database, since: Timestamp) -> Result<Vec<Prompted>> {
    if !database.layouts.contains(&Layout::V2) {
        return Ok(Vec::new());
    }
    let sql = format!(
        "SELECT {SESSION_COLUMNS}, time_busy, time_busy > coalesce(time_idle, 0) FROM session_v2
         WHERE parent_id IS NULL AND time_busy >= ?"
    );
    select(database, &sql, [since.as_millisecond()], |row| {
        Ok(Prompted {
            session: read_session(row)?,
            at: time(row.get(5)?),
            is_busy: row.get(6)?,
        })
    })
}

/// One pass over the messages, which reads none of their JSON.
pub fn tallies(database: &Database) -> Result<Vec<Tally>> {
    let sql = |layout: Layout| {
        format!(
            "SELECT session_id, count(*), sum(time_updated % 4294967296), sum(octet_length(data)) FROM {}
             GROUP BY session_id",
            layout.messages()
        )
    };
    select_in_each(database, sql, (), |row| {
        Ok(Tally {
            session: row.get(0)?,
            sums: [row.get(1)?, row.get(2)?, row.get(3)?],
        })
    })
}

pub fn count_before(database: &Database, session: &str, before: Timestamp) -> Result<i64> {
    let sql = |layout: Layout| {
        format!(
            "SELECT count(*) FROM {} WHERE session_id = ? AND time_created < ?",
            layout.messages()
        )
    };
    let parameters = params![session, before.as_millisecond()];
    let counts = select_in_each(database, sql, parameters, |row| row.get::<_, i64>(0))?;
    Ok(counts.into_iter().sum())
}

/// A time since which the session has at least `count` messages, or all that it has.
pub fn start_of_last(database: &Database, session: &str, count: u32) -> Result<Timestamp> {
    let sql = |layout: Layout| {
        format!(
            "SELECT time_created FROM {} WHERE session_id = ? ORDER BY time_created DESC LIMIT 1 OFFSET ?",
            layout.messages()
        )
    };
    let times = select_in_each(database, sql, params![session, count], |row| {
        row.get(0).map(time)
    })?;
    Ok(times.into_iter().max().unwrap_or_default())
}

/// Adds the messages that one layout has from `since` on, oldest first.
pub fn add_messages(
    database: &Database,
    layout: Layout,
    session: &str,
    since: Timestamp,
    messages: &mut Messages,
) -> Result<()> {
    let kind = layout.kind_of_message();
    let sql = format!(
        "SELECT id, {kind}, data FROM {} WHERE session_id = ? AND time_created >= ? ORDER BY time_created, id",
        layout.messages()
    );
    select(
        database,
        &sql,
        params![session, since.as_millisecond()],
        |row| {
            let kind: Option<String> = row.get(1)?;
            let json = row.get_ref(2)?.as_bytes().unwrap_or_default();
            messages.add(row.get(0)?, kind.as_deref(), json);
            Ok(())
        },
    )?;
    Ok(())
}

/// The calls of a reply of OpenCode 1, which keeps them in a table of their own.
pub fn calls(database: &Database, message: &str) -> Result<Vec<ToolCall>> {
    if !database.layouts.contains(&Layout::V1) {
        return Ok(Vec::new());
    }
    let sql =
        "SELECT id, time_created, time_updated, data FROM part WHERE message_id = ? ORDER BY id";
    let calls = select(database, sql, [message], |row| {
        let json = row.get_ref(3)?.as_bytes().unwrap_or_default();
        let Ok(part) = serde_json::from_slice::<Part<'_>>(json) else {
            return Ok(None);
        };
        Ok(part.into_call(row.get(0)?, time(row.get(1)?), time(row.get(2)?)))
    })?;
    Ok(calls.into_iter().flatten().collect())
}

/// Oldest first, from the newest layout that has any.
pub fn last_messages(database: &Database, session: &str, most: u32) -> Result<Vec<WholeMessage>> {
    let mut messages = Vec::new();
    for &layout in database.layouts.iter().rev() {
        let sql = format!(
            "SELECT id, coalesce({}, ''), data FROM {} WHERE session_id = ? ORDER BY time_created DESC, id DESC LIMIT ?",
            layout.kind_of_message(),
            layout.messages()
        );
        messages = select(database, &sql, params![session, most], |row| {
            Ok(WholeMessage {
                layout,
                id: row.get(0)?,
                kind: row.get(1)?,
                data: json_in(row, 2)?,
            })
        })?;
        if !messages.is_empty() {
            break;
        }
    }
    messages.reverse();
    Ok(messages)
}

/// The list of parts of a reply of OpenCode 1, with their text.
pub fn parts(database: &Database, message: &str) -> Result<Value> {
    let sql = "SELECT data FROM part WHERE message_id = ? ORDER BY id";
    Ok(select(database, sql, [message], |row| json_in(row, 0))?.into())
}

fn json_in(row: &Row<'_>, column: usize) -> rusqlite::Result<Value> {
    let json = row.get_ref(column)?.as_bytes().unwrap_or_default();
    Ok(serde_json::from_slice(json).unwrap_or_default())
}
