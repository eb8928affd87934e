//! `usage`, and the store behind it.

use std::fs;
use std::path::PathBuf;

use crate::support::*;

const ALL: [&str; 4] = ["--since", "2000-01-01", "--until", "2100-01-01"];

pub fn usage(home: &Home, by: &str) -> Value {
    home.json(&[&["usage", "--json", "--by", by], &ALL[..]].concat())
}

/// Other tests turn the agents off where they would see this machine's processes. `usage` looks at none.
pub fn home_with_all_agents() -> Home {
    Home::with(json!({"plugins": {"agents": {"enabled": true}}}))
}

fn total(home: &Home) -> u64 {
    usage(home, "day")["total"]["tokens"]["total"]
        .as_u64()
        .unwrap()
}

fn store(home: &Home) -> PathBuf {
    home.codex.join("discord-presence/usage.sqlite3")
}

/// Two sessions of today, of $0.176 and $0.53.
fn two_projects(home: &Home) -> [Rollout; 2] {
    let mut sessions = ["shop", "=SUM(1)"].map(|project| Rollout::new(home, project));
    sessions[0].respond();
    sessions[1].record("gpt-5.5", 100_000, 1000);
    sessions
}

#[test]
fn the_table_the_json_and_the_csv_agree() {
    let home = Home::new();
    two_projects(&home)[0].record("unheard-of", 1000, 0);
    let table = home.ok(&["usage", "--by", "project"]);
    let expected = "\
PROJECT  INPUT  OUTPUT  CACHED  TOKENS    COST
=SUM(1)   100K      1K      0%    101K   $0.53  ████████████████████████
shop       22K     200      0%   22.2K  ≥$0.18  ████████
Total     122K    1.2K      0%    123K  ≥$0.71
";
    assert!(table.starts_with(expected), "{table}");
    let csv = home.ok(&[
        "usage",
        "--by",
        "agent,project",
        "--csv",
        "--project",
        "=sum(1)",
        "--agent",
        "codex",
    ]);
    assert_eq!(
        csv.lines().nth(1),
        Some("codex,'=SUM(1),100000,0,0,1000,0,101000,0.53,false")
    );
    let json = usage(&home, "model");
    let unpriced = json!({"model": "unheard-of", "cost_usd": null, "cost_partial": true,
        "tokens": {"input": 1000, "cached_input": 0, "cache_write": 0, "output": 0, "reasoning": 0, "total": 1000}});
    assert_eq!(
        [&json["rows"][2], &json["zone"], &json["total"]["cost_usd"]],
        [&unpriced, &json!("UTC"), &json!(0.706)]
    );
    home.configure(json!({"pricing": {"aliases": {"unheard-of": "gpt-5.5"}}}));
    assert_eq!(usage(&home, "month")["total"]["cost_usd"], 0.711);
}

#[test]
fn a_period_has_both_ends_and_a_wrong_one_is_told_the_right_forms() {
    let home = Home::new();
    let period = |arguments: &[&str]| {
        let report = home.json(&[&["usage", "--json"], arguments].concat());
        ["since", "until"].map(|end| {
            report[end]
                .as_str()
                .unwrap()
                .parse::<jiff::civil::Date>()
                .unwrap()
        })
    };
    assert_eq!(
        period(&["--since", "2024-02", "--until", "2024-02"]).map(|day| day.to_string()),
        ["2024-02-01", "2024-02-29"]
    );
    assert_eq!(
        period(&["--since", "2025-W01", "--until", "2025-W01"]).map(|day| day.to_string()),
        ["2024-12-30", "2025-01-05"]
    );
    for (arguments, days) in [
        (&[][..], 30),
        (&["--since", "7d"], 7),
        (&["--since", "yesterday"], 2),
    ] {
        let [first, last] = period(arguments);
        assert_eq!((last - first).get_days() + 1, days);
    }
    for (arguments, said) in [
        (["--since", "01/02/2027"], "a month (2027-01)"),
        (["--until", "2027-02-30"], "a date (2027-01-04)"),
        (["--since", "2999-01"], "is after the last"),
        (["--by", "hour"], "day, week, month, agent"),
        (["--agent", "cursor"], "claude, codex"),
    ] {
        let output = home.run(&[&["usage"], &arguments[..]].concat());
        assert!(output.code == 1 && output.err.contains(said), "{output:?}");
    }
}

