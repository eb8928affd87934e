//! Who needs the user, and what clears that.

use std::fs;

use crate::support::*;

fn fail<'a>(rollout: &'a mut Rollout, code: &str) -> &'a mut Rollout {
    let error = json!({"message": "Private words", "codex_error_info": code});
    rollout.line(
        "event_msg",
        json!({"type": "task_complete", "error": error}),
    )
}

fn name(home: &Home, rollout: &Rollout, title: &str) {
    let path = home.codex.join("session_index.jsonl");
    let before = fs::read_to_string(&path).unwrap_or_default();
    let line = json!({"id": rollout.id, "thread_name": title, "updated_at": ago(0)});
    write(path, format!("{before}{line}\n"));
}

fn session_of(home: &Home, rollout: &Rollout) -> Value {
    let sessions = home.get("/sessions");
    let mut all = sessions.as_array().unwrap().iter();
    all.find(|own| own["id"] == rollout.id).unwrap().clone()
}

#[test]
fn a_codex_turn_is_done_failed_or_neither_until_the_next() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    let state = |rollout: &Rollout| {
        let session = session_of(&home, rollout);
        assert!(!session.to_string().contains("Private words"));
        json!([
            session["attention"],
            session["failure"],
            session["needs_you"]
        ])
    };
    assert_eq!(state(rollout.finish()), json!(["done", null, false]));
    assert_eq!(state(rollout.start()), json!([null, null, false]));
    assert_eq!(
        state(fail(&mut rollout, "usage_limit_exceeded")),
        json!(["failed", "limit", true])
    );
    assert_eq!(home.get("/card/details"), "Waiting for input - shop (main)");
    let aborted = json!({"type": "turn_aborted", "reason": "interrupted"});
    assert_eq!(
        state(rollout.start().line("event_msg", aborted)),
        json!([null, null, false])
    );
}

#[test]
fn a_hidden_session_that_failed_is_not_counted_on_the_card() {
    let home = Home::with(json!({
        "privacy": {"projects": [{"path": "/code/secret", "mode": "hide"}]},
        "display": {"details_template": "{needs_you} waiting"},
    }));
    let shop = home.path.join("shop");
    fs::create_dir(&shop).unwrap();
    fail(
        &mut Rollout::with(&home.codex, 0, json!({"cwd": shop})),
        "other",
    );
    fail(&mut Rollout::new(&home, "secret"), "other");
    assert_eq!(home.get("/card/details"), "1 waiting");
}

#[test]
fn codexs_last_title_holds_and_stays_off_the_card() {
    let home = Home::new();
    let [mut cart, coupons] = ["shop", "shop"].map(|project| Rollout::new(&home, project));
    name(&home, &cart, "First try");
    let _running = home.start(&[]);
    assert_eq!(session_of(&home, &cart)["title"], "First try");
    name(&home, &cart, "Round the\u{1b} total");
    name(&home, &coupons, &format!("Not {}", cart.id));
    cart.finish();
    eventually(
        || session_of(&home, &cart)["title"].take(),
        |title| title == "Round the total",
    );
    assert!(!home.get("/card").to_string().contains("Round"));
    assert!(home.ok(&["sessions"]).contains("Round the total"));
    assert!(!home.ok(&["sessions", "--titles=false"]).contains("Round"));

    let ambiguous = home.run(&["sessions", "focus", "shop"]);
    let candidate = format!("{}  codex in shop (main): Round the total", cart.id);
    assert_eq!(ambiguous.code, 1);
    assert!(
        ambiguous.err.contains(&candidate) && ambiguous.err.contains(&coupons.id),
        "{ambiguous:?}"
    );
    // It is found, and has no process to go to, so it has not been seen either.
    assert_eq!(home.run(&["sessions", "focus", "round"]).code, 2);
    assert_eq!(home.run(&["next"]).code, 2);
    assert_eq!(session_of(&home, &cart)["attention"], "done");
}

#[cfg(target_os = "linux")]
mod recorded {
    use super::*;
    use crate::dashboard::Terminal;
    use crate::support::recording::{add_process, restore, rows};

    fn states(home: &Home) -> String {
        let mut rows = rows(home);
        rows.sort_by_key(|row| row["pid"].as_u64());
        let state = |row: &Value| {
            let words = [&row["attention"], &row["failure"]].map(Value::as_str);
            match words {
                [Some(attention), Some(failure)] => format!("{attention}:{failure}"),
                [attention, _] => attention.unwrap_or("-").into(),
            }
        };
        rows.iter().map(state).collect::<Vec<_>>().join(" ")
    }

