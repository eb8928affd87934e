//! The two roots on other systems, with a stand-in `wsl.exe`, `cmd.exe` and mounts.

use crate::support::*;

fn with_wsl() -> Home {
    let mut home = Home::new();
    let program = home.script(
        "wsl.exe",
        "[ -e ~/hang ] && exec sleep 30; [ \"$*\" = '--list --quiet --running' ] && cat ~/running",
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

fn projects(status: &Value) -> Vec<&str> {
    status["sessions"]
        .as_array()
        .unwrap()
        .iter()
        .map(|session| session["project"].as_str().unwrap())
        .collect()
}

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
    set_running(&home, "Ubuntu-24.04\r\ndocker-desktop\r\n");
    eventually(|| home.status(), |status| projects(status) == ["shop"]);
    ubuntu.run("make");
    home.await_status("/card/details", "Running make - shop (main)");
    set_running(&home, "\u{feff}Debian\r\n");
    eventually(|| home.status(), |status| projects(status) == ["api"]);
}

#[test]
fn a_wsl_that_hangs_stalls_only_its_own_source() {
    let home = with_wsl();
    write(home.path.join("hang"), "");
    let discord = Discord::new(&home);
    Rollout::new(&home, "shop");
    let _running = home.start(&[]);
    discord.await_details("Thinking - shop (main)");
    home.await_status("/problems/0/plugin", "wsl");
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
