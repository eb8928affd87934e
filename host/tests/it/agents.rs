//! What is particular to Claude Code, pi and OMP, and to Codex's processes.

use std::fs;
use std::path::Path;

use crate::agent_suite::check;
use crate::support::recording::{add_process, restore, rows};
use crate::support::*;

fn append(path: &Path, lines: &[Value]) {
    write(
        path,
        fs::read_to_string(path).unwrap()
            + &lines
                .iter()
                .map(|line| format!("{line}\n"))
                .collect::<String>(),
    );
}

#[test]
fn claude_replies_count_once_with_their_last_figures() {
    let (home, truth) = restore(&fixtures("claude/two-in-one-cwd"));
    let row = || {
        rows(&home)
            .into_iter()
            .find(|row| row["pid"] == 406)
            .unwrap()
    };
    let (before, transcript) = (
        row(),
        home.path
            .join(truth["sessions"][0]["transcript"].as_str().unwrap()),
    );
    let helper = files_below(&transcript.with_extension(""))
        .into_iter()
        .find(|path| path.extension().unwrap() == "jsonl")
        .unwrap();
    let repeated: Vec<Value> = fs::read_to_string(helper)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let reply = |model, input, output| json!({"type": "assistant", "message": {"id": model, "model": model, "usage": {"input_tokens": input, "output_tokens": output}}});
    append(&transcript, &repeated);
    assert_eq!(
        [&row()["tokens"], &row()["context"]],
        [&before["tokens"], &before["context"]]
    );
    append(
        &transcript,
        &[
            reply("claude-opus-5-6", 7000, 1),
            reply("claude-opus-5-6", 7000, 50),
            reply("<synthetic>", 0, 0),
        ],
    );
    assert_eq!(
        row()["tokens"]["output"],
        before["tokens"]["output"].as_u64().unwrap() + 50
    );
    assert_eq!(
        [&row()["model"], &row()["context"]["used"]],
        [&json!("claude-opus-5-6"), &json!(7000)]
    );
    append(
        &transcript,
        &[
            json!({"type": "system", "subtype": "compact_boundary", "compactMetadata": {"postTokens": 900}}),
        ],
    );
    assert_eq!(row()["context"]["used"], 900);
}

#[test]
fn a_claude_fork_counts_only_its_own_by_either_mark_or_by_its_parent() {
    for mark in ["requestSessionId", "forkedFrom", "unmarked"] {
        let (home, truth) = restore(&fixtures("claude/forked"));
        let [parent, own] = [0, 1].map(|index| {
            home.path
                .join(truth["sessions"][index]["transcript"].as_str().unwrap())
        });
        write(
            &own,
            fs::read_to_string(&own)
                .unwrap()
                .replace("requestSessionId", mark),
        );
        if mark != "unmarked" {
            fs::remove_file(parent).unwrap();
        }
        let fork = &truth["sessions"][1];
        check(mark, fork, &rows(&home));
    }
}

#[test]
fn a_pi_fork_counts_only_what_follows_its_header() {
    let (home, truth) = restore(&fixtures("pi/finished-renamed"));
    let path = home
        .path
        .join(truth["sessions"][0]["transcript"].as_str().unwrap());
    let mut lines: Vec<Value> = fs::read_to_string(&path)
        .unwrap()
        .lines()
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let last_reply = lines
        .iter()
        .rfind(|line| line["message"]["role"] == "assistant")
        .unwrap()["timestamp"]
        .clone();
    (lines[0]["parentSession"], lines[0]["timestamp"]) = (json!("parent.jsonl"), last_reply);
    write(&path, "");
    append(&path, &lines);
    assert_eq!(rows(&home)[0]["tokens"]["output"], 20);
}

#[test]
fn files_alone_make_no_row_and_a_reused_pid_takes_no_session() {
    for scenario in [
        "claude/finished-renamed",
        "pi/finished-renamed",
        "omp/finished-renamed",
    ] {
        let (home, mut truth) = restore(&fixtures(scenario));
        let process = &mut truth["processes"][0];
        fs::remove_dir_all(home.path.join(format!("proc/{}", process["pid"]))).unwrap();
        assert_eq!(rows(&home), [""; 0]);
        process["startTicks"] = (process["startTicks"].as_u64().unwrap() + 100_000).into();
        add_process(&home, process);
        assert_eq!(
            rows(&home)[0]["id"],
            format!("pid:{}", process["pid"]),
            "{scenario}"
        );
    }
}

