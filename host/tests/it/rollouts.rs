//! Finding, following and counting Codex sessions.

use std::fs;
use std::io::Write;

use crate::support::*;

const DAY: i64 = 86_400;
const TOTAL: &str = "/sessions/0/tokens/total";

#[test]
fn a_codex_home_that_does_not_exist_yet_is_picked_up() {
    let home = Home::new();
    fs::remove_dir(home.codex.join("sessions")).unwrap();
    let _running = home.start(&[]);
    Rollout::new(&home, "shop").respond();
    home.await_status(TOTAL, 21_200);
}

#[test]
fn a_session_resumed_from_an_old_folder_is_found_with_its_old_subagents() {
    let home = Home::new();
    let mut root = Rollout::with(&home.codex, 200 * DAY, json!({}));
    let mut child = Rollout::with(
        &home.codex,
        190 * DAY,
        json!({"parent_thread_id": root.id, "source": {"subagent": "review"}}),
    );
    let mut grandchild = Rollout::with(
        &home.codex,
        180 * DAY,
        json!({"parent_thread_id": child.id, "source": {"subagent": "review"}}),
    );
    let mut fork = Rollout::with(
        &home.codex,
        170 * DAY,
        json!({"forked_from_id": root.id, "history_base": {}}),
    );
    for rollout in [&mut root, &mut child, &mut grandchild, &mut fork] {
        rollout.record("gpt-5.5", 100, 0).finish();
        set_modified(&rollout.path, ago(rollout.age));
    }
    let running = home.start(&[]);
    assert_eq!(home.get("/sessions"), json!([]));
    root.age = 0;
    root.start();
    let status = home.await_status(TOTAL, 300);
    // They are billed, and no longer at work.
    assert_eq!(
        (&status["sessions"][0]["subagents"], &status["sessions"][1]),
        (&json!(0), &Value::Null)
    );
    assert!(
        status["card"]["started_at"]
            .as_str()
            .unwrap()
            .parse::<jiff::Timestamp>()
            .unwrap()
            > ago(600)
    );
    drop(running);
    assert_eq!(home.get(TOTAL), 300);
}

#[test]
fn without_events_and_with_a_frozen_mtime_growth_is_still_followed() {
    let mut home = Home::new();
    home.variables = vec![
        ("CODEX_PRESENCE_FILE_EVENTS", "0".into()),
        ("CODEX_PRESENCE_POLL_SECONDS", "1".into()),
    ];
    let frozen = ago(40 * DAY);
    let mut old = Rollout::with(&home.codex, 40 * DAY, json!({}));
    set_modified(&old.path, frozen);
    let _running = home.start(&[]);
    old.age = 0;
    for total in [100, 200] {
        old.record("gpt-5.5", 100, 0);
        set_modified(&old.path, frozen);
        home.await_status(TOTAL, total);
    }
}

#[test]
fn times_come_from_the_lines_and_not_from_the_mtime() {
    let home = Home::new();
    Rollout::with(&home.codex, 3 * DAY, json!({"cwd": "/code/touched"}));
    set_modified(&Rollout::new(&home, "frozen").path, ago(DAY));
    assert_eq!(
        (home.get("/sessions/0/project"), home.get("/sessions/1")),
        (json!("frozen"), Value::Null)
    );
}

#[test]
fn replaced_and_moved_files_are_counted_anew() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    let short = fs::read(&rollout.respond().path).unwrap();
    let path = rollout.respond().path.clone();
    drop(rollout);
    let _running = home.start(&[]);
    home.await_status(TOTAL, 42_400);
    write(home.path.join("migrated"), short);
    fs::rename(home.path.join("migrated"), &path).unwrap();
    home.await_status(TOTAL, 21_200);
    fs::rename(&path, home.path.join("archived")).unwrap();
    home.await_status("/sessions", json!([]));
    fs::rename(home.path.join("archived"), &path).unwrap();
    home.await_status(TOTAL, 21_200);
}

