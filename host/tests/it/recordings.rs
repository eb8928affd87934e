//! Every recorded Codex home, through `status --json`.

use jiff::Timestamp;
use kit::files::list;

use crate::support::*;

#[test]
fn every_recording_gives_its_true_figures() {
    let scenarios: Vec<_> = list(&fixtures("codex"))
        .flat_map(|version| list(&version))
        .collect();
    assert_eq!(scenarios.len(), 32);
    for scenario in scenarios {
        let mut expected = read_json(scenario.join("expected.json"));
        let by = ago(1).duration_since(
            expected["last_timestamp"]
                .as_str()
                .unwrap()
                .parse::<Timestamp>()
                .unwrap(),
        );
        shift(&mut expected, by);
        let home = Home::new();
        for file in files_below(&scenario.join("sessions")) {
            write(
                home.codex.join(file.strip_prefix(&scenario).unwrap()),
                shift_lines(&std::fs::read_to_string(&file).unwrap(), by),
            );
        }
        // These sessions were made fast by config.toml, which their rollouts do not say.
        if expected["tier_recorded"] == false {
            write(home.codex.join("config.toml"), "service_tier = \"fast\"\n");
        }
        let name = scenario.display().to_string();
        check(&name, &expected, &home.status());
        let past = crate::usage::usage(&home, "session")["total"].take();
        let cost = expected
            .get("cost_usd_at_standard_rates")
            .unwrap_or(&expected["cost_usd"])
            .as_f64()
            .unwrap();
        assert_eq!(
            past["tokens"]["total"], expected["tokens"]["total"],
            "{name}"
        );
        assert!(
            (past["cost_usd"].as_f64().unwrap() - cost).abs() < 1e-6,
            "{name}: {past}"
        );
    }
}

fn check(name: &str, expected: &Value, status: &Value) {
    let sessions = status["sessions"].as_array().unwrap();
    for (theirs, ours) in [
        ("input", "input"),
        ("cached", "cached_input"),
        ("cache_write", "cache_write"),
        ("output", "output"),
        ("reasoning", "reasoning"),
        ("total", "total"),
    ] {
        assert_eq!(
            expected["tokens"][theirs],
            sessions
                .iter()
                .map(|session| session["tokens"][ours].as_u64().unwrap())
                .sum::<u64>(),
            "{name}: {ours}"
        );
    }
    let cost: f64 = sessions
        .iter()
        .map(|session| session["cost_usd"].as_f64().unwrap())
        .sum();
    let true_cost = expected
        .get("cost_usd_at_standard_rates")
        .unwrap_or(&expected["cost_usd"])
        .as_f64()
        .unwrap();
    assert!(
        (cost - true_cost).abs() < 1e-6,
        "{name}: {cost} is not {true_cost}"
    );
    assert_eq!(
        (&status["plan"]["id"], &status["limits"]["limit_id"]),
        (&expected["plan"], &expected["selected_limit_id"]),
        "{name}"
    );
    assert_eq!(status["problems"], json!([]), "{name}");
    if let Some(id) = expected["selected_limit_id"].as_str() {
        let window = |window: &Value| {
            let resets_at = Timestamp::from_second(window["resets_at"].as_i64().unwrap()).unwrap();
            json!({"minutes": window["window_minutes"], "left_percent": (100.0 - window["used_percent"].as_f64().unwrap()).round() as u8, "resets_at": resets_at})
        };
        assert_eq!(
            status["limits"]["windows"],
            expected["limits"][id]["windows"]
                .as_array()
                .unwrap()
                .iter()
                .map(window)
                .collect::<Value>(),
            "{name}"
        );
    }

    let threads = expected["threads"].as_array().unwrap();
    let roots: Vec<_> = threads
        .iter()
        .filter(|thread| thread["role"] != "subagent")
        .collect();
    assert_eq!(sessions.len(), roots.len(), "{name}");
    for thread in roots {
        let session = sessions
            .iter()
            .find(|session| session["id"] == thread["id"])
            .unwrap();
        for key in [
            "project",
            "branch",
            "model",
            "effort",
            "fast",
            "context",
            "pending_calls",
        ] {
            assert_eq!(session[key], thread[key], "{name}: {key}");
        }
        let program = thread["final_activity"]["command"]
            .as_str()
            .and_then(|command| command.split(' ').next());
        assert_eq!(
            session["activity"],
            json!({"kind": thread["final_activity"]["kind"], "target": program}),
            "{name}"
        );
        assert_eq!(
            session["subagents"],
            threads
                .iter()
                .filter(|child| child["role"] == "subagent" && child["parent"] == thread["id"])
                .filter(|child| child["final_activity"]["kind"] != "waiting")
                .count(),
            "{name}"
        );
        assert_eq!(
            session["surface"] == "desktop",
            thread["originator"]
                .as_str()
                .unwrap()
                .to_lowercase()
                .contains("desktop"),
            "{name}"
        );
    }
}
