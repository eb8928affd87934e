//! Remote hosts, through a stand-in `ssh` that runs the command in another scratch home. The end-to-end script
//! uses a real server.

use std::fs;

use crate::support::*;

/// A home whose host `dev@build` is the second home.
fn pair(config: Value) -> (Home, Home) {
    let (local, remote) = (Home::new(), Home::new());
    let far = remote.path.display();
    local.script("ssh", &format!("for command; do :; done; echo \"$*\" >> ~/asked; echo $$ > ~/link; export HOME={far}; exec sh -c \"$command\""));
    write(
        remote.path.join(".profile"),
        format!("PATH={far}/bin:/usr/bin:/bin; printf '[motd] no newline'"),
    );
    let mut config = config;
    config["remote"]["hosts"] = config["remote"]
        .get("hosts")
        .cloned()
        .unwrap_or(json!([{"host": "dev@build"}]));
    local.configure(config);
    (local, remote)
}

fn install(remote: &Home) {
    std::os::unix::fs::symlink(BINARY, remote.path.join("bin/codex-discord-presence")).unwrap();
}

#[test]
fn a_host_streams_its_sessions_and_is_published_only_on_request() {
    let (local, remote) = pair(json!({}));
    install(&remote);
    remote.configure(json!({"remote": {"hosts": [{"host": "further"}]}}));
    remote.script("ssh", "touch ~/recursed");
    let mut rollout = Rollout::with(
        &remote.codex,
        0,
        json!({"cwd": remote.path.join("clients/api")}),
    );
    let _running = local.start(&[]);
    rollout.respond().run("cargo test");
    let status = local.await_status("/sessions/0/activity/target", "cargo test");
    assert_eq!(
        [
            &status["sessions"][0]["host"],
            &status["sessions"][0]["cost_usd"]
        ],
        [&json!("dev@build"), &json!(0.176)]
    );
    assert_eq!(
        [
            &status["card"]["state"],
            &status["sessions"][0]["transcript"]
        ],
        [&json!("Waiting for session"), &Value::Null]
    );
    assert_eq!(
        [
            local.json(&["sessions", "--json"]),
            local.json(&["sessions", "--json", "--remote"])[0]["host"].take()
        ],
        [json!([]), json!("dev@build")]
    );

    local.ok(&[
        "config",
        "set",
        "remote.hosts",
        r#"[{"host": "dev@build", "publish": true}]"#,
    ]);
    let card = &local.await_status("/card/details", "Running cargo test - api (main)")["card"];
    assert!(
        !card.to_string().contains("build") && !remote.path.join("recursed").exists(),
        "{card}"
    );
}

#[test]
fn a_host_applies_our_rules_to_its_own_symlinks_and_files() {
    let rules = json!({"projects": [{"path": "~/clients", "mode": "hide"}]});
    let (local, remote) =
        pair(json!({"privacy": rules, "remote": {"hosts": [{"host": "build", "publish": true}]}}));
    install(&remote);
    let discord = Discord::new(&local);
    let [mut hidden, mut shown] = ["disk/initech", "blog"].map(|folder| {
        fs::create_dir_all(remote.path.join(folder).join("src")).unwrap();
        Rollout::with(
            &remote.codex,
            0,
            json!({"cwd": remote.path.join(folder), "git": null}),
        )
    });
    std::os::unix::fs::symlink(remote.path.join("disk"), remote.path.join("clients")).unwrap();
    shown.run("cat post.md");
    hidden.run("make");
    let _running = local.start(&[]);
    discord.await_details("Reading post.md - blog");
    shown.output("").run("cat ../disk/merger.md");
    discord.await_details("Reading - blog");
    assert!(!format!("{:?}", discord.updates()).contains("initech"));
}

#[test]
fn a_host_that_cannot_apply_our_rules_is_private() {
    let rules = json!({"projects": [{"path": "~/clients", "mode": "hide"}]});
    let (local, remote) =
        pair(json!({"privacy": rules, "remote": {"hosts": [{"host": "build", "publish": true}]}}));
    let row = json!([{"id": "x", "provider": "codex", "state": "active", "cwd": "/a/b", "lastActivityAt": ago(0)}]);
    remote.script("codexbar", &format!("echo '{row}'"));
    let _running = local.start(&[]);
    let status = local.await_status("/card/details", "Using Codex");
    assert!(
        status["problems"]
            .to_string()
            .contains("cannot check your folder rules")
    );
}

#[test]
fn a_peer_with_only_the_first_protocol_is_polled_and_a_failed_one_has_no_rows() {
    let (local, remote) = pair(json!({}));
    let row = json!([{"id": "x; touch ~/pwned", "provider": "claude", "source": "cli", "state": "active", "host": "h", "cwd": "/a/b"}]);
    remote.script("codexbar", &format!("[ -e ~/down ] && echo gone >&2 && exit 1; [ $2 = --json ] && echo '{row}' && exit; echo '[{{\"error\": 1}}]'; exit 1"));
    let _running = local.start(&[]);
    local.await_status("/sessions/0/project", "b");
    let focus = local.run(&["sessions", "focus", "x; touch ~/pwned"]);
    assert!(
        focus.code == 2 && focus.err.contains("not safe") && !remote.path.join("pwned").exists(),
        "{focus:?}"
    );
    write(remote.path.join("down"), "");
    assert!(
        local.await_status("/sessions", json!([]))["problems"][0]["message"]
            .as_str()
            .unwrap()
            .starts_with("dev@build: ")
    );
    fs::remove_file(remote.path.join("down")).unwrap();
    local.await_status("/sessions/0/project", "b");
}

