//! Codex's daemon, played by a script. The end-to-end script uses the real one.

use std::os::unix::net::{UnixListener, UnixStream};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use tungstenite::Message;

use crate::dashboard::Terminal;
use crate::support::*;

#[derive(Default)]
struct State {
    user_agent: String,
    thread: Value,
    pending: Vec<Value>,
    /// For every client. Null hangs up.
    broadcasts: Vec<Value>,
    heard: Vec<Value>,
    overloads: usize,
}

#[derive(Clone)]
struct Daemon(Arc<Mutex<State>>);

impl Daemon {
    /// It has one idle thread. Its version is not known beforehand, so it is connected to once that has a lock.
    fn start(home: &Home, rollout: &Rollout) -> Self {
        let thread = json!({"id": rollout.id, "status": {"type": "idle"}, "cwd": "/code/shop", "originator": "codex-tui", "source": "vscode"});
        let daemon = Self(Arc::new(Mutex::new(State {
            user_agent: "codex-tui/0.177.4 (test)".into(),
            thread,
            ..State::default()
        })));
        let (socket, link) = (
            home.path.join(format!("daemon-{}", fastrand::u32(..))),
            home.codex
                .join("app-server-control/app-server-control.sock"),
        );
        let (listener, serving) = (UnixListener::bind(&socket).unwrap(), daemon.clone());
        std::fs::create_dir_all(link.parent().unwrap()).unwrap();
        std::fs::remove_file(&link).ok();
        std::os::unix::fs::symlink(socket, link).unwrap();
        std::thread::spawn(move || {
            for client in listener.incoming().flatten() {
                let daemon = serving.clone();
                std::thread::spawn(move || daemon.serve(client));
            }
        });
        daemon
    }

    fn serve(&self, client: UnixStream) -> Option<()> {
        let mut socket = tungstenite::accept(client).ok()?;
        socket
            .get_ref()
            .set_read_timeout(Some(Duration::from_millis(10)))
            .ok()?;
        let mut sent = self.0.lock().unwrap().broadcasts.len();
        loop {
            let mut outgoing = match socket.read() {
                Ok(Message::Text(text)) => self.respond(serde_json::from_str(&text).unwrap()),
                Err(tungstenite::Error::Io(error))
                    if error.kind() == std::io::ErrorKind::WouldBlock =>
                {
                    Vec::new()
                }
                _ => return None,
            };
            let news = self.0.lock().unwrap().broadcasts[sent..].to_vec();
            sent += news.len();
            outgoing.extend(news);
            for message in outgoing {
                socket
                    .send(Message::text(
                        Some(message).filter(Value::is_object)?.to_string(),
                    ))
                    .ok()?;
            }
        }
    }

    fn respond(&self, message: Value) -> Vec<Value> {
        let mut state = self.0.lock().unwrap();
        state.heard.push(message.clone());
        let result = match message["method"].as_str() {
            None => {
                state
                    .pending
                    .retain(|request| request["id"] != message["id"]);
                let resolved = json!({"method": "serverRequest/resolved", "params": {"threadId": state.thread["id"], "requestId": message["id"]}});
                state.broadcasts.push(resolved);
                return Vec::new();
            }
            Some("initialized") => return Vec::new(),
            Some("initialize") => json!({"userAgent": state.user_agent}),
            Some(_) if state.overloads > 0 => {
                state.overloads -= 1;
                return vec![
                    json!({"id": message["id"], "error": {"code": -32001, "message": "overloaded"}}),
                ];
            }
            Some("thread/loaded/list") => json!({"data": [state.thread["id"]]}),
            Some("thread/read" | "thread/resume") => json!({"thread": state.thread}),
            Some("thread/turns/list") => {
                json!({"data": [{"id": "turn-1", "status": "inProgress"}]})
            }
            Some(_) => json!({"data": []}),
        };
        let replayed = state
            .pending
            .iter()
            .filter(|_| message["method"] == "thread/resume")
            .cloned();
        [json!({"id": message["id"], "result": result})]
            .into_iter()
            .chain(replayed)
            .collect()
    }

    fn broadcast(&self, message: Value) {
        self.0.lock().unwrap().broadcasts.push(message);
    }

    fn set_status(&self, status: Value) {
        let mut state = self.0.lock().unwrap();
        state.thread["status"] = status.clone();
        let changed = json!({"method": "thread/status/changed", "params": {"threadId": state.thread["id"], "status": status}});
        state.broadcasts.push(changed);
    }

    fn ask(&self, id: u64, method: &str, mut params: Value) {
        self.set_status(json!({"type": "active", "activeFlags": ["waitingOnApproval"]}));
        params["threadId"] = self.0.lock().unwrap().thread["id"].clone();
        let request = json!({"id": id, "method": method, "params": params});
        self.0.lock().unwrap().pending.push(request.clone());
        self.broadcast(request);
    }

