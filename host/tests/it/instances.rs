//! One publisher for each Codex home.

use crate::support::*;

#[test]
fn a_foreground_start_takes_over() {
    let home = Home::new();
    let discord = Discord::new(&home);
    let mut first = home.start(&[]);
    discord.await_card(Value::is_object);
    let _second = home.start(&["--headless"]);
    assert_eq!(first.exit_code(), Some(0));
    eventually(
        || (discord.handshakes(), discord.connections()),
        |&seen| seen == (2, 1),
    );
}

#[test]
fn ten_instances_started_at_once_leave_one_publisher() {
    let home = Home::new();
    let discord = Discord::new(&home);
    let mut all: Vec<_> = (0..10).map(|_| home.spawn(&[])).collect();
    let alive = eventually(
        || {
            all.iter_mut()
                .filter_map(|one| one.is_alive().then(|| one.pid()))
                .collect::<Vec<_>>()
        },
        |alive| alive.len() <= 1,
    );
    home.await_instance(alive[0]);
    home.await_status("/discord/state", "shown");
    eventually(|| discord.connections(), |&open| open == 1);
}

#[test]
fn the_service_yields_and_resumes() {
    let home = Home::new();
    let service = home.start(&["--headless", "--idle", "clear", "--service"]);
    drop(home.start(&[]));
    home.await_instance(service.pid());
    assert_eq!(home.get("/card"), Value::Null);
}

#[cfg(target_os = "linux")]
mod linux {
    use std::os::unix::fs::PermissionsExt;
    use std::process::Command;

    use rustix::process::Signal;

    use super::*;

    /// A process of this name that holds the lock and has left its note, as the original does.
    fn holder(home: &Home, name: &str, arguments: &[&str]) -> Running {
        let (program, lock) = (
            home.path.join(name),
            home.codex.join("codex-discord-presence.lock"),
        );
        assert!(
            Command::new("cp")
                .arg("/usr/bin/tail")
                .arg(&program)
                .status()
                .unwrap()
                .success()
        );
        write(home.path.join("codex"), "");
        let mut command = Command::new("flock");
        command
            .arg("--no-fork")
            .arg(&lock)
            .arg(&program)
            .args(["-qf", "/dev/null"])
            .args(arguments)
            .current_dir(&home.path);
        let running = Running(command.spawn().unwrap());
        eventually(
            || std::fs::read_link(format!("/proc/{}/exe", running.pid())).ok(),
            |running| running.as_ref() == Some(&program),
        );
        write(
            home.codex.join("codex-discord-presence.instance.json"),
            json!({"pid": running.pid(), "exe_path": program}).to_string(),
        );
        running
    }

    #[test]
    fn the_original_is_signalled() {
        let home = Home::new();
        let mut original = holder(&home, "codex-discord-rich-presence", &[]);
        assert_eq!(home.get("/running/pid"), original.pid());
        let _ours = home.start(&[]);
        assert_eq!(original.exit_code(), None);
    }

    #[test]
    fn a_stranger_or_an_original_that_wraps_codex_is_waited_for() {
        for (name, arguments) in [
            ("stranger", &[][..]),
            ("codex-discord-presence", &["codex"]),
        ] {
            let home = Home::new();
            let mut other = holder(&home, name, arguments);
            let ours = home.spawn(&[]);
            eventually(
                || home.log(),
                |log| log.contains("Waiting for another instance"),
            );
            assert!(other.is_alive());
            drop(other);
            home.await_instance(ours.pid());
        }
    }

    #[test]
    fn one_of_ours_that_is_frozen_is_killed() {
        let home = Home::new();
        let mut frozen = home.start(&[]);
        frozen.signal(Signal::STOP);
        let _second = home.start(&[]);
        assert_eq!(frozen.exit_code(), None);
    }

    #[test]
    fn our_files_and_socket_are_private() {
        let home = Home::new();
        Rollout::new(&home, "shop").respond();
        let before = files_below(&home.codex);
        let mut running = home.start(&[]);
        home.ok(&["hooks", "install"]);
        let socket = home
            .codex
            .join("discord-presence/control.sock")
            .metadata()
            .unwrap();
        running.signal(Signal::TERM);
        running.exit_code();
        let ours: Vec<_> = files_below(&home.codex)
            .into_iter()
            .filter(|path| !before.contains(path))
            .collect();
        assert!(
            ours.len() >= 6 && socket.permissions().mode() & 0o077 == 0,
            "{ours:?}"
        );
        for path in ours.iter().chain([&home.codex.join("discord-presence")]) {
            assert_eq!(
                path.metadata().unwrap().permissions().mode() & 0o077,
                0,
                "{path:?}"
            );
        }
    }

    #[test]
    fn a_home_too_deep_for_a_socket_still_has_one() {
        let mut home = Home::new();
        let config = std::fs::read(home.config_path()).unwrap();
        home.codex = home.path.join("deep/".repeat(30));
        home.variables
            .push(("CODEX_HOME", home.codex.to_str().unwrap().into()));
        write(home.config_path(), config);
        let _running = home.start(&[]);
        home.await_status("/discord/state", "unreachable");
    }

    #[test]
    fn only_a_launch_from_a_desktop_opens_a_terminal() {
        let mut home = Home::new();
        home.script(
            "x-terminal-emulator",
            "echo \"$CODEX_PRESENCE_TERMINAL_RELAUNCHED $*\" > ~/opened",
        );
        home.variables = vec![
            ("DISPLAY", ":99".into()),
            ("DESKTOP_STARTUP_ID", "1".into()),
        ];
        drop(home.start(&[]));
        assert!(!home.path.join("opened").exists());
        let mut detached = Command::new("setsid");
        detached
            .args(["--wait", BINARY])
            .env_clear()
            .envs(home.environment())
            .stdout(std::process::Stdio::null());
        assert_eq!(Running(detached.spawn().unwrap()).exit_code(), Some(0));
        eventually(
            || std::fs::read_to_string(home.path.join("opened")).ok(),
            |opened| *opened == Some(format!("1 -e {BINARY}\n")),
        );
    }

    #[test]
    fn the_service_is_a_systemd_user_unit() {
        let home = Home::new();
        home.script("systemctl", "echo \"$*\" >> ~/calls");
        assert_eq!(home.run(&["service", "status"]).code, 1);
        home.ok(&["service", "install"]);
        let unit = std::fs::read_to_string(
            home.path
                .join(".config/systemd/user/codex-discord-presence.service"),
        )
        .unwrap();
        assert!(
            unit.contains(&format!(
                "ExecStart=\"{BINARY}\" --headless --idle clear --service"
            )),
            "{unit}"
        );
        assert!(home.ok(&["service", "status"]).starts_with("Installed"));
        home.ok(&["service", "uninstall"]);
        let calls = std::fs::read_to_string(home.path.join("calls")).unwrap();
        assert!(
            calls.contains("--user enable codex-")
                && calls.contains("--user disable --now codex-")
                && home.run(&["service", "status"]).code == 1
        );
    }
}
