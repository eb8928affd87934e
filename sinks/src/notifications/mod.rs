//! Desktop notifications: an agent needs you, a long turn has finished, a limit is nearly used up or has reset.

use std::collections::HashMap;

use anyhow::{Context as _, Result};
use async_trait::async_trait;
use jiff::Timestamp;
use kit::label;
use kit::system::local_zone;
use kit::wake::until;
use plugins_api::config::Notifications;
use plugins_api::{Check, Context, Liveness, Local, SessionKey, Sink, SinkPlugin, Snapshot};

inventory::submit! {
    SinkPlugin::local("notifications", "Desktop notifications, once `notifications.enabled` is on", |context| {
        Ok(Box::new(Notifier(context.clone())))
    })
}

struct Notifier(Context);

#[async_trait(?Send)]
impl Sink<Local> for Notifier {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let mut watch = Watch::default();
        loop {
            // A reset changes the snapshot only if that window is the one on show.
            let look_again =
                (!watch.low.is_empty()).then(|| kit::wake::next_multiple(kit::wake::TICK));
            tokio::select! { more = port.feed.next() => if more.is_none() { return Ok(()) }, () = until(look_again) => {} }
            let settings = self.0.config().notifications.clone();
            for (title, body) in watch.news(&port.feed.latest(), &settings, Timestamp::now()) {
                if settings.enabled {
                    show(&title, &body)
                        .await
                        .context("cannot show a notification")?;
                }
            }
        }
    }

    async fn check(&mut self) -> Vec<Check> {
        if !self.0.config().notifications.enabled {
            return vec![Check::info(
                "off; `config set notifications.enabled true` turns them on",
            )];
        }
        cfg_select! {
            target_os = "linux" => {
                vec![match notify_rust::get_server_information() {
                    Ok(server) => Check::ok(format!("on, through {}", server.name)),
                    Err(error) => Check::warning(format!("no notification service: {error}"), "run one, such as dunst or mako"),
                }]
            }
            _ => { vec![Check::ok("on")] }
        }
    }
}

async fn show(title: &str, body: &str) -> Result<()> {
    cfg_select! {
        target_os = "macos" => {
            // The texts are arguments, never part of the script.
            let script = "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
            kit::program::run("osascript", &["-e", script, "--", title, body]).await?;
        }
        _ => {
            let body = if cfg!(windows) { body.into() } else { kit::text::escape_markup(body) };
            let mut notification = notify_rust::Notification::new();
            notification.appname(plugins_api::PROGRAM).summary(title).body(&body);
            tokio::task::spawn_blocking(move || notification.show().map(drop).map_err(|error| anyhow::anyhow!("{error}"))).await??;
        }
    }
    Ok(())
}

/// Remembers what has been announced, so that each thing is announced once.
#[derive(Default)]
struct Watch {
    /// Sessions within a turn: since when, and whether they need the user.
    turns: HashMap<SessionKey, (Timestamp, bool)>,
    /// Windows that are nearly used up, by name, with their reset times.
    low: HashMap<String, Option<Timestamp>>,
}

