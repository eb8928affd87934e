//! What reaches Discord, and when.

use std::io::{BufRead, BufReader, Write};
use std::time::Duration;

use crate::support::*;

const CLI: &str = "1470480085453770854";
const DESKTOP: &str = "1478395304624652345";

#[test]
fn the_first_card_is_the_sessions_and_is_repeated_as_a_heartbeat() {
    let home = Home::new();
    let discord = Discord::new(&home);
    Rollout::new(&home, "shop").respond().edit("src/cart.rs");
    let _running = home.start(&[]);
    let updates = eventually(|| discord.updates(), |updates| updates.len() == 2);
    let mut card = updates[0].activity.clone();
    assert_eq!(
        (
            &updates[1].activity,
            &*updates[0].application,
            discord.handshakes()
        ),
        (&card, CLI, 1)
    );
    assert!(updates[1].at - updates[0].at > Duration::from_secs(29));
    assert!(card["timestamps"]["start"].take().is_u64());
    let expected = json!({
        "details": "Editing cart.rs - shop (main)",
        "state": "GPT-6.3-Astra (High) | Pro • $0.18 • 21.2K tok • Ctx 96% • 5h 88% • 7d 66%",
        "assets": {"large_image": "codex-logo", "large_text": "Codex", "small_image": "openai", "small_text": "Editing cart.rs"},
        "timestamps": {"start": null},
    });
    assert_eq!(card, expected);
    assert!(
        home.log()
            .contains("discord: Editing cart.rs - shop (main)")
            && !home.log().contains("ada")
    );
}

#[test]
fn a_storm_of_changes_stays_within_five_in_twenty_seconds_and_ends_on_the_last() {
    let home = Home::new();
    let (discord, mut rollout) = (Discord::new(&home), Rollout::new(&home, "shop"));
    let _running = home.start(&[]);
    for step in 0..110 {
        rollout.edit(&format!("{step}.rs")).output("").respond();
        pause(0.2);
    }
    rollout.run("git push");
    discord.await_details("Running git push - shop (main)");
    let updates = discord.updates();
    assert!(
        updates.len() > 5
            && updates
                .windows(6)
                .all(|six| six[5].at - six[0].at >= Duration::from_secs(20)),
        "{updates:#?}"
    );
    assert!(
        updates
            .iter()
            .all(|update| update.activity["timestamps"]["start"].is_u64()
                && update.activity["timestamps"] == updates[0].activity["timestamps"])
    );
}

#[test]
fn an_edit_of_a_millisecond_lasts_long_enough_to_be_seen() {
    let home = Home::new();
    let (discord, mut rollout) = (Discord::new(&home), Rollout::new(&home, "shop"));
    let _running = home.start(&[]);
    discord.await_details("Thinking - shop (main)");
    rollout.edit("cart.rs").output("done");
    discord.await_details("Editing cart.rs - shop (main)");
    discord.await_details("Thinking - shop (main)");
}

#[test]
fn discord_may_start_late_and_restart() {
    let home = Home::new();
    let _running = home.start(&[]);
    home.await_status("/discord/state", "unreachable");
    let doctor = home.run(&["doctor"]);
    assert!(
        doctor.code == 1 && doctor.out.contains("fix: start Discord"),
        "{doctor:?}"
    );
    for _ in 0..2 {
        let card = Discord::new(&home).await_details("Codex CLI / Codex VS Code Extension");
        assert_eq!(
            (&card["state"], &card["assets"]),
            (
                &json!("Waiting for session"),
                &json!({"large_image": "codex-logo", "large_text": "Codex"})
            )
        );
    }
}

#[test]
fn a_slow_discord_gets_the_last_change() {
    let home = Home::new();
    let (discord, mut rollout) = (
        Discord::at(&home.socket(), Behaviour::Slow),
        Rollout::new(&home, "shop"),
    );
    let _running = home.start(&[]);
    discord.await_details("Thinking - shop (main)");
    rollout.run("make").output("").run("cargo test");
    discord.await_details("Running cargo test - shop (main)");
    assert_eq!((discord.updates().len(), discord.handshakes()), (2, 1));
}

#[test]
fn every_kind_of_refusal_is_shown_and_recovered_from() {
    for (behaviour, state, reason) in [
        (Behaviour::Rejecting, "rejected", "no thanks"),
        (Behaviour::Closing, "unreachable", "4000"),
        (Behaviour::Deaf, "unreachable", "stopped answering"),
    ] {
        let home = Home::new();
        let (discord, mut rollout) = (
            Discord::at(&home.socket(), behaviour),
            Rollout::new(&home, "shop"),
        );
        let _running = home.start(&[]);
        assert!(
            home.await_status("/discord/state", state)["discord"]["reason"]
                .as_str()
                .unwrap()
                .contains(reason)
        );
        discord.behave(Behaviour::Sound);
        rollout.run("make");
        home.await_status("/discord/card/details", "Running make - shop (main)");
    }
}

#[test]
fn a_ready_that_is_held_back_is_waited_for_on_one_connection() {
    let home = Home::new();
    let discord = Discord::at(&home.socket(), Behaviour::Mute);
    let _running = home.start(&[]);
    pause(16.0);
    assert_eq!(
        (
            home.get("/discord/state"),
            discord.handshakes(),
            discord.updates().len()
        ),
        (json!("connecting"), 1, 0)
    );
}

