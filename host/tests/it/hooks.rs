//! Codex's hooks: the command that they run, and installing them.

use std::fs;

use crate::support::*;

/// Runs the hook command on a recorded payload, as if it came from this session.
fn fire(home: &Home, rollout: &Rollout, name: &str) {
    let mut payload = read_json(fixtures(&format!("hooks/{name}.json")));
    payload["session_id"] = rollout.id.clone().into();
    let output = finish(&mut home.command(&["hook"]), payload.to_string().as_bytes());
    assert_eq!((output.code, &*output.out, &*output.err), (0, "", ""));
}

fn doing(home: &Home) -> String {
    home.ok(&["status", "--format", "{activity}"]).trim().into()
}

#[test]
fn every_recorded_payload_gives_its_state_and_leaves_only_ids_behind() {
    let payloads = files_below(&fixtures("hooks"));
    let names: Vec<_> = payloads
        .iter()
        .map(|path| path.file_stem().unwrap().to_str().unwrap())
        .filter(|name| !name.starts_with("list-"))
        .collect();
    assert_eq!(names.len(), 22);
    for name in names {
        let home = Home::new();
        let mut rollout = Rollout::with(&home.codex, 20, json!({}));
        fire(&home, rollout.run("make"), name);
        let expected = match name {
            _ if name.starts_with("permission-request")
                || name == "pre-tool-use-request-permissions" =>
            {
                "Needs approval"
            }
            "pre-tool-use-request-user-input" => "Has a question",
            "stop" | "interrupt" => "Idle",
            "session-end" => "",
            _ => "Running make",
        };
        assert_eq!(doing(&home), expected, "{name}");
        for note in files_below(&home.codex.join("discord-presence/hooks")) {
            assert_eq!(
                read_json(note)
                    .as_object()
                    .unwrap()
                    .keys()
                    .collect::<Vec<_>>(),
                ["session", "agent", "event", "at"]
            );
        }
    }
}

#[test]
fn a_wait_lasts_until_the_next_hook_or_step_of_its_own_thread() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    let _running = home.start(&[]);
    fire(&home, rollout.run("make"), "permission-request-bash");
    // Codex records a response's usage while the prompt is already open.
    rollout.respond();
    home.await_status("/sessions/0/tokens/total", 21_200);
    home.await_status("/card/details", "Waiting for approval - shop (main)");
    rollout.output("");
    home.await_status("/sessions/0/activity/kind", "thinking");

    fire(&home, &rollout, "permission-request-subagent");
    rollout.run("make").respond();
    home.await_status("/sessions/0/tokens/total", 42_400);
    home.await_status("/sessions/0/needs_you", true);
    fire(&home, &rollout, "subagent-stop");
    home.await_status("/sessions/0/activity/target", "make");
}

