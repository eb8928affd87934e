//! The real binary in a pseudo-terminal.

use std::io::{Read, Write};
use std::sync::{Arc, Mutex};

use portable_pty::{CommandBuilder, PtySize, native_pty_system};

use crate::support::*;

fn blank_screen(rows: u16, columns: u16) -> vt100::Parser {
    vt100::Parser::new(rows.try_into().unwrap(), columns.try_into().unwrap(), 0)
}

pub struct Terminal {
    pair: portable_pty::PtyPair,
    pub child: Box<dyn portable_pty::Child>,
    keyboard: Box<dyn Write>,
    /// The screen, and every byte that made it.
    seen: Arc<Mutex<(vt100::Parser, Vec<u8>)>>,
    settings_before: String,
}

impl Terminal {
    pub fn open(home: &Home, arguments: &[&str]) -> Self {
        let pair = native_pty_system()
            .openpty(PtySize {
                rows: 24,
                cols: 80,
                ..PtySize::default()
            })
            .unwrap();
        let settings_before = format!("{:?}", pair.master.get_termios());
        let mut command = CommandBuilder::new(BINARY);
        command.args(arguments);
        command.env_clear();
        home.environment()
            .into_iter()
            .for_each(|(name, value)| command.env(name, value));
        let (child, mut screen) = (
            pair.slave.spawn_command(command).unwrap(),
            pair.master.try_clone_reader().unwrap(),
        );
        let seen = Arc::new(Mutex::new((blank_screen(24, 80), Vec::new())));
        let shared = seen.clone();
        std::thread::spawn(move || {
            let mut bytes = [0; 4096];
            while let Ok(length @ 1..) = screen.read(&mut bytes) {
                let mut seen = shared.lock().unwrap();
                seen.0.process(&bytes[..length]);
                seen.1.extend(&bytes[..length]);
            }
        });
        Self {
            keyboard: pair.master.take_writer().unwrap(),
            pair,
            child,
            seen,
            settings_before,
        }
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
        self
    }

    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        eventually(
            || {
                self.seen
                    .lock()
                    .unwrap()
                    .0
                    .screen()
                    .contents()
                    .lines()
                    .map(String::from)
                    .collect::<Vec<_>>()
            },
            |lines| lines.iter().any(|line| line.contains(text)),
        );
        self
    }

    fn bytes(&self) -> String {
        String::from_utf8_lossy(&self.seen.lock().unwrap().1).into_owned()
    }

    fn assert_restored(&mut self) {
        assert!(
            eventually(|| self.child.try_wait().unwrap(), Option::is_some)
                .unwrap()
                .success()
        );
        let state = |screen: &vt100::Screen| {
            (
                screen.alternate_screen(),
                screen.hide_cursor(),
                screen.bracketed_paste(),
                screen.mouse_protocol_mode() != vt100::MouseProtocolMode::None,
            )
        };
        eventually(
            || state(self.seen.lock().unwrap().0.screen()),
            |state| *state == (false, false, false, false),
        );
        assert_eq!(
            format!("{:?}", self.pair.master.get_termios()),
            self.settings_before
        );
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        self.child.kill().ok();
    }
}

#[test]
fn keys_change_settings_and_a_small_window_keeps_the_essentials() {
    let home = Home::new();
    let discord = Discord::new(&home);
    Rollout::new(&home, "shop").respond().run("cargo test");
    let mut terminal = Terminal::open(&home, &[]);
    terminal
        .shows("Others see  Running cargo test - shop (main)")
        .shows("Discord: shown");
    terminal
        .press("h")
        .shows("shop [h")
        .shows("Waiting for session")
        .press("h")
        .shows("Others see  Running cargo test");
    terminal
        .press("v")
        .shows("Using Codex")
        .press("m")
        .shows("Discord: paused");
    discord.await_card(Value::is_null);
    terminal
        .press("n")
        .shows("saved")
        .press("p")
        .shows("Automatic")
        .press("jjj\r")
        .shows("Plus (set by you)");
    terminal
        .press("?")
        .shows("all healthy")
        .press("q")
        .shows("Running cargo test");
    let saved = read_json(home.config_path());
    assert_eq!(
        [&saved["privacy"], &saved["openai_plan"]],
        [
            &json!({"projects": [], "enabled": true}),
            &json!({"mode": "manual", "tier": "plus"})
        ]
    );
    assert_eq!(
        [
            &saved["presence_enabled"],
            &saved["notifications"]["enabled"]
        ],
        [false, true]
    );

    terminal.seen.lock().unwrap().0 = blank_screen(10, 40);
    terminal
        .pair
        .master
        .resize(PtySize {
            rows: 10,
            cols: 40,
            ..PtySize::default()
        })
        .unwrap();
    terminal
        .shows("Running cargo test")
        .shows("88%")
        .shows("66%")
        .shows("Discord: paused");
    terminal.press("q").assert_restored();
}

