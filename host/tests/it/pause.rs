//! `pause` is true, whatever the state of the disk or of the instance.

use std::fs;

use rustix::process::Signal;

use crate::support::*;

fn publishing(home: &Home, arguments: &[&str]) -> (Discord, Running) {
    let discord = Discord::new(home);
    Rollout::new(home, "shop");
    let running = home.start(arguments);
    discord.await_details("Thinking - shop (main)");
    (discord, running)
}

#[test]
fn the_card_is_gone_by_the_time_that_pause_returns() {
    let home = Home::new();
    let (discord, _running) = publishing(&home, &[]);
    home.ok(&["pause"]);
    assert!(discord.updates().last().unwrap().activity.is_null());
}

#[test]
fn a_pause_that_cannot_be_saved_holds_across_takeovers_until_resumed() {
    let home = Home::new();
    // Nothing can be made in our folder, the control socket included, as on a read-only disk.
    write(home.codex.join("discord-presence"), "");
    let (discord, service) = publishing(&home, &["--service"]);
    let mut first = home.start(&[]);
    assert!(home.run(&["pause"]).err.contains("was not saved"));
    let updates = discord.updates().len();
    let second = home.start(&[]);
    assert_eq!(
        (first.exit_code(), home.get("/paused")),
        (Some(0), json!(true))
    );
    drop(second);
    home.await_instance(service.pid());
    assert_eq!(
        (home.get("/paused"), discord.updates().len()),
        (json!(true), updates)
    );
    home.ok(&["resume"]);
    discord.await_details("Thinking - shop (main)");
}

#[test]
fn a_stopped_instance_fails_the_pause_and_replays_no_resume() {
    let home = Home::new();
    let (discord, running) = publishing(&home, &[]);
    running.signal(Signal::STOP);
    home.ok(&["resume"]);
    let output = home.run(&["pause"]);
    assert!(
        output.code == 1 && output.err.contains("the card may still be up"),
        "{output:?}"
    );
    running.signal(Signal::CONT);
    discord.await_card(Value::is_null);
    pause(0.5);
    assert_eq!(
        [
            home.get("/paused"),
            home.json(&["config", "get", "presence_enabled"])
        ],
        [true, false]
    );
}

#[test]
fn a_rule_saved_while_the_instance_was_stopped_comes_before_any_card() {
    let home = Home::new();
    let (discord, running) = publishing(&home, &[]);
    // This card waits for the update interval, which passes during the stop.
    let mut rollout = Rollout::new(&home, "shop");
    home.await_status("/sessions/1/project", "shop");
    rollout.finish();
    running.signal(Signal::STOP);
    let updates = discord.updates().len();
    home.configure(json!({"privacy": {"projects": [{"path": "/code", "mode": "hide"}]}}));
    rollout.start().run("make");
    pause(4.5);
    running.signal(Signal::CONT);
    discord.await_card(|card| card["state"] == "Waiting for session");
    assert!(!format!("{:?}", &discord.updates()[updates..]).contains("shop"));
}

#[test]
fn a_pause_outlasts_the_mending_of_a_broken_file() {
    let home = Home::new();
    let (_discord, _running) = publishing(&home, &[]);
    fs::write(home.config_path(), "{").unwrap();
    assert!(home.run(&["pause"]).err.contains("was not saved"));
    home.configure(json!({"privacy": {"show_cost": false}}));
    assert_eq!(home.await_status("/private", false)["paused"], true);
}

#[test]
fn a_takeover_keeps_the_settings_of_a_file_that_was_lost() {
    let home = Home::new();
    let (_discord, _first) = publishing(&home, &[]);
    home.ok(&["pause"]);
    fs::remove_file(home.config_path()).unwrap();
    let _second = home.start(&[]);
    assert_eq!([home.get("/paused"), home.get("/private")], [true, true]);
}
