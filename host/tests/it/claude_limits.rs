//! Claude Code's plan and limits, from its status line, `.claude.json` and transcripts.

use std::fs;
use std::process::Command;

use jiff::Timestamp;

use crate::support::recording::restore;
use crate::support::*;

/// A moment just after the recordings were made.
const RECORDED_AT: i64 = 1_799_077_640;
const SECRET: &str = "made-up-secret";

/// As if it had been recorded this many seconds ago.
fn recorded(name: &str, seconds_ago: i64) -> Value {
    let mut value = read_json(fixtures("claude-limits").join(name));
    let then = Timestamp::from_second(RECORDED_AT).unwrap();
    shift(&mut value, ago(seconds_ago).duration_since(then));
    value
}

fn home_with_claude() -> Home {
    let home = Home::new();
    fs::create_dir(home.path.join(".claude")).unwrap();
    home
}

fn status_line(home: &Home, input: &Value) -> String {
    let mut command = home.command(&["claude-status-line"]);
    let output = finish(&mut command, input.to_string().as_bytes());
    assert_eq!((output.code, &*output.err), (0, ""));
    output.out
}

fn used(mut input: Value, session: &str, percent: u8, api_milliseconds: u32) -> Value {
    input["session_id"] = session.into();
    input["rate_limits"]["five_hour"]["used_percentage"] = percent.into();
    input["cost"]["total_api_duration_ms"] = api_milliseconds.into();
    input
}

fn account(home: &Home, folder: &str) -> Value {
    let id = format!("claude:{}", home.path.join(folder).display());
    let accounts = home.get("/accounts");
    let mut accounts = accounts.as_array().unwrap().iter();
    let own = accounts.find(|account| account["id"] == id);
    own.cloned().unwrap_or_default()
}

fn left(account: &Value) -> Vec<u64> {
    let windows = account["limits"]["windows"]
        .as_array()
        .into_iter()
        .flatten();
    windows
        .map(|window| window["left_percent"].as_u64().unwrap())
        .collect()
}

#[test]
fn the_status_line_prints_the_limits_and_keeps_only_figures() {
    let home = home_with_claude();
    assert_eq!(
        status_line(&home, &recorded("status-start.json", 0)),
        "Opus 5.6\n"
    );
    assert_eq!(account(&home, ".claude"), Value::Null);

    let _running = home.start(&[]);
    let line = status_line(&home, &recorded("status-limits.json", 0));
    assert!(
        line.starts_with("Opus 5.6 | context 99% left | 5h 77% left until "),
        "{line}"
    );
    eventually(
        || left(&account(&home, ".claude")),
        |seen| seen == &[77, 43],
    );
    assert!(
        home.ok(&["status"])
            .contains("claude (from its status line) · Updated: ")
    );
    // These two are Codex's.
    assert!(home.get("/limits").is_null() && home.get("/plan").is_null());
    let kept = &files_below(&home.codex.join("discord-presence/claude-limits"))[0];
    let kept = fs::read_to_string(kept).unwrap();
    for private in ["Scripted title", "shop", "ebff6394"] {
        assert!(!kept.contains(private), "{kept}");
    }
}

#[test]
fn bad_input_is_named_and_never_quoted() {
    let home = home_with_claude();
    let wrong = json!({"rate_limits": SECRET});
    let line = status_line(&home, &wrong);
    assert!(line.contains("not what we expect") && !line.contains(SECRET));
    let huge = json!({"session_name": "x".repeat(9 << 20)});
    assert!(status_line(&home, &huge).contains("larger than 8 MiB"));
}

#[test]
fn figures_that_a_session_only_repeats_are_no_news() {
    let home = home_with_claude();
    let input = recorded("status-limits.json", 0);
    status_line(&home, &used(input.clone(), "idle", 20, 70));
    status_line(&home, &used(input.clone(), "busy", 30, 70));
    let before = account(&home, ".claude");
    assert_eq!(left(&before), [70, 43]);

    let transcript = home.path.join("old.jsonl");
    write(&transcript, "");
    set_modified(&transcript, ago(3600));
    let mut idle_since_before_install = used(input.clone(), "old", 5, 70);
    idle_since_before_install["transcript_path"] = json!(transcript);
    let mut after_a_reset = used(input.clone(), "idle", 20, 70);
    after_a_reset["rate_limits"]["five_hour"].take();
    for repeated in [
        used(input.clone(), "idle", 20, 70),
        used(input.clone(), "cleared", 20, 0),
        idle_since_before_install,
        after_a_reset,
        recorded("status-start.json", 0),
    ] {
        status_line(&home, &repeated);
        assert_eq!(account(&home, ".claude"), before, "{repeated}");
    }
    status_line(&home, &used(input, "idle", 35, 90));
    assert_eq!(left(&account(&home, ".claude")), [65, 43]);
}