    /// Lays a recording out, with its agents in a stand-in tmux whose panes and windows go by their pids.
    fn in_tmux(scenario: &str) -> Home {
        let (home, expected) = restore(&fixtures(scenario));
        let mut panes = Vec::new();
        for process in expected["processes"].as_array().unwrap() {
            let mut process = process.clone();
            process["ppid"] = 100.into();
            fs::remove_dir_all(home.path.join(format!("proc/{}", process["pid"]))).unwrap();
            add_process(&home, &process);
            panes.push(process["pid"].to_string());
        }
        let socket = home.path.join("tmux-socket");
        add_process(
            &home,
            &json!({"pid": 100, "ppid": 1, "comm": "tmux: server", "exe": "/bin/tmux", "argv": ["tmux", "-S", socket], "startTicks": 1}),
        );
        let panes = panes.join(" ");
        home.script(
            "tmux",
            &format!(
                r#"echo >> ~/asked; for p in {panes}; do case "$*" in
                *session_name*) echo "100 $p my work:$p";; *list-panes*) echo "$p %$p \$0";; esac; done"#
            ),
        );
        home
    }

    #[test]
    fn every_agents_failure_shows_and_no_interrupt_does() {
        for (scenario, wanted) in [
            ("claude/finished-renamed", "done"),
            ("claude/resumed-interrupted", "-"),
            ("claude/two-in-one-cwd", "done question"),
            ("copilot/cleared-subagent-error", "- failed:error"),
            ("copilot/resumed-aborted", "-"),
            ("gemini/aborted-and-error", "- failed:error"),
            ("gemini/cleared-subagent", "- done"),
            ("omp/finished-renamed", "done"),
            ("omp/resumed-untouched", "-"),
            ("opencode/aborted-and-error", "- failed:error"),
            ("opencode/new-session-subagent", "- done"),
            ("pi/aborted-and-retrying", "- failed:error"),
            ("pi/finished-renamed", "done"),
        ] {
            let (home, _) = restore(&fixtures(scenario));
            write(
                home.codex.join("discord-presence/seen.json"),
                r#"{"kept_since": "2020-01-01T00:00:00Z"}"#,
            );
            assert_eq!(states(&home), wanted, "{scenario}");
        }
    }

    #[test]
    fn claudes_question_of_trust_shows_only_for_a_folder_that_it_does_not_trust() {
        let (home, _) = restore(&fixtures("claude/trust-dialog"));
        fs::create_dir_all(home.path.join("untrusted")).unwrap();
        for (trusted, wanted) in [
            (home.path.join("code"), "question"),
            (home.path.clone(), "-"),
        ] {
            let projects = json!({trusted.to_str().unwrap(): {"hasTrustDialogAccepted": true}});
            write(
                home.path.join(".claude.json"),
                json!({"projects": projects}).to_string(),
            );
            assert_eq!(states(&home), wanted);
        }
    }

    #[test]
    fn a_focus_marks_a_session_as_seen_with_or_without_an_instance() {
        for has_instance in [false, true] {
            let home = in_tmux("pi/aborted-and-retrying");
            let running = has_instance.then(|| home.start(&[]));
            assert_eq!(states(&home), "- failed:error");
            let said = home.ok(&["next"]);
            assert!(
                said.starts_with("Failed: error · pi in ") && said.contains("pane %633"),
                "{said}"
            );
            assert_eq!(home.ok(&["next"]), "Nothing needs you.\n");
            drop(running);
            assert_eq!(states(&home), "- -");
            let marks = fs::read_to_string(home.codex.join("discord-presence/seen.json")).unwrap();
            for row in rows(&home) {
                assert!(!marks.contains(row["id"].as_str().unwrap()));
            }
        }
    }

    #[test]
    fn a_window_is_raised_from_where_the_user_asks_though_the_service_has_no_desktop() {
        for is_from_dashboard in [false, true] {
            let (mut home, _) = restore(&fixtures("pi/aborted-and-retrying"));
            let mut service = home.command(&["--headless"]);
            service.stdout(std::process::Stdio::null());
            home.variables.push(("SWAYSOCK", "sway".into()));
            home.script(
                "swaymsg",
                r#"echo "$*" >> ~/asked; echo '{"id": 7, "pid": 633}'"#,
            );
            let dashboard = is_from_dashboard.then(|| Terminal::open(&home, &[]));
            if let Some(dashboard) = &dashboard {
                home.await_instance(dashboard.child.process_id().unwrap());
            }
            let service = Running(service.spawn().unwrap());
            home.await_instance(service.pid());
            assert_eq!(states(&home), "- failed:error");
            match dashboard {
                Some(mut dashboard) => _ = dashboard.press("\r").shows("Brought its window"),
                None => _ = home.ok(&["next"]),
            }
            let asked = fs::read_to_string(home.path.join("asked")).unwrap();
            assert!(asked.ends_with("[con_id=7] focus\n"), "{asked}");
            assert_eq!(states(&home), "- -");
        }
    }

    #[test]
    fn next_goes_to_a_question_before_a_finished_turn_and_leaves_it_open() {
        let home = in_tmux("claude/two-in-one-cwd");
        assert!(home.ok(&["next"]).contains("pane %422"));
        assert_eq!(states(&home), "done question");
        home.ok(&["sessions", "focus", "my work:406"]);
        assert_eq!(states(&home), "- question");
    }

    #[test]
    fn tmux_is_not_asked_again_while_its_agents_stay() {
        let home = in_tmux("pi/finished-renamed");
        let _running = home.start(&[]);
        let session = home.await_status("/sessions/0/tmux", "my work:397")["sessions"][0].take();
        let asked = || fs::read_to_string(home.path.join("asked")).unwrap().len();
        let asked_before = asked();
        let transcript = session["transcript"].as_str().unwrap();
        let renaming = json!({"type": "session_info", "name": "Renamed"});
        let before = fs::read_to_string(transcript).unwrap();
        write(transcript, format!("{before}{renaming}\n"));
        home.await_status("/sessions/0/title", "Renamed");
        assert_eq!(asked(), asked_before);
    }
}
