use jiff::Timestamp;
use jiff::tz::TimeZone;
use plugins_api::config::{Config, RemoteHost};
use plugins_api::{
    Account, AccountId, AgentId, Attention, Context, Exposure, Failure, Folder, Kind, Limits,
    Liveness, Recipient, Scope, Session, Snapshot, Window,
};

use super::board::{Board, Channel, note_channels};
use super::derive::{MOST_REMEMBERED, derive};
use super::memory::Memory;
use crate::resolve::clock::Clock;
use crate::settings::Settings;

const DESKTOP: Channel = Channel {
    name: "desktop",
    recipient: Recipient::Desktop(|| unreachable!()),
};
const AWAY: Channel = Channel {
    name: "away",
    recipient: Recipient::Away(|_| unreachable!()),
};

fn time(second: i64) -> Timestamp {
    Timestamp::from_second(1_000_000 + second).unwrap()
}

/// Plays snapshots to sinks that take each alert once. The memory goes through JSON at each step, as over a restart.
struct Play {
    settings: Settings,
    channels: Vec<Channel>,
    started_at: Timestamp,
    stored: String,
    sent: Vec<String>,
    heard: Vec<String>,
    last_board: Board,
}

impl Play {
    fn new(channels: &[Channel]) -> Self {
        Self {
            settings: Settings::defaults(&Context::from_environment().unwrap(), None).unwrap(),
            channels: channels.into(),
            stored: serde_json::to_string(&Memory::default()).unwrap(),
            started_at: time(0),
            sent: Vec::new(),
            heard: Vec::new(),
            last_board: Board::default(),
        }
    }

    fn config(&mut self) -> &mut Config {
        std::sync::Arc::make_mut(&mut self.settings.config)
    }

    fn look(&mut self, second: i64, snapshot: Snapshot) -> &mut Self {
        let now = time(second) + jiff::SignedDuration::from_millis(1);
        let notifications = &self.settings.config.notifications;
        let mut memory = derive(
            &snapshot,
            notifications,
            &serde_json::from_str(&self.stored).unwrap(),
            self.started_at,
            now,
        );
        note_channels(&mut memory, &self.channels, notifications, now);
        self.stored = serde_json::to_string(&memory).unwrap();
        for channel in &self.channels {
            self.last_board = channel.board(
                &memory,
                &snapshot,
                &self.settings,
                &TimeZone::UTC,
                &Clock::new(now),
            );
            for alert in &self.last_board.due {
                let key = format!("{} {}", channel.name, alert.id);
                if !self.sent.contains(&key) {
                    self.sent.push(key);
                    self.heard.push(format!(
                        "{second} {}: {} | {}",
                        channel.name, alert.title, alert.body
                    ));
                }
            }
        }
        self
    }

    fn see(&mut self, second: i64, session: Session) -> &mut Self {
        self.look(
            second,
            Snapshot {
                sessions: vec![session],
                ..Snapshot::default()
            },
        )
    }

    fn see_nothing(&mut self, second: i64) -> &mut Self {
        self.look(second, Snapshot::default())
    }

    /// Accounts with this much left of a window that resets at 100.
    fn read(&mut self, second: i64, left_percents: &[u8]) -> &mut Self {
        let provider = AgentId::new("codex");
        let account = |(index, &left_percent): (usize, &u8)| Account {
            id: AccountId::new(&provider, format!("/home/ada{index}").as_ref()),
            provider: provider.clone(),
            plan: None,
            limits: Some(Limits {
                limit_id: "codex".into(),
                limit_name: None,
                scope: Scope::Global,
                observed_at: time(0),
                windows: vec![Window {
                    minutes: 300,
                    left_percent,
                    resets_at: Some(time(100)),
                    ..Window::default()
                }],
                ..Limits::default()
            }),
        };
        let accounts = left_percents.iter().enumerate().map(account).collect();
        self.look(
            second,
            Snapshot {
                accounts,
                ..Snapshot::default()
            },
        )
    }
}

fn session(kind: Kind, attention: Option<Attention>, since: i64) -> Session {
    Session {
        id: "session-id".into(),
        provider: AgentId::new("codex"),
        project: Some("shop".into()),
        liveness: Liveness::Live,
        activity: kind.into(),
        attention,
        needs_you: attention.is_some_and(Attention::needs_you),
        since: Some(time(since)),
        ..Session::default()
    }
}

fn working(since: i64) -> Session {
    session(Kind::Thinking, None, since)
}

fn asking(since: i64) -> Session {
    session(Kind::Approval, Some(Attention::Approval), since)
}

fn done(since: i64) -> Session {
    session(Kind::Waiting, Some(Attention::Done), since)
}

fn failed(since: i64) -> Session {
    Session {
        failure: Some(Failure::Limit),
        ..session(Kind::Waiting, Some(Attention::Failed), since)
    }
}

fn idle(since: i64) -> Session {
    session(Kind::Waiting, None, since)
}

