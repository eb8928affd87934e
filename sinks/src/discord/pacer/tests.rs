//! Plays changes of the card against made-up time.

use super::*;

const INTERVAL: Duration = Duration::from_secs(4);

/// From `at_ms` on, the profile should show `text` through one of two applications.
#[derive(Clone, Copy)]
struct Change {
    at_ms: u64,
    application: usize,
    text: Option<&'static str>,
    hides_more: bool,
}

fn show(at_ms: u64, text: &'static str) -> Change {
    Change {
        at_ms,
        application: 0,
        text: Some(text),
        hides_more: false,
    }
}

fn show_other(at_ms: u64, text: &'static str) -> Change {
    Change {
        application: 1,
        ..show(at_ms, text)
    }
}

fn clear(at_ms: u64) -> Change {
    Change {
        text: None,
        ..show(at_ms, "")
    }
}

fn hiding(change: Change) -> Change {
    Change {
        hides_more: true,
        ..change
    }
}

fn card(text: &str) -> Wanted {
    Wanted::Card(Box::new(Card {
        details: Some(text.into()),
        ..Card::default()
    }))
}

/// Both applications are asked every 50 ms, and Discord accepts everything at once.
fn check(changes: &[Change], until_ms: u64, expected: &[&str]) {
    let start = Instant::now();
    let mut budget = Budget::new();
    let mut pacers = [Pacer::new(INTERVAL, 0), Pacer::new(INTERVAL, 0)];
    let mut updates = Vec::new();
    for ms in (0..=until_ms).step_by(50) {
        let now = start + Duration::from_millis(ms);
        let past = || changes.iter().filter(|change| change.at_ms <= ms);
        let revision = past().filter(|change| change.hides_more).count() as u64;
        let current = past().next_back().unwrap();
        for (application, pacer) in pacers.iter_mut().enumerate() {
            let wanted = match current.text {
                Some(text) if current.application == application => card(text),
                Some(_) => Wanted::OtherApplicationsCard,
                None => Wanted::Nothing,
            };
            pacer.want(wanted, revision, now);
            if matches!(pacer.next(now, &budget), Step::Send | Step::Clear) {
                pacer.record_sent(now, &mut budget);
                pacer.record_accepted();
                let text = pacer.sent_card().and_then(|card| card.details.as_deref());
                updates.push(format!("{ms} {}", text.unwrap_or("clear")));
            }
        }
    }
    assert_eq!(updates, expected);
}

#[test]
fn a_card_within_the_interval_is_postponed_and_the_newest_goes_out() {
    check(
        &[show(0, "a"), show(1000, "b"), show(2000, "c")],
        20_000,
        &["0 a", "4000 c"],
    );
}

#[test]
fn an_unchanged_card_is_repeated_as_a_heartbeat() {
    check(&[show(0, "a")], 70_000, &["0 a", "30000 a", "60000 a"]);
}

#[test]
fn a_clear_does_not_wait_for_the_interval_and_is_not_repeated() {
    check(&[show(0, "a"), clear(500)], 70_000, &["0 a", "500 clear"]);
}

#[test]
fn the_old_application_clears_just_after_the_new_one_has_shown_its_card() {
    check(
        &[show(0, "a"), show_other(1000, "b")],
        10_000,
        &["0 a", "4000 b", "4250 clear"],
    );
}

#[test]
fn both_applications_together_send_five_updates_in_twenty_seconds() {
    check(
        &[
            show(0, "a"),
            show_other(4000, "b"),
            show(7000, "c"),
            show(9000, "d"),
        ],
        25_000,
        &[
            "0 a",
            "4000 b",
            "4250 clear",
            "8000 c",
            "8250 clear",
            "20250 d",
        ],
    );
}

#[test]
fn hiding_more_goes_out_at_once_even_when_the_budget_is_spent() {
    let busy = [
        show(0, "a"),
        clear(100),
        show(200, "b"),
        clear(4100),
        show(4200, "c"),
    ];
    let hidden = [hiding(show(8100, "private")), show(8200, "d")];
    check(
        &[&busy[..], &hidden].concat(),
        25_000,
        &[
            "0 a",
            "100 clear",
            "4000 b",
            "4100 clear",
            "8000 c",
            "8100 private",
            "20350 d",
        ],
    );
    check(
        &[show(0, "a"), hiding(clear(50))],
        5000,
        &["0 a", "50 clear"],
    );
}

/// A pacer that has sent a card at `now`, and has had no reply.
fn awaiting_reply(now: Instant, budget: &mut Budget) -> Pacer {
    let mut pacer = Pacer::new(INTERVAL, 0);
    pacer.want(card("a"), 0, now);
    pacer.record_sent(now, budget);
    pacer
}

#[test]
fn nothing_is_sent_before_the_reply_and_silence_ends_the_connection() {
    let now = Instant::now();
    let mut budget = Budget::new();
    let mut pacer = awaiting_reply(now, &mut budget);
    pacer.want(Wanted::Nothing, 0, now);
    assert_eq!(pacer.next(now, &budget), Step::WaitUntil(now + REPLY_TIME));
    assert_eq!(pacer.next(now + REPLY_TIME, &budget), Step::HangUp);
}

#[test]
fn hiding_more_shortens_the_wait_for_a_reply() {
    let now = Instant::now();
    let mut budget = Budget::new();
    let mut pacer = awaiting_reply(now, &mut budget);
    pacer.want(card("private"), 1, now);
    assert_eq!(pacer.next(now + URGENT_REPLY_TIME, &budget), Step::HangUp);
}

#[test]
fn a_rejection_ends_the_connection_only_if_the_old_card_must_go() {
    let now = Instant::now();
    let after_rejecting = |wanted, privacy_revision| {
        let mut budget = Budget::new();
        let mut pacer = awaiting_reply(now, &mut budget);
        pacer.record_accepted();
        pacer.want(wanted, privacy_revision, now);
        pacer.record_sent(now, &mut budget);
        pacer.record_rejected()
    };
    assert_eq!(after_rejecting(card("b"), 0), AfterRejection::Continue);
    assert_eq!(after_rejecting(card("b"), 1), AfterRejection::HangUp);
    assert_eq!(after_rejecting(Wanted::Nothing, 0), AfterRejection::HangUp);
}