#[cfg(unix)]
#[test]
fn exit_does_not_wait_for_discord() {
    for behaviour in [
        Behaviour::Sound,
        Behaviour::Slow,
        Behaviour::Mute,
        Behaviour::Deaf,
        Behaviour::Rejecting,
    ] {
        let home = Home::new();
        let discord = Discord::at(&home.socket(), behaviour);
        let mut running = home.start(&[]);
        eventually(|| discord.handshakes(), |&handshakes| handshakes == 1);
        pause(0.2);
        let began = std::time::Instant::now();
        running.signal(rustix::process::Signal::TERM);
        assert_eq!(running.exit_code(), Some(0));
        assert!(began.elapsed() < Duration::from_secs(1));
        assert!(
            behaviour != Behaviour::Sound || discord.updates().last().unwrap().activity.is_null()
        );
    }
}

#[cfg(unix)]
#[test]
fn a_stale_or_mute_socket_does_not_hide_a_live_one_in_a_sandbox() {
    let home = Home::with(json!({"discord": {"socket": null}}));
    drop(std::os::unix::net::UnixListener::bind(home.path.join("discord-ipc-0")).unwrap());
    let _mute = Discord::at(&home.path.join("discord-ipc-1"), Behaviour::Mute);
    let sandbox = home.path.join(".flatpak/dev.vencord.Vesktop/xdg-run");
    std::fs::create_dir_all(&sandbox).unwrap();
    let discord = Discord::at(&sandbox.join("discord-ipc-3"), Behaviour::Sound);
    home.script("codex", "");
    assert!(home.ok(&["doctor"]).contains("discord-ipc-3"));
    assert_eq!(discord.handshakes(), 0);
    let _running = home.start(&[]);
    discord.await_card(Value::is_object);
}

#[test]
fn the_desktop_app_has_its_own_application_and_keeps_the_idle_card() {
    let home = Home::new();
    let (discord, mut cli) = (Discord::new(&home), Rollout::new(&home, "cli"));
    let cli_path = cli.finish().path.clone();
    drop(cli);
    let _running = home.start(&[]);
    discord.await_details("Waiting for input - cli (main)");
    let desktop = Rollout::with(
        &home.codex,
        0,
        json!({"originator": "Codex Desktop", "source": "vscode"}),
    )
    .path;
    discord.await_card(Value::is_null);
    [cli_path, desktop]
        .iter()
        .for_each(|path| std::fs::remove_file(path).unwrap());
    discord.await_details("Codex App");
    let seen: Vec<_> = discord
        .updates()
        .into_iter()
        .map(|update| {
            (
                update.application,
                update.activity["assets"]["large_image"].clone(),
            )
        })
        .collect();
    let expected = [
        (CLI, json!("codex-logo")),
        (DESKTOP, json!("codex-app")),
        (CLI, Value::Null),
        (DESKTOP, json!("codex-app")),
    ];
    assert_eq!(
        (seen, discord.handshakes()),
        (
            expected.map(|(id, image)| (id.to_owned(), image)).to_vec(),
            2
        )
    );
}

#[test]
fn idle_clear_shows_nothing_until_there_is_a_session() {
    let home = Home::new();
    let discord = Discord::new(&home);
    let _running = home.start(&["--idle", "clear"]);
    assert_eq!((home.get("/card"), discord.handshakes()), (Value::Null, 0));
    let path = Rollout::new(&home, "shop").path;
    discord.await_details("Thinking - shop (main)");
    std::fs::remove_file(path).unwrap();
    discord.await_card(Value::is_null);
}

#[test]
fn any_text_is_made_to_fit() {
    let display = json!({"small_text": "x", "large_text": "é".repeat(200), "details_template": "x", "state_template": "{project} | {plan} • {cost} • {tokens}"});
    let home = Home::with(json!({"display": display, "privacy": {"show_activity": false}}));
    let discord = Discord::new(&home);
    Rollout::new(&home, &"😀".repeat(100)).respond();
    let _running = home.start(&[]);
    let card = discord.await_details("x\u{2800}");
    assert!(
        card["state"]
            .as_str()
            .unwrap()
            .ends_with("😀… | Pro • $0.18"),
        "{card}"
    );
}

#[test]
fn a_key_that_discord_drops_gives_way_to_the_small_image() {
    let home = Home::new();
    let discord = Discord::at(&home.socket(), Behaviour::Lacking("codex-logo"));
    Rollout::new(&home, "shop");
    let _running = home.start(&[]);
    discord.await_card(|card| {
        card["assets"] == json!({"large_image": "openai", "large_text": "Thinking"})
    });
}

#[test]
fn only_an_application_of_ones_own_has_its_keys_looked_up() {
    let server = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let mut home = Home::with(
        json!({"plugins": {"discord-cli": {"api_url": format!("http://{}", server.local_addr().unwrap())}}}),
    );
    let discord = Discord::new(&home);
    Rollout::new(&home, "shop");
    let usual = home.start(&[]);
    discord.await_card(Value::is_object);
    pause(0.5);
    drop(usual);

    home.variables
        .push(("CODEX_DISCORD_CLIENT_ID", " 42 ".into()));
    let _running = home.start(&[]);
    eventually(
        || discord.updates(),
        |updates| updates.last().unwrap().application == "42",
    );
    let (mut client, _) = server.accept().unwrap();
    let request: Vec<_> = BufReader::new(&client)
        .lines()
        .map(Result::unwrap)
        .take_while(|line| !line.is_empty())
        .collect();
    assert_eq!(request[0], "GET /oauth2/applications/42/assets HTTP/1.1");
    let body = r#"[{"id":"1","type":1,"name":"codex-logo"}]"#;
    write!(
        client,
        "HTTP/1.1 200 OK\r\nContent-Length: {}\r\n\r\n{body}",
        body.len()
    )
    .unwrap();
    discord.await_card(|card| {
        card["assets"] == json!({"large_image": "codex-logo", "large_text": "Codex"})
    });
}