#[test]
fn the_installed_line_reaches_our_folder_and_each_config_folder_is_an_account() {
    let mut home = home_with_claude();
    let work = home.path.join(".claude-work");
    fs::create_dir_all(work.join("sessions")).unwrap();
    let codex_home = home.path.join("Ada's codex");
    write(
        codex_home.join("discord-presence-config.json"),
        home.config(json!({})).to_string(),
    );
    home.variables
        .push(("CODEX_HOME", codex_home.to_str().unwrap().into()));
    home.ok(&["hooks", "install", "claude"]);
    let settings = read_json(home.path.join(".claude/settings.json"));
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", settings["statusLine"]["command"].as_str().unwrap()])
        .env_clear()
        .env("HOME", &home.path);
    finish(
        &mut shell,
        recorded("status-limits.json", 0).to_string().as_bytes(),
    );
    shell.env("CLAUDE_CONFIG_DIR", work.join(""));
    finish(
        &mut shell,
        recorded("status-extra-usage.json", 0)
            .to_string()
            .as_bytes(),
    );

    assert_eq!(left(&account(&home, ".claude")), [77, 43]);
    assert_eq!(left(&account(&home, ".claude-work")), [0, 43]);
}

#[test]
fn the_plan_and_the_last_usage_are_read_and_nothing_else() {
    let home = home_with_claude();
    home.configure(json!({"openai_plan": {"mode": "manual", "tier": "pro", "show_price": true}}));
    let mut config = json!({"projects": {"oauthAccount": {}, "long": SECRET.repeat(20_000)}});
    let recording = recorded("claude-json.json", 3600);
    for (key, value) in recording.as_object().unwrap() {
        config[key] = value.clone();
    }
    let path = home.path.join(".claude.json");
    for text in [config.to_string(), format!("{config:#}")] {
        write(&path, text);
        let account = account(&home, ".claude");
        assert_eq!(account["plan"]["id"], "claude_max_20x");
        assert_eq!(account["plan"]["label"], "Max 20x");
        assert_eq!(left(&account), [69, 42, 28]);
    }
    let said = home.ok(&["status"]);
    for part in [
        "Fable 7d 28% left",
        "extra usage $12.50 of $50.00",
        "claude (from /usage) · Updated: 1h ago",
    ] {
        assert!(said.contains(part), "{said}");
    }

    status_line(&home, &recorded("status-limits.json", 0));
    assert_eq!(left(&account(&home, ".claude")), [77, 43, 28]);
    let said = home.ok(&["status"]);
    assert!(
        said.contains("(from its status line; Fable 7d, extra usage are 1h older)"),
        "{said}"
    );

    config["oauthAccount"]["accountUuid"] = "another login".into();
    config["oauthAccount"]["organizationType"] = "claude_pro".into();
    write(&path, format!("{config:#}"));
    let changed = account(&home, ".claude");
    assert_eq!(changed["plan"]["label"], "Pro");
    assert_eq!(left(&changed), [77, 43]);

    write(&path, json!({"oauthAccount": SECRET}).to_string());
    for arguments in [&["--verbose", "status"][..], &["doctor"]] {
        assert!(!format!("{:?}", home.run(arguments)).contains(SECRET));
    }
}

#[test]
fn a_window_that_has_reset_is_not_shown() {
    let home = home_with_claude();
    let config = recorded("claude-json.json", 6 * 3600);
    write(home.path.join(".claude.json"), config.to_string());
    assert_eq!(left(&account(&home, ".claude")), [42, 28]);
}

#[test]
fn a_refused_request_uses_up_its_window_and_the_card_shows_the_sessions_own_account() {
    let (home, truth) = restore(&fixtures("claude/running-bash"));
    let providers = json!({"providers": ["codex", "claude"]});
    home.configure(json!({"discord": providers}));
    Rollout::with(&home.codex, 3000, json!({})).limits(json!({}));
    let config = recorded("claude-json.json", 600);
    write(home.path.join(".claude.json"), config.to_string());
    let state = || home.get("/card/state").as_str().unwrap().to_owned();
    assert!(state().ends_with("5h 69% • 7d 42%"), "{}", state());

    let transcript = truth["sessions"][0]["transcript"].as_str().unwrap();
    let transcript = home.path.join(transcript);
    let row = recorded("transcript-limit-row.jsonl", 0);
    write(
        &transcript,
        format!("{}{row}\n", fs::read_to_string(&transcript).unwrap()),
    );
    assert_eq!(left(&account(&home, ".claude")), [0, 42, 28]);
    assert!(
        home.ok(&["status"])
            .contains("from a refused request; 7d, ")
    );

    home.configure(json!({"discord": providers, "privacy": {"show_limits": false}}));
    assert!(!state().contains("5h") && !state().contains("extra"));
}
