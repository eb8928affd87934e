//! What must never be published.

use std::fs;

use crate::support::*;

fn card(home: &Home) -> String {
    home.ok(&["status", "--format", "{details} / {state}"])
        .trim()
        .into()
}

/// Each step of a session full of secrets, with what the card may say of it.
fn canaries(rollout: &mut Rollout, mut after_each: impl FnMut(&str)) {
    let text = |role, phase| json!({"type": "message", "role": role, "phase": phase, "content": [{"text": "CANARY"}]});
    rollout
        .line(
            "event_msg",
            json!({"type": "user_message", "message": "CANARY"}),
        )
        .line("response_item", text("user", ""));
    rollout
        .line("response_item", text("assistant", "commentary"))
        .respond();
    for (command, shown) in [
        (
            "TOKEN=CANARY curl -H 'Authorization: CANARY' https://CANARY.example",
            "Running curl",
        ),
        ("rg CANARY /CANARY", "Searching"),
        (
            "cat > /CANARY/notes.md <<'CANARY'\ncat CANARY\nCANARY",
            "Editing notes.md",
        ),
        ("./CANARY --CANARY", "Running command"),
    ] {
        rollout.output("CANARY").run(command);
        after_each(shown);
    }
}

#[test]
fn no_public_sink_gets_a_secret_and_privacy_mode_leaves_two_lines() {
    let runs = ["codex-tui", "Codex Desktop"].map(|originator| {
        std::thread::spawn(move || {
            let home = Home::new().extended();
            let overlay = home.path.join("overlay");
            home.configure(json!({"plugins": {"card-file": {"path": overlay}}}));
            let doctor: Value = serde_json::from_str(&home.run(&["doctor", "--json"]).out).unwrap();
            let public = doctor["plugins"].as_array().unwrap().iter().filter(|plugin| plugin["kind"] == "public sink");
            // A new public sink fails here until its output is checked, below or in the next test.
            assert_eq!(
                public.map(|plugin| &plugin["name"]).collect::<Vec<_>>(),
                ["card-file", "discord-cli", "discord-desktop", "ntfy", "run", "webhook"]
            );

            let discord = Discord::new(&home);
            let git = json!({"branch": "main", "repository_url": "https://me:CANARY@example.com/CANARY"});
            let mut rollout =
                Rollout::with(&home.codex, 0, json!({"cwd": "/CANARY/shop", "originator": originator, "git": git}));
            let mut running = home.start(&[]);
            let mut public = String::new();
            canaries(&mut rollout, |shown| {
                discord.await_details(&format!("{shown} - shop (main)"));
                public += &fs::read_to_string(&overlay).unwrap();
                // Local sinks have the session's folder, and nothing of what it said or ran.
                assert!(
                    !home
                        .status()
                        .to_string()
                        .replace("/CANARY/shop", "")
                        .replace("example.com/CANARY", "")
                        .contains("CANARY")
                );
            });
            public += &format!("{:?}{}", discord.updates(), home.log());
            assert!(
                public.contains("Searching") && !public.contains("CANARY") && !public.contains(&rollout.id),
                "{public}"
            );

            home.ok(&["config", "set", "privacy.enabled", "true"]);
            let image = if originator == "codex-tui" { "codex-logo" } else { "codex-app" };
            assert_eq!(
                discord.await_details("Using Codex"),
                json!({"details": "Using Codex", "state": "In a coding session", "assets": {"large_image": image}})
            );
            eventually(|| fs::read_to_string(&overlay).unwrap(), |text| text == "Using Codex\nIn a coding session");
            assert!(running.is_alive());
        })
    });
    runs.into_iter().for_each(|run| run.join().unwrap());
}

