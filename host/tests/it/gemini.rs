//! What is particular to Gemini CLI.

use std::fs;
use std::path::PathBuf;

use crate::support::recording::{add_process, restore, rows};
use crate::support::*;

const OLDER: &str = "23f13140-f495-488c-8d68-f8f7394c7875";
const NEWER: &str = "a37ea35a-bda1-4997-aa22-93b5c5c6fca6";
const CLEARED: &str = "a9321b41-57fa-40e2-85a0-2c9a3b5e7356";

fn recording(name: &str) -> (Home, Value) {
    restore(&fixtures("gemini").join(name))
}

fn store(home: &Home) -> PathBuf {
    home.path.join(".gemini/tmp/shop")
}

fn chat(home: &Home, id: &str) -> PathBuf {
    let name = format!("{}.jsonl", &id[..8]);
    kit::files::list(&store(home).join("chats"))
        .find(|path| path.to_str().unwrap().ends_with(&name))
        .unwrap()
}

fn append(home: &Home, id: &str, lines: &[Value]) {
    let path = chat(home, id);
    let added: String = lines.iter().map(|line| format!("{line}\n")).collect();
    write(&path, fs::read_to_string(&path).unwrap() + &added);
    set_modified(&path, "2027-01-04T16:00:00Z".parse().unwrap());
}

fn log_typed(home: &Home, id: &str, text: &str, at: &str) {
    let path = store(home).join("logs.json");
    let mut typed = read_json(&path);
    let entry = json!({"sessionId": id, "message": text, "timestamp": at});
    typed.as_array_mut().unwrap().push(entry);
    write(path, typed.to_string());
}

fn row(home: &Home, pid: u32) -> Value {
    rows(home)
        .into_iter()
        .find(|row| row["pid"] == pid)
        .unwrap()
}

fn message(author: &str, text: &str) -> Value {
    json!({"id": text, "timestamp": "2027-01-04T15:59:00Z", "type": author, "content": [{"text": text}]})
}

fn loaded(id: &str) -> Value {
    json!({"$set": {"sessionId": id}})
}

fn updated() -> Value {
    json!({"$set": {"lastUpdated": "2027-01-04T15:59:00Z"}})
}

fn is_working(home: &Home, pid: u32) -> bool {
    row(home, pid)["activity"]["kind"] == "thinking"
}

#[test]
fn only_sessions_get_a_row() {
    let (home, truth) = recording("started-no-prompt");
    let windows = r"C:\npm\node_modules\@google\gemini-cli\bundle\gemini.js";
    let commands = [
        json!(["node", "/bin/gemini", "-p", "mcp"]),
        json!(["node.exe", windows]),
        json!(["node", "/bin/gemini", "mcp", "list"]),
        json!(["node", "/bin/gemini", "--list-sessions"]),
        json!(["node", "gemini.js"]),
    ];
    for (pid, arguments) in (100..).zip(commands) {
        let mut process = truth["processes"][0].clone();
        process["pid"] = pid.into();
        process["argv"] = arguments;
        process["cwd"] = "/elsewhere".into();
        add_process(&home, &process);
    }
    let mut pids: Vec<_> = rows(&home)
        .iter()
        .map(|row| row["pid"].as_u64().unwrap())
        .collect();
    pids.sort();
    assert_eq!(pids, [61, 100, 101]);
}

#[test]
fn processes_that_start_together_prove_no_session() {
    let (home, truth) = recording("started-no-prompt");
    let mut twin = truth["processes"][1].clone();
    twin["pid"] = 62.into();
    add_process(&home, &twin);
    assert_eq!(
        [&row(&home, 61)["id"], &row(&home, 62)["id"]],
        ["pid:61", "pid:62"]
    );
}

#[test]
fn a_resume_without_an_id_is_paired_by_its_time() {
    let (home, _) = recording("compressed-resumed");
    for pid in [860, 881] {
        write(
            home.path.join(format!("proc/{pid}/cmdline")),
            "node\0/bin/gemini\0-r\0",
        );
    }
    assert_eq!(row(&home, 881)["id"], OLDER);
}