    /// The parameters of the calls of a method, or with "" the results of the answers.
    fn heard(&self, method: &str) -> Vec<Value> {
        let heard = self.0.lock().unwrap().heard.clone();
        let own = heard
            .into_iter()
            .filter(|message| message["method"].as_str().unwrap_or("") == method);
        own.map(|mut message| {
            message[if method.is_empty() {
                "result"
            } else {
                "params"
            }]
            .take()
        })
        .collect()
    }
}

const COMMAND: &str = "item/commandExecution/requestApproval";

/// The holder of the thread's lock stands in for the daemon's process.
fn open_thread(home: &Home, rollout: &Rollout) -> Running {
    let holder = rollout.hold_lock();
    let pid_file = home.codex.join("app-server-daemon/daemon.pid");
    write(pid_file, json!({"pid": holder.pid()}).to_string());
    holder
}

fn setting() -> (Home, Rollout, Daemon, Running) {
    let home = Home::new();
    let mut rollout = Rollout::new(&home, "shop");
    let (daemon, lock) = (
        Daemon::start(&home, rollout.run("make")),
        open_thread(&home, &rollout),
    );
    (home, rollout, daemon, lock)
}

fn approvals(home: &Home, count: usize) -> Vec<Value> {
    eventually(
        || {
            let listed = home.json(&["approvals", "--json"]);
            let is_request = |approval: &&Value| approval["kind"] != "wait";
            Vec::from_iter(
                listed
                    .as_array()
                    .unwrap()
                    .iter()
                    .filter(is_request)
                    .cloned(),
            )
        },
        |listed| listed.len() == count,
    )
}

#[test]
fn rule_1_an_unverified_daemon_is_not_met_first_and_one_that_takes_our_name_never_again() {
    let home = Home::new();
    let rollout = Rollout::new(&home, "shop");
    let daemon = Daemon::start(&home, &rollout);
    daemon.0.lock().unwrap().user_agent = "codex_app_server_daemon/9.0.0 (test)".into();
    let running = home.start(&[]);
    assert!(
        home.run(&["doctor"]).out.contains("unverified") && daemon.heard("initialize").is_empty()
    );
    let _lock = open_thread(&home, &rollout);
    home.await_status("/problems/0/plugin", "daemon");
    drop(running);
    assert!(home.run(&["doctor"]).out.contains("puts our client name"));
    let greetings = daemon.heard("initialize");
    assert_eq!(
        (greetings.len(), &greetings[0]["clientInfo"]["name"]),
        (1, &json!("codex_app_server_daemon"))
    );
    assert_eq!(
        (
            greetings[0]["capabilities"]["optOutNotificationMethods"]
                .as_array()
                .unwrap()
                .len(),
            daemon.heard("thread/loaded/list").len()
        ),
        (9, 0)
    );
}

#[test]
fn rule_2_nothing_is_answered_unless_the_user_chooses_and_what_we_do_not_understand_cannot_be() {
    let (home, _rollout, daemon, _lock) = setting();
    let _running = home.start(&[]);
    daemon.ask(1, "item/tool/call", json!({}));
    daemon.ask(2, "item/brandNew/requestApproval", json!({}));
    daemon.ask(
        3,
        "mcpServer/elicitation/request",
        json!({"message": "Fill in"}),
    );
    daemon.ask(
        4,
        COMMAND,
        json!({"command": "ls", "alsoGrant": "everything"}),
    );
    daemon.ask(
        5,
        "item/fileChange/requestApproval",
        json!({"itemId": "unseen"}),
    );
    daemon.ask(
        6,
        "item/permissions/requestApproval",
        json!({"permissions": {"fileSystem": {"mount": "/"}}}),
    );
    for approval in approvals(&home, 5) {
        for answer in ["approve", "decline"] {
            assert!(
                home.run(&[answer, approval["id"].as_str().unwrap()])
                    .err
                    .contains("answer this one in Codex")
            );
        }
    }
    assert!(home.ok(&["approvals"]).contains("everything") && daemon.heard("").is_empty());
}