impl Watch {
    fn news(
        &mut self,
        snapshot: &Snapshot,
        settings: &Notifications,
        now: Timestamp,
    ) -> Vec<(String, String)> {
        let mut news = Vec::new();
        let mut before = std::mem::take(&mut self.turns);
        for session in &snapshot.sessions {
            let (agent, turn) = (session.provider.title(), before.remove(&session.key()));
            if session.needs_you || session.activity.kind.is_working() {
                if settings.needs_you && session.needs_you && turn.is_none_or(|(_, needed)| !needed)
                {
                    news.push((
                        format!("{agent} needs you"),
                        format!("{}: {}", session.place(), session.doing()),
                    ));
                }
                let began = turn
                    .map(|(began, _)| began)
                    .or(session.since)
                    .unwrap_or(now);
                self.turns.insert(session.key(), (began, session.needs_you));
            } else if let Some((began, _)) = turn
                && (1..=now.duration_since(began).as_secs())
                    .contains(&settings.long_turn_seconds.into())
            {
                let verb = if session.liveness == Liveness::Ended {
                    "exited"
                } else {
                    "finished"
                };
                news.push((
                    format!("{agent} has {verb}"),
                    format!("{}, after {}", session.place(), label::age(began, now)),
                ));
            }
        }

        let mut reset: Vec<String> = self
            .low
            .extract_if(|_, resets| resets.is_some_and(|at| at <= now))
            .map(|(name, _)| name)
            .collect();
        for (limits, window) in snapshot
            .limits
            .iter()
            .flat_map(|limits| limits.windows.iter().map(move |window| (limits, window)))
        {
            let name = limits.window_name(window);
            let is_low = settings.limit_left_percent > 0
                && window.left_percent <= settings.limit_left_percent;
            if is_low
                && window.resets_at.is_none_or(|at| now < at)
                && self.low.insert(name.clone(), window.resets_at).is_none()
            {
                let resets = window
                    .resets_at
                    .map(|at| format!(", resets {}", label::moment(at, now, &local_zone())));
                news.push((
                    "A Codex limit is nearly used up".into(),
                    format!(
                        "{name}: {}% left{}",
                        window.left_percent,
                        resets.unwrap_or_default()
                    ),
                ));
            } else if window.left_percent > settings.limit_left_percent.saturating_add(5) {
                // Readings from two sessions can disagree by a little without any reset.
                reset.extend(self.low.remove(&name).map(|_| name));
            }
        }
        news.extend(reset.iter().filter(|_| settings.limit_reset).map(|name| {
            (
                "A Codex limit has reset".into(),
                format!("{name} is available again"),
            )
        }));
        news
    }
}

#[cfg(test)]
mod tests {
    use plugins_api::{Kind, Limits, Scope, Session, Window};

    use super::*;

    fn titles(steps: impl IntoIterator<Item = (i64, Snapshot)>) -> Vec<String> {
        let mut watch = Watch::default();
        let news = |(second, snapshot)| {
            let news = watch.news(
                &snapshot,
                &Notifications::default(),
                Timestamp::from_second(second).unwrap(),
            );
            news.into_iter()
                .map(move |(title, _)| format!("{second}: {title}"))
        };
        steps.into_iter().flat_map(news).collect()
    }

    #[test]
    fn a_wait_and_a_long_turn_are_announced_once_and_a_short_turn_never() {
        use Kind::*;
        let steps = [
            (0, Thinking),
            (5, Approval),
            (6, Approval),
            (9, Running),
            (70, Waiting),
            (71, Waiting),
            (80, Thinking),
            (90, Waiting),
        ];
        let session = |kind: Kind| Session {
            activity: kind.into(),
            needs_you: kind == Approval,
            provider: plugins_api::AgentId::new("Codex"),
            ..Session::default()
        };
        let steps = steps.map(|(second, kind)| {
            (
                second,
                Snapshot {
                    sessions: vec![session(kind)],
                    ..Snapshot::default()
                },
            )
        });
        assert_eq!(
            titles(steps),
            ["5: Codex needs you", "70: Codex has finished"]
        );
    }

    #[test]
    fn a_low_limit_and_its_reset_are_announced_once() {
        let limits = |left_percent| Limits {
            limit_id: "codex".into(),
            limit_name: None,
            scope: Scope::Global,
            observed_at: Timestamp::UNIX_EPOCH,
            windows: vec![Window {
                minutes: 300,
                left_percent,
                resets_at: Timestamp::from_second(100).ok(),
            }],
            credits: None,
        };
        let steps = [
            (0, Some(50)),
            (1, Some(10)),
            (2, Some(11)),
            (3, Some(2)),
            (100, Some(2)),
            (101, None),
        ];
        let steps = steps.map(|(second, left)| {
            (
                second,
                Snapshot {
                    limits: left.map(limits),
                    ..Snapshot::default()
                },
            )
        });
        assert_eq!(
            titles(steps),
            [
                "1: A Codex limit is nearly used up",
                "100: A Codex limit has reset"
            ]
        );
    }
}
