//! Claude Code's permission hook, with recorded payloads. A sleeping process with a live-state file plays Claude Code.

use std::fs;
use std::io::{Read, Write};
use std::path::PathBuf;
use std::process::{Command, Stdio};

use jiff::Timestamp;

use crate::support::recording::restore;
use crate::support::*;

const SESSION: &str = "3143e493-2daf-4bb7-bf24-fcfc9d5135cf";

struct Claude<'a> {
    home: &'a Home,
    process: Running,
    transcript: PathBuf,
}

impl<'a> Claude<'a> {
    /// With a dialog open.
    fn start(home: &'a Home) -> Self {
        let claude = Self {
            home,
            process: Running(Command::new("sleep").arg("600").spawn().unwrap()),
            transcript: home
                .path
                .join(format!(".claude/projects/shop/{SESSION}.jsonl")),
        };
        write(&claude.transcript, "");
        claude.set_state(json!({}));
        claude
    }

    fn set_state(&self, changes: Value) {
        let mut state = json!({"sessionId": SESSION, "startedAt": Timestamp::now().as_millisecond(), "entrypoint": "cli", "status": "waiting", "statusUpdatedAt": 1});
        state
            .as_object_mut()
            .unwrap()
            .extend(changes.as_object().unwrap().clone());
        let file = format!(".claude/sessions/{}.json", self.process.pid());
        write(self.home.path.join(file), state.to_string());
    }

    fn payload(&self, name: &str) -> Value {
        let mut payload = read_json(fixtures(&format!("claude-requests/{name}.json")));
        payload["session_id"] = json!(SESSION);
        payload["transcript_path"] = json!(self.transcript);
        payload
    }

    fn run_hook(&self, input: &str) -> Hook {
        let mut command = self.home.command(&["claude-permission"]);
        command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(input.as_bytes())
            .unwrap();
        Hook(Running(child))
    }

    /// Gives the hook and its request's id, once that is listed.
    fn ask(&self, payload: &Value) -> (Hook, String) {
        let before = ids(self.home);
        let hook = self.run_hook(&payload.to_string());
        let new = || ids(self.home).into_iter().find(|id| !before.contains(id));
        (hook, eventually(new, Option::is_some).unwrap())
    }
}

struct Hook(Running);

impl Hook {
    /// Waits for its exit, which is always clean, and gives the decision that it printed, if any.
    #[track_caller]
    fn decision(mut self) -> Option<Value> {
        assert_eq!(self.0.exit_code(), Some(0));
        let (mut out, mut err) = (String::new(), String::new());
        self.0
            .0
            .stdout
            .take()
            .unwrap()
            .read_to_string(&mut out)
            .unwrap();
        self.0
            .0
            .stderr
            .take()
            .unwrap()
            .read_to_string(&mut err)
            .unwrap();
        assert_eq!(err, "");
        (!out.is_empty()).then(|| {
            let mut output =
                serde_json::from_str::<Value>(&out).unwrap()["hookSpecificOutput"].take();
            assert_eq!(output["hookEventName"], "PermissionRequest");
            output["decision"].take()
        })
    }
}

fn ids(home: &Home) -> Vec<String> {
    let listed = home.json(&["approvals", "--json"]);
    let id = |approval: &Value| approval["id"].as_str().unwrap().to_owned();
    listed.as_array().unwrap().iter().map(id).collect()
}

#[track_caller]
fn await_ids(home: &Home, wanted: &[&str]) {
    eventually(|| ids(home), |listed| listed == wanted);
}

#[track_caller]
fn assert_refused(home: &Home, arguments: &[&str], cause: &str) {
    let output = home.run(arguments);
    assert!(output.code == 1 && output.err.contains(cause), "{output:?}");
}

fn row(block: Value) -> String {
    format!(
        "{}\n",
        json!({"timestamp": Timestamp::now(), "message": {"content": [block]}})
    )
}

fn call(id: &str, payload: &Value) -> String {
    row(
        json!({"type": "tool_use", "id": id, "name": payload["tool_name"], "input": payload["tool_input"]}),
    )
}

fn result(id: &str) -> String {
    row(json!({"type": "tool_result", "tool_use_id": id, "content": "done"}))
}