#[test]
fn rules_3_and_4_a_thread_is_joined_only_while_it_is_active() {
    let (home, rollout, daemon, _lock) = setting();
    let _running = home.start(&[]);
    home.await_status("/sessions/0/activity/kind", "waiting");
    assert!(daemon.heard("thread/resume").is_empty());
    daemon.set_status(json!({"type": "active", "activeFlags": []}));
    home.await_status("/sessions/0/activity/target", "make");
    eventually(
        || daemon.heard("thread/resume"),
        |calls| *calls == [json!({"threadId": rollout.id, "excludeTurns": true})],
    );
    daemon.set_status(json!({"type": "idle"}));
    daemon.broadcast(
        json!({"method": "thread/status/changed", "params": {"threadId": "child", "status": {"type": "idle"}}}),
    );
    daemon.broadcast(
        json!({"method": "turn/started", "params": {"threadId": "child", "turn": {"id": "t"}}}),
    );
    let left = eventually(
        || daemon.heard("thread/unsubscribe"),
        |calls| calls.len() == 2,
    );
    assert!(
        left.contains(&json!({"threadId": "child"}))
            && left.contains(&json!({"threadId": rollout.id}))
    );
    assert!(
        daemon.heard("thread/resume").len() == 1
            && daemon
                .heard("mcpServerStatus/list")
                .iter()
                .all(|call| call["serverName"] == "codex_tui")
    );
}

#[test]
fn rule_5_a_request_goes_with_its_daemon_and_rollouts_take_over() {
    let (home, rollout, daemon, _lock) = setting();
    home.script("codex", "touch ~/started-codex");
    let _running = home.start(&[]);
    daemon.ask(0, COMMAND, json!({"command": "ls"}));
    let stale = approvals(&home, 1)[0]["id"].take();
    std::fs::remove_file(
        home.codex
            .join("app-server-control/app-server-control.sock"),
    )
    .unwrap();
    daemon.broadcast(Value::Null);
    assert_eq!(
        home.await_status("/sessions/0/activity/target", "make")["approvals"],
        json!([])
    );
    let successor = Daemon::start(&home, &rollout);
    successor.ask(0, COMMAND, json!({"command": "ls"}));
    assert_ne!(approvals(&home, 1)[0]["id"], stale);
    assert_eq!(home.run(&["approve", stale.as_str().unwrap()]).code, 1);
    assert!(successor.heard("").is_empty() && !home.path.join("started-codex").exists());
}

#[test]
fn a_request_is_shown_whole_and_answered_once_without_a_running_instance() {
    let (home, rollout, daemon, _lock) = setting();
    let special =
        json!({"access": "write", "path": {"type": "special", "value": {"kind": "root"}}});
    let glob = json!({"access": "read", "path": {"type": "glob_pattern", "pattern": "**/*.env"}});
    let asked = json!({"network": {"enabled": true}, "fileSystem": {"write": ["/data"], "entries": [special, glob], "globScanMaxDepth": 4}});
    daemon.ask(1, COMMAND, json!({"command": "echo SECRET\r\u{1b}[2K\u{202e}\nrm -rf ~", "networkApprovalContext": {"host": "example.com"}}));
    daemon.ask(
        2,
        "item/permissions/requestApproval",
        json!({"permissions": asked}),
    );
    let (listed, shown) = (approvals(&home, 2), home.ok(&["approvals"]));
    for part in [
        r"echo SECRET\r\u{1b}[2K\u{202e}",
        "│ rm -rf ~",
        "example.com",
        "network │ enabled",
        "write │ /data",
        "\"root\"",
        "**/*.env",
        "glob depth │ 4",
    ] {
        assert!(shown.contains(part), "{part} in {shown}");
    }
    let status = home.status();
    assert!(
        status["card"]["details"] == "Waiting for approval - shop (main)"
            && listed[0]["session_id"] == rollout.id
            && !status.to_string().contains("SECRET")
    );
    let id = |index: usize| listed[index]["id"].as_str().unwrap();
    let with_message = home.run(&["decline", id(0), "Use make."]);
    assert!(with_message.err.contains("nothing was sent") && daemon.heard("").is_empty());
    home.ok(&["decline", id(0)]);
    home.ok(&["approve", id(1)]);
    assert_eq!(home.run(&["approve", id(1)]).code, 1);
    assert_eq!(
        daemon.heard(""),
        [
            json!({"decision": "decline"}),
            json!({"permissions": asked, "scope": "turn"})
        ]
    );
}

#[test]
fn steering_needs_an_observed_turn_and_only_reads_are_retried() {
    let (home, rollout, daemon, _lock) = setting();
    for (overloads, kind, calls) in [(2, "waiting", 3), (3, "running", 6)] {
        daemon.0.lock().unwrap().overloads = overloads;
        assert_eq!(
            (
                home.get("/sessions/0/activity/kind"),
                daemon.heard("thread/loaded/list").len()
            ),
            (json!(kind), calls)
        );
    }
    let _running = home.start(&[]);
    home.await_status("/sessions/0/activity/kind", "waiting");
    assert!(
        home.run(&["steer", &rollout.id, "more"])
            .err
            .contains("no running turn")
    );
    daemon.set_status(json!({"type": "active", "activeFlags": []}));
    eventually(
        || home.run(&["steer", &rollout.id[..8], "--also this"]),
        |output| output.code == 0,
    );
    assert_eq!(
        daemon.heard("turn/steer"),
        [
            json!({"threadId": rollout.id, "expectedTurnId": "turn-1", "input": [{"type": "text", "text": "--also this"}]})
        ]
    );
    daemon.0.lock().unwrap().overloads = 1;
    assert!(
        home.run(&["interrupt", &rollout.id])
            .err
            .contains("overloaded")
    );
    pause(0.7);
    assert_eq!(daemon.heard("turn/interrupt").len(), 1);
}