#[test]
fn hosts_that_hang_flood_or_have_bad_names_cost_only_themselves() {
    let hosts = [
        "hangs",
        "floods",
        "-oProxyCommand=x",
        "a;b",
        "$(x)",
        "a b",
        "me@-x",
    ]
    .map(|host| json!({"host": host}));
    let home = Home::with(json!({"remote": {"hosts": hosts}}));
    home.script("ssh", "echo \"$*\" >> ~/asked; case \"$*\" in *hangs*) exec sleep 60;; *) exec cat /dev/zero;; esac");
    Rollout::new(&home, "shop");
    let output = home.run(&["sessions", "--json", "--remote"]);
    assert_eq!(
        serde_json::from_str::<Value>(&output.out).unwrap()[0]["projectName"],
        "shop"
    );
    assert_eq!(
        output.err.matches("is not a host name").count(),
        5,
        "{output:?}"
    );
    assert!(
        output
            .err
            .contains("floods: its reply is larger than 1 MiB")
            && output.err.contains("hangs: no answer yet"),
        "{output:?}"
    );
    assert!(
        fs::read_to_string(home.path.join("asked"))
            .unwrap()
            .lines()
            .all(|line| line.contains(" hangs sh ") || line.contains(" floods sh "))
    );
}

#[test]
fn tailscale_is_asked_only_when_turned_on() {
    let (local, remote) = pair(json!({"remote": {"hosts": []}}));
    install(&remote);
    Rollout::new(&remote, "api");
    let node = |name: &str, online, os| json!({"DNSName": format!("{name}.tail.example."), "Online": online, "OS": os});
    let peers = json!({"a": node("build", true, "linux"), "b": node("phone", true, "iOS"), "c": node("asleep", false, "macOS"), "d": node("me", true, "linux")});
    local.script(
        "tailscale",
        &format!(
            "echo '{}'",
            json!({"BackendState": "Running", "Self": node("me", true, "linux"), "Peer": peers})
        ),
    );
    assert_eq!(local.json(&["sessions", "--json", "--remote"]), json!([]));
    local.ok(&["config", "set", "remote.tailscale", "true"]);
    let rows = local.json(&["sessions", "--json", "--remote"]);
    assert_eq!(
        [&rows[0]["host"], &rows[1]],
        [&json!("build"), &Value::Null]
    );
}

#[test]
fn an_agent_that_only_a_newer_host_knows_gets_a_row() {
    let (local, remote) = pair(json!({}));
    let row = json!([{"id": "x", "provider": "future", "state": "active", "cwd": "/a/b"}]);
    remote.script(
        "codex-discord-presence",
        &format!("[ $2 = --json-v3 ] && echo '{row}' && sleep 30"),
    );
    let _running = local.start(&[]);
    local.await_status("/sessions/0/provider", "future");
    assert_eq!(
        local.json(&["sessions", "--json-v2", "--remote"]),
        json!([])
    );
}

#[test]
fn usage_adds_the_hosts_on_request_and_names_one_that_fails() {
    let (local, remote) = pair(json!({}));
    Rollout::new(&local, "shop").respond();
    for project in ["shop", "api"] {
        Rollout::new(&remote, project).respond();
    }
    let arguments = [
        "usage",
        "--remote",
        "--json",
        "--by",
        "week",
        "--project",
        "shop",
    ];
    let output = local.run(&arguments);
    assert!(
        output.err.contains("dev@build: ") && output.out.contains("\"cost_partial\": true"),
        "{output:?}"
    );
    install(&remote);
    assert_eq!(local.json(&arguments)["rows"][0]["tokens"]["total"], 42_400);
    assert_eq!(
        local.json(&["usage", "--json"])["total"]["tokens"]["total"],
        21_200
    );
}

#[test]
fn a_hosts_failure_is_no_question_to_us_or_to_an_older_client() {
    let (local, remote) = pair(json!({}));
    install(&remote);
    let error = json!({"codex_error_info": "usage_limit_exceeded"});
    Rollout::with(&remote.codex, 30, json!({})).line(
        "event_msg",
        json!({"type": "task_complete", "error": error}),
    );
    assert_eq!(remote.json(&["sessions", "--json"])[0]["needsYou"], false);
    assert!(
        local
            .ok(&["sessions", "--remote"])
            .contains("Failed: limit")
    );
    let _running = local.start(&[]);
    let session = local.await_status("/sessions/0/failure", "limit")["sessions"][0].take();
    assert_eq!(session["needs_you"], true);
}

#[test]
fn the_waits_of_an_older_host_and_the_unknown_ones_of_a_newer_keep_their_rows() {
    let (local, remote) = pair(json!({}));
    let rows = json!([
        {"id": "older", "provider": "claude", "state": "active", "needsYou": true},
        {"id": "newer", "provider": "claude", "state": "idle", "attention": "future"},
        {"id": "odd", "provider": "claude", "state": "idle", "attention": "failed", "failure": "future"},
    ]);
    remote.script(
        "codex-discord-presence",
        &format!("echo '{rows}'; sleep 30"),
    );
    let table = local.ok(&["sessions", "--remote"]);
    let states = table
        .lines()
        .skip(1)
        .filter_map(|line| line.split("  ").next());
    assert_eq!(
        states.collect::<Vec<_>>(),
        ["Failed: error", "Has a question", "Idle"]
    );
}
