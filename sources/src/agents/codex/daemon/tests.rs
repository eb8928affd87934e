//! Replays what the real daemon sent through the observer.

use std::collections::HashMap;
use std::fs;
use std::path::Path;

use kit::files::list;
use kit::folder::Folders;
use plugins_api::{AccountId, Decision, Kind, Progress, Report, Standing};
use serde_json::Value;
use serde_json::value::to_raw_value;
use tokio::time::Instant;

use super::observer::{Call, Observer};
use super::protocol::{CALLS, RESUME, VERIFIED_DAEMONS};

struct Recording {
    name: String,
    lines: Vec<Value>,
}

fn recordings() -> Vec<Recording> {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/app-server");
    let mut all = Vec::new();
    for path in list(&folder) {
        let text = fs::read_to_string(&path).unwrap();
        all.push(Recording {
            name: path.file_stem().unwrap().to_str().unwrap().to_owned(),
            lines: text
                .lines()
                .map(|line| serde_json::from_str(line).unwrap())
                .collect(),
        });
    }
    all.sort_by(|a, b| a.name.cmp(&b.name));
    all
}

fn report(observer: &Observer) -> Report {
    observer
        .threads
        .report(&AccountId::default(), &mut Folders::default())
}

fn thread_state(progress: &Progress) -> String {
    let kind = match progress.activity.kind {
        _ if progress.asking => "asks",
        Kind::Approval => "approval",
        Kind::Thinking => "works",
        _ => "idle",
    };
    match progress.thread {
        Some(_) => format!("child:{kind}"),
        None => kind.into(),
    }
}

/// Each thread's state, and each request with `!` if we can answer it.
fn state(report: &Report) -> String {
    let threads = report.sessions.iter().flat_map(|claim| &claim.progress);
    let mut parts: Vec<String> = threads.map(thread_state).collect();
    for approval in &report.approvals {
        let mark = if approval.read_only.is_none() {
            "!"
        } else {
            ""
        };
        parts.push(format!("{}{mark}", approval.kind));
    }
    if parts.is_empty() {
        "none".into()
    } else {
        parts.join("+")
    }
}

/// What the recording answered by hand is what we would have sent.
fn check_answer(observer: &Observer, message: &Value, name: &str) {
    if message["result"].is_null() || message["result"]["decision"] == "cancel" {
        return;
    }
    let request = observer
        .threads
        .requests()
        .find(|request| request.id == message["id"]);
    if let Some(request) = request
        && request.description.read_only.is_none()
    {
        let ours = [Decision::Approve, Decision::Decline].map(|decision| request.answer(&decision));
        assert!(ours.contains(message), "{name}");
    }
}

fn replay_reply(observer: &mut Observer, call: Call, message: &Value, now: Instant) {
    // Some recordings join a thread that they know of already, where we would have listed it.
    if let Some(id) = message["result"]["thread"]["id"].as_str() {
        observer.threads.by_id.entry(id.into()).or_default();
    }
    let result = to_raw_value(&message["result"]).unwrap();
    match serde_json::from_value(message["error"].clone()) {
        Ok(refusal) => observer.on_refusal(call, refusal, now).unwrap(),
        Err(_) => observer.on_result(&call, Some(&result), now).unwrap(),
    }
}

fn replay(Recording { name, lines }: &Recording) -> String {
    let now = Instant::now();
    let mut observer = Observer::new(String::new(), now);
    let mut calls = HashMap::new();
    let mut states = Vec::new();
    for line in lines {
        let message = &line["msg"];
        match (line["dir"].as_str().unwrap(), message["method"].as_str()) {
            ("note", _) => observer = Observer::new(String::new(), now),
            ("send", Some(method)) if method != "initialize" => {
                if let Some(own) = CALLS.iter().find(|own| own.name == method) {
                    let call = Call::new(own.name, message["params"].clone());
                    calls.insert(message["id"].clone(), call);
                }
            }
            ("send", None) => check_answer(&observer, message, name),
            ("recv", Some(_)) => observer.on_message(&message.to_string(), now).unwrap(),
            ("recv", None) => {
                if let Some(call) = calls.remove(&message["id"]) {
                    replay_reply(&mut observer, call, message, now);
                }
            }
            _ => {}
        }
        while let Some(call) = observer.next_call(now).unwrap() {
            if call.method == RESUME {
                let id = call.params["threadId"].as_str().unwrap();
                assert!(observer.threads.by_id[id].is_active(), "{name}");
            }
        }
        let report = report(&observer);
        let standings = report.sessions.iter().map(|claim| claim.standing);
        let rows = standings
            .filter(|standing| *standing == Standing::Session)
            .count();
        assert!(rows <= 1, "{name}");
        states.push(state(&report));
    }
    states.dedup();
    format!("{name}: {}\n", states.join(" "))
}

#[test]
fn every_recording_gives_the_right_states() {
    let states: String = recordings().iter().map(replay).collect();
    assert_eq!(states, include_str!("replayed.txt"), "\n{states}");
}

#[test]
fn the_verified_versions_are_those_recorded() {
    let lines = recordings()
        .into_iter()
        .flat_map(|recording| recording.lines);
    let mut versions: Vec<_> = lines
        .filter_map(|line| {
            Some(
                line["msg"]["result"]["userAgent"]
                    .as_str()?
                    .split(['/', ' '])
                    .nth(1)?
                    .to_owned(),
            )
        })
        .collect();
    versions.dedup();
    assert_eq!(versions, VERIFIED_DAEMONS);
}

#[test]
fn a_message_with_any_part_replaced_causes_no_panic_and_shows_no_control_character() {
    fn mutate(value: &mut Value, dice: &mut fastrand::Rng) {
        let descend = dice.u8(..5) > 0;
        match value {
            Value::Object(map) if descend && !map.is_empty() => {
                mutate(dice.choice(map.values_mut()).unwrap(), dice)
            }
            Value::Array(items) if descend && !items.is_empty() => {
                mutate(dice.choice(items.iter_mut()).unwrap(), dice)
            }
            _ => {
                *value = dice
                    .choice(["null", "-1", "\"\\u001b[2J\"", "[[]]", "{\"\\u001b\":{}}"])
                    .unwrap()
                    .parse()
                    .unwrap()
            }
        }
    }
    let mut dice = fastrand::Rng::with_seed(10);
    for Recording { lines, .. } in recordings().iter().cycle().take(270) {
        let mut observer = Observer::new(String::new(), Instant::now());
        for mut message in lines
            .iter()
            .filter(|line| line["dir"] == "recv")
            .map(|line| line["msg"].clone())
        {
            mutate(&mut message, &mut dice);
            observer
                .on_message(&message.to_string(), Instant::now())
                .ok();
            let approvals = report(&observer).approvals;
            assert!(
                approvals
                    .iter()
                    .flat_map(|approval| &approval.details)
                    .all(|detail| !(detail.label.clone() + &detail.text).contains(char::is_control))
            );
        }
    }
}
