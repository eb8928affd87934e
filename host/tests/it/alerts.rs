//! Alerts on their way to ntfy, a webhook and a command. What is an alert is tested in `host/src/alerts`.

use std::fs;

use crate::support::*;

fn config(plugins: Value) -> Value {
    json!({"notifications": {"away_seconds": 0}, "plugins": plugins})
}

fn with_webhook(server: &Server, format: &str) -> Home {
    let url = format!("{}/SECRET", server.url);
    Home::with(config(json!({"webhook": {"url": url, "format": format}})))
}

fn waiting(home: &Home, project: &str) -> Rollout {
    let mut rollout = Rollout::new(home, project);
    rollout.run("make").ask_approval(home);
    rollout
}

fn projects(received: &[Received]) -> Vec<&Value> {
    received
        .iter()
        .map(|request| &request.json["project"])
        .collect()
}

/// The sink's rows, as `level: message`.
fn doctor(home: &Home, sink: &str) -> String {
    let report = home.run(&["doctor", "--json"]).out;
    assert!(!report.contains("SECRET"), "{report}");
    let report: Value = serde_json::from_str(&report).unwrap();
    let rows = report["checks"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|row| row["plugin"] == sink);
    let text = |value: &Value| value.as_str().unwrap().to_owned();
    rows.map(|row| text(&row["level"]) + ": " + &text(&row["message"]))
        .collect()
}

fn await_file(home: &Home, name: &str) {
    let path = home.codex.join("discord-presence/alerts").join(name);
    eventually(|| path.exists(), |&exists| exists);
}

#[test]
fn an_alert_fires_once_across_a_takeover_and_a_restart_and_a_successor_clears_it() {
    let (webhook, ntfy) = (Server::new(), Server::new());
    let topic = format!("{}/below/topic", ntfy.url);
    let home = Home::with(config(
        json!({"webhook": {"url": webhook.url}, "ntfy": {"url": topic, "token": "tk_1"}}),
    ));
    let _first = home.start(&[]);
    let mut shop = waiting(&home, "shop");
    let alert = webhook.await_count(1).remove(0).json;
    let message = ntfy.await_count(1).remove(0);
    assert_eq!(
        alert,
        json!({
            "id": alert["id"], "kind": "approval", "agent": "codex", "project": "shop", "failure": null,
            "at": alert["at"], "title": "Codex needs you", "body": "shop: Needs approval",
        })
    );
    assert_eq!(
        message.json,
        json!({
            "topic": "topic", "sequence_id": alert["id"], "priority": 4,
            "title": "Codex needs you", "message": "shop: Needs approval",
        })
    );
    assert!(message.head.starts_with("POST /below/ ") && message.head.contains("Bearer tk_1"));

    drop(home.start(&[]));
    waiting(&home, "blog");
    let _third = home.start(&[]);
    // Older alerts go first, so a repeat would have come by now.
    assert_eq!(projects(&webhook.await_count(2)), ["shop", "blog"]);
    shop.output("");
    let clear = format!("PUT /below/topic/{}/clear ", alert["id"].as_str().unwrap());
    assert!(ntfy.await_count(3)[2].head.starts_with(&clear));
    for file in files_below(&home.codex.join("discord-presence/alerts")) {
        let stored = fs::read_to_string(file).unwrap();
        assert!(
            !stored.contains("shop") && !stored.contains(&shop.id),
            "{stored}"
        );
    }
}

#[test]
fn an_alert_that_the_desktop_has_had_is_not_lost_or_repeated_by_a_stop_before_it_is_due() {
    let server = Server::new();
    // With no sink for the desktop, its alert is the dashboard's bell alone.
    let plugins = json!({"webhook": {"url": server.url}, "notifications": {"enabled": false}});
    let home = Home::with(
        json!({"notifications": {"enabled": true, "away_seconds": 3600}, "plugins": plugins}),
    );
    let first = home.start(&[]);
    waiting(&home, "shop");
    eventually(|| home.get("/last_alert_at"), Value::is_string);
    drop(first);
    assert!(server.received().is_empty());

    home.ok(&["config", "set", "notifications.away_seconds", "1"]);
    let _second = home.start(&[]);
    assert_eq!(projects(&server.await_count(1)), ["shop"]);
    assert_eq!(home.get("/last_alert_at"), Value::Null);
}

