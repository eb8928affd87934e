//! The two roots on other systems, with a stand-in `wsl.exe`, `cmd.exe` and mounts.

use crate::support::*;

fn with_wsl() -> Home {
    let mut home = Home::new();
    let program = home.script(
        "wsl.exe",
        "echo >> ~/starts; [ -e ~/hang ] && exec sleep 60; [ \"$*\" = '--list --quiet --running' ] && cat ~/running",
    );
    home.configure(
        json!({"plugins": {"wsl": {"enabled": true, "program": program, "share": home.path.join("share")}}}),
    );
    home.variables
        .push(("CODEX_PRESENCE_POLL_SECONDS", "1".into()));
    home
}

fn set_running(home: &Home, output: &str) {
    write(
        home.path.join("running"),
        output
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
}

/// The process that WSL runs for each running distribution.
#[cfg(target_os = "linux")]
fn start_distribution(home: &Home, output: &str) -> Running {
    set_running(home, output);
    let host = home.path.join("wslhost.exe");
    std::fs::remove_file(&host).ok();
    std::os::unix::fs::symlink("/bin/sleep", &host).unwrap();
    Running(std::process::Command::new(host).arg("600").spawn().unwrap())
}

fn starts(home: &Home) -> usize {
    std::fs::read(home.path.join("starts")).map_or(0, |lines| lines.len())
}

fn projects(status: &Value) -> Vec<&str> {
    status["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|session| session["project"].as_str().unwrap())
        .collect()
}

#[cfg(target_os = "linux")]
#[test]
fn only_running_distributions_are_visited_as_they_come_and_go() {
    let home = with_wsl();
    let session = |below: &str, cwd| {
        Rollout::with(
            &home.path.join("share").join(below).join(".codex"),
            0,
            json!({"cwd": cwd}),
        )
    };
    let mut ubuntu = session("Ubuntu-24.04/home/ada", "/home/ada/shop");
    session("Debian/root", "/srv/api");
    session("docker-desktop/root", "/utility");
    set_running(&home, "There are no running distributions.\r\n");
    let _running = home.start(&[]);
    assert_eq!(home.get("/sessions"), json!([]));
    let host = start_distribution(&home, "Ubuntu-24.04\r\ndocker-desktop\r\n");
    eventually(|| home.status(), |status| projects(status) == ["shop"]);
    let before = starts(&home);
    for command in ["make", "cmake", "ninja"] {
        ubuntu.output("").run(command);
        home.await_status("/card/details", format!("Running {command} - shop (main)"));
    }
    assert!(
        starts(&home) <= before + 1,
        "it is not started for each look"
    );
    drop(host);
    let _host = start_distribution(&home, "\u{feff}Debian\r\n");
    eventually(|| home.status(), |status| projects(status) == ["api"]);
}

#[test]
fn a_wsl_that_waits_a_minute_delays_nothing_and_is_not_started_again() {
    let home = with_wsl();
    write(home.path.join("hang"), "");
    let discord = Discord::new(&home);
    let mut rollout = Rollout::new(&home, "shop");
    let status = home.status();
    assert_eq!(
        (projects(&status), &status["problems"][0]["plugin"]),
        (vec!["shop"], &json!("wsl"))
    );
    let _running = home.start(&[]);
    discord.await_details("Thinking - shop (main)");
    home.await_status("/problems/0/plugin", "wsl");
    let before = starts(&home);
    rollout.run("make");
    discord.await_details("Running make - shop (main)");
    assert_eq!(starts(&home), before);
}

#[test]
fn a_session_in_a_distribution_has_ended_once_its_lock_file_is_gone() {
    let home = with_wsl();
    set_running(&home, "Debian\r\n");
    let rollout = Rollout::with(&home.path.join("share/Debian/root/.codex"), 0, json!({}));
    write(rollout.lock_path(), "");
    let _running = home.start(&[]);
    home.await_status("/sessions/0/liveness", "unknown");
    std::fs::remove_file(rollout.lock_path()).unwrap();
    home.await_status("/sessions/0/liveness", "ended");
}

#[cfg(target_os = "linux")]
#[test]
fn windows_names_its_own_profile_and_a_session_in_two_roots_appears_once() {
    let mut home = Home::with(json!({"plugins": {"windows": {"enabled": true}}}));
    home.variables = vec![("WSL_DISTRO_NAME", "Ubuntu".into()), ("USER", "ada".into())];
    set_running(&home, "C:\\Users\\Zoë L\r\n");
    home.script("cmd.exe", "cat ~/running");
    home.script(
        "wslpath",
        r#"echo "$HOME/c/$(printf %s "$2" | cut -c4- | tr '\\' /)""#,
    );
    let mut rollout = Rollout::with(
        &home.path.join("c/Users/Zoë L/.codex"),
        0,
        json!({"cwd": r"C:\Users\Zoë L\code\My App"}),
    );
    rollout.respond();
    assert_eq!(
        (projects(&home.status()), home.get("/sessions/0/liveness")),
        (vec!["My App"], json!("unknown"))
    );
    write(
        home.codex
            .join("sessions")
            .join(rollout.path.file_name().unwrap()),
        std::fs::read(&rollout.path).unwrap(),
    );
    assert_eq!(
        (
            projects(&home.status()),
            home.get("/sessions/0/tokens/total")
        ),
        (vec!["My App"], json!(21_200))
    );
}

#[cfg(target_os = "linux")]
#[test]
fn inside_wsl_discord_is_reached_through_the_windows_executable() {
    let mut home = Home::with(json!({"discord": {"socket": null}}));
    home.variables.push(("WSL_DISTRO_NAME", "Ubuntu".into()));
    assert!(
        home.run(&["doctor"])
            .out
            .contains("install the Windows build")
    );
    let discord = Discord::new(&home);
    home.script(
        "codex-discord-rich-presence.exe",
        &format!("exec {BINARY} \"$1\" {}", home.socket().display()),
    );
    Rollout::new(&home, "shop");
    let running = home.start(&[]);
    discord.await_details("Thinking - shop (main)");
    drop(running);
    eventually(|| discord.connections(), |&open| open == 0);
}