#[test]
fn a_later_run_reads_only_new_bytes_and_history_outlives_the_file() {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    rollout.record("gpt-5.5", 1111, 0).output(&"x".repeat(1000));
    assert_eq!(total(&home), 1111);
    // Changed in place: a run that read it again would count it anew.
    fs::write(
        &rollout.path,
        fs::read_to_string(&rollout.path)
            .unwrap()
            .replace("1111", "2222"),
    )
    .unwrap();
    rollout.record("gpt-5.5", 5, 0);
    assert_eq!(total(&home), 1116);
    fs::remove_file(&rollout.path).unwrap();
    assert_eq!(total(&home), 1116);
}

#[test]
fn files_that_exist_are_counted_anew_under_mended_rules() {
    let home = Home::new();
    let [kept, deleted] = two_projects(&home);
    assert_eq!(total(&home), 122_200);
    fs::remove_file(deleted.path).unwrap();
    fs::write(
        &kept.path,
        fs::read_to_string(&kept.path)
            .unwrap()
            .replace("21000", "11000"),
    )
    .unwrap();
    let older = "UPDATE logs SET rules = 0; UPDATE positions SET rules = 0, revision = 0";
    rusqlite::Connection::open(store(&home))
        .unwrap()
        .execute_batch(older)
        .unwrap();
    assert_eq!(total(&home), 112_200);
}

#[test]
fn what_cannot_be_read_is_named_and_makes_the_total_partial() {
    let home = Home::new();
    let [mut damaged, _] = two_projects(&home);
    std::io::Write::write_all(&mut damaged.file, b"{\"cut\n").unwrap();
    write(
        damaged
            .path
            .with_file_name("rollout-2027-01-01T00-00-00-a.jsonl.zst"),
        "not zstd",
    );
    for _ in 0..2 {
        let output = home.run(&["usage", "--json", "--by", "project"]);
        assert!(
            output.err.contains("skipped 1 damaged line") && output.err.contains("-a.jsonl.zst"),
            "{output:?}"
        );
        let report: Value = serde_json::from_str(&output.out).unwrap();
        let partial = [&report["rows"][0], &report["rows"][1], &report["total"]]
            .map(|own| &own["cost_partial"]);
        assert_eq!(partial, [false, true, true]);
    }
    assert!(
        !home
            .run(&["usage", "--csv", "--by", "project"])
            .out
            .contains("false")
    );
}

#[test]
fn a_claude_reply_is_billed_by_its_own_last_usage_whatever_its_content() {
    let reply = |id: &str, output: u64| {
        let lookalike =
            json!({"content": [], "stop_reason": null, "usage": {"output_tokens": 9000}});
        let message = json!({
            "id": id,
            "content": [{"type": "tool_use", "input": lookalike}],
            "stop_reason": "tool_use",
            "usage": {"cache_creation": {}, "output_tokens": output},
        });
        let at = "2027-01-01T00:00:00Z";
        json!({"parentUuid": null, "message": message, "type": "assistant", "timestamp": at})
            .to_string()
    };
    let cut_short = reply("cut", 7000)
        .split_once("{\"type")
        .unwrap()
        .0
        .to_owned();
    let lines = [
        reply("a", 1),
        reply("a", 20),
        reply("a", 20),
        reply("b", 20),
        cut_short + &reply("c", 300),
        reply("c", 300),
    ];
    let home = home_with_all_agents();
    write(
        home.path.join(".claude/projects/shop/one.jsonl"),
        lines.join("\n") + "\n",
    );

    let output = home.run(&[&["usage", "--json"], &ALL[..]].concat());

    let report: Value = serde_json::from_str(&output.out).unwrap();
    assert_eq!(report["total"]["tokens"]["total"], 340);
    assert!(output.err.contains("1 damaged line"), "{output:?}");
}

#[test]
fn a_copy_of_a_log_adds_nothing_even_if_its_responses_have_no_ids() {
    let home = Home::new();
    let recording = fixtures("codex/0.145.0/tools/sessions");
    let original = files_below(&recording).remove(0);
    let name = original.file_stem().unwrap().to_str().unwrap();
    let mut totals = Vec::new();
    for suffix in ["", " (copy)", ".sync-conflict-1"] {
        let copy = home.codex.join(format!("sessions/{name}{suffix}.jsonl"));
        write(copy, fs::read(&original).unwrap());
        totals.push(total(&home));
    }
    assert!(totals[0] > 0);
    assert_eq!(totals, [totals[0]; 3]);
}