fn ended(since: i64) -> Session {
    Session {
        liveness: Liveness::Ended,
        ..session(Kind::Idle, None, since)
    }
}

#[test]
fn the_desktop_hears_at_once_and_the_others_only_of_what_still_stands() {
    let mut play = Play::new(&[DESKTOP, AWAY]);
    play.see(5, asking(5))
        .see(9, working(9))
        .see(70, working(9));
    play.see(80, asking(80))
        .see(139, asking(80))
        .see(140, asking(80))
        .see(900, asking(80));
    assert_eq!(
        play.heard,
        [
            "5 desktop: Codex needs you | shop: Needs approval",
            "80 desktop: Codex needs you | shop: Needs approval",
            "140 away: Codex needs you | shop: Needs approval",
        ]
    );
    assert!(!play.stored.contains("shop") && !play.stored.contains("session-id"));
}

#[test]
fn one_wait_stays_one_through_other_sources_gaps_and_clocks() {
    let mut play = Play::new(&[DESKTOP]);
    play.see(5, asking(5)).see(7, asking(6));
    play.see(8, working(4)).see(9, asking(5));
    play.see_nothing(10).see(4000, asking(5));
    assert_eq!(play.heard.len(), 1);
    play.see(4010, asking(4008));
    assert_eq!(
        play.heard.len(),
        2,
        "the next wait, with no work seen in between"
    );

    let mut play = Play::new(&[DESKTOP]);
    let began_ahead = |second| Session {
        since: Some(time(second) + jiff::SignedDuration::from_millis(1)),
        ..asking(0)
    };
    play.see(0, began_ahead(0))
        .see(10, began_ahead(10))
        .see(20, asking(18));
    assert_eq!(play.heard.len(), 1);
}

#[test]
fn after_a_restart_only_a_wait_that_began_in_between_is_new() {
    for (since, count) in [(5, 1), (100, 1), (50, 2)] {
        let mut play = Play::new(&[DESKTOP]);
        play.see(5, asking(5)).started_at = time(100);
        assert_eq!(play.see(101, asking(since)).heard.len(), count, "{since}");
    }
}

#[test]
fn an_alert_is_taken_back_once_it_is_surely_over() {
    let mut play = Play::new(&[AWAY]);
    let standing = |play: &mut Play| play.last_board.standing.len();
    assert_eq!(
        standing(play.see(0, asking(0)).see_nothing(1).see_nothing(30)),
        1
    );
    assert_eq!(standing(play.see_nothing(31)), 0);
    assert_eq!(standing(play.see(40, asking(40)).see(41, working(41))), 1);
    assert_eq!(standing(play.see(44, working(41))), 0);
}

#[test]
fn a_long_turn_reaches_the_absent_user_only_if_nobody_has_been_at_it() {
    let heard = |steps: &[(i64, Session)]| {
        let mut play = Play::new(&[DESKTOP, AWAY]);
        play.see(0, working(0));
        for (second, session) in steps {
            play.see(*second, session.clone());
        }
        play.heard
    };
    let on_desktop = "70 desktop: Codex has finished | shop, after 1m";
    let on_both = [on_desktop, "130 away: Codex has finished | shop, after 1m"];
    assert_eq!(heard(&[(59, done(59)), (130, done(59))]), [""; 0]);
    assert_eq!(heard(&[(70, done(70)), (130, done(70))]), on_both);
    assert_eq!(
        heard(&[(70, done(70)), (71, ended(71)), (130, ended(71))]),
        on_both
    );
    for later in [idle(70), working(100), ended(100)] {
        assert_eq!(
            heard(&[(70, done(70)), (100, later.clone()), (130, later)]),
            [on_desktop]
        );
    }
    assert_eq!(heard(&[(70, idle(70)), (130, idle(70))]), [on_desktop]);
}

#[test]
fn an_exit_is_announced_after_its_session_has_left_the_list() {
    let mut play = Play::new(&[AWAY]);
    play.see(0, working(0)).see(70, ended(70)).see_nothing(200);
    assert_eq!(play.heard, ["200 away: Codex has exited | After 1m"]);
}

#[test]
fn a_failure_is_one_alert_and_an_old_one_none() {
    let mut play = Play::new(&[DESKTOP]);
    play.see(0, working(0))
        .see(70, failed(70))
        .see(80, failed(70));
    play.see(
        99,
        Session {
            liveness: Liveness::Ended,
            ..failed(99)
        },
    );
    assert_eq!(
        play.heard,
        ["70 desktop: Codex needs you | shop: Failed: limit"]
    );
    assert_eq!(Play::new(&[DESKTOP]).see(4000, failed(0)).heard, [""; 0]);
}

#[test]
fn nothing_stale_is_announced_when_a_sink_or_a_kind_is_turned_on() {
    let mut play = Play::new(&[]);
    play.see(0, asking(0));
    play.channels = vec![DESKTOP, AWAY];
    assert_eq!(play.see(61, asking(0)).see(200, asking(0)).heard, [""; 0]);

    play.config().notifications.needs_you = false;
    play.see(210, asking(210));
    play.config().notifications.needs_you = true;
    assert_eq!(play.see(300, asking(210)).heard, [""; 0]);
    assert_eq!(play.see(310, asking(310)).heard.len(), 1);
}

