//! A clock that is set back, output that nobody reads, and other unkind surroundings.

use crate::support::*;

#[test]
fn a_session_that_goes_on_after_the_clock_is_set_back_keeps_the_card() {
    let home = Home::new();
    Rollout::with(&home.codex, 60, json!({"cwd": "/code/idle"})).finish();
    let mut busy = Rollout::with(&home.codex, -7200, json!({"cwd": "/code/busy"}));
    busy.age = 0;
    busy.start().run("make");
    assert_eq!(home.get("/card/details"), "Running make - busy (main)");
}

#[cfg(target_os = "linux")]
#[test]
fn an_instance_whose_log_is_full_ends_when_it_is_taken_over() {
    use std::io::Write;
    use std::os::fd::OwnedFd;

    let home = Home::new();
    let (_reader, mut log) = std::os::unix::net::UnixStream::pair().unwrap();
    log.set_nonblocking(true).unwrap();
    while log.write(&[b'x'; 1024]).is_ok() {}
    log.set_nonblocking(false).unwrap();
    let mut command = home.command(&["--headless"]);
    let mut first = Running(command.stdout(OwnedFd::from(log)).spawn().unwrap());
    home.await_instance(first.pid());
    let _second = home.start(&[]);
    assert_eq!(first.exit_code(), Some(0));
}

#[test]
fn json_holds_no_raw_character_that_steers_a_terminal() {
    let name = "a\u{9b}2j\u{202e}b";
    let home = Home::with(json!({"pricing": {"aliases": {name: "gpt-5.5"}}}));
    Rollout::new(&home, name);
    for command in [["status", "--json"], ["config", "show"]] {
        let output = home.ok(&command);
        assert!(!output.contains(['\u{9b}', '\u{202e}']), "{output}");
        let decoded: Value = serde_json::from_str(&output).unwrap();
        assert!(decoded.to_string().contains(name), "{output}");
    }
}

#[cfg(unix)]
#[test]
fn a_watch_ends_with_its_reader_though_nothing_changes() {
    use std::io::{BufRead, BufReader};

    let home = Home::new();
    let mut command = home.command(&["status", "--watch", "--format", "same"]);
    let mut watch = Running(
        command
            .stdout(std::process::Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let mut lines = BufReader::new(watch.0.stdout.take().unwrap()).lines();
    assert_eq!(lines.next().unwrap().unwrap(), "same");
    pause(0.2);
    assert!(watch.is_alive());
    drop(lines);
    assert_eq!(watch.exit_code(), Some(0));
}

#[cfg(unix)]
#[test]
fn what_root_saves_belongs_to_the_homes_owner() {
    use std::os::unix::fs::{MetadataExt, chown};

    const USER: u32 = 54_321;
    let home = Home::new();
    std::fs::remove_dir_all(&home.codex).unwrap();
    if chown(&home.path, Some(USER), None).is_err() {
        return eprintln!("skipped: only root can give a folder away");
    }
    for value in ["true", "false"] {
        home.ok(&["config", "set", "privacy.enabled", value]);
        let files = files_below(&home.codex);
        assert!(files.contains(&home.config_path()));
        for path in files.iter().flat_map(|file| file.ancestors().take(2)) {
            assert_eq!(path.metadata().unwrap().uid(), USER, "{path:?}");
        }
    }
}