#[test]
fn key_files_and_environments_are_never_opened() {
    use rustix::fs::inotify::{self, CreateFlags, WatchFlags};

    let (home, _) = restore(&fixtures("claude/running-bash"));
    let traps = [
        home.path.join(".claude/sessions/130.0a1b.key"),
        home.path.join("proc/130/environ"),
    ];
    let openings = inotify::init(CreateFlags::NONBLOCK | CreateFlags::CLOEXEC).unwrap();
    for trap in &traps {
        write(trap, "{}");
        inotify::add_watch(&openings, trap, WatchFlags::OPEN).unwrap();
    }
    let was_opened = || rustix::io::read(&openings, &mut [0; 256]).is_ok();
    assert_eq!(rows(&home).len(), 1);
    assert!(!was_opened());
    fs::File::open(&traps[0]).unwrap();
    assert!(was_opened());
}

#[test]
fn the_wire_format_is_codexbars() {
    let (mut home, truth) = restore(&fixtures("omp/finished-renamed"));
    Rollout::new(&home, "shop");
    let providers = |flag| {
        home.json(&["sessions", flag])
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["provider"].clone())
            .collect::<Vec<_>>()
    };
    assert_eq!(
        [providers("--json"), providers("--json-v2")],
        [vec!["codex"], vec!["codex", "pi"]]
    );
    let row = home.json(&["sessions", "list", "--json", "--json-v2", "--pretty"])[1].take();
    let keys = "activitySince attention cwd dialect host id lastActivityAt needsYou pid projectName provider sessionName source startedAt state transcriptPath";
    assert_eq!(
        row.as_object()
            .unwrap()
            .keys()
            .cloned()
            .collect::<Vec<_>>()
            .join(" "),
        keys
    );
    assert_eq!(
        [&row["dialect"], &row["source"], &row["state"]],
        ["omp", "cli", "idle"]
    );
    assert!(
        !row["startedAt"].as_str().unwrap().contains('.')
            && !row["lastActivityAt"].as_str().unwrap().contains('.')
    );
    assert!(
        home.ok(&["sessions"])
            .starts_with("STATE     PROVIDER  DIALECT  SOURCE  PROJECT  BRANCH  TITLE")
    );

    let transcript = home
        .path
        .join(truth["sessions"][0]["transcript"].as_str().unwrap());
    write(
        &transcript,
        fs::read_to_string(&transcript).unwrap().replacen(
            "Checkout rework",
            &format!("\\u001b{}", "é".repeat(99)),
            1,
        ),
    );
    assert_eq!(rows(&home)[1]["sessionName"], "é".repeat(64));
    home.variables.push(("SSH_CONNECTION", "somewhere".into()));
    assert_eq!(
        [
            &rows(&home)[1]["sessionName"],
            &rows(&home)[1]["transcriptPath"]
        ],
        [&Value::Null; 2]
    );
    assert_eq!(
        [
            home.run(&["sessions", "focus", "nobody"]).code,
            home.run(&["sessions", "focus", row["id"].as_str().unwrap()])
                .code
        ],
        [1, 2]
    );
}

#[test]
fn another_agent_reaches_the_card_only_on_request_and_without_codexs_account() {
    let (home, _) = restore(&fixtures("claude/running-bash"));
    Rollout::with(&home.codex, 7200, json!({})).respond();
    assert_eq!(
        [home.get("/card/state"), home.get("/plan/id")],
        ["Waiting for session", "pro"]
    );
    home.configure(json!({"discord": {"providers": ["codex", "claude"]}}));
    let card = home.get("/card");
    assert_eq!(
        [&card["name"], &card["details"], &card["state"]],
        [
            "Claude Code",
            "Running sleep - shop",
            "Claude Opus 5.6 (Medium) | Claude Code • $0.10 • 36.8K tok • Ctx 99%"
        ]
    );
    home.configure(json!({"plugins": {"agents": {"transcripts": false}}}));
    assert_eq!(
        [
            &rows(&home)[0]["activity"]["kind"],
            &rows(&home)[0]["tokens"]
        ],
        [&json!("thinking"), &Value::Null]
    );
}

