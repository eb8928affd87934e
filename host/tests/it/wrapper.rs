//! `codex-discord-presence codex …`.

use rustix::process::Signal;

use crate::support::*;

/// A Codex that notes each signal, and exits 9 on SIGTERM.
const PATIENT_CODEX: &str = r#"for s in INT HUP; do trap "echo $s >> ~/signals" $s; done; trap 'exit 9' TERM
echo $$ >> ~/started; while [ -d ~ ]; do sleep 0.05; done"#;

fn lines(home: &Home, name: &str) -> Vec<String> {
    std::fs::read_to_string(home.path.join(name))
        .unwrap_or_default()
        .lines()
        .map(String::from)
        .collect()
}

#[test]
fn arguments_input_and_the_exit_code_pass_through_and_nothing_is_added() {
    let home = Home::new();
    home.script("codex", r#"printf '[%s]' "$@"; cat; sleep 0.3; exit 7"#);
    for config in [
        "{broken",
        &home.config(json!({"privacy": {"typo": 1}})).to_string(),
    ] {
        write(home.config_path(), config);
        let output = finish(
            &mut home.command(&["codex", "--help", "--", "two\nlines", ""]),
            b"input",
        );
        assert_eq!(
            (output.code, &*output.out, &*output.err),
            (7, "[--help][--][two\nlines][]input", "")
        );
    }
    home.script("codex", "kill -KILL $$");
    assert_eq!(home.run(&["codex"]).code, 137);
}

#[test]
fn a_missing_codex_is_an_error() {
    let mut home = Home::new();
    home.variables
        .push(("PATH", home.path.join("bin").to_str().unwrap().into()));
    let output = home.run(&["codex"]);
    assert!(
        output.code == 1 && output.err.contains("`codex` is not on PATH"),
        "{output:?}"
    );
}

#[test]
fn signals_reach_codex_and_its_exit_clears_the_card() {
    // Under `&` or `nohup` these are ignored, which children inherit. A handler is not inherited.
    for signal in [Signal::HUP, Signal::INT] {
        signal_hook::flag::register_conditional_default(
            signal.as_raw(),
            std::sync::Arc::new(true.into()),
        )
        .unwrap();
    }
    let home = Home::new();
    let discord = Discord::new(&home);
    home.script("codex", PATIENT_CODEX);
    Rollout::new(&home, "shop");
    let mut wrapper = home.start(&["codex"]);
    discord.await_details("Thinking - shop (main)");
    eventually(|| lines(&home, "started"), |started| started.len() == 1);
    [Signal::HUP, Signal::INT]
        .into_iter()
        .for_each(|signal| wrapper.signal(signal));
    eventually(|| lines(&home, "signals"), |signals| signals.len() == 2);
    wrapper.signal(Signal::TERM);
    assert_eq!((wrapper.exit_code(), home.log()), (Some(9), String::new()));
    discord.await_card(Value::is_null);
}

#[test]
fn a_wrapper_survives_a_second_wrapper_and_a_takeover() {
    let home = Home::new();
    home.script("codex", PATIENT_CODEX);
    let mut first = home.start(&["codex"]);
    let mut second = home.spawn(&["codex"]);
    eventually(|| lines(&home, "started"), |started| started.len() == 2);
    assert_eq!(home.get("/running/pid"), first.pid());
    let foreground = home.start(&[]);
    pause(1.5);
    assert!(first.is_alive() && second.is_alive() && home.get("/running/pid") == foreground.pid());
    first.signal(Signal::TERM);
    assert_eq!(first.exit_code(), Some(9));
    drop(foreground);
    home.await_instance(second.pid());
    assert_eq!(lines(&home, "signals"), [""; 0]);
}

#[cfg(target_os = "linux")]
#[test]
fn a_suspended_wrapper_gives_up_presence_until_it_is_resumed() {
    use std::os::unix::process::CommandExt;

    let home = Home::new();
    let discord = Discord::new(&home);
    home.script("codex", PATIENT_CODEX);
    // In a group of its own, as a shell would start it.
    let mut wrapper = Running(home.command(&["codex"]).process_group(0).spawn().unwrap());
    discord.await_card(Value::is_object);
    wrapper.signal(Signal::TSTP);
    eventually(
        || std::fs::read_to_string(format!("/proc/{}/stat", wrapper.pid())).unwrap(),
        |stat| stat.contains(") T "),
    );
    assert_eq!(
        (
            home.get("/running"),
            discord.updates().pop().unwrap().activity
        ),
        (Value::Null, Value::Null)
    );
    wrapper.signal(Signal::CONT);
    home.await_instance(wrapper.pid());
    wrapper.signal(Signal::TERM);
    assert_eq!(wrapper.exit_code(), Some(9));
}
