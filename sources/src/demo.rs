//! `--demo`: three made-up sessions. Their tool calls and usage are summarized, priced and resolved as real ones are.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use plugins_api::{
    AccountClaim, AccountId, Action, ActionKind, Activity, AgentId, Approval, Claim, ContextUse,
    Detail, Event, Folder, GLOBAL_LIMIT, Kind, Ledger, Limits, Liveness, PlanSignal, Progress,
    Reach, Report, Response, Scope, Source, SourcePlugin, Surface, Tokens, Window, Witness,
};
use tokio::time::{Instant, sleep_until};

use crate::agents::codex;
use crate::agents::codex::script::{self, Call};
use crate::engine::fold::Thread;

const STEP: Duration = Duration::from_secs(3);
const MODEL: &str = "gpt-6.3-astra";
/// Code-mode scripts, played in a loop. An empty one is a pause for thought.
const SCRIPT: [&str; 7] = [
    r#"await tools.exec_command({cmd: "rg -n discount src"})"#,
    r#"await tools.exec_command({cmd: "sed -n '1,80p' src/checkout.rs"})"#,
    r#"await tools.exec_command({cmd: "cargo test checkout"})"#,
    r#"await tools.apply_patch("*** Begin Patch\n*** Update File: src/cart.rs")"#,
    "",
    r#"await tools.exec_command({cmd: "cargo clippy --all-targets"})"#,
    r#"await tools.exec_command({cmd: "git diff --stat"})"#,
];
/// The play opens on the edit.
const OPENING_STEP: u64 = 3;

inventory::submit! {
    SourcePlugin::new("demo", "The sessions of `--demo`", |_| {
        Ok(Box::new(Demo { began: Timestamp::now(), next: Instant::now() + STEP, step: OPENING_STEP, answered: None }))
    })
    .reach(Reach::Demo)
}

struct Demo {
    began: Timestamp,
    next: Instant,
    step: u64,
    answered: Option<Timestamp>,
}

impl Demo {
    fn at(&self, seconds: i64) -> Timestamp {
        self.began + SignedDuration::from_secs(seconds)
    }

    /// A session of so many responses, doing something since some time.
    fn session(
        &self,
        provider: AgentId,
        project: &str,
        model: &str,
        responses: u64,
        activity: Activity,
        since: Timestamp,
    ) -> Claim {
        let mut usage = Ledger::default();
        let input = |response: u64| 14_000 + response % 80 * 2_300;
        for response in 0..responses {
            let tokens = Tokens::new(
                input(response),
                input(response) - 2_900,
                0,
                240 + response % 5 * 110,
                0,
            );
            usage.record(
                Some(model),
                self.began,
                Response {
                    tokens,
                    ..Response::default()
                },
            );
        }
        Claim {
            id: format!("demo-{project}"),
            account: Some(account_of(&provider)),
            offers: vec![
                ActionKind::Focus,
                ActionKind::Answer,
                ActionKind::Steer,
                ActionKind::Interrupt,
            ],
            provider,
            surface: Some(Surface::Cli),
            folder: Some(Folder {
                path: format!("/demo/{project}"),
                branch: Some("main".into()),
                ..Folder::default()
            }),
            model: Some(model.into()),
            started_at: Some(self.at(-2530)),
            last_activity: Some(since),
            liveness: Liveness::Live,
            progress: vec![Progress::new(Witness::Files, activity, since)],
            usage: Some(usage),
            context: Some(ContextUse::new(input(responses), Some(258_400), 0)),
            ..Claim::default()
        }
    }
}

#[async_trait(?Send)]
impl Source for Demo {
    async fn read(&mut self) -> Result<Report> {
        let time_of =
            |step: u64| self.at((step as i64 - OPENING_STEP as i64) * STEP.as_secs() as i64);
        let mut thread = Thread::default();
        for step in self.step.saturating_sub(SCRIPT.len() as u64)..=self.step {
            thread.apply(Event::CallsDropped);
            let source = SCRIPT[step as usize % SCRIPT.len()];
            if let Some(Call::Does(activity)) =
                (!source.is_empty()).then(|| script::direct("exec", source))
            {
                thread.apply(Event::CallBegan("", activity, time_of(step)));
            }
        }
        let now = time_of(self.step);
        let doing = thread
            .turn
            .progress()
            .map(|progress| progress.activity)
            .unwrap_or_default();
        let shop = self.session(codex::ID, "shop", MODEL, 4 + self.step, doing, now);
        let (waits, since) = self.answered.map_or(
            (Kind::Approval.on(Some("command".into())), self.at(-125)),
            |at| (Kind::Waiting.into(), at),
        );
        let billing = self.session(codex::ID, "billing", "gpt-6.2-sol", 26, waits, since);
        let api = self.session(
            AgentId::new("claude"),
            "api",
            "claude-opus-5-6",
            43,
            Kind::Waiting.into(),
            self.at(-850),
        );

        let details = [
            ("command", "npm install stripe"),
            ("in folder", "/demo/billing"),
            ("reason", "The sandbox has no network."),
        ];
        let details = details
            .map(|(label, text)| Detail {
                label: label.into(),
                text: text.into(),
            })
            .to_vec();
        let approval = Approval {
            id: "demo".into(),
            provider: codex::ID,
            session_id: billing.id.clone(),
            kind: "command".into(),
            details,
            read_only: None,
        };
        let window = |minutes, left_percent, resets_in| Window {
            minutes,
            left_percent,
            resets_at: Some(self.at(resets_in)),
        };
        let windows = vec![window(300, 88, 9_000), window(10_080, 66, 300_000)];
        Ok(Report {
            sessions: vec![
                Claim {
                    effort: Some("high".into()),
                    subagents: 2,
                    recent: thread.turn.recent(),
                    ..shop
                },
                billing,
                Claim {
                    host: Some("build".into()),
                    ..api
                },
            ],
            accounts: vec![AccountClaim {
                id: account_of(&codex::ID),
                provider: codex::ID,
                fast_by_default: false,
                limits: vec![Limits {
                    limit_id: GLOBAL_LIMIT.into(),
                    limit_name: None,
                    scope: Scope::Global,
                    observed_at: now,
                    windows,
                    credits: None,
                }],
                plan: Some(PlanSignal {
                    id: "pro".into(),
                    scope: Scope::Global,
                    observed_at: now,
                }),
            }],
            approvals: self
                .answered
                .is_none()
                .then_some(approval)
                .into_iter()
                .collect(),
            ..Report::default()
        })
    }

    async fn changed(&mut self) -> Result<()> {
        sleep_until(self.next).await;
        (self.step, self.next) = (self.step + 1, self.next + STEP);
        Ok(())
    }

    async fn act(&mut self, action: &Action) -> Result<String> {
        if action.kind() == ActionKind::Answer {
            self.answered = Some(Timestamp::now());
        }
        Ok("This is the demo, so nothing was sent.".into())
    }
}

fn account_of(agent: &AgentId) -> AccountId {
    AccountId::new(agent, "/demo".as_ref())
}
