//! Folder rules, on real repositories and symlinks.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

fn hiding(path: &str) -> Home {
    Home::with(json!({"privacy": {"projects": [{"path": path, "mode": "hide"}]}}))
}

fn folder(home: &Home, path: &str) -> PathBuf {
    fs::create_dir_all(home.path.join(path)).unwrap();
    home.path.join(path)
}

fn session_in(home: &Home, path: &str) -> Rollout {
    Rollout::with(
        &home.codex,
        0,
        json!({"cwd": folder(home, path), "git": null}),
    )
}

fn git(home: &Home, folder: &Path, arguments: &str) {
    let mut git = Command::new("git");
    git.env_clear().envs(home.environment()).current_dir(folder);
    git.args("-c user.name=a -c user.email=a@b -c protocol.file.allow=always".split(' '))
        .args(arguments.split(' '));
    let output = finish(&mut git, b"");
    assert_eq!(output.code, 0, "{output:?}");
}

/// The repository `clients/initech`, with a submodule and the worktree `trees/layoffs`.
fn repository_with_worktree(home: &Home) -> PathBuf {
    let main = folder(home, "clients/initech");
    for repository in [&main, &folder(home, "library")] {
        git(home, repository, "init -b main");
        git(home, repository, "commit --allow-empty -m first");
    }
    git(home, &main, "submodule add ../../library billing");
    git(home, &main, "commit -m second");
    git(home, &main, "worktree add -b fix ../../trees/layoffs");
    main
}

fn exposures(home: &Home) -> Vec<String> {
    let sessions = home.get("/sessions");
    sessions
        .as_array()
        .unwrap()
        .iter()
        .map(|session| session["exposure"].as_str().unwrap().to_owned())
        .collect()
}

#[test]
fn a_worktree_goes_by_its_repositorys_name_even_once_removed() {
    let home = Home::new();
    let main = repository_with_worktree(&home);
    let mut session = session_in(&home, "trees/layoffs");
    let _running = home.start(&[]);
    assert_eq!(home.get("/card/details"), "Thinking - initech (fix)");
    git(&home, &main, "worktree remove ../../trees/layoffs");
    session.finish();
    home.await_status("/card/details", "Waiting for input - initech");
}

#[test]
fn a_rule_outlasts_the_worktree_that_it_applied_through_and_a_restart() {
    let home = hiding("~/clients");
    let main = repository_with_worktree(&home);
    let mut session = session_in(&home, "trees/layoffs");
    let running = home.start(&[]);
    git(&home, &main, "worktree remove ../../trees/layoffs");
    session.finish();
    assert_eq!(
        home.await_status("/sessions/0/activity/kind", "waiting")["sessions"][0]["exposure"],
        "hidden"
    );
    home.ok(&["hide", "library"]);
    drop(running);
    assert_eq!(exposures(&home), ["hidden"]);
    // Never seen while it existed, its folder could have been any.
    fs::remove_file(home.codex.join("discord-presence/ruled-sessions.json")).unwrap();
    assert_eq!(exposures(&home), ["private"]);
    home.configure(json!({}));
    assert_eq!(exposures(&home), ["shown"]);
}

#[test]
fn a_rule_covers_what_is_nested_in_a_worktree_and_a_moved_repository() {
    let home = hiding("~/clients");
    let main = repository_with_worktree(&home);
    git(
        &home,
        &home.path.join("trees/layoffs"),
        "submodule update --init",
    );
    let cloned = folder(&home, "trees/layoffs/cloned");
    git(&home, &cloned, "init");
    git(&home, &cloned, "commit --allow-empty -m first");
    git(&home, &cloned, "worktree add ../../further");
    for path in [
        "trees/layoffs/billing",
        "trees/layoffs/cloned",
        "trees/further",
    ] {
        session_in(&home, path);
    }
    assert_eq!(exposures(&home), ["hidden"; 3]);
    fs::rename(&main, home.path.join("moved")).unwrap();
    assert_eq!(exposures(&home), ["hidden"; 3]);
    home.configure(json!({"privacy": {"projects": [{"path": "~/moved", "mode": "hide"}]}}));
    assert_eq!(exposures(&home), ["private"; 3]);
}

