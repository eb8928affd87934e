use plugins_api::{Claim, Context, Folder, Kind, Liveness, Process, Progress, Witness};

use super::*;

fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_800_000_000 + second).unwrap()
}

fn claim(id: &str, kind: Kind, second: i64) -> Claim {
    Claim {
        id: id.into(),
        provider: kit::compat::CODEX,
        folder: Some(Folder {
            path: format!("/code/{id}"),
            ..Folder::default()
        }),
        model: Some("gpt-5.5".into()),
        last_activity: Some(at(second)),
        progress: vec![Progress::new(Witness::Files, kind, at(second))],
        ..Claim::default()
    }
}

fn run(sessions: Vec<Claim>, memory: &Memory, second: i64) -> Resolved {
    let settings = Settings::defaults(&Context::from_environment().unwrap(), None).unwrap();
    resolve(
        &[(
            "test",
            &Report {
                sessions,
                ..Report::default()
            },
        )],
        &settings,
        Timing::default(),
        memory,
        at(second),
    )
}

#[test]
fn a_wait_for_approval_is_named_after_the_request_that_we_hold() {
    let mut session = plugins_api::Session {
        id: "one".into(),
        ..Default::default()
    };
    let request = |session_id: &str, kind: &str| plugins_api::Approval {
        session_id: session_id.into(),
        kind: kind.into(),
        ..Default::default()
    };
    let held = [request("other", "command"), request("one", "file_change")];
    for (kind, target, wanted) in [
        (Kind::Approval, None, Some("file change")),
        (Kind::Approval, Some("a tool"), Some("file change")),
        (Kind::Running, Some("cargo"), Some("cargo")),
    ] {
        session.activity = kind.on(target.map(Into::into));
        session::name_request(&mut session, held.iter());
        assert_eq!(session.activity.target.as_deref(), wanted);
    }
}

#[test]
fn sessions_rank_by_time_then_pending_calls_then_class_then_id() {
    let mut pending = claim("e", Kind::Waiting, 0);
    pending.progress[0].pending_calls = 1;
    let claims = [
        ("a", Kind::Idle, 0),
        ("b", Kind::Waiting, 0),
        ("d", Kind::Reading, 0),
        ("c", Kind::Thinking, 0),
        ("f", Kind::Idle, 1),
    ];
    let claims = claims
        .map(|(id, kind, second)| claim(id, kind, second))
        .into_iter()
        .chain([pending])
        .collect();
    let order: String = run(claims, &Memory::default(), 2)
        .snapshot
        .sessions
        .into_iter()
        .map(|session| session.id)
        .collect();
    assert_eq!(order, "fecdba");
}

#[test]
fn a_working_leader_holds_the_card_for_thirty_seconds() {
    let memory = run(vec![claim("a", Kind::Thinking, 0)], &Memory::default(), 0).memory;
    let contest = |kind, second| {
        run(
            vec![claim("a", kind, 0), claim("b", Kind::Running, 5)],
            &memory,
            second,
        )
    };
    let held = contest(Kind::Thinking, 10);
    assert_eq!(
        (held.snapshot.leader.as_deref(), held.next),
        (Some("a"), Some(at(30)))
    );
    assert_eq!(
        [contest(Kind::Thinking, 30), contest(Kind::Waiting, 10)]
            .map(|after| after.snapshot.leader.unwrap()),
        ["b", "b"]
    );
}

#[test]
fn how_long_a_session_stays_listed_and_on_the_card() {
    let ended = Claim {
        liveness: Liveness::Ended,
        ..claim("a", Kind::Running, 0)
    };
    for (claim, second, listed, leads) in [
        (claim("a", Kind::Waiting, 0), 3599, true, true),
        (claim("a", Kind::Running, 0), 3600, false, false),
        (
            Claim {
                progress: Vec::new(),
                ..claim("a", Kind::Idle, 0)
            },
            90,
            false,
            false,
        ),
        (
            Claim {
                liveness: Liveness::Live,
                ..claim("a", Kind::Running, 0)
            },
            3600,
            true,
            false,
        ),
        (ended.clone(), 89, true, false),
        (ended.clone(), 90, false, false),
        (
            Claim {
                ended_at: Some(at(500)),
                ..ended
            },
            589,
            true,
            false,
        ),
        (
            Claim {
                liveness: Liveness::Live,
                process: Process::Quit(at(1)),
                ..claim("a", Kind::Waiting, 0)
            },
            2,
            true,
            false,
        ),
        (
            Claim {
                liveness: Liveness::Live,
                process: Process::Quit(at(1)),
                ..claim("a", Kind::Approval, 0)
            },
            2,
            true,
            true,
        ),
    ] {
        let snapshot = run(vec![claim.clone()], &Memory::default(), second).snapshot;
        assert_eq!(
            (snapshot.sessions.len() == 1, snapshot.leader.is_some()),
            (listed, leads),
            "at {second}: {claim:?}"
        );
    }
}

