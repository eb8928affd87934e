//! Registration and supervision.

use crate::support::*;

#[test]
fn the_binary_has_every_plugin() {
    let doctor: Value = serde_json::from_str(&Home::new().run(&["doctor", "--json"]).out).unwrap();
    let names: Vec<_> = doctor["plugins"]
        .as_array()
        .unwrap()
        .iter()
        .map(|plugin| plugin["name"].as_str().unwrap())
        .collect();
    let expected = "agents claude-requests daemon demo global-state hooks native ssh windows wsl \
        control dashboard discord-cli discord-desktop log metrics-json metrics-markdown notifications ntfy run webhook";
    assert_eq!(names.join(" "), expected);
}

#[test]
fn plugins_that_panic_or_hang_leave_the_others_running() {
    let home = Home::with(
        json!({"plugins": {"panicking-source": {}, "hanging-source": {}, "panicking-sink": {}, "hanging-sink": {}}}),
    )
    .extended();
    let (discord, mut rollout) = (Discord::new(&home), Rollout::new(&home, "shop"));
    let mut running = home.start(&[]);
    discord.await_details("Thinking - shop (main)");
    rollout.run("make");
    discord.await_details("Running make - shop (main)");
    let reported = [
        "panicking-source: panicked: on purpose",
        "panicking-sink: panicked: on purpose",
        "hanging-source: is stuck reading",
    ];
    eventually(
        || home.log(),
        |log| reported.iter().all(|problem| log.contains(problem)),
    );
    assert!(!home.log().contains("thread '"));
    let _successor = home.start(&[]);
    assert_eq!(running.exit_code(), Some(0));
}

#[test]
fn a_one_shot_command_gives_up_on_a_source_that_hangs() {
    let home = Home::with(json!({"plugins": {"hanging-source": {}}})).extended();
    Rollout::new(&home, "shop");
    let status = home.status();
    assert_eq!(
        [
            &status["card"]["details"],
            &status["problems"][0]["message"]
        ],
        ["Thinking - shop (main)", "did not answer in time"]
    );
}

#[test]
fn a_new_root_is_one_file_and_a_plugin_can_be_switched_off_while_running() {
    let home = Home::new().extended();
    Rollout::with(&home.path.join(".codex-work"), 0, json!({})).respond();
    let _running = home.start(&[]);
    home.await_status("/sessions/0/tokens/total", 21_200);
    home.ok(&["config", "set", "plugins.work.enabled", "false"]);
    assert_eq!(home.get("/sessions"), json!([]));
}

#[test]
fn the_config_is_read_again_after_a_panic_in_reading_it() {
    let home = Home::new().extended();
    let _running = home.start(&[]);
    home.configure(json!({"plugins": {"panicking-settings": {"panics": true}}}));
    eventually(
        || home.log(),
        |log| log.contains("config: changes are not being read: panicked: on purpose"),
    );
    home.configure(json!({"presence_enabled": false}));
    home.await_status("/paused", true);
}