#[test]
fn a_symlink_counts_at_once_below_a_wildcard_and_among_any_number() {
    let home = hiding("~/code/*/Secret");
    let discord = Discord::new(&home);
    let _running = home.start(&[]);
    let secret = folder(&home, "code/a/secret");
    for number in 0..1100 {
        symlink(
            folder(&home, &format!("disk/initech{number}")),
            secret.join(number.to_string()),
        )
        .unwrap();
    }
    symlink(
        folder(&home, "disk/initech"),
        folder(&home, "code/b").join("secret"),
    )
    .unwrap();
    let last_listed = fs::read_dir(&secret)
        .unwrap()
        .last()
        .unwrap()
        .unwrap()
        .file_name();
    session_in(&home, &format!("disk/initech{}", last_listed.display()));
    session_in(&home, "disk/initech");
    eventually(|| exposures(&home), |seen| *seen == ["hidden"; 2]);
    session_in(&home, "disk/blog");
    discord.await_details("Thinking - blog");
    assert!(!format!("{:?}", discord.updates()).contains("initech"));
}

#[test]
fn a_long_session_is_not_published_before_all_its_folders_are_known() {
    let home = hiding("~/clients");
    let discord = Discord::new(&home);
    let mut session = session_in(&home, "blog");
    let filler = "x".repeat(1 << 20);
    for cwd in [folder(&home, "clients/initech"), folder(&home, "blog")] {
        (0..6).for_each(|_| _ = session.output(&filler));
        session.line("turn_context", json!({"cwd": cwd}));
    }
    session.start().respond().run("cat merger.md");
    let _running = home.start(&[]);
    discord.await_card(|card| card["state"] == "Waiting for session");
    assert_eq!(discord.updates().len(), 1);
}

#[test]
fn a_file_under_a_rule_or_of_credentials_is_never_named() {
    let home = hiding("~/clients");
    repository_with_worktree(&home);
    symlink(
        home.path.join("clients"),
        folder(&home, "blog").join("link"),
    )
    .unwrap();
    let mut session = session_in(&home, "blog");
    for (command, shown) in [
        ("cat post.md", "Reading post.md"),
        ("cat ../library/merger.md", "Reading merger.md"),
        ("cat ../clients/merger.md", "Reading"),
        ("cat ~/clients/merger.md", "Reading"),
        ("cd ../clients && cat merger.md", "Reading"),
        ("cat link/initech/merger.md", "Reading"),
        ("cat ../trees/layoffs/merger.md", "Reading"),
        ("cat .env.production", "Reading"),
        ("cat ../library", "Reading"),
    ] {
        session.output("").run(command);
        assert_eq!(
            home.get("/card/details"),
            format!("{shown} - blog"),
            "{command}"
        );
    }
}

#[test]
fn a_subagent_in_a_ruled_folder_adds_nothing_to_the_card() {
    let home = hiding("~/clients");
    let mut parent = session_in(&home, "blog");
    parent.record("gpt-6.3-astra", 21_000, 200);
    for path in ["clients/initech", "library"] {
        let header = json!({"cwd": folder(&home, path), "parent_thread_id": parent.id, "session_id": parent.id});
        Rollout::with(&home.codex, 0, header).record("gpt-6.3-astra", 21_000, 200);
    }
    home.ok(&[
        "config",
        "set",
        "display.state_template",
        "{tokens} {cost} {subagents}",
    ]);
    assert_eq!(
        [
            home.get("/card/state"),
            home.get("/sessions/0/tokens/total")
        ],
        [json!("42.4K $0.35 1"), json!(63_600)]
    );
}

