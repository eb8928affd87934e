//! `doctor` on machines with few agents, and its report for strangers.

use std::fs;

use crate::support::*;

#[test]
fn a_machine_without_the_codex_command_is_healthy() {
    let home = Home::new();
    let _discord = Discord::new(&home);
    Rollout::with(&home.codex, 0, json!({"originator": "Codex Desktop"}));
    home.ok(&["doctor"]);

    fs::remove_dir_all(home.codex.join("sessions")).unwrap();
    home.ok(&["hooks", "install", "claude"]);
    assert!(home.ok(&["doctor"]).contains("no sessions yet"));
}

#[cfg(target_os = "linux")]
#[test]
fn a_service_that_is_installed_but_dead_is_a_problem() {
    let home = Home::new();
    let _discord = Discord::new(&home);
    home.script("systemctl", "");
    home.ok(&["service", "install"]);
    assert!(home.ok(&["doctor"]).contains("running; installed as"));

    home.script("systemctl", r#"[ "$2" != is-active ] || exit 3"#);
    let doctor = home.run(&["doctor"]);
    assert!(
        doctor.code == 1 && doctor.out.contains("installed, but not running"),
        "{doctor:?}"
    );
}

/// Each of `shown` must be in the rows for the user, and no canary in those for strangers.
#[track_caller]
fn check_report(home: &Home, shown: &[&str]) -> Value {
    let rows = home.run(&["doctor"]).out;
    for name in shown {
        assert!(rows.contains(name), "{name} is not in {rows}");
    }
    let report = home.run(&["doctor", "--json"]).out;
    let user = home.path.file_name().unwrap().to_str().unwrap();
    assert!(
        !report.contains("CANARY") && !report.contains(user),
        "{report}"
    );
    serde_json::from_str(&report).unwrap()
}

#[test]
fn the_json_report_has_no_private_name() {
    let mut home = Home::with(json!({
        "privacy": {"projects": [{"path": "/srv/big CANARY-rule", "mode": "hide"}]},
        "remote": {"hosts": [{"host": "CANARY-login@CANARY-host"}]},
        "CANARY-key": true,
    }));
    home.script("ssh", "echo 'no route to CANARY-address' >&2; exit 255");
    let claude = home.path.join("my CANARY-client");
    write(claude.join("settings.json"), "{");
    home.variables
        .push(("CLAUDE_CONFIG_DIR", claude.to_str().unwrap().into()));

    let report = check_report(
        &home,
        &[
            "CANARY-rule",
            "CANARY-host",
            "CANARY-address",
            "CANARY-key",
            "CANARY-client",
        ],
    );

    assert_eq!(report["version"], env!("CARGO_PKG_VERSION"));
    assert_eq!(report["system"]["os"], std::env::consts::OS);
    assert_eq!(report["healthy"], false);
    assert!(report.to_string().contains("~/.codex/sessions"), "{report}");
}

#[test]
fn the_json_report_does_not_quote_a_broken_config() {
    for config in [
        r#"{"privacy": {"projects": [{"path": "/srv", "mode": "CANARY"}]}}"#,
        r#"{"privacy": {"CANARY": "hide"}}"#,
        r#"{"remote": {"hosts": "CANARY"}}"#,
        r#"{"CANARY": 1, "CANARY": 2}"#,
    ] {
        let home = Home::new();
        let mut usual = home.config(json!({})).to_string();
        usual.replace_range(..1, ",");
        write(
            home.config_path(),
            config[..config.len() - 1].to_owned() + &usual,
        );
        check_report(&home, &["CANARY"]);
    }
}
