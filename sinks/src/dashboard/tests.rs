use std::path::Path;
use std::sync::Arc;
use std::{env, fs};

use crossterm::event::KeyCode;
use image::{Rgba, RgbaImage};
use jiff::tz::TimeZone;
use plugins_api::config::{Display, LogoMode};
use plugins_api::{
    Account, AccountId, Activity, AgentId, Card, ContextUse, Cost, Delivery, Kind, Limits,
    ModelUsage, Running, Scope, Session, Snapshot, Step, Tokens, Window,
};
use ratatui::Terminal;
use ratatui::backend::TestBackend;
use ratatui::text::Text;

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_798_905_724 + second).unwrap()
}

fn session(
    provider: AgentId,
    project: &str,
    activity: Activity,
    since: i64,
    input: u64,
) -> Session {
    let tokens = Tokens::new(input, input / 10 * 9, 0, 900, 0);
    let cost = Cost {
        input: input as f64 / 1e6,
        cached_input: 0.05,
        cache_write: 0.0,
        output: 0.1,
        ..Cost::default()
    };
    Session {
        id: project.into(),
        provider: provider.clone(),
        account: Some(AccountId::new(&provider, Path::new("/home"))),
        project: Some(project.into()),
        branch: Some("main".into()),
        attention: (activity.kind == Kind::Approval).then_some(plugins_api::Attention::Approval),
        needs_you: activity.kind == Kind::Approval,
        activity,
        since: Some(at(since)),
        model: Some(
            if provider == AgentId::new("codex") {
                "gpt-6.3-astra"
            } else {
                "claude-opus-5-6"
            }
            .into(),
        ),
        tokens: Some(tokens),
        cost_usd: Some(cost.total()),
        models: vec![ModelUsage {
            model: None,
            tokens,
            cost: Some(cost),
        }],
        context: Some(ContextUse::new(input / 8, Some(258_400), 0)),
        ..Session::default()
    }
}

fn sessions(more_sessions: usize) -> Vec<Session> {
    let edit = Kind::Editing.on(Some("cart.rs".into()));
    let test = Kind::Running.on(Some("cargo test".into()));
    let recent = vec![
        Step {
            at: at(-8),
            activity: edit.clone(),
        },
        Step {
            at: at(-17),
            activity: test,
        },
    ];
    let mut sessions = vec![
        Session {
            subagents: 2,
            recent,
            ..session(AgentId::new("codex"), "shop", edit, -8, 137_000)
        },
        session(
            AgentId::new("claude"),
            "billing",
            Kind::Approval.on(Some("npm install".into())),
            -130,
            1_200_000,
        ),
        Session {
            host: Some("dev@build".into()),
            ..session(
                AgentId::new("pi"),
                "api",
                Kind::Waiting.into(),
                -850,
                310_000,
            )
        },
    ];
    for n in 0..more_sessions {
        let project = format!("日本語のプロジェクト-{n}");
        let waiting = Kind::Waiting.into();
        sessions.push(session(AgentId::new("omp"), &project, waiting, -9000, 5000));
    }
    sessions
}

/// An account with so much left of its five-hour window.
fn account(agent: &'static str, left_percent: u8) -> Account {
    let window = |minutes, left_percent, resets| Window {
        minutes,
        left_percent,
        resets_at: Some(at(resets)),
        ..Window::default()
    };
    let provider = AgentId::new(agent);
    Account {
        id: AccountId::new(&provider, Path::new("/home")),
        provider,
        plan: None,
        limits: Some(Limits {
            limit_id: agent.into(),
            limit_name: None,
            scope: Scope::Global,
            observed_at: at(-3),
            windows: vec![window(300, left_percent, 9000), window(10_080, 66, 380_000)],
            credits: None,
            ..Limits::default()
        }),
    }
}

/// The second row is selected, which is the Codex session.
fn state(more_sessions: usize) -> State {
    let card = Card {
        details: Some("Editing cart.rs - shop (main)".into()),
        state: Some("⚡ GPT-6.3-Astra (High) | Pro • $0.29 • 138K tok • Ctx 90% • 5h 88%".into()),
        started_at: Some(at(-2530)),
        ..Card::default()
    };
    let codex = account("codex", 88);
    let snapshot = Snapshot {
        running: Some(Running { pid: 1 }),
        scanned: true,
        sessions: sessions(more_sessions),
        limits: codex.limits.clone(),
        accounts: vec![codex],
        discord: Some(Delivery::Shown {
            at: at(-4),
            card: Box::new(card),
        }),
        ..Snapshot::default()
    };
    let mut state = State::new(Arc::new(snapshot), Arc::default(), TimeZone::UTC);
    state.press(KeyCode::Down.into(), at(0));
    state
}