#[test]
fn a_worktree_on_the_windows_side_is_traced_from_wsl() {
    let home = hiding("~/clients");
    let profile = folder(&home, "c/Users/Ada");
    write(
        profile.join("clients/initech/.git/worktrees/a/commondir"),
        "../..",
    );
    write(
        profile.join("trees/a/.git"),
        "gitdir: C:/Users/Ada/clients/initech/.git/worktrees/a",
    );
    write(profile.join("blog/file"), "");
    write(
        home.path.join("profile"),
        r"C:\Users\Ada"
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>(),
    );
    home.script("cmd.exe", "cat ~/profile");
    home.script("wslpath", "echo ~/c/Users/Ada");
    let mut home = home;
    home.variables.push(("WSL_DISTRO_NAME", "Ubuntu".into()));
    home.ok(&["config", "set", "plugins.windows.enabled", "true"]);
    for (age, cwd) in [(1, r"C:\Users\Ada\trees\a"), (5, r"C:\Users\Ada\blog")] {
        Rollout::with(&profile.join(".codex"), age, json!({"cwd": cwd}));
    }
    let expected: &[&str] = if cfg!(target_os = "linux") {
        &["hidden", "shown"]
    } else {
        &[]
    };
    assert_eq!(exposures(&home), expected);
}

#[test]
fn hide_and_unhide_say_what_they_cover_and_what_they_drop() {
    let home = Home::new();
    repository_with_worktree(&home);
    session_in(&home, "trees/layoffs");
    assert_eq!(
        home.ok(&["hide", "trees/layoffs/"]),
        "Hidden: ~/clients/initech, all below it and its 1 worktree.\n"
    );
    assert_eq!(exposures(&home), ["hidden"]);
    let _running = home.start(&[]);
    let said = home.ok(&["hide", "~/clients/initech", "--alias", "Work"]);
    assert!(
        said.ends_with("Dropped the rule ~/clients/initech (hide).\n"),
        "{said}"
    );
    assert_eq!(home.get("/card/details"), "Thinking - Work");
    home.ok(&["hide", "clients", "--private"]);
    assert!(
        home.ok(&["unhide", "trees/layoffs"])
            .ends_with("The rule ~/clients (private) still covers it.\n")
    );
    assert!(
        home.run(&["unhide", "clients/initech"])
            .err
            .contains("no rule is for exactly")
    );
    assert!(
        home.ok(&["hide", "cleints"])
            .contains("It matches no folder")
    );
    assert!(
        home.run(&["doctor"])
            .out
            .contains("the rule for ~/cleints matches no folder")
    );
    let said = home.ok(&[
        "config",
        "set",
        "privacy.projects",
        r#"[{"path": "~/clients", "mode": "private"}]"#,
    ]);
    assert!(
        said.contains("Dropped the rule ~/cleints (hide)."),
        "{said}"
    );
    assert!(
        home.ok(&["config", "unset", "privacy"])
            .contains("Dropped the rule ~/clients (private).")
    );
    assert_eq!(exposures(&home), ["shown"]);
}

#[test]
fn a_rule_covers_the_worktrees_of_a_repository_whose_git_folder_is_elsewhere() {
    let home = hiding("~/clients/initech/billing");
    let main = repository_with_worktree(&home);
    git(
        &home,
        &main.join("billing"),
        "worktree add ../../../trees/of-submodule",
    );
    git(&home, &home.path, "init apart --separate-git-dir apart.git");
    git(
        &home,
        &home.path.join("apart"),
        "commit --allow-empty -m first",
    );
    git(
        &home,
        &home.path.join("apart"),
        "worktree add ../trees/of-apart",
    );
    home.ok(&["hide", "apart"]);
    for path in ["trees/of-submodule", "trees/of-apart"] {
        session_in(&home, path);
    }
    assert_eq!(exposures(&home), ["hidden"; 2]);
}