#[test]
fn each_kind_is_shown_whole_and_approved_once_with_no_lasting_grant() {
    let home = Home::new();
    let (_running, claude) = (home.start(&[]), Claude::start(&home));
    let kinds: [(&str, &[&str]); 6] = [
        (
            "bash",
            &[
                "command │ touch built.txt",
                "reason │ Build",
                "in folder │ /home/dev/code/shop",
            ],
        ),
        (
            "edit",
            &[
                "edit │ /home/dev/code/shop/notes.txt",
                "replace │ alpha",
                "with │ beta",
                "everywhere │ false",
            ],
        ),
        (
            "write",
            &[
                "write │ /home/dev/code/shop/new.txt",
                "content │ one",
                "  │ two",
            ],
        ),
        (
            "webfetch",
            &[
                "fetch │ https://docs.example.com/cart",
                "prompt │ Summarise it",
            ],
        ),
        (
            "mcp",
            &[
                "tool │ mcp__docs__lookup",
                "argument │ topic: cart",
                "dynamic",
            ],
        ),
        (
            "plan",
            &[
                "plan │ 1. Rename alpha.",
                "  │ 2. Run the tests.",
                "rename-alpha.md",
            ],
        ),
    ];
    for (name, parts) in kinds {
        let mut payload = claude.payload(name);
        payload["tool_input"]["novel"] = json!("a\r\u{202e}b");
        let (hook, id) = claude.ask(&payload);
        let shown = home.ok(&["approvals"]);
        for part in parts.iter().chain(&[r"argument │ novel: a\r\u{202e}b"]) {
            assert!(shown.contains(part), "{part} in {shown}");
        }
        assert_refused(&home, &["answer", &id, "yes"], "no question");
        assert_eq!(
            home.ok(&["approve", &id]),
            "Sent your approval to Claude Code.\n"
        );
        let mut wanted = json!({"behavior": "allow"});
        if name == "plan" {
            wanted["updatedInput"] = payload["tool_input"].take();
        }
        assert_eq!(hook.decision(), Some(wanted));
        assert_refused(&home, &["approve", &id], "pending");
    }
}

#[test]
fn a_request_is_named_by_a_unique_prefix_and_declined_with_or_without_a_message() {
    let home = Home::new();
    let (_running, claude) = (home.start(&[]), Claude::start(&home));
    let payload = claude.payload("bash");
    let (hook, id) = claude.ask(&payload);
    assert_refused(&home, &["approve", &id[..1]], "at least 4 characters");
    assert_refused(&home, &["decline", ""], "no pending request");
    home.ok(&["decline", &id[..1], "Use make."]);
    assert_eq!(
        hook.decision(),
        Some(json!({"behavior": "deny", "message": "Use make."}))
    );

    let mut asked: Vec<(Hook, String)> = Vec::new();
    let (hook, id, twin) = loop {
        let (hook, id) = claude.ask(&payload);
        match asked.iter().find(|(_, other)| other[..1] == id[..1]) {
            Some((_, twin)) => break (hook, id, twin),
            None => asked.push((hook, id)),
        }
    };
    for candidate in [&id, twin] {
        assert_refused(
            &home,
            &["decline", &id[..1]],
            &format!("{candidate}  command"),
        );
    }
    home.ok(&["decline", &id]);
    assert_eq!(hook.decision(), Some(json!({"behavior": "deny"})));
}

#[test]
fn questions_take_choices_or_words_and_a_wrong_answer_leaves_them_open() {
    let home = Home::new();
    let (_running, claude) = (home.start(&[]), Claude::start(&home));
    let mut payload = claude.payload("question");
    let questions = payload["tool_input"]["questions"].as_array_mut().unwrap();
    for (words, takes_several) in [("Which others?", true), ("Why?", false)] {
        let options = questions[0]["options"].clone();
        questions
            .push(json!({"question": words, "options": options, "multiSelect": takes_several}));
    }
    let (hook, id) = claude.ask(&payload);
    assert!(home.ok(&["approvals"]).contains("choice 2 │ Blue: Cold"));
    assert_eq!(
        home.json(&["approvals", "--json"])[0]["questions"][1],
        json!({"text": "Which others?", "choices": ["Red", "Blue"], "takes_several": true})
    );
    assert_refused(&home, &["approve", &id], "that is a question");
    assert_refused(&home, &["answer", &id, "1"], "3 questions");
    assert_refused(&home, &["answer", &id, "3", "1", "1"], "no choice 3");
    assert_refused(&home, &["answer", &id, "1,2", "1", "1"], "one choice");
    assert_refused(&home, &["answer", &id, "1", "1", " "], "empty");
    home.ok(&["answer", &id, "2", "1, 2", "2 of them, at most"]);
    let mut input = payload["tool_input"].take();
    input["answers"] = json!({"Which colour?": "Blue", "Which others?": "Red, Blue", "Why?": "2 of them, at most"});
    assert_eq!(
        hook.decision(),
        Some(json!({"behavior": "allow", "updatedInput": input}))
    );

    payload["tool_input"] = json!({"questions": "of a new shape"});
    let (_hook, id) = claude.ask(&payload);
    assert!(home.ok(&["approvals"]).contains("of a new shape"));
    assert_refused(&home, &["approve", &id], "answer this one in Claude Code");
}

