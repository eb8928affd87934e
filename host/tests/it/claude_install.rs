//! `hooks install|uninstall|status claude`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::PathBuf;
use std::process::Command;

use crate::support::*;

const INSTALL: &[&str] = &["hooks", "install", "claude"];
const UNINSTALL: &[&str] = &["hooks", "uninstall", "claude"];
const STATUS: &[&str] = &["hooks", "status", "claude"];
const THEIRS: &str = r#"{
    "env": {"ANTHROPIC_API_KEY": "made-up-secret"},
    "statusLine": {"type": "command", "command": "tr a-z A-Z; echo 'caf\u00e9 \/' # mine", "padding": 2},
    "hooks": {"PermissionRequest": [{"matcher": "Bash", "hooks": [{"type": "command", "command": "mine"}]}]}
}
"#;

fn settings(home: &Home) -> PathBuf {
    home.path.join(".claude/settings.json")
}

/// As Claude Code runs a command, with none of our variables.
fn shell(home: &Home, command: &Value, input: &str) -> Output {
    let mut shell = Command::new("/bin/sh");
    shell
        .args(["-c", command.as_str().unwrap()])
        .env_clear()
        .env("HOME", &home.path)
        .env("PATH", "/usr/bin:/bin");
    finish(&mut shell, input.as_bytes())
}

/// Runs a copy of the program, in a folder whose name needs quoting.
fn use_copy(home: &mut Home) {
    let folder = home.path.join(r#"Ada's "new" $tools\é"#);
    fs::create_dir(&folder).unwrap();
    home.binary = folder.join("codex-discord-presence");
    let copied = finish(Command::new("cp").arg(BINARY).arg(&home.binary), b"");
    assert_eq!(copied.code, 0);
}

#[test]
fn uninstall_gives_back_the_very_bytes_and_no_copy_is_kept() {
    let marked = format!("\u{feff}{THEIRS}");
    let originals: [Vec<u8>; 9] = [
        THEIRS.into(),
        THEIRS.replace('\n', "\r\n").into(),
        THEIRS.replace(['\n', ' '], "").into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.into(),
        "".into(),
        "{ }".into(),
        r#"{"hooks": {"PermissionRequest": []}}"#.into(),
        r#"{"hooks": null, "statusLine": null}"#.into(),
    ];
    for original in originals {
        let home = Home::new();
        write(settings(&home), &original);
        home.ok(INSTALL);
        assert!(home.ok(STATUS).starts_with("ok"));
        assert!(home.ok(INSTALL).contains("already"));
        let undo = &files_below(&home.codex.join("discord-presence/claude-undo"))[0];
        let pieces = read_json(undo)["pieces"].take();
        let removed = pieces.as_array().unwrap().iter();
        let kept_bytes: usize = removed
            .filter_map(|piece| piece["removed"].as_array().map(Vec::len))
            .sum();
        assert!(kept_bytes < 20, "{pieces}");
        home.ok(UNINSTALL);
        assert_eq!(fs::read(settings(&home)).unwrap(), original);
        assert!(home.ok(UNINSTALL).contains("not installed"));
    }
}

#[test]
fn a_file_that_we_made_goes_unless_it_was_edited() {
    let mut home = Home::new();
    let folder = home.path.join("work");
    home.variables
        .push(("CLAUDE_CONFIG_DIR", folder.to_str().unwrap().into()));
    let path = folder.join("settings.json");
    assert!(home.ok(INSTALL).contains("now has a status line"));
    let mut installed = read_json(&path);
    let group = &installed["hooks"]["PermissionRequest"][0];
    let command = &group["hooks"][0]["command"];
    assert!(command.as_str().unwrap().contains(" claude-permission"));
    assert_eq!(
        *group,
        json!({"hooks": [{"type": "command", "command": command, "timeout": 86400}]})
    );
    home.ok(UNINSTALL);
    assert!(!path.exists() && !settings(&home).exists());

    home.ok(INSTALL);
    installed["model"] = "opus".into();
    write(&path, installed.to_string());
    home.ok(UNINSTALL);
    assert_eq!(read_json(&path), json!({"model": "opus"}));
}

#[test]
fn the_users_line_works_as_before_even_once_the_program_is_gone() {
    let mut home = Home::new();
    use_copy(&mut home);
    write(settings(&home), THEIRS);
    let line = |home: &Home| {
        let command = &read_json(settings(home))["statusLine"]["command"];
        let output = shell(home, command, "{\"a\": \"%s \\\\n\"}\n");
        (output.code, output.out, output.err)
    };
    let before = line(&home);
    home.ok(INSTALL);
    assert_eq!(line(&home), before);
    assert!(home.ok(STATUS).starts_with("ok"));

    fs::remove_file(std::mem::replace(&mut home.binary, BINARY.into())).unwrap();
    assert_eq!(line(&home), before);
    let installed = read_json(settings(&home));
    let hook = &installed["hooks"]["PermissionRequest"][1]["hooks"][0]["command"];
    let output = shell(&home, hook, "");
    assert_eq!((output.code, &*output.out, &*output.err), (0, "", ""));
    let said = home.run(STATUS);
    assert!(
        said.code == 1 && said.out.contains("which is gone"),
        "{said:?}"
    );
    if cfg!(target_os = "linux") {
        assert!(home.run(&["doctor"]).out.contains("which is gone"));
    }

    home.ok(INSTALL);
    assert!(home.ok(STATUS).starts_with("ok"));
    home.ok(UNINSTALL);
    assert_eq!(fs::read_to_string(settings(&home)).unwrap(), THEIRS);
}

#[test]
fn a_link_its_permissions_and_later_edits_stay() {
    let home = Home::new();
    let target = home.path.join("dotfiles/claude.json");
    write(&target, THEIRS);
    fs::create_dir(home.path.join(".claude")).unwrap();
    symlink(&target, settings(&home)).unwrap();
    let set_mode = |mode| fs::set_permissions(&target, fs::Permissions::from_mode(mode)).unwrap();
    set_mode(0o444);
    assert!(home.run(INSTALL).err.contains("read-only"));
    set_mode(0o640);
    home.ok(INSTALL);
    let edit = |text: &str| text.replace("\"padding\": 2", "\"padding\": 3");
    write(&target, edit(&fs::read_to_string(&target).unwrap()));
    home.ok(UNINSTALL);

    let expected: Value = serde_json::from_str(&edit(THEIRS)).unwrap();
    assert_eq!(read_json(&target), expected);
    assert!(settings(&home).is_symlink());
    assert_eq!(
        target.metadata().unwrap().permissions().mode() & 0o777,
        0o640
    );
}

#[test]
fn settings_that_claude_would_ignore_are_refused_and_left_alone() {
    let home = Home::new();
    for text in [
        "// mine\n{}",
        r#"{"model": "opus",}"#,
        r#"{"hooks": "#,
        r#"{"hooks": []}"#,
        "[]",
    ] {
        write(settings(&home), text);
        let refused = home.run(INSTALL);
        assert!(
            refused.code == 1 && refused.err.contains("settings.json"),
            "{refused:?}"
        );
        assert_eq!(fs::read_to_string(settings(&home)).unwrap(), text);
    }
    write(settings(&home), b"\xfe\xff\0{\0}");
    assert!(home.run(INSTALL).err.contains("save them as UTF-8"));
}