#[test]
fn a_sink_costs_nothing_until_it_is_set_up_and_then_announces_nothing_stale() {
    let (server, home) = (Server::new(), Home::with(config(json!({}))));
    let _running = home.start(&[]);
    waiting(&home, "stale");
    home.await_status("/sessions/0/needs_you", true);
    #[cfg(target_os = "linux")]
    let has_thread = |name: &str| {
        let mut tasks = kit::files::list(format!("/proc/{}/task", _running.pid()).as_ref());
        tasks.any(|task| fs::read_to_string(task.join("comm")).is_ok_and(|own| own.trim() == name))
    };
    #[cfg(target_os = "linux")]
    assert_eq!(
        ["+webhook", "+ntfy", "+run", "+notifications"].map(has_thread),
        [false; 4]
    );
    assert!(!home.codex.join("discord-presence/alerts").exists());

    home.ok(&["config", "set", "plugins.webhook.url", &server.url]);
    waiting(&home, "fresh");
    assert_eq!(projects(&server.await_count(1)), ["fresh"]);
    #[cfg(target_os = "linux")]
    assert!(has_thread("+webhook"));
}

#[test]
fn a_429_is_obeyed_and_the_next_attempt_has_the_newest_privacy() {
    let server = Server::replying(&["429 Too Many Requests\r\nRetry-After: 4", "200 OK"]);
    let home = with_webhook(&server, "json");
    let _running = home.start(&[]);
    waiting(&home, "shop");
    server.await_count(1);
    home.ok(&["config", "set", "privacy.enabled", "true"]);
    let received = server.await_count(2);
    assert!(received[1].at.duration_since(received[0].at).as_secs() >= 4);
    assert_eq!(received[0].json["id"], received[1].json["id"]);
    assert_eq!(projects(&received), [&json!("shop"), &Value::Null]);
    eventually(|| doctor(&home, "webhook"), |rows| !rows.contains("429"));
}

#[test]
fn a_redirect_is_not_followed_or_retried() {
    let elsewhere = Server::new();
    let server = Server::replying(&[&format!("302 Found\r\nLocation: {}", elsewhere.url)]);
    let home = with_webhook(&server, "json");
    let _running = home.start(&[]);
    waiting(&home, "shop");
    server.await_count(1);
    waiting(&home, "blog");
    assert_eq!(projects(&server.await_count(2)), ["shop", "blog"]);
    assert!(elsewhere.received().is_empty());
    assert_eq!(
        doctor(&home, "webhook"),
        "warning: the last alert was not delivered: the server answered 302 Found, and redirects are not followed"
    );
}

#[test]
fn a_deleted_discord_webhook_gets_nothing_more_until_the_address_changes() {
    let (deleted, ntfy, new) = (
        Server::replying(&["404 Not Found"]),
        Server::new(),
        Server::new(),
    );
    let home = with_webhook(&deleted, "discord");
    home.ok(&[
        "config",
        "set",
        "plugins.ntfy.url",
        &format!("{}/topic", ntfy.url),
    ]);
    let _first = home.start(&[]);
    waiting(&home, "shop");
    await_file(&home, "webhook.failure.json");
    let _second = home.start(&[]);
    waiting(&home, "blog");
    ntfy.await_count(2);
    assert!(doctor(&home, "webhook").starts_with("fault: nothing more is sent to this address"));

    home.ok(&["config", "set", "plugins.webhook.url", &new.url]);
    waiting(&home, "api");
    assert_eq!(
        new.await_count(1)[0].json["content"],
        "Codex needs you · api: Needs approval"
    );
    assert_eq!(deleted.received().len(), 1);
}

#[test]
fn a_server_that_never_answers_holds_up_no_other_sink_and_no_exit() {
    let (silent, ntfy) = (
        Server::replying(&[Server::SILENCE, "200 OK"]),
        Server::new(),
    );
    let home = with_webhook(&silent, "json");
    home.ok(&[
        "config",
        "set",
        "plugins.ntfy.url",
        &format!("{}/topic", ntfy.url),
    ]);
    let mut first = home.start(&[]);
    waiting(&home, "shop");
    silent.await_count(1);
    ntfy.await_count(1);
    let _second = home.start(&[]);
    assert_eq!(first.exit_code(), Some(0));
    // The successor makes the attempt that was cut short.
    assert_eq!(projects(&silent.await_count(2)), ["shop", "shop"]);
    assert_eq!(ntfy.received().len(), 1);
}

#[test]
fn a_dead_endpoint_is_named_without_its_address() {
    // The port stays ours, and refuses connections.
    let socket = tokio::net::TcpSocket::new_v4().unwrap();
    socket.bind(([127, 0, 0, 1], 0).into()).unwrap();
    let url = format!("http://{}/SECRET", socket.local_addr().unwrap());
    let home = Home::with(config(json!({"ntfy": {"url": url, "token": "SECRET"}})));
    assert!(doctor(&home, "ntfy").starts_with("warning: the server cannot be reached"));
    waiting(&home, "shop");
    let _first = home.start(&[]);
    await_file(&home, "ntfy.failure.json");
    let _second = home.start(&[]);
    let log = eventually(
        || home.log(),
        |log| log.contains("ntfy: the last alert was not delivered"),
    );
    assert!(!log.contains("SECRET") && !log.contains("127.0.0.1"));
}

