//! Without file events, as on Windows and macOS.

use crate::support::*;

fn without_events(mut home: Home, poll_seconds: u32) -> Home {
    home.variables.extend([
        ("CODEX_PRESENCE_FILE_EVENTS", "0".into()),
        ("CODEX_PRESENCE_POLL_SECONDS", poll_seconds.to_string()),
    ]);
    home
}

/// Makes each change once the last one shows. The 10 s tick alone would not get through them in a test's patience.
#[track_caller]
fn each_shows(home: &Home, pointer: &str, mut change: impl FnMut(u64) -> Value) {
    const CHANGES: u64 = 6;
    let (mut shown, mut expected) = (0, change(0));
    let look = || {
        if home.get(pointer) == expected {
            shown += 1;
            expected = change(shown);
        }
        shown
    };
    eventually(look, |&shown| shown == CHANGES);
}

#[test]
fn a_silent_turn_among_many_newer_sessions_does_not_wait_for_the_poll_interval() {
    let home = without_events(Home::new(), 10);
    let mut working = Rollout::with(&home.codex, 60, json!({}));
    for _ in 0..10 {
        Rollout::new(&home, "idle").finish();
    }
    let _running = home.start(&[]);
    working.age = -1;
    each_shows(&home, "/sessions/0/tokens/total", |step| {
        working.record("gpt-5.5", 100, 0);
        json!(100 * (step + 1))
    });
}

#[test]
fn new_sessions_are_found_at_the_poll_interval() {
    let home = without_events(Home::new(), 1);
    let _running = home.start(&[]);
    each_shows(&home, "/sessions/0/project", |step| {
        let project = format!("shop{step}");
        Rollout::new(&home, &project);
        json!(project)
    });
}

#[cfg(target_os = "linux")]
#[test]
fn an_old_session_is_found_by_its_lock() {
    let home = without_events(Home::new(), 1);
    let mut old = Rollout::with(&home.codex, 90 * 86_400, json!({}));
    set_modified(&old.finish().path, ago(90 * 86_400));
    let _running = home.start(&[]);
    let _writer = old.hold_lock();
    home.await_status("/sessions/0/liveness", "live");
}

#[cfg(target_os = "linux")]
#[test]
fn another_agents_transcript_does_not_wait_for_the_poll_interval() {
    use std::io::Write;

    let (home, truth) = recording::restore(&fixtures("claude/running-bash"));
    let home = without_events(home, 10);
    let path = home
        .path
        .join(truth["sessions"][0]["transcript"].as_str().unwrap());
    let mut transcript = std::fs::File::options().append(true).open(path).unwrap();
    let _running = home.start(&[]);
    each_shows(&home, "/sessions/0/context/used", |step| {
        let usage = json!({"input_tokens": 7000 + step, "output_tokens": 1});
        let message = json!({"id": format!("m{step}"), "model": "claude-opus-5-6", "usage": usage});
        let line = json!({"type": "assistant", "message": message});
        writeln!(transcript, "{line}").unwrap();
        json!(7000 + step)
    });
}