#[test]
fn the_hook_leaves_in_silence_unless_a_dialog_is_open_and_an_instance_publishes() {
    let home = Home::new();
    let claude = Claude::start(&home);
    let payload = claude.payload("print-mode").to_string();
    let assert_leaves = |input: &str| assert_eq!(claude.run_hook(input).decision(), None);
    let _watching = home.spawn(&["status", "--watch"]);
    eventually(|| home.log(), |log| !log.is_empty());
    assert_leaves(&payload);

    let _running = home.start(&[]);
    for input in [
        "",
        "{",
        "[]",
        &payload.replace("Build", &"x".repeat(8 << 20)),
    ] {
        assert_leaves(input);
    }
    for state in [
        json!({"entrypoint": "sdk-cli"}),
        json!({"sessionId": "another"}),
        json!({"procStart": "1"}),
    ] {
        claude.set_state(state);
        assert_leaves(&payload);
    }
    claude.set_state(json!({}));
    let resumed = Claude::start(&home);
    resumed.set_state(json!({"entrypoint": "sdk-cli"}));
    assert_leaves(&payload);
    drop(resumed);
    assert!(!home.codex.join("discord-presence/claude.sock").exists());

    claude.set_state(json!({"status": "busy"}));
    assert_leaves(&payload);
    await_ids(&home, &[]);
}

#[test]
fn the_hook_ends_with_its_dialog_with_claude_or_with_the_instance() {
    let home = Home::new();
    let (running, mut claude) = (home.start(&[]), Claude::start(&home));
    let (hook, _) = claude.ask(&claude.payload("bash"));
    claude.set_state(json!({"statusUpdatedAt": 2}));
    assert_eq!(hook.decision(), None);
    await_ids(&home, &[]);

    let (hook, _) = claude.ask(&claude.payload("bash"));
    claude.process.0.kill().unwrap();
    assert_eq!(hook.decision(), None);
    await_ids(&home, &[]);

    let claude = Claude::start(&home);
    let (hook, _) = claude.ask(&claude.payload("bash"));
    drop(running);
    assert_eq!(hook.decision(), None);
}

#[test]
fn of_two_requests_at_once_the_one_whose_call_ends_is_withdrawn() {
    let home = Home::new();
    let (_running, claude) = (home.start(&[]), Claude::start(&home));
    let (mut first, second) = (claude.payload("write"), claude.payload("write"));
    first["tool_input"]["content"] = json!("long".repeat(70_000));
    let mut as_written = first.clone();
    as_written["tool_input"]["file_path"] = json!("new.txt");
    let earlier = call("earlier", &second) + &result("earlier");
    let calls = earlier.clone() + &call("first", &as_written) + &call("second", &second);
    write(&claude.transcript, earlier);
    let (second_hook, second_id) = claude.ask(&second);
    let (first_hook, _) = claude.ask(&first);
    write(&claude.transcript, calls + &result("first"));
    assert_eq!(first_hook.decision(), None);
    await_ids(&home, &[&second_id]);
    home.ok(&["approve", &second_id]);
    assert!(second_hook.decision().is_some());
}

#[test]
fn a_subagents_request_is_shown_read_only_until_its_call_ends() {
    let home = Home::new();
    let (_running, claude) = (home.start(&[]), Claude::start(&home));
    // On a busy machine, the subagent's hook would not wait for the source to start.
    let (_hook, own) = claude.ask(&claude.payload("edit"));
    let payload = claude.payload("subagent");
    let log = claude
        .transcript
        .with_extension("")
        .join("subagents/agent-a11d75cb544b341b3.jsonl");
    write(&log, call("build", &payload));
    let (hook, id) = claude.ask(&payload);
    assert_eq!(hook.decision(), None);
    assert!(
        home.ok(&["approvals"])
            .contains("subagent │ general-purpose")
    );
    assert_refused(&home, &["approve", &id], "answer this one in Claude Code");
    write(&log, call("build", &payload) + &result("build"));
    await_ids(&home, &[&own]);
}

#[test]
fn a_request_keeps_its_id_through_a_takeover_and_its_text_is_in_no_output_or_file() {
    let home = Home::new();
    let (mut first, claude) = (home.start(&[]), Claude::start(&home));
    let mut payload = claude.payload("bash");
    payload["tool_input"]["command"] = json!("echo CANARY");
    let (hook, id) = claude.ask(&payload);
    let _second = home.start(&[]);
    first.exit_code();
    await_ids(&home, &[&id]);
    // These run sources of their own.
    for arguments in [
        &["doctor"][..],
        &["--verbose", "status", "--json"],
        &["status", "--json"],
    ] {
        assert!(!format!("{:?}", home.run(arguments)).contains("CANARY"));
    }
    assert!(home.ok(&["approvals"]).contains("CANARY"));
    home.ok(&["approve", &id]);
    assert!(hook.decision().is_some());
    for file in files_below(&home.path).iter().filter(|file| file.is_file()) {
        assert!(
            !String::from_utf8_lossy(&fs::read(file).unwrap()).contains("CANARY"),
            "{file:?}"
        );
    }
}

#[test]
fn a_wait_that_no_hook_has_brought_is_listed_read_only() {
    let (home, _) = restore(&fixtures("claude/permission-prompt"));
    let shown = home.ok(&["approvals"]);
    for part in [
        "wait in shop (Claude Code)",
        "state │ Needs approval",
        "preview │",
        "Answer this in Claude Code",
    ] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    assert_refused(
        &home,
        &["approve", &ids(&home)[0]],
        "answer this one in Claude Code",
    );
}
