use std::sync::Arc;

use jiff::tz::TimeZone;
use plugins_api::{
    Activity, AgentId, Card, ContextUse, Cost, Delivery, Kind, Limits, ModelUsage, Running, Scope,
    Session, Snapshot, Step, Tokens, Window,
};
use ratatui::backend::TestBackend;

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
        project: Some(project.into()),
        branch: Some("main".into()),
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

fn state(more_sessions: usize) -> State {
    let (edit, test) = (
        Kind::Editing.on(Some("cart.rs".into())),
        Kind::Running.on(Some("cargo test".into())),
    );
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
    sessions.extend((0..more_sessions).map(|n| {
        session(
            AgentId::new("omp"),
            &format!("日本語のプロジェクト-{n}"),
            Kind::Waiting.into(),
            -9000,
            5000,
        )
    }));
    let card = Card {
        details: Some("Editing cart.rs - shop (main)".into()),
        state: Some("⚡ GPT-6.3-Astra (High) | Pro • $0.29 • 138K tok • Ctx 90% • 5h 88%".into()),
        started_at: Some(at(-2530)),
        ..Card::default()
    };
    let windows =
        [(300, 88, 9000), (10_080, 66, 380_000)].map(|(minutes, left_percent, resets)| Window {
            minutes,
            left_percent,
            resets_at: Some(at(resets)),
        });
    let snapshot = Snapshot {
        running: Some(Running { pid: 1 }),
        scanned: true,
        sessions,
        limits: Some(Limits {
            limit_id: "codex".into(),
            limit_name: None,
            scope: Scope::Global,
            observed_at: at(-3),
            windows: windows.into(),
            credits: None,
        }),
        discord: Some(Delivery::Shown {
            at: at(-4),
            card: Box::new(card),
        }),
        ..Snapshot::default()
    };
    let mut state = State::new(Arc::new(snapshot), Arc::default(), TimeZone::UTC);
    state.press(crossterm::event::KeyCode::Down.into(), at(0));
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
        let stored = std::path::Path::new(env!("CARGO_MANIFEST_DIR"))
            .join(format!("src/dashboard/screens/{width}x{height}.txt"));
        let screen = screen(&mut state(0), &mut Logo::default(), width, height);
        if std::env::var_os("UPDATE_DOCS").is_some() {
            std::fs::write(&stored, &screen).unwrap();
        }
        assert!(
            screen == std::fs::read_to_string(stored).unwrap(),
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
        state.press(crossterm::event::KeyCode::Char(key).into(), at(0));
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
    image::RgbaImage::from_pixel(8, 8, image::Rgba([200, 0, 0, 255]))
        .save(file.path())
        .unwrap();
    let mut display = plugins_api::config::Display {
        terminal_logo_path: file.path().to_str().map(String::from),
        ..Default::default()
    };
    for (mode, drawn) in [
        (plugins_api::config::LogoMode::Image, "▀▀▀▀"),
        (plugins_api::config::LogoMode::Ascii, "presence"),
    ] {
        let mut logo = Logo::default();
        display.terminal_logo_mode = mode;
        logo.load(&Context::from_environment().unwrap(), &display);
        assert!(
            screen(&mut state(0), &mut logo, 120, 40).contains(drawn)
                && !screen(&mut state(0), &mut logo, 80, 24).contains(drawn)
        );
    }
}
