//! Replays what the real daemon sent through the observer.

use std::collections::HashMap;

use kit::files::list;
use kit::folder::Folders;
use plugins_api::{Kind, Standing};
use serde_json::Value;
use serde_json::value::to_raw_value;
use tokio::time::Instant;

use super::observer::{Call, Observer};
use super::protocol::{CALLS, RESUME};

fn recordings() -> Vec<(String, Vec<Value>)> {
    let read = |path: std::path::PathBuf| {
        let lines = std::fs::read_to_string(&path)
            .unwrap()
            .lines()
            .map(|line| serde_json::from_str(line).unwrap())
            .collect();
        (
            path.file_stem().unwrap().to_str().unwrap().to_owned(),
            lines,
        )
    };
    let mut all: Vec<_> =
        list(concat!(env!("CARGO_MANIFEST_DIR"), "/../fixtures/app-server").as_ref())
            .map(read)
            .collect();
    all.sort_by(|a, b| a.0.cmp(&b.0));
    all
}

/// Each thread's state, and each request with `!` if we can answer it.
fn state(observer: &Observer) -> String {
    let report = observer
        .threads
        .report(&Default::default(), &mut Folders::default());
    let thread = |progress: &plugins_api::Progress| {
        let kind = match progress.activity.kind {
            _ if progress.asking => "asks",
            Kind::Approval => "approval",
            Kind::Thinking => "works",
            _ => "idle",
        };
        format!(
            "{}{kind}",
            if progress.thread.is_some() {
                "child:"
            } else {
                ""
            }
        )
    };
    let threads = report
        .sessions
        .iter()
        .flat_map(|claim| &claim.progress)
        .map(thread);
    let requests = report.approvals.iter().map(|approval| {
        format!(
            "{}{}",
            approval.kind,
            if approval.read_only.is_none() {
                "!"
            } else {
                ""
            }
        )
    });
    Some(threads.chain(requests).collect::<Vec<_>>().join("+"))
        .filter(|state| !state.is_empty())
        .unwrap_or("none".into())
}

fn replay(name: &str, lines: &[Value]) -> String {
    let now = Instant::now();
    let (mut observer, mut calls, mut states) = (
        Observer::new(String::new(), now),
        HashMap::new(),
        Vec::new(),
    );
    for line in lines {
        let message = &line["msg"];
        match (line["dir"].as_str().unwrap(), message["method"].as_str()) {
            ("note", _) => observer = Observer::new(String::new(), now),
            ("send", Some(method)) => {
                let own = CALLS
                    .iter()
                    .find(|(own, ..)| *own == method && method != "initialize");
                calls.extend(own.map(|(method, ..)| {
                    (
                        message["id"].clone(),
                        Call::new(method, message["params"].clone()),
                    )
                }));
            }
            // What the recording answered by hand is what we would have sent.
            ("send", None)
                if !message["result"].is_null() && message["result"]["decision"] != "cancel" =>
            {
                let request = observer
                    .threads
                    .0
                    .values()
                    .flat_map(|thread| &thread.requests)
                    .find(|request| request.id == message["id"]);
                let ours = request
                    .filter(|request| request.shown.read_only.is_none())
                    .map(|request| [true, false].map(|approve| request.answer(approve)));
                assert!(ours.is_none_or(|ours| ours.contains(message)), "{name}");
            }
            ("recv", Some(_)) => observer.hear(&message.to_string(), now).unwrap(),
            ("recv", None) => {
                if let Some(call) = calls.remove(&message["id"]) {
                    // Some recordings join a thread that they know of already, where we would have listed it.
                    if let Some(id) = message["result"]["thread"]["id"].as_str() {
                        observer.threads.0.entry(id.into()).or_default();
                    }
                    let result = to_raw_value(&message["result"]).unwrap();
                    observer
                        .reply(
                            call,
                            serde_json::from_value(message["error"].clone())
                                .map_or(Ok(Some(&*result)), Err),
                            now,
                        )
                        .unwrap();
                }
            }
            _ => {}
        }
        while let Some(call) = observer.next_call(now).unwrap() {
            assert!(
                call.method != RESUME
                    || observer.threads.0[call.params["threadId"].as_str().unwrap()].is_active(),
                "{name}"
            );
        }
        let rows = observer
            .threads
            .report(&Default::default(), &mut Folders::default())
            .sessions
            .iter()
            .filter(|claim| claim.standing == Standing::Session)
            .count();
        assert!(rows <= 1, "{name}");
        states.push(state(&observer));
    }
    states.dedup();
    format!("{name}: {}\n", states.join(" "))
}

#[test]
fn every_recording_gives_the_right_states() {
    let states: String = recordings()
        .iter()
        .map(|(name, lines)| replay(name, lines))
        .collect();
    assert_eq!(states, include_str!("replayed.txt"), "\n{states}");
}

#[test]
fn the_verified_versions_are_those_recorded() {
    let lines = recordings().into_iter().flat_map(|(_, lines)| lines);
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
    assert_eq!(versions, super::VERIFIED_DAEMONS);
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
    for (_, lines) in recordings().iter().cycle().take(270) {
        let mut observer = Observer::new(String::new(), Instant::now());
        for mut message in lines
            .iter()
            .filter(|line| line["dir"] == "recv")
            .map(|line| line["msg"].clone())
        {
            mutate(&mut message, &mut dice);
            observer.hear(&message.to_string(), Instant::now()).ok();
            let approvals = observer
                .threads
                .report(&Default::default(), &mut Folders::default())
                .approvals;
            assert!(
                approvals
                    .iter()
                    .flat_map(|approval| &approval.details)
                    .all(|detail| !(detail.label.clone() + &detail.text).contains(char::is_control))
            );
        }
    }
}
