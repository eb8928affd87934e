//! What is on the screen, at every size.

use std::path::Path;
use std::{env, fs};

use image::{Rgba, RgbaImage};
use plugins_api::Context;
use plugins_api::config::{Display, LogoMode};

use super::Window;
use super::sample::{account, snapshot};

#[test]
fn each_tab_at_four_sizes() {
    for (width, height, sessions) in [(200, 50, 30), (120, 40, 6), (80, 24, 6), (50, 14, 30)] {
        let mut window = Window::new(snapshot(sessions), width, height);
        window.serve();
        let screens = ["1", "2", "3"].map(|tab| window.press(tab).screen());
        let screens = screens.join("\n");
        let stored = format!("src/dashboard/screens/{width}x{height}.txt");
        let stored = Path::new(env!("CARGO_MANIFEST_DIR")).join(stored);
        if env::var_os("UPDATE_DOCS").is_some() {
            fs::write(&stored, &screens).unwrap();
        }
        assert!(
            screens == fs::read_to_string(stored).unwrap(),
            "accept this with UPDATE_DOCS=1:\n{screens}"
        );
    }
}

#[test]
fn every_size_keeps_the_state_the_limits_the_discord_line_and_the_keys() {
    let mut dice = fastrand::Rng::with_seed(11);
    let random = (0..40).map(|_| (dice.u16(40..170), dice.u16(10..50)));
    for (index, (width, height)) in [(40, 10), (400, 120)].into_iter().chain(random).enumerate() {
        let mut window = Window::new(snapshot([1, 6, 30][index % 3]), width, height);
        window.shows("Needs approval").shows("Discord: shown");
        window.shows("88%").shows("66%").shows(" 0%").shows("43%");
        window.shows("Editing cart.rs").shows("q quit");
    }
}

#[test]
fn no_page_panics_in_a_window_too_small_for_it() {
    for (width, height) in [0, 1, 3, 9, 21]
        .into_iter()
        .flat_map(|width| [0, 1, 3, 6].map(|height| (width, height)))
    {
        let mut window = Window::new(snapshot(6), width, height);
        window.serve();
        window.press("a\x1b?\x1bpj\x1bs\x1bx\x1b/z\x1bj2j3jq");
        assert_eq!(window.sent, [plugins_api::Command::Quit]);
    }
}

#[test]
fn long_names_that_differ_only_at_their_end_are_told_apart() {
    for (width, height) in [(50, 14), (80, 24), (120, 40)] {
        let mut window = Window::new(snapshot(30), width, height);
        let screen = window.press("G").screen();
        for number in [29, 30] {
            let ends = [format!("-{number} "), format!("t {number} ")];
            let has_both = |line: &str| ends.iter().all(|end| line.contains(end));
            assert!(screen.lines().any(has_both), "{screen}");
        }
    }
}

#[test]
fn the_source_and_age_of_the_limits_are_the_selected_sessions() {
    let source = |index: usize| {
        let limits = snapshot(6).accounts[index].limits.clone().unwrap();
        format!("{} · Updated: 3m ago", limits.source())
    };
    let mut window = Window::new(snapshot(6), 80, 24);
    window.shows(&source(0)).press("j").shows(&source(1));
    Window::new(snapshot(6), 50, 14).shows(&source(0));
    let mut tall = Window::new(snapshot(6), 120, 40);
    tall.shows(&source(0)).shows(&source(1));
}

#[test]
fn the_selected_sessions_limits_are_never_those_left_out() {
    let mut window = Window::new(snapshot(6), 50, 14);
    window.change(|snapshot| snapshot.accounts.push(account("pi", "Go", [17, 18])));
    window.lacks("17%").press("jjjj").shows("17%");
}

#[test]
fn a_window_of_one_model_is_named() {
    for (width, height) in [(50, 14), (80, 24), (120, 40)] {
        let mut window = Window::new(snapshot(6), width, height);
        window.change(|snapshot| {
            let windows = &mut snapshot.accounts[1].limits.as_mut().unwrap().windows;
            windows.push(windows[1].clone());
            windows[2].model = Some("Fable".into());
        });
        window.shows("Fable 7d ■");
    }
}

#[test]
fn the_logo_is_the_users_picture_when_they_ask_for_it() {
    let file = tempfile::Builder::new().suffix(".png").tempfile().unwrap();
    RgbaImage::from_pixel(8, 8, Rgba([200, 0, 0, 255]))
        .save(file.path())
        .unwrap();
    for (mode, drawn) in [(LogoMode::Image, "▀▀▀▀"), (LogoMode::Ascii, "presence")] {
        let display = Display {
            terminal_logo_path: file.path().to_str().map(String::from),
            terminal_logo_mode: mode,
            ..Display::default()
        };
        let with_logo = |width, height| {
            let mut window = Window::new(snapshot(6), width, height);
            let context = Context::from_environment().unwrap();
            window.logo.load(&context, &display);
            window
        };
        with_logo(120, 40).draw().shows(drawn);
        with_logo(80, 24).draw().lacks(drawn);
    }
}