#[cfg(unix)]
#[test]
fn no_alert_sink_gets_a_secret_and_a_hidden_project_alerts_unnamed() {
    let (home, ntfy, webhook) = (Home::new(), Server::new(), Server::new());
    let command = home.script("note", r#"cat >> "$HOME/noted""#);
    home.configure(json!({
        "notifications": {"away_seconds": 0},
        "privacy": {"projects": [{"path": "~/CANARY/CANARY-client", "mode": "hide"}]},
        "plugins": {
            "ntfy": {"url": format!("{}/topic", ntfy.url)},
            "webhook": {"url": webhook.url},
            "run": {"command": [command]},
        },
    }));
    let _running = home.start(&[]);
    let mut secrets = vec!["CANARY".into(), home.path.display().to_string()];
    for (index, (folder, body)) in [
        ("CANARY/shop", "shop: Needs approval"),
        ("CANARY/CANARY-client", "Needs approval"),
        ("Codex/2027-01-02/CANARY", "a chat: Needs approval"),
    ]
    .into_iter()
    .enumerate()
    {
        let folder = home.path.join(folder);
        fs::create_dir_all(&folder).unwrap();
        let git = json!({"branch": "CANARY", "repository_url": "https://example.com/CANARY"});
        let mut rollout = Rollout::with(&home.codex, 0, json!({"cwd": folder, "git": git}));
        let title = json!({"id": rollout.id, "thread_name": "CANARY", "updated_at": ago(0)});
        write(home.codex.join("session_index.jsonl"), format!("{title}\n"));
        canaries(&mut rollout, |_| ());
        home.await_status("/sessions/0/id", rollout.id.clone());
        secrets.push(rollout.ask_approval(&home).id.clone());

        assert_eq!(webhook.await_count(index + 1)[index].json["body"], body);
        assert_eq!(ntfy.await_count(index + 1)[index].json["message"], body);
    }
    let noted = || fs::read_to_string(home.path.join("noted")).unwrap_or_default();
    let noted = eventually(noted, |noted| noted.lines().count() == 3);
    let public = format!("{noted}{:?}{:?}", ntfy.received(), webhook.received());
    assert!(
        secrets.iter().all(|secret| !public.contains(secret)),
        "{public}"
    );
}

#[test]
fn each_switch_hides_its_field_from_the_lines_the_hover_text_and_templates() {
    let home = Home::new();
    Rollout::new(&home, "shop")
        .respond()
        .limits(json!({"credits": {"has_credits": true, "balance": "12.5"}}))
        .edit("cart.rs");
    let display = json!({
        "details_template": "{activity} {project} {branch} {working} working",
        "state_template": "{model} {plan} {cost} {tokens} {context} {limits} {limit_5h} {credits}",
        "activity_small_image_keys": {"editing": "pencil"},
    });
    for (switch, texts) in [
        ("show_project_name", &["shop", "main"][..]),
        ("show_git_branch", &["main"]),
        ("show_model", &["Astra", "High", "Pro"]),
        ("show_tokens", &["21.2K"]),
        ("show_cost", &["$0.18"]),
        ("show_limits", &["88%", "66%"]),
        (
            "show_activity",
            &["Editing", "cart.rs", "pencil", "working"],
        ),
        ("show_activity_target", &["cart.rs"]),
        ("show_context", &["96%"]),
        ("show_systems", &["pencil"]),
        ("show_credits", &["12.5"]),
    ] {
        for shown in [true, false] {
            home.configure(json!({"display": display, "privacy": {switch: shown}}));
            let mut card = home.get("/card");
            card["started_at"].take();
            assert!(
                texts
                    .iter()
                    .all(|text| card.to_string().contains(text) == shown),
                "{switch} {shown}: {card}"
            );
        }
    }
}

#[test]
fn the_strictest_folder_rule_wins() {
    let home = Home::new();
    let git = json!({"repository_url": "https://me:secret@example.com/acme/shop.git"});
    fs::create_dir_all(home.path.join("clients/acme/shop")).unwrap();
    Rollout::with(
        &home.codex,
        0,
        json!({"cwd": home.path.join("clients/acme/shop"), "git": git}),
    )
    .edit("plans.md");
    let buttons = json!([{"label": "Code", "url": "{repository}"}, {"label": "Me", "url": "https://ada:secret@example.com/"}]);
    let with_rules = |rules: Value| {
        home.configure(json!({"privacy": {"projects": rules}, "discord": {"buttons": buttons}}));
        (card(&home), home.get("/card/buttons"))
    };
    let shown = json!([{"label": "Code", "url": "https://example.com/acme/shop"}, {"label": "Me", "url": "https://example.com/"}]);
    assert_eq!(
        with_rules(json!([{"path": "~/client", "mode": "hide"}])),
        (
            "Editing plans.md - shop (main) / GPT-6.3-Astra (High)".into(),
            shown
        )
    );
    let alias = json!({"path": "~/clients/acme/shop", "mode": "alias", "alias": "Work"});
    let private = json!({"path": "~/clients/*", "mode": "private"});
    assert_eq!(
        with_rules(json!([alias])),
        ("Editing - Work / GPT-6.3-Astra (High)".into(), json!([]))
    );
    assert_eq!(
        with_rules(json!([alias, private])),
        ("Using Codex / In a coding session".into(), json!([]))
    );
    assert_eq!(
        with_rules(json!([{"path": "~/clients/**", "mode": "hide"}, private, alias])).0,
        "Codex CLI / Codex VS Code Extension / Waiting for session"
    );
    assert_eq!(home.get("/sessions/0/project"), "shop");
}

#[cfg(unix)]
#[test]
fn a_rule_covers_symlinks_and_worktrees() {
    use std::os::unix::fs::symlink;

    let home =
        Home::with(json!({"privacy": {"projects": [{"path": "~/clients", "mode": "hide"}]}}));
    let at = |path| home.path.join(path);
    write(
        at("disk/clients/shop/.git/worktrees/fix/commondir"),
        "../..\n",
    );
    write(
        at("trees/fix/.git"),
        format!(
            "gitdir: {}",
            at("disk/clients/shop/.git/worktrees/fix").display()
        ),
    );
    write(at("elsewhere/file"), "");
    for (target, link) in [
        ("disk/clients", "clients"),
        ("disk/clients/shop", "shortcut"),
        ("elsewhere", "disk/clients/linked"),
    ] {
        symlink(at(target), at(link)).unwrap();
    }
    for folder in ["disk/clients/shop", "shortcut", "trees/fix", "elsewhere"] {
        Rollout::with(&home.codex, 0, json!({"cwd": at(folder)}));
    }
    let sessions = home.get("/sessions");
    assert_eq!(
        sessions
            .as_array()
            .unwrap()
            .iter()
            .map(|session| &session["exposure"])
            .collect::<Vec<_>>(),
        ["hidden"; 4]
    );
}

#[test]
fn anything_wrong_under_privacy_turns_privacy_mode_on_and_is_named() {
    let home = Home::new();
    Rollout::new(&home, "shop");
    for (config, named) in [
        (
            json!({"privacy": {"show_costs": false}}),
            "privacy.show_costs",
        ),
        (json!({"privacy": {"show_cost": "no"}}), "privacy.show_cost"),
        (json!({"privacy": {"enabled": null}}), "privacy.enabled"),
        (
            json!({"privacy": {"projects": [{"path": "/a", "mode": "hidden"}]}}),
            "privacy.projects.0.mode",
        ),
        (
            json!({"privacy": {"projects": [{"path": "clients", "mode": "hide"}]}}),
            "privacy.projects.0.path",
        ),
        (
            json!({"privacy": {"projects": [{"path": "/a", "mode": "alias"}]}}),
            "privacy.projects.0.alias",
        ),
        (
            json!({"privacy": {"projects": [{"path": "~/clients**", "mode": "hide"}]}}),
            "privacy.projects.0.path",
        ),
        (
            json!({"privacy": {"projects": [{"path": "~/{a,b}/**", "mode": "hide"}]}}),
            "privacy.projects.0.path",
        ),
        (
            json!({"display": {"show_project_name": false}}),
            "display.show_project_name",
        ),
        (json!({"privacy": true}), "privacy"),
        (json!({"Privacy": {"enabled": true}}), "Privacy"),
        (json!({"show_cost": false}), "show_cost"),
        (
            json!({"privacy": {"projects": [{"path": "~/$USER/a", "mode": "hide"}]}}),
            "privacy.projects.0.path",
        ),
        (json!({"privcy": {"enabled": true}}), "privcy"),
        (json!({"presenceEnabled": false}), "presenceEnabled"),
        (
            json!({"discord": {"presence_enabled": false}}),
            "discord.presence_enabled",
        ),
        (json!({"plugins": {"privacy": {}}}), "plugins.privacy"),
    ] {
        home.configure(config);
        assert_eq!(card(&home), "Using Codex / In a coding session", "{named}");
        assert!(
            home.get("/problems/0/message")
                .as_str()
                .unwrap()
                .contains(&format!("{named}:")),
            "{named}"
        );
    }
}

#[test]
fn hiding_more_goes_ahead_of_the_update_interval() {
    let home = Home::with(json!({"plugins": {"discord-cli": {"interval_seconds": 20}}}));
    let discord = Discord::new(&home);
    Rollout::new(&home, "shop");
    let _running = home.start(&[]);
    discord.await_details("Thinking - shop (main)");
    home.ok(&["config", "set", "privacy.show_project_name", "false"]);
    discord.await_details("Thinking - private project");
    home.ok(&["pause"]);
    discord.await_card(Value::is_null);
    let updates = discord.updates();
    assert!((updates[2].at - updates[0].at).as_secs() < 19);
    home.ok(&["resume"]);
    discord.await_details("Thinking - private project");
}

#[test]
fn a_discord_that_will_not_take_the_private_card_loses_the_connection() {
    let home = Home::new();
    let discord = Discord::new(&home);
    Rollout::new(&home, "shop");
    let _running = home.start(&[]);
    home.await_status("/discord/state", "shown");
    discord.behave(Behaviour::Rejecting);
    home.ok(&["config", "set", "privacy.enabled", "true"]);
    eventually(|| discord.connections(), |&open| open == 0);
}

#[test]
fn a_home_folder_is_not_published_by_its_users_name() {
    let home = Home::new();
    Rollout::with(
        &home.codex,
        0,
        json!({"cwd": "/home/ada-lovelace", "git": null}),
    );
    assert_eq!(home.get("/card/details"), "Thinking - home folder");
    Rollout::with(&home.codex, 0, json!({"cwd": home.path, "git": null})).run("make");
    assert_eq!(home.get("/card/details"), "Running make - home folder");
}

#[test]
fn a_hidden_model_is_not_named_by_its_limits() {
    let home = Home::with(json!({"privacy": {"show_model": false}}));
    Rollout::new(&home, "shop").limits(json!({"limit_id": "codex_x", "limit_name": "Spark"}));
    assert_eq!(home.get("/card/state"), "Model 5h 88% • Model 7d 66%");
}

#[test]
fn while_the_file_is_gone_its_rules_hold_and_publishing_can_still_be_paused() {
    let home = Home::with(json!({"privacy": {"projects": [{"path": "/code", "mode": "hide"}]}}));
    let discord = Discord::new(&home);
    Rollout::new(&home, "shop");
    let service = home.start(&["--service"]);
    fs::remove_file(home.config_path()).unwrap();
    assert!(home.run(&["resume"]).err.contains("empty or missing") && !home.config_path().exists());
    assert_eq!(home.get("/card/state"), "Waiting for session");
    assert!(home.run(&["pause"]).err.contains("was not saved"));
    assert_eq!(home.get("/paused"), true);

    home.configure(json!({"privacy": {"projects": [{"path": "/code", "mode": "hide"}]}}));
    let foreground = home.start(&[]);
    fs::remove_file(home.config_path()).unwrap();
    drop(foreground);
    eventually(
        || home.log(),
        |log| log.contains("not publishing until this is corrected"),
    );
    assert!(
        !format!("{:?}", discord.updates()).contains("shop")
            && home.get("/running/pid") != service.pid()
    );
}

#[test]
fn a_model_is_named_only_if_the_name_is_public() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    for (model, effort, shown) in [
        (
            "/Users/alice/models/qwen-coder.gguf",
            "high",
            "Custom model (High)",
        ),
        (
            "arn:aws:bedrock:us-east-1:123456789012:application-inference-profile/abc",
            "low",
            "Custom model (Low)",
        ),
        ("ft:gpt-5:initech:layoffs:1", "initech", "Custom model"),
        ("gpt-oss:initech", "", "Custom model"),
        ("philip-notes", "", "Custom model"),
        ("gpt-5.5-initech", "", "Custom model"),
        ("llama3:8b-diary", "", "Custom model"),
        ("gpt-9-zenith", "", "gpt-9-zenith"),
        ("initech/gpt-5.5-2026-04-23", "", "GPT-5.5"),
        ("qwen3-coder:30b", "", "qwen3-coder:30b"),
        ("gpt-7-nova", "xhigh", "gpt-7-nova (Extra High)"),
    ] {
        rollout.line("turn_context", json!({"model": model, "effort": effort}));
        assert_eq!(home.get("/card/state"), shown);
    }
    rollout.limits(json!({"limit_id": "x", "limit_name": "initech", "plan_type": "initech"}));
    assert_eq!(
        home.get("/card/state"),
        "gpt-7-nova (Extra High) • Model 5h 88% • Model 7d 66%"
    );
}