#[test]
fn a_running_host_follows_claudes_state_file() {
    let (home, _) = restore(&fixtures("claude/running-bash"));
    let _running = home.start(&[]);
    let path = home.path.join(".claude/sessions/130.json");
    let mut state = read_json(&path);
    write(&path, "{\"half");
    pause(0.3);
    assert_eq!(home.get("/sessions/0/activity/target"), "sleep");
    (state["status"], state["waitingFor"]) = (json!("waiting"), json!("permission prompt"));
    write(&path, state.to_string());
    home.await_status("/sessions/0/activity/kind", "approval");
}

#[test]
fn a_codex_process_joins_its_session_only_on_evidence() {
    let home = Home::new();
    write(home.path.join("proc/uptime"), "1000 0");
    let codex = |pid: u32, argv: &[&str]| {
        add_process(
            &home,
            &json!({"pid": pid, "ppid": 1, "comm": "codex", "argv": argv, "cwd": "/code/shop", "startTicks": 90_000}),
        )
    };
    let pids = || {
        rows(&home)
            .iter()
            .map(|row| {
                (
                    row["id"].as_str().unwrap().starts_with("pid:"),
                    row["pid"].as_u64(),
                )
            })
            .collect::<Vec<_>>()
    };
    Rollout::with(&home.codex, 600, json!({}));
    codex(7, &["codex"]);
    codex(8, &["codex", "app-server"]);
    assert_eq!(pids(), [(false, None), (true, Some(7))]);
    Rollout::new(&home, "shop");
    assert_eq!(pids(), [(false, Some(7)), (false, None)]);
}

#[test]
fn a_claude_without_a_status_works_from_a_prompt_to_its_reply() {
    let (home, truth) = restore(&fixtures("claude/finished-renamed"));
    let session = &truth["sessions"][0];
    let state_file = home
        .path
        .join(format!(".claude/sessions/{}.json", session["pid"]));
    let mut state = read_json(&state_file);
    state["status"].take();
    write(state_file, state.to_string());
    let transcript = home.path.join(session["transcript"].as_str().unwrap());
    for (text, kind) in [
        ("<command-name>/cost</command-name>", "waiting"),
        ("Go on", "thinking"),
        ("[Request interrupted by user]", "waiting"),
    ] {
        append(
            &transcript,
            &[
                json!({"type": "user", "timestamp": ago(0), "message": {"role": "user", "content": text}}),
            ],
        );
        assert_eq!(rows(&home)[0]["activity"]["kind"], kind, "{text}");
    }
}

#[test]
fn omp_names_the_file_of_an_edit_or_a_read_and_nothing_after_it() {
    let (home, truth) = restore(&fixtures("omp/finished-renamed"));
    let transcript = home
        .path
        .join(truth["sessions"][0]["transcript"].as_str().unwrap());
    for (tool, arguments, target) in [
        (
            "edit",
            json!({"input": "[src/cart.rs#A1B2]\nPUT 2.=2:"}),
            json!("cart.rs"),
        ),
        ("edit", json!({"input": "a secret #1"}), json!(null)),
        (
            "read",
            json!({"path": "@shop.db:users?where=name='bob'"}),
            json!("shop.db"),
        ),
    ] {
        let content =
            json!([{"type": "toolCall", "id": "a", "name": tool, "arguments": arguments}]);
        let message = json!({"role": "assistant", "stopReason": "toolUse", "content": content});
        append(
            &transcript,
            &[json!({"type": "message", "timestamp": ago(0), "message": message})],
        );
        assert_eq!(rows(&home)[0]["activity"]["target"], target);
    }
}