#[test]
fn a_subagents_wait_and_work_roll_up_and_its_end_does_not() {
    for (own, helper, shown) in [
        (Kind::Waiting, Kind::Approval, Kind::Approval),
        (Kind::Waiting, Kind::Editing, Kind::Thinking),
        (Kind::Running, Kind::Waiting, Kind::Running),
    ] {
        let mut claim = claim("a", own, 0);
        claim.progress.push(Progress {
            thread: Some("child".into()),
            ..Progress::new(Witness::Daemon, helper, at(1))
        });
        assert_eq!(
            run(vec![claim], &Memory::default(), 2).snapshot.sessions[0]
                .activity
                .kind,
            shown
        );
    }
}

#[test]
fn a_terminal_that_rejoins_a_thread_brings_it_back() {
    let left = Claim {
        liveness: Liveness::Live,
        process: Process::Quit(at(1)),
        surface: Some(plugins_api::Surface::Cli),
        ..claim("a", Kind::Waiting, 0)
    };
    let process = Claim {
        id: "pid:7".into(),
        standing: plugins_api::Standing::Process,
        process: Process::Terminal(7),
        started_at: Some(at(5)),
        ..left.clone()
    };
    let sessions = run(vec![left, process], &Memory::default(), 6)
        .snapshot
        .sessions;
    assert_eq!(
        sessions
            .iter()
            .map(|session| (session.liveness, session.pid))
            .collect::<Vec<_>>(),
        [(Liveness::Live, Some(7))]
    );
}

#[test]
fn a_session_that_has_waited_ten_seconds_yields_to_a_live_one_that_works() {
    let contest = |liveness, second| {
        let worker = Claim {
            liveness,
            ..claim("worker", Kind::Running, 0)
        };
        let claims = vec![worker, claim("waiter", Kind::Waiting, 5)];
        run(claims, &Memory::default(), second)
    };
    assert_eq!(contest(Liveness::Live, 14).next, Some(at(15)));
    assert_eq!(
        [
            contest(Liveness::Live, 14),
            contest(Liveness::Live, 15),
            contest(Liveness::Unknown, 15)
        ]
        .map(|resolved| resolved.snapshot.leader.unwrap()),
        ["waiter", "worker", "waiter"]
    );
}

#[test]
fn a_resume_ends_a_hooks_wait_and_the_news_of_the_last_turn() {
    let mut waiting = claim("a", Kind::Running, 0);
    waiting
        .progress
        .push(Progress::new(Witness::Hook, Kind::Approval, at(1)));
    let mut done = claim("a", Kind::Waiting, 1);
    done.progress[0].ending = Some(plugins_api::Ending::Finished);
    for session in [waiting, done] {
        let has_attention = |process_start| {
            let process = Claim {
                id: "pid:7".into(),
                standing: plugins_api::Standing::Process,
                process: Process::Terminal(7),
                started_at: Some(at(process_start)),
                ..session.clone()
            };
            let session = Claim {
                process: Process::Writer(7),
                ..session.clone()
            };
            let resolved = run(vec![session, process], &Memory::default(), 3);
            resolved.snapshot.sessions[0].attention.is_some()
        };
        assert_eq!([has_attention(0), has_attention(2)], [true, false]);
    }
}

#[test]
fn a_hooks_word_from_before_the_clock_was_set_back_yields_to_the_files() {
    let waiting = Claim {
        progress: vec![Progress::new(Witness::Hook, Kind::Approval, at(7200))],
        ..claim("a", Kind::Idle, -1)
    };
    let ended = Claim {
        liveness: Liveness::Ended,
        ended_at: Some(at(7200)),
        ..claim("a", Kind::Idle, -1)
    };
    for hook in [waiting, ended] {
        let claims = vec![claim("a", Kind::Running, 0), hook];
        let snapshot = run(claims, &Memory::default(), 1).snapshot;
        assert_eq!(snapshot.sessions[0].activity.kind, Kind::Running);
    }
}
