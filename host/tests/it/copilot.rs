//! What is particular to Copilot CLI.

use std::fs;
use std::path::PathBuf;

use crate::support::recording::{restore, rows};
use crate::support::*;

/// A recording, and the first of its sessions.
struct Recording {
    home: Home,
    truth: Value,
    log: PathBuf,
}

impl Recording {
    fn of(scenario: &str) -> Self {
        let (home, truth) = restore(&fixtures("copilot").join(scenario));
        let transcript = truth["sessions"][0]["transcript"].as_str().unwrap();
        let log = home.path.join(transcript);
        Self { home, truth, log }
    }

    fn row(&self) -> Value {
        let pid = &self.truth["sessions"][0]["pid"];
        let mut rows = rows(&self.home).into_iter();
        rows.find(|row| row["pid"] == *pid).unwrap()
    }

    fn activity(&self) -> Value {
        let activity = &self.row()["activity"];
        json!([activity["kind"], activity["target"]])
    }

    fn append(&self, entry_type: &str, subagent: Option<&str>, data: Value) {
        let at = &self.truth["now"];
        let line = json!({"type": entry_type, "data": data, "agentId": subagent, "timestamp": at});
        let before = fs::read_to_string(&self.log).unwrap();
        write(&self.log, format!("{before}{line}\n"));
    }
}

#[test]
fn a_lock_that_is_older_than_its_process_proves_nothing() {
    let recording = Recording::of("running-bash");
    let lock = recording.log.with_file_name("inuse.54.lock");
    set_modified(&lock, "2027-01-04T15:00:00Z".parse().unwrap());
    assert_eq!(recording.row()["id"], "pid:54");
}

#[test]
fn an_approval_names_the_call_that_asks() {
    let recording = Recording::of("running-bash");
    let patch = "*** Begin Patch\n*** Update File: a.rs\n*** End Patch";
    for call in [
        json!({"toolCallId": "a", "toolName": "apply_patch", "arguments": patch}),
        json!({"toolCallId": "b", "toolName": "create", "arguments": {"path": "b.rs"}}),
    ] {
        recording.append("tool.execution_start", None, call);
    }
    assert_eq!(recording.activity(), json!(["editing", "b.rs"]));
    let request = json!({"requestId": "r", "permissionRequest": {"toolCallId": "a"}});
    recording.append("permission.requested", None, request);
    recording.append("permission.completed", None, json!({"requestId": "other"}));
    assert_eq!(recording.activity(), json!(["approval", "a.rs"]));
}

#[test]
fn a_subagent_can_need_the_user_and_ends_with_an_abort() {
    let recording = Recording::of("cleared-subagent-error");
    let call = json!({"toolCallId": "a", "toolName": "edit", "arguments": {"path": "a.rs"}});
    recording.append("tool.execution_start", Some("second"), call);
    let request = json!({"requestId": "r"});
    recording.append("permission.requested", Some("second"), request.clone());
    assert_eq!(recording.row()["subagents"], 2);
    assert_eq!(recording.activity(), json!(["approval", "a.rs"]));
    recording.append("permission.completed", None, request);
    assert_eq!(recording.row()["needsYou"], false);
    recording.append("abort", None, json!({}));
    assert_eq!(recording.row()["subagents"], 0);
    assert_eq!(recording.activity(), json!(["waiting", null]));
}