#[test]
fn every_way_out_restores_the_terminal() {
    let home = Home::new();
    let open = || {
        let mut terminal = Terminal::open(&home, &[]);
        terminal
            .shows("Start an agent (Claude Code, Codex")
            .shows("Start the Discord desktop app");
        terminal
    };
    open().press("\x03").assert_restored();
    let mut terminal = open();
    let pid = rustix::process::Pid::from_raw(terminal.child.process_id().unwrap() as i32).unwrap();
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    terminal.assert_restored();
    let mut terminal = open();
    let _successor = home.start(&[]);
    terminal.press("q").assert_restored();
}

#[test]
fn it_exits_when_the_terminal_is_gone_though_no_hangup_signal_comes() {
    let home = Home::new();
    let pair = native_pty_system().openpty(PtySize::default()).unwrap();
    let mut command = CommandBuilder::new("/bin/sh");
    command.args(["-c", "trap '' HUP; \"$0\"; true", BINARY]);
    command.env_clear();
    for (name, value) in home.environment() {
        command.env(name, value);
    }
    let mut shell = pair.slave.spawn_command(command).unwrap();
    // Its first output shows that it has the terminal.
    let mut screen = pair.master.try_clone_reader().unwrap();
    screen.read_exact(&mut [0; 1000]).unwrap();
    drop((screen, pair));
    eventually(|| shell.try_wait().unwrap(), Option::is_some);
}

#[test]
fn the_other_tabs_show_what_was_spent_and_change_the_rules() {
    let home = Home::new();
    Rollout::new(&home, "shop").respond().run("cargo test");
    let mut terminal = Terminal::open(&home, &[]);
    let click_on_usage = "\x1b[<0;16;1M";
    terminal.shows("Running cargo test").press(click_on_usage);
    terminal.shows("All projects: cost by day").shows("  shop");
    terminal.press("3jjjj ").shows("[ ] Show branch");
    terminal.press("\x1b[C\r~/clients/*\r\r").shows("hidden");
    terminal.press("\rj\r").shows("private │");
    assert_eq!(
        read_json(home.config_path())["privacy"],
        json!({"show_git_branch": false, "projects": [{"path": "~/clients/*", "mode": "private"}]})
    );
    terminal.press("\rjj\r").shows("Dropped the rule");
}

#[test]
fn turning_previews_off_leaves_a_working_dashboard() {
    let home = Home::new();
    Rollout::new(&home, "shop").respond().run("cargo test");
    let mut terminal = Terminal::open(&home, &[]);
    terminal.shows("Running cargo test");
    home.ok(&["config", "set", "plugins.dashboard.previews", "false"]);
    terminal.shows("Previews are off");
    terminal.press("q").assert_restored();
}

#[test]
fn an_unchanged_screen_is_not_drawn_and_no_color_means_none() {
    let mut home = Home::new();
    home.variables.push(("NO_COLOR", "1".into()));
    let mut terminal = Terminal::open(&home, &[]);
    terminal.shows("Discord: not reachable").shows("today $");
    pause(0.3);
    let before = terminal.bytes();
    pause(2.5);
    assert!(
        terminal.bytes() == before && !before.contains("38;5;"),
        "{before}"
    );
}

#[test]
fn the_demo_publishes_nothing_and_writes_nothing() {
    let home = Home::new();
    let (discord, before) = (Discord::new(&home), files_below(&home.path));
    let config = std::fs::read(home.config_path()).unwrap();
    let mut terminal = Terminal::open(&home, &["--demo"]);
    terminal
        .shows("3 need you")
        .shows("Would show  Editing cart.rs - shop (main)");
    terminal
        .press("v")
        .shows("Using Codex")
        .press("a")
        .shows("cargo publish --dry-run")
        .press("yes\r")
        .shows("nothing was sent");
    terminal.press("q").assert_restored();
    assert_eq!(
        (
            discord.handshakes(),
            files_below(&home.path),
            std::fs::read(home.config_path()).unwrap()
        ),
        (0, before, config)
    );
}

#[test]
fn ctrl_c_in_a_terminal_reaches_a_wrapped_codex_once() {
    let home = Home::new();
    home.script(
        "codex",
        "trap 'echo got one' INT; echo ready; for i in 1 2 3 4 5 6 7 8 9 10; do sleep 0.2; done; echo over",
    );
    let mut terminal = Terminal::open(&home, &["codex"]);
    terminal.shows("ready").press("\x03").shows("over");
    assert_eq!(terminal.bytes().matches("got one").count(), 1);
}