#[test]
fn a_folder_that_is_named_after_a_prompt_reads_a_chat() {
    for (cwd, shown) in [
        (
            "/Users/a/Documents/Codex/2027-01-04/how-do-i-tell-my-boss",
            "a chat",
        ),
        (
            r"D:\Moved\Codex\2027-01-04-how-do-i-tell-my-boss\outputs",
            "a chat",
        ),
        ("/code/shop/.claude/worktrees/tell-my-boss", "shop"),
        ("/Users/a/Documents/Codex/shop", "shop"),
        ("/code/notes/2027-01-04", "2027-01-04"),
    ] {
        let home = Home::new();
        Rollout::with(&home.codex, 0, json!({"cwd": cwd, "git": null}));
        assert_eq!(home.get("/card/details"), format!("Thinking - {shown}"));
    }
}

#[test]
fn a_file_that_breaks_or_is_empty_turns_privacy_mode_on_until_it_is_mended() {
    let home = Home::new();
    Rollout::new(&home, "shop");
    let running = home.start(&[]);
    write(
        home.config_path(),
        r#"{"privacy": {"projects": [{"path": "/code" "mode": "hide"}]}}"#,
    );
    home.await_status("/card/details", "Using Codex");
    home.configure(json!({}));
    home.await_status("/card/details", "Thinking - shop (main)");
    drop(running);
    write(home.config_path(), "");
    assert_eq!(home.get("/card/details"), "Using Codex");
    assert!(home.ok(&["resume"]).contains("privacy mode stays on"));
    assert_eq!(home.get("/card/details"), "Using Codex");
}