#[test]
fn a_damaged_file_costs_only_its_bad_lines_and_doctor_names_it() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    rollout
        .respond()
        .file
        .write_all(b"{\"timestamp\":\"2027-01-02T1\n\xff\xfe\0\0\n")
        .unwrap();
    rollout
        .line("a_new_kind", json!({}))
        .respond()
        .file
        .write_all(b"{\"timestamp\":\"half")
        .unwrap();
    write(rollout.path.with_extension("jsonl.zst"), "packed");
    assert_eq!(home.get(TOTAL), 42_400);
    let doctor = home.run(&["doctor"]);
    let name = rollout.path.file_name().unwrap().to_str().unwrap();
    assert_eq!(doctor.code, 1);
    for said in [
        &format!("{name}: skipped 2 damaged lines"),
        "unknown line types: a_new_kind",
    ] {
        assert!(doctor.out.contains(said), "{}", doctor.out);
    }
}

#[test]
fn a_large_file_gets_a_card_first_and_its_totals_once_they_are_exact() {
    let home = Home::new();
    let (discord, mut rollout) = (Discord::new(&home), Rollout::new(&home, "shop"));
    for _ in 0..5 {
        rollout
            .run("cat big.png")
            .output(&"A".repeat(3_000_000))
            .respond();
    }
    rollout.run("cargo test");
    assert_eq!(home.get(TOTAL), 106_000);
    let _running = home.start(&[]);
    discord.await_card(|card| card["state"].as_str().unwrap().contains("106K tok"));
    for update in discord.updates() {
        let state = update.activity["state"].as_str().unwrap();
        assert_eq!(
            update.activity["details"],
            "Running cargo test - shop (main)"
        );
        assert!(
            state.contains("106K tok") || !state.contains("tok") && !state.contains('$'),
            "{state}"
        );
    }
}

#[test]
fn lines_in_another_json_layout_count_the_same() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    rollout.respond().run("git push");
    let before = home.status();
    let respace = |line: &str| {
        let mut line: Value = serde_json::from_str(line).unwrap();
        line.sort_all_objects();
        format!("{line:#}").replace('\n', " ") + "\r\n"
    };
    write(
        &rollout.path,
        fs::read_to_string(&rollout.path)
            .unwrap()
            .lines()
            .map(respace)
            .collect::<String>(),
    );
    assert_eq!(home.status(), before);
}

#[test]
fn records_and_counts_give_one_total_alone_or_together() {
    let usage =
        |input: u64| json!({"input_tokens": input, "output_tokens": 0, "total_tokens": input});
    for (records, counts) in [(1, 0), (0, 1), (0, 2), (1, 1), (2, 2)] {
        let home = Home::new();
        let mut rollout = Rollout::new(&home, "shop");
        for total in [500, 1000] {
            (0..records).for_each(|_| {
                _ = rollout.line(
                    "token_usage_record",
                    json!({"response_id": total.to_string(), "usage": usage(500)}),
                )
            });
            let count = json!({"type": "token_count", "info": {"total_token_usage": usage(total), "last_token_usage": usage(500)}});
            (0..counts).for_each(|_| _ = rollout.line("event_msg", count.clone()));
        }
        assert_eq!(
            home.get(TOTAL),
            1000,
            "{records} records and {counts} counts a response"
        );
    }
}

#[test]
fn each_response_is_priced_by_its_model_tier_and_size() {
    let home = Home::new();
    let cost = || {
        (
            home.get("/sessions/0/cost_usd"),
            home.get("/sessions/0/cost_partial"),
        )
    };
    let mut rollout = Rollout::new(&home, "shop");
    rollout.record("gpt-6.2-sol-imagined", 1000, 0);
    assert_eq!(cost(), (Value::Null, json!(false)));
    rollout
        .record("gpt-6.2-sol", 272_000, 0)
        .record("gpt-6.2-sol", 300_000, 0);
    assert_eq!(cost(), (json!(0.544 + 1.2), json!(true)));
    rollout.line(
        "event_msg",
        json!({"type": "thread_settings_applied", "thread_settings": {"service_tier": "priority"}}),
    );
    rollout.record("gpt-5.5", 100_000, 0);
    assert_eq!(cost().0, 2.994);
    assert!(
        home.get("/card/state")
            .as_str()
            .unwrap()
            .starts_with("⚡ GPT-6.3-Astra • ≥$2.99 • ")
    );
    home.configure(json!({"pricing": {"aliases": {" GPT-6.2-sol-imagined": "mine"}, "overrides": {"Mine": {"input_per_million": 6}}}}));
    assert_eq!(cost(), (json!(3.0), json!(false)));
}