#[test]
fn a_name_makes_no_mention_and_no_markup() {
    let sent = |format| {
        let server = Server::new();
        let home = with_webhook(&server, format);
        waiting(&home, "@everyone <!here> *a*&[b]");
        let _running = home.start(&[]);
        server.await_count(1).remove(0)
    };
    let discord = sent("discord");
    assert!(discord.head.starts_with("POST /SECRET?wait=true "));
    assert_eq!(
        discord.json,
        json!({
            "content": "Codex needs you · @\u{200b}everyone \\<!here\\> \\*a\\*&\\[b\\]: Needs approval",
            "allowed_mentions": {"parse": []}, "flags": 4,
        })
    );
    assert_eq!(
        sent("slack").json,
        json!({
            "text": "Codex needs you · @\u{200b}everyone &lt;!here&gt; *a*&amp;[b]: Needs approval",
            "mrkdwn": false, "unfurl_links": false,
        })
    );
}

#[cfg(unix)]
#[test]
fn notify_test_reports_each_sink_and_a_success_ends_the_warning() {
    let home = Home::new();
    assert!(
        home.run(&["notify-test"])
            .err
            .contains("no alerts are set up")
    );
    let (webhook, ntfy) = (
        Server::new(),
        Server::replying(&["403 Forbidden", "200 OK"]),
    );
    home.script("note", r#"echo "$1" > "$HOME/noted"; cat >> "$HOME/noted"; echo SECRET >&2; test -e "$HOME/works""#);
    home.configure(config(json!({
        "webhook": {"url": webhook.url},
        "ntfy": {"url": format!("{}/SECRET", ntfy.url)},
        "run": {"command": ["~/bin/note", "$HOME; *"]},
    })));
    let output = home.run(&["notify-test"]);
    let report = "ntfy: failed: the server answered 403 Forbidden\n\
        run: failed: the command failed (exit status: 1)\nwebhook: sent\n";
    assert_eq!((output.code, &*output.out, &*output.err), (1, report, ""));
    assert!(doctor(&home, "ntfy").contains("403"));
    let noted = fs::read_to_string(home.path.join("noted")).unwrap();
    let (argument, input) = noted.split_once('\n').unwrap();
    assert_eq!(argument, "$HOME; *");
    assert_eq!(
        serde_json::from_str::<Value>(input).unwrap()["kind"],
        "test"
    );

    let _running = home.start(&[]);
    eventually(|| home.log(), |log| log.contains("403"));
    write(home.path.join("works"), "");
    assert_eq!(
        home.ok(&["notify-test"]),
        "ntfy: sent\nrun: sent\nwebhook: sent\n"
    );
    assert_eq!(
        doctor(&home, "ntfy"),
        "ok: on, and its server answers; `notify-test` sends a test"
    );
}

#[test]
fn no_config_command_or_error_prints_a_secret() {
    let home =
        Home::with(json!({"plugins": {"nfty": {"url": "SECRET"}, "ntfy": {"tokn": "SECRET"}}}));
    for (key, value) in [
        ("plugins.ntfy.url", "https://example.invalid/SECRET"),
        ("plugins.ntfy.token", "SECRET"),
        ("plugins.run.command", r#"["curl", "SECRET"]"#),
        (
            "plugins.webhook",
            r#"{"url": "https://example.invalid/SECRET", "format": "slack"}"#,
        ),
    ] {
        for said in [
            home.ok(&["config", "set", key, value]),
            home.ok(&["config", "get", key]),
        ] {
            assert!(
                said.contains("********") && !said.contains("SECRET"),
                "{said}"
            );
        }
    }
    let shown = home.ok(&["config", "show"]);
    assert!(
        shown.contains("slack") && !shown.contains("SECRET"),
        "{shown}"
    );
    assert_eq!(
        read_json(home.config_path())["plugins"]["ntfy"]["token"],
        "SECRET"
    );

    for (key, value, cause) in [
        ("plugins.ntfy.url", "ntfy.sh/SECRET", "starts with https://"),
        (
            "plugins.ntfy.url",
            "https://example.invalid/SECRET!",
            "ends in a topic",
        ),
        (
            "plugins.ntfy",
            "https://example.invalid/SECRET",
            "expected a map",
        ),
        ("plugins.ntfy.enabled", "SECRET", "true or false"),
        ("plugins.webhook.format", "SECRET", "discord"),
        (
            "plugins.run.command",
            r#""curl SECRET""#,
            "expected a sequence",
        ),
    ] {
        let error = home.run(&["config", "set", key, value]).err;
        assert!(
            error.contains(key) && error.contains(cause) && !error.contains("SECRET"),
            "{error}"
        );
    }
}