/// A Claude Code whose transcript is `lines`, and the folder of its subagents.
fn claude_with(lines: &[Value]) -> (Home, std::path::PathBuf) {
    let (home, truth) = restore(&fixtures("claude/running-bash"));
    let transcript = home
        .path
        .join(truth["sessions"][0]["transcript"].as_str().unwrap());
    write(&transcript, "");
    append(&transcript, lines);
    (home, transcript.with_extension("").join("subagents"))
}

fn reply(model: &str, usage: Value) -> Value {
    let message = json!({"id": fastrand::u64(..).to_string(), "model": model, "stop_reason": "end_turn", "usage": usage});
    json!({"type": "assistant", "timestamp": ago(0), "message": message})
}

#[test]
fn claudes_advisor_and_surcharges_are_priced_live_and_in_history() {
    let part =
        |kind, input, output| json!({"type": kind, "input_tokens": input, "output_tokens": output});
    let mut advisor = part("advisor_message", 50_000, 0);
    advisor["model"] = "claude-sonnet-5-6".into();
    for (key, value, usd, context) in [
        ("speed", json!("fast"), 0.84, 100_000),
        ("inference_geo", json!("us"), 0.462, 100_000),
        (
            "server_tool_use",
            json!({"web_search_requests": 5}),
            0.47,
            100_000,
        ),
        (
            "iterations",
            json!([
                part("message", 40_000, 400),
                advisor,
                part("message", 60_000, 600)
            ]),
            0.52,
            60_000,
        ),
    ] {
        let (home, _) = claude_with(&[reply(
            "claude-opus-5-6",
            json!({"input_tokens": 100_000, "output_tokens": 1000, key: value}),
        )]);
        let (row, past) = (&rows(&home)[0], crate::usage::usage(&home, "day"));
        assert_eq!(
            [&row["costUsd"], &past["total"]["cost_usd"]],
            [usd; 2],
            "{key}"
        );
        assert_eq!(row["context"]["used"], context);
    }
}

#[test]
fn claudes_window_is_what_the_transcript_proves() {
    let asked =
        |name: &str| json!({"type": "attachment", "attachment": {"identity": {"modelId": name}}});
    let compacted = json!({"subtype": "compact_boundary", "compactMetadata": {"trigger": "auto", "preTokens": 168_000}});
    for (before, used, left) in [
        (json!({}), 160_000, None),
        (json!({}), 310_000, Some(69)),
        (asked("claude-sonnet-4-6"), 160_000, Some(20)),
        (asked("claude-sonnet-4-6[1m]"), 160_000, Some(84)),
        (asked("claude-opus-4-6[1m]"), 160_000, None),
        (compacted, 160_000, Some(20)),
    ] {
        let (home, _) = claude_with(&[
            before.clone(),
            reply("claude-sonnet-4-6", json!({"input_tokens": used})),
        ]);
        assert_eq!(
            rows(&home)[0]["context"]["left_percent"].as_u64(),
            left,
            "{before}"
        );
    }
}

#[test]
fn every_workflow_is_billed_and_only_unfinished_subagents_count() {
    let line = || reply("claude-opus-5-6", json!({"input_tokens": 10}));
    let (home, subagents) = claude_with(&[line()]);
    write(subagents.join("agent-done.jsonl"), format!("{}\n", line()));
    for run in 0..80 {
        write(
            subagents.join(format!("workflows/{run}/agent-a.jsonl")),
            format!("{}\n", line()),
        );
        write(
            subagents.join(format!("workflows/{run}/journal.jsonl")),
            "{}\n",
        );
    }
    let row = &rows(&home)[0];
    assert_eq!([&row["tokens"]["total"], &row["subagents"]], [820, 80]);
}

#[test]
fn verbose_says_why_a_session_was_or_was_not_found() {
    let (home, truth) = restore(&fixtures("claude/background-daemon"));
    Rollout::with(&home.codex, 7200, json!({}));
    let _running = home.start(&[]);
    let said = home.run(&["--verbose", "sessions"]).err;
    let found = format!("runs {}", truth["sessions"][0]["id"].as_str().unwrap());
    for reason in [
        &found,
        "a subcommand or a worker",
        "it has been silent since",
    ] {
        assert!(said.contains(reason), "{said}");
    }
}
