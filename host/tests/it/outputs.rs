//! `status` for people and bars, `doctor`, the metrics files and completions.

use crate::support::*;

#[test]
fn status_tells_people_everything_in_plain_text() {
    let home = Home::new();
    Rollout::new(&home, "sh\u{1b}[2Jop")
        .respond()
        .edit("cart.rs");
    let text = home.ok(&["status"]);
    for part in [
        "not running",
        "Watching ",
        "1 session: 1 working",
        "codex sh[2Jop (main): Editing cart.rs",
        "21.2K tokens: 21K new input, 0 cached, 200 output",
        "$0.18 estimated at API prices",
        "5h 88% left, resets",
        "codex (all models) · Updated: ",
        "Pro (as reported)",
    ] {
        assert!(
            text.contains(part) && !text.contains('\u{1b}'),
            "{part} in {text}"
        );
    }
}

#[test]
fn unknown_values_are_null() {
    let home = Home::new();
    Rollout::with(&home.codex, 0, json!({"git": null}));
    let status = home.status();
    let nulls = [
        "/running",
        "/limits",
        "/plan",
        "/sessions/0/branch",
        "/sessions/0/context",
        "/sessions/0/activity/target",
    ];
    assert!(
        nulls
            .iter()
            .all(|pointer| status.pointer(pointer) == Some(&Value::Null)),
        "{status:#}"
    );
}

#[test]
fn bars_get_one_line_with_values_escaped_for_them() {
    let home = Home::new();
    assert_eq!(
        home.ok(&["status", "--format", "{activity} - {project}"]),
        "\n"
    );
    Rollout::new(&home, "#[a]<b>&{cost}").respond();
    assert_eq!(
        home.ok(&[
            "status",
            "--format",
            "#[bold]{project} | {limit_7d}",
            "--escape",
            "tmux"
        ]),
        "#[bold]##[a]<b>&{cost} | 7d 66%\n"
    );
    let module = home.json(&["status", "--waybar"]);
    assert_eq!(
        [&module["text"], &module["class"]],
        ["Thinking - #[a]&lt;b&gt;&amp;{cost} • 5h 88%", "working"]
    );
    let tooltip = module["tooltip"].as_str().unwrap();
    assert!(tooltip.contains("\nThinking · codex in #[a]"), "{tooltip}");
    assert!(module["percentage"] == 66 && !tooltip.contains('<'));
    assert!(
        home.run(&["status", "--format", "{nope}"])
            .err
            .contains("expected one of activity")
    );
}

#[test]
fn bars_name_the_agent_of_each_limit_and_leave_out_counts_of_nothing() {
    let home = Home::new();
    Rollout::new(&home, "shop").respond().run("make");
    let template =
        "{attention} | {failed} failed | {claude_limits} | {codex_limits} | {all_limits}";
    assert_eq!(
        home.ok(&["status", "--format", template]),
        "Codex 5h 88% 7d 66% | Codex 5h 88% 7d 66%\n"
    );
}

#[test]
fn watching_goes_on_while_instances_come_and_go() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    let _watching = home.spawn(&[
        "status",
        "--watch",
        "--format",
        "bar: {activity} | {discord}",
    ]);
    let shows = |line: &str| {
        eventually(
            || home.log(),
            |log| log.lines().rfind(|line| line.starts_with("bar")) == Some(line),
        )
    };
    shows("bar: Thinking | not publishing");
    let running = home.start(&[]);
    rollout.run("make");
    shows("bar: Running make | not reachable");
    drop(running);
    rollout.finish();
    shows("bar: Done | not publishing");
}

#[test]
fn metrics_cover_every_session_seen() {
    let home = Home::new();
    let gone = Rollout::new(&home, "a").respond().path.clone();
    Rollout::new(&home, "b")
        .respond()
        .record("odd|<model>", 100, 0);
    let mut first = home.start(&[]);
    home.await_status("/sessions/1/project", "a");
    std::fs::remove_file(gone).unwrap();
    let path = home.codex.join("discord-presence-metrics.json");
    eventually(
        || path.exists().then(|| read_json(&path)),
        |metrics| {
            metrics
                .as_ref()
                .is_some_and(|metrics| metrics["active_sessions"] == 1)
        },
    );
    let _second = home.start(&[]);
    first.exit_code();
    let metrics = read_json(&path);
    assert_eq!(
        [
            &metrics["totals"]["total_tokens"],
            &metrics["totals"]["cost_usd"],
            &metrics["cost_breakdown"]["output_cost_usd"]
        ],
        [&json!(42_500), &json!(0.352), &json!(0.016)]
    );
    assert_eq!(
        [
            &metrics["totals"]["pricing_status"],
            &metrics["by_model"][0]["model_id"]
        ],
        ["partial", "gpt-6.3-astra"]
    );
    assert_eq!(
        [
            &metrics["by_model"][0]["session_count"],
            &metrics["by_model"][1]["cost_usd"]
        ],
        [&json!(2), &Value::Null]
    );
    let report = std::fs::read_to_string(path.with_extension("md")).unwrap();
    assert!(
        report.contains("| ≥$0.35 | 42100 |") && report.contains(r"| odd\|\<model\> | unknown |"),
        "{report}"
    );
}

#[cfg(unix)]
#[test]
fn doctor_passes_only_when_all_is_well() {
    let home = Home::new();
    let _discord = Discord::new(&home);
    home.script("codex", "");
    assert!(home.ok(&["doctor"]).contains("Activity Privacy"));
    std::fs::remove_dir(home.codex.join("sessions")).unwrap();
    write(home.codex.join("sessions"), "not a folder");
    let output = home.run(&["doctor", "--json"]);
    let checks = serde_json::from_str::<Value>(&output.out).unwrap()["checks"].take();
    let failed: Vec<_> = checks
        .as_array()
        .unwrap()
        .iter()
        .filter(|check| check["fix"].is_string())
        .map(|check| &check["plugin"])
        .collect();
    assert_eq!((output.code, failed), (1, vec![&json!("native")]));
}

#[test]
fn completions_know_the_commands_that_plugins_bring() {
    let script = Home::new().ok(&["completions", "bash"]);
    assert!(
        ["approvals", "audit", "hooks", "--waybar"]
            .iter()
            .all(|word| script.contains(word))
    );
}

#[test]
fn an_option_of_the_dashboard_is_refused_with_a_command() {
    let home = Home::new();
    for arguments in [
        &["--demo", "status"][..],
        &["--verbose", "--demo", "status"],
    ] {
        let output = home.run(arguments);
        assert!(output.err.contains("'--demo' cannot be used with 'status'"));
        assert_eq!(output.code, 1);
    }
}