#[test]
fn the_default_tier_only_labels_a_thread_without_settings() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    rollout.respond();
    let _running = home.start(&[]);
    write(
        home.codex.join(".codex-global-state.json"),
        r#"{"electron-persisted-atom-state": {"default-service-tier": "fast"}}"#,
    );
    assert_eq!(
        home.await_status("/sessions/0/fast", true)["sessions"][0]["cost_usd"],
        0.176
    );
    rollout.line(
        "event_msg",
        json!({"type": "thread_settings_applied", "thread_settings": {}}),
    );
    home.await_status("/sessions/0/fast", false);
}

#[test]
fn limits_go_by_length_bucket_and_reset_time_and_outlast_their_session() {
    let home = Home::new();
    let limits = || home.ok(&["status", "--format", "{limits} | {plan}"]);
    let mut rollout = Rollout::with(&home.codex, 2 * 3600, json!({}));
    rollout.limits(json!({"primary": {"resets_at": ago(5).as_second()}, "secondary": {"window_minutes": 10_079}}));
    assert_eq!(
        (limits(), home.get("/sessions")),
        ("7d 66% | Pro\n".into(), json!([]))
    );
    rollout.age = 0;
    rollout
        .limits(json!({"limit_id": "codex_x", "limit_name": "Spark", "plan_type": "plus"}))
        .limits(json!({"primary": null, "secondary": null, "plan_type": null}));
    assert_eq!(limits(), "7d 66% | Pro\n");
    rollout.limits(json!({"primary": {"resets_at": ago(5).as_second()}, "secondary": null, "plan_type": "galaxy"}));
    assert_eq!(limits(), "Spark 5h 88% • Spark 7d 66% | Galaxy\n");
}

#[test]
fn the_plan_is_cached_in_the_originals_format() {
    let home = Home::new();
    let cache = home.codex.join("discord-presence-plan-cache.json");
    write(
        &cache,
        r#"{"tier":"pro_5x","source":"telemetry","observed_at":null,"raw_plan_type":null}"#,
    );
    assert_eq!(
        home.get("/plan"),
        json!({"id": "pro_5x", "label": "Pro 5x", "source": "cache"})
    );
    let path = Rollout::new(&home, "shop")
        .limits(json!({"plan_type": "prolite"}))
        .path
        .clone();
    let running = home.start(&[]);
    eventually(
        || read_json(&cache),
        |cache| cache["raw_plan_type"] == "prolite" && cache["tier"] == "unknown",
    );
    drop(running);
    fs::remove_file(path).unwrap();
    assert_eq!(home.get("/plan/id"), "prolite");
}