#[test]
fn omp_sessions_in_a_chosen_folder_are_found_by_its_note() {
    let home = home_with_all_agents();
    let file = home.path.join("elsewhere/2027-01-01T00-00-00-000Z_a.jsonl");
    let message =
        json!({"role": "assistant", "model": "gpt-5.5", "usage": {"input": 70, "output": 7}});
    let line = json!({"type": "message", "id": "1", "timestamp": "2027-01-01T00:00:00Z", "message": message});
    write(&file, format!("{line}\n"));
    assert_eq!(total(&home), 0);

    write(
        home.path.join(".omp/agent/custom-session-files/a"),
        file.to_str().unwrap(),
    );

    assert_eq!(total(&home), 77);
}

#[test]
fn a_damaged_store_is_set_aside_and_a_newer_one_is_left_alone() {
    let home = Home::new();
    two_projects(&home);
    write(store(&home), "not a database".repeat(100));
    let output = home.run(&["usage"]);
    assert!(
        output.out.contains("≥$0.71") && output.err.contains("usage-damaged-"),
        "{output:?}"
    );
    assert!(home.run(&["doctor"]).out.contains("usage-damaged-"));
    let files = files_below(&home.codex.join("discord-presence"));
    assert!(
        files
            .iter()
            .any(|file| fs::read(file).unwrap().starts_with(b"not a database"))
    );
    rusqlite::Connection::open(store(&home))
        .unwrap()
        .pragma_update(None, "user_version", 99)
        .unwrap();
    let before = fs::read(store(&home)).unwrap();
    assert!(
        home.run(&["usage"]).err.contains("format 99") && fs::read(store(&home)).unwrap() == before
    );
}

#[test]
fn a_store_that_cannot_be_written_still_gives_whole_figures() {
    let home = Home::new();
    two_projects(&home);
    write(home.codex.join("discord-presence"), "");
    let output = home.run(&["usage"]);
    assert!(
        output.out.contains(" $0.71") && output.err.contains("not kept"),
        "{output:?}"
    );
}