#[test]
fn the_resume_command_moves_the_process_in_which_it_was_typed() {
    let (home, _) = recording("cleared-subagent");
    log_typed(&home, NEWER, "/resume", "2027-01-04T15:58:00Z");
    assert_eq!(row(&home, 321)["id"], NEWER);
    log_typed(&home, NEWER, "Go on", "2027-01-04T15:58:59Z");
    append(
        &home,
        OLDER,
        &[loaded(OLDER), message("user", "Go on"), updated()],
    );
    assert_eq!(
        [&row(&home, 61)["id"], &row(&home, 321)["id"]],
        [CLEARED, OLDER]
    );
}

#[test]
fn a_clear_is_followed_after_the_first_chat_is_deleted() {
    let (home, _) = recording("cleared-subagent");
    fs::remove_file(chat(&home, OLDER)).unwrap();
    assert_eq!(
        [&row(&home, 61)["id"], &row(&home, 321)["id"]],
        [CLEARED, NEWER]
    );
}

#[test]
fn a_chat_that_has_lost_its_header_is_found_by_its_name() {
    let (home, _) = recording("running-shell");
    let (before, path) = (row(&home, 61), chat(&home, OLDER));
    let text = fs::read_to_string(&path).unwrap();
    write(&path, text.split_once('\n').unwrap().1);
    append(&home, OLDER, &[]);
    let after = row(&home, 61);
    assert_eq!(
        [&after["id"], &after["tokens"]],
        [&before["id"], &before["tokens"]]
    );
}

#[test]
fn the_chat_of_a_process_that_has_quit_is_given_to_no_other() {
    let (home, _) = recording("started-no-prompt");
    log_typed(&home, OLDER, "/quit", "2027-01-04T15:52:12Z");
    assert_eq!(row(&home, 61)["id"], "pid:61");
}

#[test]
fn an_aborted_subagent_is_no_longer_at_work() {
    let (home, _) = recording("cleared-subagent");
    let path = files_below(&store(&home).join("chats").join(CLEARED)).remove(0);
    write(
        &path,
        fs::read_to_string(&path).unwrap() + "{\"$patch\":{}}\n",
    );
    assert_eq!(row(&home, 61)["subagents"], 0);
}

#[test]
fn only_a_real_prompt_starts_a_turn() {
    let (home, _) = recording("aborted-and-error");
    let compression = [
        loaded(OLDER),
        message("user", "A summary"),
        message("gemini", "Got it. Thanks for the additional context!"),
        message("user", "A prompt that was kept"),
        json!({"$patch": {"removeIds": []}}),
        updated(),
    ];
    append(&home, OLDER, &compression);
    append(
        &home,
        OLDER,
        &[
            message("user", "I ran the following shell command: ls"),
            updated(),
        ],
    );
    assert!(!is_working(&home, 61));
    append(
        &home,
        OLDER,
        &[loaded(OLDER), message("user", "Go on"), updated()],
    );
    assert!(is_working(&home, 61));
}

#[test]
fn an_older_release_is_read_from_its_whole_file_and_damage_is_named() {
    let (home, _) = recording("started-no-prompt");
    fs::remove_file(chat(&home, OLDER)).unwrap();
    let reply = json!({"id": "a", "timestamp": "2027-01-04T15:52:12Z", "type": "gemini", "content": "Hello",
        "model": "gemini-2.5-flash", "tokens": {"input": 900, "output": 20, "thoughts": 5}});
    let text = format!(
        r#"{{"sessionId": "{OLDER}", "startTime": "2027-01-04T15:52:10Z", "messages": [{reply}]}}"#
    );
    let save = |text: &str| {
        let path = store(&home).join("chats/session-old.json");
        write(&path, text);
        set_modified(&path, "2027-01-04T15:52:12Z".parse().unwrap());
    };
    save(&text);
    let row = row(&home, 61);
    assert_eq!(
        [&row["tokens"]["output"], &row["context"]["used"]],
        [25, 900]
    );
    save(&text[..text.len() - 9]);
    let problems = home.get("/problems").to_string();
    assert!(
        problems.contains("session-old.json: it is cut short"),
        "{problems}"
    );
}
