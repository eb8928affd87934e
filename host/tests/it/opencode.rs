//! What is particular to OpenCode: its database, and the log that pairs it with processes.

use std::fs;
use std::path::PathBuf;
use std::time::SystemTime;

use rusqlite::Connection;

use crate::support::recording::{add_process, restore, rows};
use crate::support::*;

const FIRST: &str = "ses_d1e9fff4effeDcUF5CN85WPNgT";
const SECOND: &str = "ses_d1e9f226affeyTkBKkUh7YHE5u";

fn recorded(scenario: &str) -> (Home, Value) {
    restore(&fixtures("opencode").join(scenario))
}

fn store(home: &Home, name: &str) -> PathBuf {
    home.path.join(".local/share/opencode").join(name)
}

fn open(home: &Home) -> Connection {
    Connection::open(store(home, "opencode.db")).unwrap()
}

fn append_to_log(home: &Home, line: &str) {
    let path = store(home, "log/opencode.log");
    write(&path, fs::read_to_string(&path).unwrap() + line + "\n");
}

fn ids(home: &Home) -> Vec<String> {
    let mut ids: Vec<String> = rows(home)
        .iter()
        .map(|row| row["id"].as_str().unwrap().into())
        .collect();
    ids.sort();
    ids
}

/// Null if the session is not listed.
fn session(home: &Home, id: &str) -> Value {
    let status = home.status();
    let mut sessions = status["sessions"].as_array().unwrap().iter();
    sessions
        .find(|session| session["id"] == id)
        .cloned()
        .unwrap_or_default()
}

#[derive(PartialEq)]
struct StoredFile {
    path: PathBuf,
    modified: SystemTime,
    bytes: Vec<u8>,
}

fn stored_files(home: &Home) -> Vec<StoredFile> {
    let read = |path: PathBuf| StoredFile {
        modified: path.metadata().unwrap().modified().unwrap(),
        bytes: fs::read(&path).unwrap(),
        path,
    };
    files_below(&store(home, ""))
        .into_iter()
        .map(read)
        .collect()
}

#[test]
fn the_database_is_read_without_creating_or_changing_a_file() {
    let [with_both, with_wal, with_neither] =
        ["running-bash", "running-bash", "aborted-and-error"].map(|name| recorded(name).0);
    fs::remove_file(store(&with_wal, "opencode.db-shm")).unwrap();
    assert!(!store(&with_neither, "opencode.db-wal").exists());
    for home in [with_both, with_wal, with_neither] {
        let before = stored_files(&home);
        assert_eq!(session(&home, FIRST)["model"], "claude-sonnet-5-5");
        assert!(
            before == stored_files(&home),
            "{:?}",
            files_below(&store(&home, ""))
        );
    }
}

#[track_caller]
fn assert_unreadable(home: &Home, cause: &str) {
    assert_eq!(ids(home), ["pid:335", "pid:39"]);
    let doctor = home.run(&["doctor"]).out;
    assert!(
        doctor.contains("opencode.db") && doctor.contains(cause),
        "{doctor}"
    );
}

#[test]
fn a_locked_damaged_or_newer_database_leaves_the_processes_and_doctor_says_why() {
    let (home, _) = recorded("aborted-and-error");
    let writer = open(&home);
    writer
        .execute_batch(
            "SELECT * FROM session; PRAGMA locking_mode=EXCLUSIVE; UPDATE session SET title = 'x'",
        )
        .unwrap();
    assert_unreadable(&home, "locked");
    drop(writer);
    open(&home)
        .execute_batch("ALTER TABLE session RENAME TO session_v9")
        .unwrap();
    assert_unreadable(&home, "newer OpenCode");
    write(store(&home, "opencode.db"), "no database ".repeat(1000));
    assert_unreadable(&home, "not a database");
}

#[test]
fn without_a_process_the_database_is_not_opened() {
    let (home, _) = recorded("forked-resumed");
    write(store(&home, "opencode.db"), "no database ".repeat(1000));
    assert_ne!(home.get("/problems"), json!([]));
    fs::remove_dir_all(home.path.join("proc/871")).unwrap();
    assert_eq!(home.get("/problems"), json!([]));
}

#[test]
fn processes_that_started_together_in_one_folder_get_no_session() {
    let (home, expected) = recorded("running-bash");
    let mut twin = expected["processes"][0].clone();
    twin["pid"] = 40.into();
    add_process(&home, &twin);
    append_to_log(
        &home,
        r#"timestamp=2027-01-04T15:44:49.100Z level=INFO run=twin message="creating instance" directory=/home/dev/code/shop"#,
    );
    assert_eq!(ids(&home), ["pid:39", "pid:40"]);
    fs::remove_dir_all(home.path.join("proc/39")).unwrap();
    assert_eq!(ids(&home), ["pid:40"]);
}

#[test]
fn a_running_instance_follows_an_approval_a_reply_and_an_undo() {
    let (home, _) = recorded("permission-and-question");
    let _instance = home.start(&["--headless"]);
    let writer = open(&home);
    let await_row = |id: &str, pointer: &str, wanted: Value| {
        eventually(
            || session(&home, id),
            |row| row.pointer(pointer) == Some(&wanted),
        );
    };
    await_row(SECOND, "/activity/kind", json!("approval"));
    let approve = "UPDATE part SET data = json_set(data, '$.state.metadata', json('{}')) WHERE session_id = ?";
    writer.execute(approve, [SECOND]).unwrap();
    await_row(SECOND, "/activity/kind", json!("running"));
    let finish = "UPDATE message SET data = json_set(data, '$.tokens.output', 7, '$.time.completed', time_created + 9)
        WHERE session_id = ? AND data ->> 'role' = 'assistant'";
    writer.execute(finish, [SECOND]).unwrap();
    await_row(SECOND, "/tokens/output", json!(7));
    await_row(FIRST, "/tokens/output", json!(150));
    writer
        .execute_batch("DELETE FROM message WHERE data ->> '$.tokens.output' = 60")
        .unwrap();
    await_row(FIRST, "/tokens/output", json!(90));
}

#[test]
fn version_2_gives_a_screen_its_only_session_and_the_service_any_other_that_works() {
    let (home, _) = recorded("upgraded-to-v2");
    let fork = "ses_d1e9baca8ffe9IkpNrHd0EEzTK";
    let change = |sql: &str| open(&home).execute(sql, [fork]).unwrap();
    change("UPDATE session_v2 SET time_idle = NULL WHERE id = ?");
    assert_eq!(ids(&home), ["pid:120", fork]);
    change("DELETE FROM session_v2 WHERE id = ?");
    let [row] = &rows(&home)[..] else {
        panic!("{:?}", ids(&home));
    };
    assert_eq!(row["id"], "ses_d1e9bdcd6ffeF234rN4cNtNY9n");
    assert_eq!(
        [
            &row["pid"],
            &row["context"]["used"],
            &row["tokens"]["output"]
        ],
        [120, 3066, 35]
    );
}
