//! `uninstall`, and what the service's definition keeps.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::PathBuf;

use crate::support::*;

const THEIRS: &str = r#"{"model": "opus"}"#;

fn home() -> Home {
    let home = Home::new();
    home.script("systemctl", "");
    home
}

fn unit(home: &Home) -> PathBuf {
    home.path
        .join(".config/systemd/user/codex-discord-presence.service")
}

#[test]
fn the_service_and_all_hooks_go_and_the_settings_stay() {
    let mut home = home();
    let settings = [".claude", "work"].map(|folder| home.path.join(folder).join("settings.json"));
    for path in &settings {
        write(path, THEIRS);
        home.variables = vec![(
            "CLAUDE_CONFIG_DIR",
            path.parent().unwrap().to_str().unwrap().into(),
        )];
        home.ok(&["hooks", "install", "claude"]);
    }
    home.variables.clear();
    home.ok(&["hooks", "install", "codex"]);
    home.ok(&["service", "install"]);
    let mut bystander = home.start(&[]);

    let said = home.ok(&["uninstall"]);

    for path in settings {
        assert_eq!(fs::read_to_string(path).unwrap(), THEIRS);
    }
    assert!(
        !read_json(home.codex.join("hooks.json"))
            .to_string()
            .contains(BINARY)
    );
    assert!(!unit(&home).exists() && home.config_path().exists() && bystander.is_alive());
    assert!(
        said.contains(home.config_path().to_str().unwrap()) && said.contains(BINARY),
        "{said}"
    );
}

#[test]
fn purge_waits_for_no_instance_to_run_and_deletes_only_our_files() {
    let home = home();
    let _discord = Discord::new(&home);
    Rollout::new(&home, "shop");
    write(home.codex.join("discord-presence-config.json.bak"), "{}");
    let mut theirs = files_below(&home.codex);
    theirs.retain(|path| *path != home.config_path());
    home.ok(&["usage"]);
    let mut running = home.start(&[]);

    let refused = home.run(&["uninstall", "--purge"]);
    assert!(
        refused.code == 1 && refused.err.contains("still running"),
        "{refused:?}"
    );
    assert!(home.config_path().exists());

    running.signal(rustix::process::Signal::TERM);
    running.exit_code();
    home.ok(&["uninstall", "--purge"]);
    assert_eq!(files_below(&home.codex), theirs);
}

#[test]
fn purge_deletes_a_link_and_not_its_target() {
    let home = home();
    let dotfile = home.path.join("dotfile");
    fs::rename(home.config_path(), &dotfile).unwrap();
    symlink(&dotfile, home.config_path()).unwrap();
    write(home.path.join("elsewhere/notes"), "");
    symlink(
        home.path.join("elsewhere"),
        home.codex.join("discord-presence"),
    )
    .unwrap();

    home.ok(&["uninstall", "--purge"]);

    assert!(dotfile.exists() && home.path.join("elsewhere/notes").exists());
    assert!(files_below(&home.codex).is_empty());
}

#[test]
fn one_failure_leaves_the_rest_removed_and_nothing_purged() {
    let home = home();
    home.ok(&["hooks", "install", "codex"]);
    write(home.path.join(".claude/settings.json"), "{");

    let output = home.run(&["uninstall", "--purge"]);

    assert!(
        output.code == 1 && output.out.contains("settings.json"),
        "{output:?}"
    );
    assert!(output.out.contains("The hooks are removed") && home.config_path().exists());
}

#[test]
fn the_unit_of_2_0_0_goes_even_without_a_user_manager() {
    let home = Home::new();
    home.script("systemctl", "exit 1");
    write(
        unit(&home),
        "[Service]\nExecStart=\"/opt/codex-discord-rich-presence\" --headless --idle clear --service\n",
    );
    let link = unit(&home).with_file_name("default.target.wants/codex-discord-presence.service");
    fs::create_dir(link.parent().unwrap()).unwrap();
    symlink(unit(&home), link).unwrap();

    home.ok(&["uninstall"]);

    assert!(files_below(&home.path.join(".config")).is_empty());
}

#[test]
fn the_unit_keeps_the_variables_that_move_files_and_no_secret() {
    let mut home = home();
    let kept = [
        "CODEX_HOME",
        "CLAUDE_CONFIG_DIR",
        "PI_CODING_AGENT_DIR",
        "OPENCODE_DB",
        "GEMINI_CLI_HOME",
        "COPILOT_HOME",
        "XDG_CONFIG_HOME",
        "XDG_CACHE_HOME",
        "TMUX_TMPDIR",
    ];
    let folder = home.path.join(".config").to_str().unwrap().to_owned();
    home.variables = kept.iter().map(|&name| (name, folder.clone())).collect();
    home.variables.push(("OPENAI_API_KEY", "made-up".into()));

    home.ok(&["service", "install"]);

    let unit = fs::read_to_string(unit(&home)).unwrap();
    for name in kept {
        assert!(
            unit.contains(&format!("Environment=\"{name}={folder}\"")),
            "{unit}"
        );
    }
    assert!(
        !unit.contains("made-up") && !unit.contains("XDG_RUNTIME_DIR"),
        "{unit}"
    );
}
