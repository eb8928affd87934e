//! Nothing is granted or sent by accident.

use crossterm::event::{Event, KeyCode};
use plugins_api::{Action, Approval, Command, Decision, Question, Snapshot, Task};

use super::Window;
use super::sample::{detail, snapshot};

fn asked(change: impl FnOnce(&mut Approval)) -> Window {
    let mut window = Window::new(snapshot(6), 80, 24);
    window
        .change(|now| change(&mut now.approvals[0]))
        .press("a");
    window
}

fn decisions(window: &Window) -> Vec<Decision> {
    let decision = |command: &Command| match command {
        Command::Act(Action {
            task: Task::Answer { decision, .. },
            ..
        }) => decision.clone(),
        other => panic!("{other:?} was sent"),
    };
    window.sent.iter().map(decision).collect()
}

fn with_questions(approval: &mut Approval) {
    let question = |text: &str| Question {
        text: text.into(),
        choices: vec!["this".into(), "that".into()],
        takes_several: true,
    };
    approval.questions = vec![question("Which database?"), question("Keep the old one?")];
}

#[test]
fn a_yes_counts_only_when_no_line_was_skipped() {
    let mut window = asked(|approval| approval.details = vec![detail("", "true"); 50]);
    window
        .key(KeyCode::End)
        .shows("Read to the end")
        .press("yes\r");
    assert_eq!(decisions(&window), []);
    window
        .key(KeyCode::End)
        .lacks("Read to the end")
        .press("yes\r");
    assert_eq!(decisions(&window), [Decision::Approve]);
}

#[test]
fn an_enter_that_sends_nothing_says_why() {
    let mut window = asked(|_| {});
    window.press("y\r").shows("neither yes nor no");
    window.press("no, later\r").shows("takes no reason");
    window.press("n").lacks("Nothing was sent");
    assert_eq!(decisions(&window), []);
}

#[test]
fn the_dialog_tells_two_sessions_of_one_repository_apart() {
    let mut window = Window::new(snapshot(6), 80, 24);
    let change = |now: &mut Snapshot| {
        for session in &mut now.sessions {
            session.project = Some("shop".into());
            session.branch = Some("fix-tax".into());
            session.tmux = Some("work:3".into());
        }
    };
    window.change(change).press("a");
    window.shows("Request: command · codex · shop (fix-tax) · tmux work:3");
}

#[test]
fn a_long_label_is_shown_whole() {
    let label = "dangerously_disable_the_sandbox_for_this_call";
    asked(|approval| approval.details.push(detail(label, "true"))).shows(label);
}

#[test]
fn a_reason_goes_only_to_an_agent_that_takes_one() {
    assert_eq!(decisions(asked(|_| {}).press("no, use the mirror\r")), []);
    let mut window = asked(|approval| approval.takes_reason = true);
    window
        .event(Event::Paste("yes".into()))
        .press("\rnow\rno, ");
    window.event(Event::Paste("use the\nmirror\n".into()));
    assert_eq!(decisions(&window), []);
    let declined = Decision::DeclineBecause("use the mirror".into());
    assert_eq!(decisions(window.press("\r")), [declined]);
}

#[test]
fn questions_are_answered_one_by_one_and_sent_on_a_yes() {
    let mut window = asked(with_questions);
    window
        .shows("Question 1 of 2: Which database?")
        .press("\r1,2\r");
    window.shows("Question 2 of 2").press("no\r\r\r");
    assert_eq!(decisions(window.shows("Answer 2: no")), []);
    let answers = Decision::Answers(vec!["1,2".into(), "no".into()]);
    assert_eq!(decisions(window.press("yes\r")), [answers]);
}

#[test]
fn questions_can_be_declined_and_never_approved() {
    let mut window = asked(with_questions);
    assert_eq!(decisions(window.press("\tyes\rno\r")), [Decision::Decline]);
}

#[test]
fn a_request_that_is_read_only_or_has_changed_takes_no_answer() {
    let mut window = asked(|approval| approval.read_only = Some("it is a form".into()));
    assert_eq!(decisions(window.shows("it is a form").press("yes\r")), []);
    let mut window = asked(|_| {});
    window
        .press("yes")
        .change(|now| now.approvals[0].id = "other".into());
    assert_eq!(decisions(window.shows("withdrawn").press("\r")), []);
}