#[test]
fn every_format_of_the_store_opens_whole() {
    let formats: Vec<_> = kit::files::list(&fixtures("usage")).collect();
    for format in &formats {
        let home = Home::new();
        write(
            store(&home),
            fs::read(format.join("usage.sqlite3")).unwrap(),
        );
        let report = usage(&home, "day,agent,project,model,session");
        let without_prices = |row: &Value| {
            let mut row = row.as_object().unwrap().clone();
            row.retain(|key, _| !key.starts_with("cost_"));
            Value::Object(row)
        };
        let rows: Value = report["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(without_prices)
            .collect();
        assert_eq!(rows, read_json(format.join("expected.json")));
        let store = rusqlite::Connection::open(store(&home)).unwrap();
        assert_eq!(
            store.pragma_query_value(None, "user_version", |row| row.get(0)),
            Ok(formats.len() as u32)
        );
    }
    assert!(!formats.is_empty());
}

#[test]
fn the_store_holds_no_text_of_a_session() {
    let home = Home::new();
    let header = json!({"cwd": "/a/Codex/2027-01-04/CANARY", "git": {"branch": "CANARY"}});
    let mut rollout = Rollout::with(&home.codex, 0, header);
    rollout
        .line(
            "event_msg",
            json!({"type": "user_message", "message": "CANARY"}),
        )
        .run("cat CANARY")
        .respond()
        .output("CANARY");
    assert_eq!(usage(&home, "project")["rows"][0]["project"], "a chat");
    assert!(!String::from_utf8_lossy(&fs::read(store(&home)).unwrap()).contains("CANARY"));
}

#[test]
fn a_running_instance_keeps_history_unless_told_not_to() {
    let homes = [true, false]
        .map(|keep| Home::with(json!({"usage": {"keep_history": keep, "first_count_seconds": 0}})));
    let sessions = homes.each_ref().map(two_projects);
    let running = homes.each_ref().map(|home| home.start(&[]));
    let count = |home| {
        let store = rusqlite::Connection::open_with_flags(
            store(home),
            rusqlite::OpenFlags::SQLITE_OPEN_READ_ONLY,
        )
        .ok()?;
        store
            .query_row("SELECT count(*) FROM responses", [], |row| {
                row.get::<_, u32>(0)
            })
            .ok()
    };
    eventually(|| count(&homes[0]), |rows| *rows == Some(2));
    // Under wine, a file that is open outlives its removal.
    drop(running);
    for session in sessions.into_iter().flatten() {
        fs::remove_file(&session.path).unwrap();
    }
    assert_eq!(homes.each_ref().map(total), [122_200, 0]);
}

#[test]
fn todays_total_is_on_the_card_only_if_named_and_without_hidden_projects() {
    let home = Home::new();
    for (project, input) in [("blog", 100_000), ("clients/initech", 200_000)] {
        write(home.path.join(project).join("file"), "");
        Rollout::with(&home.codex, 0, json!({"cwd": home.path.join(project)}))
            .record("gpt-5.5", input, 0);
    }
    assert!(home.get("/card/state").is_string() && !store(&home).exists());
    home.configure(json!({"display": {"state_template": "Today {today}"}}));
    assert_eq!(home.get("/card/state"), "Today $1.50");
    let _running = home.start(&[]);
    home.await_status("/card/state", "Today $1.50");
    home.ok(&["hide", "clients"]);
    assert_ne!(home.get("/card/state"), "Today $1.50");
    home.await_status("/card/state", "Today $0.50");
    assert_eq!(home.ok(&["status", "--format", "{today}"]), "$1.50\n");
}

/// Tokens and cost by `day model`.
#[cfg(target_os = "linux")]
fn by_day_and_model(
    rows: &Value,
    figures: impl Fn(&Value) -> ([u64; 3], Option<f64>),
) -> Vec<String> {
    let mut sums = std::collections::BTreeMap::<String, ([u64; 3], Option<f64>)>::new();
    for row in rows.as_array().unwrap() {
        let (tokens, cost) = figures(row);
        let sum = sums
            .entry(format!("{} {}", row["day"], row["model"]))
            .or_default();
        (0..3).for_each(|index| sum.0[index] += tokens[index]);
        sum.1 = sum.1.into_iter().chain(cost).reduce(|a, b| a + b);
    }
    sums.iter()
        .map(|(key, (tokens, cost))| format!("{key} {tokens:?} {:.4?}", cost.map(|usd| usd + 1e-7)))
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
fn every_recording_of_every_agent_gives_its_ledger() {
    for scenario in crate::agent_suite::scenarios() {
        let (home, expected) = recording::restore(&scenario);
        let number = |value: &Value, keys: &[&str]| {
            keys.iter()
                .map(|key| value[key].as_u64().unwrap_or(0))
                .sum::<u64>()
        };
        if expected["history"].is_array() {
            let ours = by_day_and_model(&usage(&home, "day,model")["rows"], |row| {
                (
                    ["input", "cached_input", "output"].map(|key| number(&row["tokens"], &[key])),
                    row["cost_usd"].as_f64(),
                )
            });
            let theirs = by_day_and_model(&expected["history"], |row| {
                let keys = [
                    &["input", "cacheRead", "cacheWrite5m", "cacheWrite1h"][..],
                    &["cacheRead"],
                    &["output"],
                ];
                (
                    keys.map(|keys| number(&row["usage"], keys)),
                    row["usage"]["costUSD"].as_f64(),
                )
            });
            assert_eq!(ours, theirs, "{}", scenario.display());
        }
        // The live rows are checked against the ledger elsewhere.
        let past = usage(&home, "session");
        for live in recording::rows(&home)
            .iter()
            .filter(|row| row["tokens"]["total"].as_u64() > Some(0))
        {
            let row = past["rows"]
                .as_array()
                .unwrap()
                .iter()
                .find(|row| row["session"] == live["id"]);
            // A folder that only a command line or a project's settings named cannot be found afterwards.
            if !scenario.to_str().unwrap().contains("session-dir") {
                assert_eq!(
                    row.map(|row| &row["tokens"]),
                    Some(&live["tokens"]),
                    "{}",
                    scenario.display()
                );
            }
        }
    }
}
