//! What holds for every registered agent, on each of its recordings.

use std::path::PathBuf;

use kit::files::list;

use crate::support::recording::{restore, rows};
use crate::support::*;

/// Codex's recordings have no processes, and a test of their own.
pub fn scenarios() -> Vec<PathBuf> {
    let schema = Home::new().json(&["config", "schema"]);
    let agents = schema["properties"]["discord"]["properties"]["providers"]["items"]["enum"]
        .as_array()
        .unwrap();
    let mut all = Vec::new();
    for agent in agents
        .iter()
        .map(|agent| agent.as_str().unwrap())
        .filter(|agent| *agent != "codex")
    {
        let own: Vec<_> = list(&fixtures(agent))
            .filter(|path| path.is_dir())
            .collect();
        assert!(!own.is_empty(), "{agent} has no recordings");
        all.extend(own);
    }
    all
}

#[test]
fn every_recording_gives_its_sessions_and_usage() {
    for scenario in scenarios() {
        let (home, expected) = restore(&scenario);
        let (rows, name) = (rows(&home), scenario.display().to_string());
        let sessions = expected["sessions"].as_array().unwrap();
        assert_eq!(rows.len(), sessions.len(), "{name}: {rows:#?}");
        for truth in sessions {
            check(&name, truth, &rows);
        }
        let brief = |rows: &[Value]| -> Vec<_> {
            rows.iter()
                .map(|row| json!([row["id"], row["state"], row["sessionName"]]))
                .collect()
        };
        assert_eq!(
            brief(home.json(&["sessions", "--json-v3"]).as_array().unwrap()),
            brief(&rows),
            "{name}"
        );
        assert_eq!(home.get("/problems"), json!([]), "{name}");
        let older = home.json(&["sessions", "--json-v2"]);
        let is_codexbars =
            |row: &Value| ["codex", "claude", "pi"].contains(&row["provider"].as_str().unwrap());
        assert!(older.as_array().unwrap().iter().all(is_codexbars), "{name}");
    }
}

pub fn check(name: &str, truth: &Value, rows: &[Value]) {
    let is_provable = !truth["id"].is_null() && truth["provable"] != false;
    let id = if is_provable {
        truth["id"].clone()
    } else {
        format!("pid:{}", truth["pid"]).into()
    };
    let row = rows
        .iter()
        .find(|row| row["id"] == id && row["pid"] == truth["pid"]);
    let row = row.unwrap_or_else(|| panic!("{name}: no row {id} in {rows:#?}"));
    if is_provable {
        assert_eq!(
            [&row["sessionName"], &row["model"]],
            [&truth["name"], &truth["model"]],
            "{name}"
        );
        assert_eq!(row["context"]["used"], truth["contextTokens"], "{name}");
        check_state(name, truth, row);
        check_usage(name, truth, row);
    }
}

fn check_state(name: &str, truth: &Value, row: &Value) {
    let state = match row["activity"]["kind"].as_str().unwrap() {
        _ if row["needsYou"] == true => "waiting",
        "waiting" | "idle" => "idle",
        _ => "working",
    };
    let on_disk = truth
        .get("stateOnDisk")
        .unwrap_or(&truth["state"])
        .as_str()
        .unwrap();
    assert_eq!(
        state,
        if matches!(on_disk, "unknown" | "error") {
            "idle"
        } else {
            on_disk
        },
        "{name}"
    );
    let asks_permission = on_disk == "waiting" && truth["waitingFor"] == "permission prompt";
    assert_eq!(
        row["activity"]["kind"] == "approval",
        asks_permission,
        "{name}"
    );
    let tool = &truth["tool"];
    let sleeps = match tool.as_str() {
        Some(tool) => tool.eq_ignore_ascii_case("bash"),
        None => tool["command"]
            .as_str()
            .is_some_and(|command| command.starts_with("sleep")),
    };
    assert_eq!(row["activity"]["target"] == "sleep", sleeps, "{name}");
    // Only those at work count, and each recording of a working session with subagents has one at work.
    let has_subagent =
        on_disk == "working" && (truth["subagentUsage"].is_object() || truth["subagents"] == 1);
    assert_eq!(row["subagents"], u64::from(has_subagent), "{name}");
}

fn check_usage(name: &str, truth: &Value, row: &Value) {
    if !truth["usage"].is_object() {
        return;
    }
    // A fork counts only its own.
    let parts = [
        ("usage", 1.0),
        ("subagentUsage", 1.0),
        ("usageCopiedFromParent", -1.0),
    ];
    let sum = |key: &str| -> f64 {
        parts
            .iter()
            .map(|(part, sign)| sign * truth[part][key].as_f64().unwrap_or(0.0))
            .sum()
    };
    let tokens = ["input", "cached_input", "cache_write", "output"]
        .map(|key| row["tokens"][key].as_f64().unwrap_or(0.0));
    let written = sum("cacheWrite5m") + sum("cacheWrite1h");
    assert_eq!(
        tokens,
        [
            sum("input") + sum("cacheRead") + written,
            sum("cacheRead"),
            written,
            sum("output")
        ],
        "{name}"
    );
    if truth["usage"]["costUSD"].is_null() {
        assert!(
            row["costUsd"].is_null() || row["costPartial"] == true,
            "{name}: {row}"
        );
    } else {
        assert!(
            (row["costUsd"].as_f64().unwrap_or(0.0) - sum("costUSD")).abs() < 2e-6,
            "{name}: {row}"
        );
    }
}

/// The prompts, replies, commands and output in a recorded value.
fn private_texts(value: &Value, found: &mut Vec<String>) {
    for (key, inner) in value.as_object().into_iter().flatten() {
        let is_private = ["text", "content", "command", "output", "stdout"].contains(&key.as_str());
        found.extend(
            inner
                .as_str()
                .filter(|text| is_private && text.len() >= 12)
                .map(String::from),
        );
        private_texts(inner, found);
    }
    value
        .as_array()
        .into_iter()
        .flatten()
        .for_each(|inner| private_texts(inner, found));
}

#[test]
fn no_text_of_a_recording_is_in_any_output() {
    let mut checked = 0;
    for scenario in scenarios() {
        let (home, expected) = restore(&scenario);
        let agent = scenario
            .parent()
            .unwrap()
            .file_name()
            .unwrap()
            .to_str()
            .unwrap();
        home.configure(json!({"discord": {"providers": [agent]}}));
        let mut texts = Vec::new();
        private_texts(&expected, &mut texts);
        for file in files_below(&home.path)
            .iter()
            .filter(|file| file.extension().is_some_and(|own| own == "jsonl"))
        {
            let lines = std::fs::read_to_string(file).unwrap();
            lines
                .lines()
                .flat_map(serde_json::from_str)
                .for_each(|line: Value| private_texts(&line, &mut texts));
        }
        let mut status = home.status();
        // A title may be made from the prompt, and is for the user's own screen.
        status["sessions"]
            .as_array_mut()
            .unwrap()
            .iter_mut()
            .for_each(|session| _ = session["title"].take());
        let output = status.to_string()
            + &home.ok(&["sessions", "--json-v3", "--details", "--titles=false"]);
        for text in texts.iter().filter(|text| !text.starts_with('/')) {
            assert!(!output.contains(text), "{}: {text}", scenario.display());
            checked += 1;
        }
    }
    assert!(checked > 100);
}