#[test]
fn old_files_without_turn_events_follow_their_messages() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    rollout.finish();
    let said = |phase: Value| json!({"type": "message", "role": "assistant", "phase": phase});
    for (kind, payload, activity) in [
        ("response_item", said(json!("commentary")), "Thinking"),
        (
            "response_item",
            json!({"type": "function_call", "name": "shell_command", "call_id": "a", "arguments": r#"{"command":"rg --files"}"#}),
            "Running rg --files",
        ),
        (
            "response_item",
            said(json!("commentary")),
            "Running rg --files",
        ),
        ("response_item", said(json!("final_answer")), "Done"),
        ("event_msg", json!({"type": "agent_message"}), "Thinking"),
        (
            "response_item",
            json!({"type": "web_search_call"}),
            "Searching the web",
        ),
        ("response_item", said(Value::Null), "Done"),
        (
            "response_item",
            json!({"type": "function_call", "name": "request_user_input", "call_id": "b", "arguments": "{}"}),
            "Has a question",
        ),
    ] {
        rollout.line(kind, payload);
        assert_eq!(
            home.ok(&["status", "--format", "{activity}"]).trim(),
            activity
        );
    }
}

#[test]
fn the_branch_comes_from_head_in_a_worktree_too() {
    let home = Home::new();
    write(
        home.path.join("shop/.git/worktrees/fix/HEAD"),
        "ref: refs/heads/tony/fix\n",
    );
    write(
        home.path.join("fix/.git"),
        "gitdir: ../shop/.git/worktrees/fix\n",
    );
    write(home.path.join("fix/src/lib.rs"), "");
    Rollout::with(&home.codex, 0, json!({"cwd": home.path.join("fix/src")}));
    assert_eq!(home.get("/sessions/0/branch"), "tony/fix");
}

#[test]
fn without_a_lock_only_a_codex_that_takes_locks_has_ended() {
    let home = Home::new();
    let older = Rollout::with(&home.codex, 5, json!({"cli_version": "0.145.0"}));
    Rollout::new(&home, "shop");
    assert_eq!(home.get("/sessions/0/liveness"), "unknown");
    fs::create_dir(older.lock_path().parent().unwrap()).unwrap();
    assert_eq!(
        [
            home.get("/sessions/0/liveness"),
            home.get("/sessions/1/liveness")
        ],
        ["ended", "unknown"]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_held_lock_means_live_and_a_killed_writer_leaves_the_card() {
    let home = Home::new();
    let (discord, mut rollout) = (Discord::new(&home), Rollout::new(&home, "shop"));
    let mut silent = Rollout::with(&home.codex, 30 * DAY, json!({"cwd": "/code/silent"}));
    set_modified(&silent.finish().path, ago(30 * DAY));
    let (writer, _desktop) = (rollout.run("sleep 9").hold_lock(), silent.hold_lock());
    let _running = home.start(&[]);
    discord.await_details("Running sleep - shop (main)");
    assert_eq!(
        [
            home.get("/sessions/0/liveness"),
            home.get("/sessions/1/liveness")
        ],
        ["live", "live"]
    );
    drop(writer);
    assert_eq!(
        home.await_status("/sessions/0/liveness", "ended")["sessions"][0]["activity"]["kind"],
        "idle"
    );
    discord.await_card(|card| card["state"] == "Waiting for session");
    // Resuming would block here if we had taken the lock.
    let _resumed = rollout.hold_lock();
    home.await_status("/sessions/0/liveness", "live");
}

#[test]
fn a_model_chosen_in_mid_turn_does_not_reprice_that_turn() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    rollout.line(
        "event_msg",
        json!({"type": "thread_settings_applied", "thread_settings": {"model": "gpt-6-luna"}}),
    );
    rollout.line(
        "token_usage_record",
        json!({"usage": {"input_tokens": 100_000}}),
    );
    assert_eq!(
        [
            home.get("/sessions/0/model"),
            home.get("/sessions/0/cost_usd")
        ],
        [json!("gpt-6-luna"), json!(0.8)]
    );
}

#[test]
fn lines_from_before_the_clock_was_set_back_own_neither_card_nor_limits() {
    let home = Home::new();
    Rollout::with(&home.codex, -7200, json!({"cwd": "/code/ahead"}))
        .limits(json!({"primary": {"used_percent": 1}}));
    Rollout::new(&home, "shop").limits(json!({}));
    assert_eq!(
        home.ok(&["status", "--format", "{details} | {first_limit}"]),
        "Thinking - shop (main) | 5h 88%\n"
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_command_that_a_killed_codex_left_is_not_running_once_another_resumes() {
    let home = Home::new();
    let mut rollout = Rollout::with(&home.codex, 600, json!({}));
    write(rollout.run("make").lock_path(), "");
    let codex = home.path.join("codex");
    std::os::unix::fs::symlink("/bin/sleep", &codex).unwrap();
    let _resumed = Running(
        std::process::Command::new("flock")
            .arg("--no-fork")
            .arg(rollout.lock_path())
            .arg(codex)
            .arg("600")
            .spawn()
            .unwrap(),
    );
    assert_eq!(
        home.await_status("/sessions/0/activity/kind", "waiting")["sessions"][0]["liveness"],
        "live"
    );
}

#[test]
fn spark_on_another_plan_than_pro_is_noted() {
    for (plan, notes) in [("plus", 1), ("pro", 0)] {
        let home = Home::new();
        Rollout::new(&home, "shop")
            .line("turn_context", json!({"model": "gpt-5.3-codex-spark"}))
            .limits(json!({"plan_type": plan}));
        assert_eq!(home.get("/notes").as_array().unwrap().len(), notes);
    }
}

#[test]
fn a_session_shows_only_its_own_accounts_plan_and_limits() {
    let home = Home::with(json!({"privacy": {"projects": [{"path": "/clients", "mode": "hide"}]}}))
        .extended();
    Rollout::with(&home.codex, 5, json!({"cwd": home.path.join("bin")})).respond();
    Rollout::with(
        &home.path.join(".codex-work"),
        0,
        json!({"cwd": "/clients/initech"}),
    )
    .limits(json!({"plan_type": "enterprise", "primary": {"used_percent": 97}}));
    let status = home.status();
    assert!(
        status["card"]["state"]
            .as_str()
            .unwrap()
            .ends_with("| Pro • $0.18 • 21.2K tok • Ctx 96% • 5h 88% • 7d 66%")
    );
    assert_eq!(
        [&status["plan"]["id"], &status["accounts"][1]["plan"]["id"]],
        ["pro", "enterprise"]
    );
    assert_eq!(
        status["sessions"][0]["account"],
        status["accounts"][1]["id"]
    );
    home.configure(json!({}));
    assert_eq!(
        home.ok(&["status", "--format", "{project} {plan} {limit_5h}"]),
        "initech Enterprise 5h 3%\n"
    );
}

#[test]
fn a_surface_goes_by_whole_words_and_sessions_in_a_deleted_folder_keep_their_own_branches() {
    let home = Home::new();
    for (age, originator, source) in [
        (1, "ws-client", json!("vscode")),
        (2, "codex_vscode", json!(null)),
    ] {
        Rollout::with(
            &home.codex,
            age,
            json!({"originator": originator, "source": source, "git": {"branch": originator}}),
        );
    }
    let sessions = home.get("/sessions");
    let seen: Vec<_> = sessions
        .as_array()
        .unwrap()
        .iter()
        .map(|own| [&own["surface"], &own["branch"]])
        .collect();
    assert_eq!(seen, [["ide", "ws-client"], ["ide", "codex_vscode"]]);
}

#[test]
fn a_subagent_that_was_archived_or_compressed_is_still_billed() {
    let home = Home::new();
    let mut parent = Rollout::new(&home, "shop");
    parent.record("gpt-5.5", 100, 0);
    let [archived, compressed] = [(); 2].map(|()| {
        let mut child = Rollout::with(&home.codex, 0, json!({"parent_thread_id": parent.id}));
        child.record("gpt-5.5", 100, 0).finish();
        child.path
    });
    let running = home.start(&[]);
    home.await_status(TOTAL, 300);
    let read = |path| std::fs::read(path).unwrap();
    write(
        home.codex
            .join("archived_sessions")
            .join(archived.file_name().unwrap()),
        read(&archived),
    );
    let packed = ruzstd::encoding::compress_to_vec(
        &read(&compressed)[..],
        ruzstd::encoding::CompressionLevel::Fastest,
    );
    write(compressed.with_extension("jsonl.zst"), packed);
    [&archived, &compressed]
        .iter()
        .for_each(|path| std::fs::remove_file(path).unwrap());
    parent.record("gpt-5.5", 1, 0);
    home.await_status(TOTAL, 301);
    drop(running);
    assert_eq!(home.get(TOTAL), 301);
}

#[test]
fn limits_without_windows_are_shown_and_void_older_ones() {
    let home = Home::new();
    let mut earlier = Rollout::with(&home.codex, 7200, json!({}));
    earlier.respond();
    set_modified(&earlier.path, ago(7200));
    let mut rollout = Rollout::new(&home, "shop");
    let shown = || home.ok(&["status", "--format", "{limits} {credits}"]);
    assert_eq!(shown(), "5h 88% • 7d 66%\n");
    let bare = |credits: Value| json!({"primary": null, "secondary": null, "credits": credits});
    rollout.age = 1000;
    rollout.limits(json!({})).age = 0;
    rollout.limits(bare(json!({"has_credits": false})));
    assert_eq!(shown(), "\n");
    rollout.limits(bare(json!({"has_credits": true, "balance": "12.5"})));
    assert_eq!(shown(), "12.5 credits\n");
    rollout.limits(
        json!({"primary": null, "secondary": null, "individual_limit": {"remaining_percent": 5}}),
    );
    assert_eq!(shown(), "30d 5%\n");
}

#[test]
fn a_tiny_window_fills_a_future_plan_yields_and_a_padded_model_keeps_its_price() {
    let home = Home::new();
    Rollout::with(&home.codex, -7200, json!({})).limits(json!({"plan_type": "free"}));
    let mut rollout = Rollout::new(&home, "tiny");
    rollout.limits(json!({})).line(
        "event_msg",
        json!({"type": "task_started", "model_context_window": 8000}),
    );
    (0..300).for_each(|_| _ = rollout.record("gpt-5.5 ", 6000, 0));
    assert_eq!(
        home.ok(&["status", "--format", "{project} {plan} {context} {cost}"]),
        "tiny Pro 25% $9.00\n"
    );
}
