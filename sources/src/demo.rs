//! `--demo`: three made-up sessions. Their tool calls and usage are summarized, priced and resolved as real ones are.

use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use jiff::{SignedDuration, Timestamp};
use plugins_api::{
    AccountClaim, AccountId, Action, ActionKind, Activity, AgentId, Approval, Claim, Context,
    ContextUse, Detail, Event, Folder, GLOBAL_LIMIT, Kind, Ledger, Limits, Liveness, PlanSignal,
    Progress, Reach, Report, Response, Scope, Source, SourcePlugin, Surface, Tokens, Window,
    Witness,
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
/// The first step shown is the edit.
const OPENING_STEP: u64 = 3;

inventory::submit! {
    SourcePlugin::new("demo", "The sessions of `--demo`", create).reach(Reach::Demo)
}

fn create(_: &Context) -> Result<Box<dyn Source>> {
    Ok(Box::new(Demo {
        began: Timestamp::now(),
        next_step_at: Instant::now() + STEP,
        step: OPENING_STEP,
        answered: None,
    }))
}

struct Demo {
    began: Timestamp,
    next_step_at: Instant,
    step: u64,
    /// When the user answered the approval.
    answered: Option<Timestamp>,
}

/// What tells one made-up session from another.
struct Sample {
    provider: AgentId,
    project: &'static str,
    model: &'static str,
    responses: u64,
    activity: Activity,
    since: Timestamp,
}

impl Demo {
    /// The time so many seconds after the demo began.
    fn at(&self, seconds: i64) -> Timestamp {
        self.began + SignedDuration::from_secs(seconds)
    }

    fn time_of(&self, step: u64) -> Timestamp {
        let steps_played = step as i64 - OPENING_STEP as i64;
        self.at(steps_played * STEP.as_secs() as i64)
    }

    fn working_session(&self) -> Claim {
        let mut thread = Thread::default();
        for step in self.step.saturating_sub(SCRIPT.len() as u64)..=self.step {
            thread.apply(Event::CallsDropped);
            let source = SCRIPT[step as usize % SCRIPT.len()];
            if !source.is_empty()
                && let Call::Does(activity) = script::direct("exec", source)
            {
                thread.apply(Event::CallBegan("", activity, self.time_of(step)));
            }
        }
        let activity = thread.turn.progress().map(|progress| progress.activity);
        let claim = self.claim(Sample {
            provider: codex::ID,
            project: "shop",
            model: MODEL,
            responses: 4 + self.step,
            activity: activity.unwrap_or_default(),
            since: self.time_of(self.step),
        });
        Claim {
            effort: Some("high".into()),
            subagents: 2,
            recent: thread.turn.recent(),
            ..claim
        }
    }

    fn asking_session(&self) -> Claim {
        let activity = match self.answered {
            Some(_) => Kind::Waiting.into(),
            None => Kind::Approval.on(Some("command".into())),
        };
        self.claim(Sample {
            provider: codex::ID,
            project: "billing",
            model: "gpt-6.2-sol",
            responses: 26,
            activity,
            since: self.answered.unwrap_or(self.at(-125)),
        })
    }

    fn remote_session(&self) -> Claim {
        let claim = self.claim(Sample {
            provider: AgentId::new("claude"),
            project: "api",
            model: "claude-opus-5-6",
            responses: 43,
            activity: Kind::Waiting.into(),
            since: self.at(-850),
        });
        Claim {
            host: Some("build".into()),
            ..claim
        }
    }

    fn claim(&self, sample: Sample) -> Claim {
        let mut usage = Ledger::default();
        for index in 0..sample.responses {
            usage.record(Some(sample.model), self.began, response(index));
        }
        let context_tokens = input_tokens(sample.responses);
        Claim {
            id: format!("demo-{}", sample.project),
            account: Some(account_of(&sample.provider)),
            offers: vec![
                ActionKind::Focus,
                ActionKind::Answer,
                ActionKind::Steer,
                ActionKind::Interrupt,
            ],
            provider: sample.provider,
            surface: Some(Surface::Cli),
            folder: Some(Folder {
                path: format!("/demo/{}", sample.project),
                branch: Some("main".into()),
                ..Folder::default()
            }),
            model: Some(sample.model.into()),
            started_at: Some(self.at(-2530)),
            last_activity: Some(sample.since),
            liveness: Liveness::Live,
            progress: vec![Progress::new(Witness::Files, sample.activity, sample.since)],
            usage: Some(usage),
            context: Some(ContextUse::new(context_tokens, Some(258_400), 0)),
            ..Claim::default()
        }
    }

    fn account(&self) -> AccountClaim {
        let observed_at = self.time_of(self.step);
        let window = |minutes, left_percent, resets_in| Window {
            minutes,
            left_percent,
            resets_at: Some(self.at(resets_in)),
        };
        AccountClaim {
            id: account_of(&codex::ID),
            provider: codex::ID,
            fast_by_default: false,
            limits: vec![Limits {
                limit_id: GLOBAL_LIMIT.into(),
                limit_name: None,
                scope: Scope::Global,
                observed_at,
                windows: vec![window(300, 88, 9_000), window(10_080, 66, 300_000)],
                credits: None,
            }],
            plan: Some(PlanSignal {
                id: "pro".into(),
                scope: Scope::Global,
                observed_at,
            }),
        }
    }
}

#[async_trait(?Send)]
impl Source for Demo {
    async fn read(&mut self) -> Result<Report> {
        let asking = self.asking_session();
        let mut approvals = Vec::new();
        if self.answered.is_none() {
            approvals.push(approval(&asking));
        }
        Ok(Report {
            sessions: vec![self.working_session(), asking, self.remote_session()],
            accounts: vec![self.account()],
            approvals,
            ..Report::default()
        })
    }

    async fn changed(&mut self) -> Result<()> {
        sleep_until(self.next_step_at).await;
        self.step += 1;
        self.next_step_at += STEP;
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

/// The context grows with each response, and is compacted after every 80.
fn input_tokens(index: u64) -> u64 {
    14_000 + index % 80 * 2_300
}

fn response(index: u64) -> Response {
    let input = input_tokens(index);
    let cached = input - 2_900;
    let output = 240 + index % 5 * 110;
    Response {
        tokens: Tokens::new(input, cached, 0, output, 0),
        ..Response::default()
    }
}

fn approval(session: &Claim) -> Approval {
    let detail = |label: &str, text: &str| Detail {
        label: label.into(),
        text: text.into(),
    };
    Approval {
        id: "demo".into(),
        provider: codex::ID,
        session_id: session.id.clone(),
        kind: "command".into(),
        details: vec![
            detail("command", "npm install stripe"),
            detail("in folder", "/demo/billing"),
            detail("reason", "The sandbox has no network."),
        ],
        ..Approval::default()
    }
}
