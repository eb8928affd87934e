//! Moving about, filtering, changing settings, and what is asked of the host when.

use std::sync::Arc;

use crossterm::event::{KeyCode, MouseEventKind};
use plugins_api::config::{Edit, FolderRule, RuleMode};
use plugins_api::{Action, Attention, Command, Task};

use super::sample::{at, snapshot};
use super::{Pace, Window};

#[test]
fn the_selection_follows_its_session_and_pages_by_what_is_in_view() {
    let mut window = Window::new(snapshot(30), 50, 14);
    window.press("jj").change(|now| _ = now.sessions.remove(0));
    assert_eq!(window.selected(), "Coupon tests");
    window
        .shows("2 of 29")
        .key(KeyCode::PageDown)
        .shows("7 of 29");
    window.key(KeyCode::End).shows("29 of 29");
    window
        .change(|now| now.sessions.truncate(3))
        .shows("3 of 3");
}

#[test]
fn tab_goes_round_those_that_need_you_through_any_filter_and_d_marks_one_seen() {
    let mut window = Window::new(snapshot(6), 80, 24);
    assert_eq!(window.press("\t").selected(), "Port the invoices");
    assert_eq!(window.press("\t").selected(), "Round the cart total");
    window
        .press("d")
        .shows("Not done: only a session that is done");
    window.press("/coupon\r2\t").shows("1 of 6");
    let failed = window.press("\t").app.selected().unwrap().key();
    assert_eq!(window.press("d").sent, [Command::MarkSeen(failed)]);
    window
        .change(|now| _ = now.sessions.drain(..2))
        .press("G\t");
    assert_eq!(window.selected(), "Coupon tests");
}

#[test]
fn the_filter_takes_words_in_any_order_and_its_letters_are_no_commands() {
    let mut window = Window::new(snapshot(6), 80, 24);
    window.press("/SHOP cla\r").shows("1 of 1");
    assert_eq!(window.selected(), "Coupon tests");
    window.press("\x1b").shows("3 of 6");
    window.press("/vmq").shows("No session matches");
    assert_eq!(window.sent, []);
}

#[test]
fn without_previews_no_title_or_request_is_shown_found_or_read() {
    let mut window = Window::new(snapshot(6), 200, 50);
    window.app.state.settings.previews = false;
    window.draw().lacks("Round the").lacks("cargo publish");
    assert_eq!(window.press("j").serve(), [Command::CountUsage]);
    window.press("/invoices").shows("No session matches");
}

#[test]
fn a_preview_is_read_once_for_each_state_of_the_selected_session() {
    let mut window = Window::new(snapshot(6), 120, 40);
    assert_eq!(window.serve(), [Command::CountUsage]);
    window.shows("cargo publish --dry-run").press("j");
    let preview = [Command::Act(Action {
        session: window.app.selected().unwrap().key(),
        task: Task::Preview,
    })];
    assert_eq!(window.serve(), preview);
    assert_eq!(window.shows("The invoices are ported").serve(), []);
    window.change(|now| now.sessions[1].attention = Some(Attention::Done));
    assert_eq!(window.lacks("The invoices are ported").serve(), preview);
}

#[test]
fn a_late_preview_is_not_shown_for_another_session_and_hides_no_character() {
    let mut window = Window::new(snapshot(6), 120, 40);
    window.serve();
    let request = window.press("j").app.wanted(at(0)).remove(0);
    assert_eq!(window.press("j").serve(), []);
    window.app.receive(request, Ok("red\x1b[31m".into()), at(0));
    window
        .draw()
        .lacks("red")
        .press("k")
        .shows(r"red\u{1b}[31m");
}

#[test]
fn usage_is_counted_again_only_after_a_change_and_a_pause() {
    let mut window = Window::new(snapshot(1), 120, 40);
    let mut counts_at = |second, tokens| {
        window.now = at(second);
        window.change(|now| now.sessions[0].tokens.as_mut().unwrap().total = tokens);
        window.serve() == [Command::CountUsage]
    };
    let moments = [(0, 1), (100, 1), (101, 2), (102, 3), (161, 3), (86_400, 3)];
    assert_eq!(
        moments.map(|(second, tokens)| counts_at(second, tokens)),
        [true, false, true, false, true, true]
    );
    window.shows("today $0.00");
}

#[test]
fn the_usage_tab_narrows_to_the_selected_project() {
    let mut window = Window::new(snapshot(6), 120, 40);
    window.serve();
    window
        .press("2")
        .shows("Today $7.00")
        .shows("GPT-6.3-Astra");
    window
        .click("billing")
        .shows("Today $2.00")
        .lacks("GPT-6.3-Astra  ");
    window.press("t").shows("Today 1.8M").shows("today $7.00");
}

#[test]
fn the_mouse_selects_scrolls_and_changes_only_what_it_is_aimed_at() {
    let mut window = Window::new(snapshot(6), 120, 40);
    assert_eq!(window.click("Coupon tests").selected(), "Coupon tests");
    window.point(MouseEventKind::ScrollDown, "billing");
    assert_eq!(window.selected(), "Upgrade ratatui");
    assert_eq!(window.click("Discord").click("Publish").sent, []);
    let pause = Command::Edit(Edit::set("presence_enabled", false));
    assert_eq!(window.click("[x]").sent, [pause]);
}

#[test]
fn folder_rules_are_added_changed_and_removed() {
    let rule = |mode, alias: Option<&str>| FolderRule {
        path: "~/clients".into(),
        mode,
        alias: alias.map(String::from),
    };
    let mut window = Window::new(snapshot(6), 80, 24);
    window.press("3").key(KeyCode::Right);
    window.press("\r~/clients\rjj\rDay job\r");
    let config = Arc::make_mut(&mut window.app.state.config);
    config.privacy.projects = vec![rule(RuleMode::Alias, Some("Day job"))];
    window.draw().shows("as \"Day job\"");
    window.press("\rg\r\r").click("Remove the rule");
    let edits = [
        Edit::AddRule(rule(RuleMode::Alias, Some("Day job"))),
        Edit::AddRule(rule(RuleMode::Hide, None)),
        Edit::RemoveRules(vec!["~/clients".into()]),
    ];
    assert_eq!(window.sent, edits.map(Command::Edit));
}

#[test]
fn the_bell_rings_once_for_a_new_alert_if_notifications_are_on() {
    let mut window = Window::new(snapshot(6), 80, 24);
    let mut rings = |is_enabled, second| {
        let config = Arc::make_mut(&mut window.app.state.config);
        config.notifications.enabled = is_enabled;
        window.change(|now| now.last_alert_at = Some(at(second)));
        window.app.take_alert()
    };
    let alerts = [(true, -5), (true, 1), (true, 1), (false, 2), (true, 2)];
    assert_eq!(
        alerts.map(|(is_enabled, second)| rings(is_enabled, second)),
        [false, true, false, false, false]
    );
}

#[test]
fn only_a_screen_that_counts_seconds_is_made_each_second() {
    assert_eq!(Window::new(snapshot(3), 120, 40).pace, Pace::Minutes);
    assert_eq!(Window::new(snapshot(4), 120, 40).pace, Pace::Seconds);
}