#[test]
fn no_wait_is_claimed_from_silence_from_a_late_hook_or_when_a_model_reviews() {
    let home = Home::new();
    let mut rollout = Rollout::with(&home.codex, 300, json!({}));
    rollout
        .script(r#"tools.exec_command({cmd: "make", sandbox_permissions: "require_escalated"})"#);
    assert_eq!(doing(&home), "Running make");
    fire(
        &home,
        rollout.line("turn_context", json!({"approvals_reviewer": "auto_review"})),
        "permission-request-bash",
    );
    assert_eq!(doing(&home), "Running make");
    rollout.age = -1;
    fire(&home, rollout.finish(), "post-tool-use-bash");
    assert_eq!(doing(&home), "Done");
}

#[test]
fn the_hook_command_is_silent_and_succeeds_whatever_happens() {
    let home = Home::new();
    write(home.config_path(), "{broken");
    let escape = br#"{"hook_event_name": "Stop", "session_id": "../../escaped"}"#;
    for (arguments, input) in [
        (&["hook"][..], &b"\xff junk"[..]),
        (&["hook", "--help", "-x"], b""),
        (&["hook"], escape),
        (&["hook"], &vec![b'['; 1 << 20]),
    ] {
        let output = finish(&mut home.command(arguments), input);
        assert_eq!((output.code, &*output.out, &*output.err), (0, "", ""));
    }
    assert_eq!(files_below(&home.path), [home.config_path()]);
}

#[test]
fn install_appends_is_idempotent_and_is_undone() {
    let home = Home::new();
    let path = home.codex.join("hooks.json");
    let theirs = json!({"hooks": [{"type": "command", "command": "notify-me hook"}]});
    let original = format!(
        "{:#}\n",
        json!({"description": "mine", "hooks": {"Stop": [theirs], "PreCompact": [theirs]}})
    );
    write(&path, &original);
    assert!(
        home.ok(&["hooks", "status"])
            .contains("not installed for Codex")
    );
    home.ok(&["hooks", "install"]);
    let installed = fs::read_to_string(&path).unwrap();
    let file = read_json(&path);
    assert_eq!(
        (
            &file["hooks"]["Stop"][0],
            file["hooks"]["Stop"].as_array().unwrap().len(),
            file.as_object().unwrap().len()
        ),
        (&theirs, 2, 2)
    );
    assert!(
        home.ok(&["hooks", "install"]).contains("already")
            && fs::read_to_string(&path).unwrap() == installed
    );
    assert!(!home.codex.join("config.toml").exists());

    write(
        &path,
        installed.replace("codex-discord-presence", "codex-discord-rich-presence"),
    );
    let said = home.run(&["hooks", "status", "codex"]);
    assert!(
        said.code == 1 && said.out.contains("which is gone"),
        "{said:?}"
    );
    home.ok(&["hooks", "install"]);
    assert_eq!(fs::read_to_string(&path).unwrap(), installed);
    assert_eq!(home.ok(&["hooks", "uninstall"]), "The hooks are removed.\n");
    assert_eq!(fs::read_to_string(&path).unwrap(), original);

    let mut file = file;
    file["hooks"]["Stop"].as_array_mut().unwrap().reverse();
    write(&path, file.to_string());
    assert!(
        home.ok(&["hooks", "uninstall"])
            .contains("hooks for Stop have moved up")
    );
    for unreadable_to_codex in [
        "{\"hooks\": ",
        "// mine\n{}",
        "{\"hooks\": {\"PreCompact\": [],},}",
        "{hooks: {}}",
    ] {
        write(&path, unreadable_to_codex);
        let refused = home.run(&["hooks", "install"]);
        assert!(
            refused.code == 1 && refused.err.contains("hooks.json"),
            "{refused:?}"
        );
        assert_eq!(fs::read_to_string(&path).unwrap(), unreadable_to_codex);
    }
}

#[test]
fn hooks_that_codex_cannot_read_are_not_called_installed() {
    let home = Home::new();
    let path = home.codex.join("hooks.json");
    home.ok(&["hooks", "install"]);
    assert!(home.ok(&["hooks", "status"]).contains("installed in"));
    let installed = fs::read_to_string(&path).unwrap();
    for prefix in ["// mine\n", "\u{feff}"] {
        write(&path, format!("{prefix}{installed}"));
        let said = home.run(&["hooks", "status"]).out;
        assert!(
            said.contains("only plain JSON") && !said.contains("installed in"),
            "{said}"
        );
        assert!(
            home.run(&["hooks", "install"])
                .err
                .contains("only plain JSON")
        );
    }
}

#[test]
fn the_wait_of_a_subagent_that_was_killed_ends_with_the_next_turn() {
    let home = Home::new();
    let mut root = Rollout::with(&home.codex, 20, json!({}));
    let id = read_json(fixtures("hooks/permission-request-subagent.json"))["agent_id"].take();
    Rollout::with(
        &home.codex,
        10,
        json!({"id": id, "parent_thread_id": root.id}),
    )
    .run("make");
    fire(&home, &root, "permission-request-subagent");
    assert_eq!(doing(&home), "Needs approval");
    root.age = -1;
    root.start();
    assert_eq!(doing(&home), "Thinking");
}