#[test]
fn a_message_past_the_limit_costs_one_connection() {
    let (home, _rollout, daemon, _lock) = setting();
    let _running = home.start(&[]);
    home.await_status("/sessions/0/activity/kind", "waiting");
    daemon.broadcast(
        json!({"method": "item/completed", "params": {"text": "x".repeat((32 << 20) + 1)}}),
    );
    eventually(|| home.log(), |log| log.contains("larger than 32 MiB"));
    daemon.ask(1, COMMAND, json!({"command": "ls"}));
    approvals(&home, 1);
}

#[test]
fn the_dashboard_approves_only_what_was_read_to_its_end_and_on_a_typed_word() {
    let (home, _rollout, daemon, _lock) = setting();
    daemon.ask(
        1,
        COMMAND,
        json!({"command": "true\n".repeat(30) + "the last line"}),
    );
    let mut terminal = Terminal::open(&home, &[]);
    terminal
        .shows("Needs approval: command")
        .press("a")
        .shows("Read to the end")
        .press("yes\r");
    terminal
        .press("\x1b[6~")
        .shows("the last line")
        .press("\ry\ra\r\x1b[200~yes\r\x1b[201~\rdone")
        .shows("> done");
    assert!(daemon.heard("").is_empty());
    terminal.press("\ryes\r").shows("Approved.");
    assert_eq!(daemon.heard(""), [json!({"decision": "accept"})]);
}

#[test]
fn a_wait_that_is_first_seen_late_is_timed_from_its_start_and_its_command_has_not_run() {
    let home = Home::new();
    let mut rollout = Rollout::with(&home.codex, 660, json!({}));
    let (daemon, _lock) = (
        Daemon::start(&home, rollout.run("make")),
        open_thread(&home, &rollout),
    );
    let waited = || {
        let session = home.get("/sessions/0");
        assert_eq!(
            [&session["attention"], &session["recent"]],
            [&json!("approval"), &json!([])]
        );
        let since: jiff::Timestamp = session["since"].as_str().unwrap().parse().unwrap();
        ago(0).duration_since(since).as_mins()
    };
    daemon.set_status(json!({"type": "active", "activeFlags": ["waitingOnApproval"]}));
    assert_eq!(waited(), 11);
    let asked_at = ago(300).as_millisecond();
    daemon.ask(
        0,
        COMMAND,
        json!({"command": "make", "startedAtMs": asked_at}),
    );
    assert_eq!(waited(), 5);
}

#[test]
fn only_a_lock_that_the_daemon_holds_is_a_thread_in_it() {
    let home = Home::new();
    let (killed, other) = (Rollout::new(&home, "shop"), Rollout::new(&home, "api"));
    let daemon = Daemon::start(&home, &killed);
    write(killed.lock_path(), "");
    let _another_codex = other.hold_lock();
    let is_met = || {
        home.run(&["doctor"]);
        !daemon.heard("initialize").is_empty()
    };
    assert!(!is_met());
    let pid_file = home.codex.join("app-server-daemon/daemon.pid");
    write(pid_file, json!({"pid": std::process::id()}).to_string());
    assert!(!is_met());
    let _lock = open_thread(&home, &killed);
    assert!(is_met());
}

#[cfg(target_os = "linux")]
#[test]
fn a_daemon_that_was_started_by_hand_is_known_by_its_arguments() {
    let home = Home::new();
    let rollout = Rollout::new(&home, "shop");
    let daemon = Daemon::start(&home, &rollout);
    write(rollout.lock_path(), "");
    for (address, greetings) in [("stdio://", 0), ("unix://", 1)] {
        let mut holder = std::process::Command::new("flock");
        holder
            .arg("--no-fork")
            .arg(rollout.lock_path())
            .args(["sh", "-c", "read _", "app-server", "--listen", address])
            .stdin(std::process::Stdio::piped());
        let _holder = Running(holder.spawn().unwrap());
        home.await_status("/sessions/0/liveness", "live");
        home.run(&["doctor"]);
        assert_eq!(daemon.heard("initialize").len().min(1), greetings);
    }
}
