use plugins_api::{AgentId, AgentPlugin, Context};
use serde_json::json;

use super::*;
use crate::engine::listing::{Listing, is_json_lines};

/// Of each log of a recording.
fn previews(agent: &'static str, recording: &str) -> Vec<String> {
    let plugin = AgentPlugin::find(&AgentId::new(agent)).unwrap();
    let mut reader = (plugin.create)(&Context::from_environment().unwrap());
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures");
    let logs = Listing::below(&fixtures.join(agent).join(recording), is_json_lines).files;
    let preview = |path: std::path::PathBuf| reader.preview(&path.into()).unwrap();
    logs.into_iter().map(preview).collect()
}

#[test]
fn each_agent_gives_its_pending_call_or_its_last_reply() {
    for (agent, recording, start) in [
        ("codex", "0.177.4", "Done."),
        ("claude", "running-bash", "Bash\n  command: "),
        ("claude", "finished-renamed", "Tools finished."),
        ("pi", "finished-renamed", "Tools finished."),
        ("pi", "aborted-and-retrying", "400 "),
        ("omp", "approval-prompt", "bash\n  "),
        (
            "gemini",
            "permission-and-question",
            "run_shell_command\n  command: touch built.txt",
        ),
        (
            "copilot",
            "permission-and-question",
            "edit\n  path: /home/dev/code/shop/notes.txt",
        ),
    ] {
        let all = previews(agent, recording);
        let is_found = all.iter().any(|preview| preview.starts_with(start));
        assert!(is_found, "{agent}/{recording}: {all:?}");
    }
}

#[test]
fn a_call_that_an_earlier_turn_left_without_a_result_is_not_pending() {
    let call = Passage::call(&json!("1"), &json!("Bash"), &json!({"command": "ls"}));
    let newest_first = [Some(Passage::Prompt), call, Passage::reply(&json!("Hello"))];
    assert_eq!(of(newest_first.into_iter().flatten()), "Hello");
}

#[test]
fn a_reply_stays_text_and_is_cut_with_a_mark() {
    let reply = format!("\u{1b}[2Ja\tb\r\n{}", "more\n".repeat(500));
    let preview = of([Passage::Reply(reply)].into_iter());
    assert!(preview.starts_with("\\u{1b}[2Ja    b\nmore\n") && preview.ends_with("more\n…"));
    assert_eq!(preview.lines().count(), MOST_SHOWN_LINES + 1);
}