#[test]
fn a_low_limit_and_its_reset_are_announced_once() {
    let mut play = Play::new(&[DESKTOP, AWAY]);
    play.read(0, &[50])
        .read(1, &[10])
        .read(2, &[11])
        .read(61, &[2]);
    play.read(100, &[2]).see_nothing(101).see_nothing(160);
    assert_eq!(
        play.heard,
        [
            "1 desktop: A Codex limit is nearly used up | 5h: 10% left, resets 13:48",
            "61 away: A Codex limit is nearly used up | ",
            "100 desktop: A Codex limit has reset | 5h is available again",
            "160 away: A Codex limit has reset | ",
        ]
    );
    assert!(!play.stored.contains("ada"));
}

#[test]
fn each_account_is_watched_by_itself_and_a_new_threshold_is_no_reset() {
    let mut play = Play::new(&[DESKTOP]);
    play.read(0, &[9, 90]).read(1, &[9, 5]).read(2, &[9, 90]);
    play.config().notifications.limit_left_percent = 1;
    play.read(3, &[9, 90]);
    assert_eq!(
        play.heard,
        [
            "0 desktop: A Codex limit is nearly used up | 5h: 9% left, resets 13:48",
            "1 desktop: A Codex limit is nearly used up | 5h: 5% left, resets 13:48",
            "2 desktop: A Codex limit has reset | 5h is available again",
        ]
    );
}

#[test]
fn a_public_alert_names_only_what_the_card_could() {
    let project = |change: fn(&mut Session, &mut Config)| {
        let (mut play, mut session) = (Play::new(&[AWAY]), asking(0));
        change(&mut session, play.config());
        let alert = play
            .see(0, session.clone())
            .see(60, session)
            .last_board
            .due
            .remove(0);
        assert_eq!(
            alert.body.contains("shop"),
            alert.project.as_deref() == Some("shop")
        );
        alert.project.unwrap_or_default()
    };
    assert_eq!(project(|_, _| ()), "shop");
    assert_eq!(
        project(|session, _| session.exposure = Exposure::Alias("Work".into())),
        "Work"
    );
    assert_eq!(
        project(|session, _| session.exposure = Exposure::Hidden),
        ""
    );
    assert_eq!(
        project(|session, _| session.exposure = Exposure::Private),
        ""
    );
    assert_eq!(project(|session, _| session.verdict.is_pending = true), "");
    assert_eq!(
        project(|session, _| session.host = Some("build".into())),
        ""
    );
    assert_eq!(project(|_, config| config.privacy.enabled = true), "");
    assert_eq!(
        project(|_, config| config.privacy.show_project_name = false),
        ""
    );
    let published = project(|session, config| {
        session.host = Some("build".into());
        config.remote.hosts = vec![RemoteHost {
            host: "build".into(),
            publish: true,
        }];
    });
    assert_eq!(published, "shop");
    let home = project(|session, _| {
        session.folder = Some(Folder {
            path: "/home/shop".into(),
            ..Folder::default()
        })
    });
    assert_eq!(home, "home folder");
}

#[test]
fn an_unknown_agent_is_not_named() {
    let session = Session {
        provider: AgentId::new("acme-bot"),
        ..asking(0)
    };
    let mut play = Play::new(&[AWAY]);
    play.see(0, session.clone()).see(60, session);
    assert_eq!(
        play.heard,
        ["60 away: An agent needs you | shop: Needs approval"]
    );
    assert_eq!(play.last_board.due[0].agent, None);
}

#[test]
fn the_memory_is_bounded_and_empties() {
    let session = |index: usize| Session {
        id: index.to_string(),
        ..asking(0)
    };
    let sessions = (0..MOST_REMEMBERED + 5).map(session).collect();
    let mut play = Play::new(&[]);
    play.look(
        0,
        Snapshot {
            sessions,
            ..Snapshot::default()
        },
    );
    let memory: Memory = serde_json::from_str(&play.stored).unwrap();
    assert_eq!(
        [memory.records.len(), memory.turns.len()],
        [MOST_REMEMBERED; 2]
    );
    assert!((play.stored.len() as u64) < kit::files::MIB);
    play.see_nothing(1).see_nothing(90_000);
    assert_eq!(play.stored, Play::new(&[]).stored);
}

#[test]
fn an_alert_that_is_over_is_taken_back_after_the_clock_is_set_back() {
    let mut play = Play::new(&[DESKTOP]);
    play.see(7200, asking(7200)).see(7201, working(7201));
    assert_eq!(play.last_board.standing.len(), 1);
    play.see(0, working(0)).see(10, working(10));
    assert_eq!(play.last_board.standing.len(), 0);
}
