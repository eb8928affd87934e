//! What only Windows has.

use crate::support::*;

#[test]
fn the_wrapper_runs_a_batch_file_and_passes_its_exit_code() {
    let home = Home::new();
    write(home.path.join("bin/codex"), "#!/bin/sh\n");
    write(
        home.path.join("bin/codex.cmd"),
        "@echo got %1\r\n@exit /b 300\r\n",
    );
    let output = home.run(&["codex", "--help"]);
    assert_eq!(
        (output.code, output.out.trim(), &*output.err),
        (300, "got --help", "")
    );
}

#[test]
fn a_prompt_of_several_lines_goes_round_npms_batch_file() {
    let home = Home::new();
    write(home.path.join("bin/codex.cmd"), "@exit /b 5\r\n");
    write(
        home.path
            .join("bin/node_modules/@openai/codex/bin/codex.js"),
        "",
    );
    // Our own binary stands in for node, and names the script when it refuses it as a command.
    std::fs::copy(BINARY, home.path.join("bin/node.exe")).unwrap();
    let output = home.run(&["codex", "two\nlines"]);
    assert!(
        output
            .err
            .contains(r"node_modules\@openai\codex\bin\codex.js"),
        "{output:?}"
    );
}

#[test]
fn an_agent_is_found_by_its_process() {
    let home = Home::with(json!({"plugins": {"agents": {"enabled": true}}}));
    let claude = home.path.join("bin/claude.exe");
    std::fs::copy(BINARY, &claude).unwrap();
    let mut command = std::process::Command::new(claude);
    // The hook command waits for its input to end.
    let agent = Running(
        command
            .arg("hook")
            .envs(home.environment())
            .stdin(std::process::Stdio::piped())
            .spawn()
            .unwrap(),
    );
    let state = json!({"sessionId": "abc", "cwd": r"C:\code\shop", "startedAt": ago(0).as_millisecond(), "status": "busy"});
    write(
        home.path
            .join(format!(".claude/sessions/{}.json", agent.pid())),
        state.to_string(),
    );
    let own = || {
        home.json(&["sessions", "--json"])
            .as_array()
            .unwrap()
            .iter()
            .find(|row| row["id"] == "abc")
            .cloned()
    };
    let row = eventually(own, Option::is_some).unwrap();
    assert_eq!([&row["projectName"], &row["state"]], ["shop", "active"]);
    drop(agent);
    eventually(own, Option::is_none);
}

#[test]
#[ignore = "scripts/cross.sh runs the Linux binary against this"]
fn the_linux_binary_arrives_through_the_relay() {
    let discord = Discord::at(r"\\.\pipe\discord-ipc-0".as_ref(), Behaviour::Sound);
    println!("listening");
    discord.await_details("Codex CLI / Codex VS Code Extension");
    discord.await_card(Value::is_null);
}

#[test]
#[ignore = "it changes the user's registry, so only scripts/cross.sh runs it, under wine"]
fn the_service_is_a_logon_entry() {
    let mut home = Home::new();
    let moved = home.path.join("moved");
    write(
        moved.join("discord-presence-config.json"),
        home.config(json!({})).to_string(),
    );
    home.variables
        .push(("CODEX_HOME", moved.to_str().unwrap().into()));
    let folder = home.path.join("downloads");
    std::fs::create_dir(&folder).unwrap();
    assert_eq!(
        finish(
            home.command(&["service", "install"]).current_dir(&folder),
            b""
        )
        .code,
        0
    );
    eventually(
        || home.ok(&["service", "status"]),
        |status| status.contains("Presence is held"),
    );
    std::fs::remove_dir(folder).unwrap();
    assert!(home.run(&["doctor"]).out.contains("running; installed as"));

    // At the next logon it starts without the shell's variable.
    let pid = home.get("/running/pid").to_string();
    finish(
        std::process::Command::new("taskkill").args(["/F", "/PID", &pid]),
        b"",
    );
    eventually(
        || home.run(&["doctor"]).out,
        |rows| rows.contains("installed, but not running"),
    );
    let mut logon = home.command(&["--headless", "--idle", "clear", "--service"]);
    let service = Running(logon.env_remove("CODEX_HOME").spawn().unwrap());
    home.await_instance(service.pid());

    home.ok(&["uninstall"]);
    eventually(
        || home.run(&["service", "status"]),
        |status| status.code == 1 && status.out.contains("No instance"),
    );
}

#[test]
fn wsl_is_started_only_if_the_registry_lists_a_distribution() {
    let home = Home::new();
    let program = home.path.join("wsl.cmd");
    write(&program, "@echo ran> \"%~dp0started\"\r\n");
    home.configure(json!({"plugins": {"wsl": {"enabled": true, "program": program}}}));
    home.status();
    let has_distribution = windows_registry::CURRENT_USER
        .open(r"Software\Microsoft\Windows\CurrentVersion\Lxss")
        .is_ok_and(|key| key.keys().unwrap().next().is_some());
    assert!(has_distribution || !home.path.join("started").exists());
}

#[test]
fn hooks_get_time_for_a_cold_powershell_where_codex_allows_it() {
    let home = Home::new();
    home.ok(&["hooks", "install", "codex"]);
    let file = read_json(home.codex.join("hooks.json"));
    let timeout = |event: &str| file["hooks"][event][0]["hooks"][0]["timeout"].clone();
    assert_eq!(["Stop", "Interrupt", "SessionEnd"].map(timeout), [30, 3, 3]);
}