fn screen(state: &mut State, logo: &mut Logo, width: u16, height: u16) -> String {
    let lines = screen::lines(state, logo, width.into(), height.into(), at(0));
    let mut terminal = Terminal::new(TestBackend::new(width, height)).unwrap();
    terminal
        .draw(|frame| frame.render_widget(Text::from(lines), frame.area()))
        .unwrap();
    terminal.backend().to_string()
}

#[test]
fn the_screen_at_three_sizes() {
    for (width, height) in [(120, 40), (80, 24), (50, 14)] {
        let stored = Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("src/dashboard/screens/{width}x{height}.txt"));
        let screen = screen(&mut state(0), &mut Logo::default(), width, height);
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&stored, &screen).unwrap();
        }
        assert!(
            screen == fs::read_to_string(stored).unwrap(),
            "accept this with UPDATE_DOCS=1:\n{screen}"
        );
    }
}

#[test]
fn every_size_keeps_the_activity_the_limits_the_discord_state_and_the_keys() {
    let mut dice = fastrand::Rng::with_seed(11);
    let sizes = [(40, 10), (50, 14), (400, 120)]
        .into_iter()
        .chain((0..150).map(|_| (dice.u16(40..170), dice.u16(10..50))));
    for (index, (width, height)) in sizes.enumerate() {
        let screen = screen(
            &mut state(index % 2 * 30),
            &mut Logo::default(),
            width,
            height,
        );
        assert!(
            [
                "Editing cart.rs",
                "88% left",
                "66% left",
                "Discord: shown",
                "q quit"
            ]
            .iter()
            .all(|part| screen.contains(part)),
            "{screen}"
        );
    }
}

#[test]
fn no_page_panics_in_a_window_too_small_for_it() {
    for (key, size) in " ?psx"
        .chars()
        .flat_map(|key| (0..100).map(move |size| (key, size)))
    {
        let mut state = state(3);
        state.press(KeyCode::Char(key).into(), at(0));
        assert!(
            screen(
                &mut state,
                &mut Logo::default(),
                size / 10 * 4 + 1,
                size % 10
            )
            .lines()
            .count()
                <= usize::from(size % 10)
        );
    }
}

#[test]
fn the_logo_is_the_users_picture_when_they_ask_for_it() {
    let file = tempfile::Builder::new().suffix(".png").tempfile().unwrap();
    RgbaImage::from_pixel(8, 8, Rgba([200, 0, 0, 255]))
        .save(file.path())
        .unwrap();
    let mut display = Display {
        terminal_logo_path: file.path().to_str().map(String::from),
        ..Default::default()
    };
    for (mode, drawn) in [(LogoMode::Image, "▀▀▀▀"), (LogoMode::Ascii, "presence")] {
        let mut logo = Logo::default();
        display.terminal_logo_mode = mode;
        logo.load(&Context::from_environment().unwrap(), &display);
        assert!(
            screen(&mut state(0), &mut logo, 120, 40).contains(drawn)
                && !screen(&mut state(0), &mut logo, 80, 24).contains(drawn)
        );
    }
}

#[test]
fn limits_are_the_selected_sessions_or_else_say_whose_they_are() {
    let first_gauge = |change: fn(&mut Snapshot)| {
        let mut state = state(0);
        change(Arc::make_mut(&mut state.snapshot));
        // The first row is the Claude Code session.
        state.press(KeyCode::Home.into(), at(0));
        panels::limits(&state, 40, at(0)).gauges[0].to_string()
    };
    assert_eq!(
        first_gauge(|snapshot| snapshot.accounts.push(account("claude", 40))),
        "5h ■■···  40% left, resets 18:32"
    );
    assert_eq!(
        first_gauge(|_| {}),
        "codex 5h ■■■■·  88% left, resets 18:32"
    );
    assert_eq!(
        first_gauge(|snapshot| snapshot.sessions[1].provider = AgentId::new("codex")),
        "Other account 5h ■■■■·  88% left, resets 18:32"
    );
}
