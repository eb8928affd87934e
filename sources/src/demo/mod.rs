//! `--demo`: made-up sessions. Their tool calls and usage are summarized, priced and resolved as real ones are.

mod cast;
mod history;

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use async_trait::async_trait;
use cast::{ACCOUNTS, Play, SAMPLES, SCRIPT, Sample, SampleAccount};
use jiff::{SignedDuration, Timestamp};
use plugins_api::{
    AccountClaim, AccountId, Action, ActionKind, AgentId, Claim, Context, ContextUse, Event,
    Failure, Folder, Kind, Ledger, Limits, Liveness, PlanSignal, Reach, RemoteUsage, Report,
    Response, Scope, Source, SourcePlugin, Surface, Tokens, UsageQuestion, Window,
};
use tokio::time::{Instant, sleep_until};

use crate::agents::codex::script::{self, Call};
use crate::engine::fold::Thread;

const STEP: Duration = Duration::from_secs(3);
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
        answered: HashMap::new(),
    }))
}

struct Demo {
    began: Timestamp,
    next_step_at: Instant,
    step: u64,
    /// When the user answered each session's request, by the session's id.
    answered: HashMap<String, Timestamp>,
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

    fn thread(&self, sample: &Sample) -> Thread {
        let mut thread = Thread::default();
        let since = self.at(-sample.seconds_in_state);
        thread.apply(Event::TurnBegan(self.at(-sample.seconds_in_state - 90)));
        match sample.play {
            Play::Script => self.play_script(&mut thread),
            Play::Runs(program) => thread.apply(Event::CallBegan(
                "",
                Kind::Running.on(Some(program.into())),
                since,
            )),
            Play::AsksPermission => thread.apply(Event::ApprovalAsked(since)),
            Play::AsksQuestion => thread.apply(Event::CallBegan("", Kind::Waiting.into(), since)),
            Play::HitsLimit => thread.apply(Event::TurnFailed(Failure::Limit, since)),
            Play::Finishes => thread.apply(Event::TurnEnded(since)),
            Play::Rests => thread.apply(Event::Doing(Kind::Idle.into(), since)),
        }
        if let Some(&at) = self.answered.get(&sample.id()) {
            thread.apply(Event::TurnBegan(at));
        }
        thread
    }

    fn play_script(&self, thread: &mut Thread) {
        for step in self.step.saturating_sub(SCRIPT.len() as u64)..=self.step {
            thread.apply(Event::CallsDropped);
            let source = SCRIPT[step as usize % SCRIPT.len()];
            if !source.is_empty()
                && let Call::Does(activity) = script::direct("exec", source)
            {
                thread.apply(Event::CallBegan("", activity, self.time_of(step)));
            }
        }
    }

    fn claim(&self, sample: &Sample) -> Claim {
        let thread = self.thread(sample);
        let is_scripted = sample.play == Play::Script;
        let responses = sample.responses + if is_scripted { self.step } else { 0 };
        let provider = AgentId::new(sample.agent);
        Claim {
            id: sample.id(),
            account: Some(account_of(&provider)),
            provider,
            host: sample.host.map(String::from),
            offers: vec![
                ActionKind::Focus,
                ActionKind::Answer,
                ActionKind::Steer,
                ActionKind::Interrupt,
                ActionKind::Preview,
            ],
            surface: Some(Surface::Cli),
            folder: Some(Folder {
                path: format!("/demo/{}", sample.project),
                branch: Some(sample.branch.into()),
                ..Folder::default()
            }),
            title: Some(sample.title.into()),
            tmux: sample.tmux.map(String::from),
            model: Some(sample.model.into()),
            effort: is_scripted.then(|| "high".into()),
            subagents: if is_scripted { 2 } else { 0 },
            started_at: Some(self.at(-sample.seconds_in_state - 2530)),
            last_activity: thread.last_activity,
            liveness: Liveness::Live,
            progress: Vec::from_iter(thread.turn.progress()),
            recent: thread.turn.recent(),
            usage: Some(usage(sample.model, responses, self.began)),
            context: Some(ContextUse::new(input_tokens(responses), Some(258_400), 0)),
            ..Claim::default()
        }
    }

    fn account(&self, sample: &SampleAccount) -> AccountClaim {
        let (provider, observed_at) = (AgentId::new(sample.agent), self.time_of(self.step));
        let window = |minutes, left_percent, resets_in| Window {
            minutes,
            left_percent,
            resets_at: Some(self.at(resets_in)),
            ..Window::default()
        };
        AccountClaim {
            id: account_of(&provider),
            provider,
            fast_by_default: false,
            limits: vec![Limits {
                limit_id: sample.agent.into(),
                limit_name: None,
                scope: Scope::Global,
                observed_at,
                windows: vec![
                    window(300, sample.left_of_hours, 9_000),
                    window(10_080, sample.left_of_week, 300_000),
                ],
                credits: None,
                ..Limits::default()
            }],
            plan: Some(PlanSignal {
                id: sample.plan.into(),
                scope: Scope::Global,
                observed_at,
            }),
        }
    }
}

#[async_trait(?Send)]
impl Source for Demo {
    async fn read(&mut self) -> Result<Report> {
        let unanswered = SAMPLES
            .iter()
            .filter(|sample| !self.answered.contains_key(&sample.id()));
        Ok(Report {
            sessions: SAMPLES.iter().map(|sample| self.claim(sample)).collect(),
            accounts: ACCOUNTS.iter().map(|sample| self.account(sample)).collect(),
            approvals: unanswered.filter_map(Sample::approval).collect(),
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
            self.answered
                .insert(action.session.id.clone(), Timestamp::now());
        }
        Ok("This is the demo, so nothing was sent.".into())
    }

    fn preview(&mut self, claim: &Claim) -> Result<String> {
        let sample = SAMPLES.iter().find(|sample| sample.id() == claim.id);
        Ok(sample
            .map(|sample| sample.last_reply)
            .unwrap_or_default()
            .into())
    }

    async fn remote_usage(&mut self, _: &UsageQuestion) -> Vec<RemoteUsage> {
        vec![RemoteUsage {
            host: "demo".into(),
            output: history::as_json(self.began).map(|json| json.to_string().into()),
        }]
    }
}

fn account_of(agent: &AgentId) -> AccountId {
    AccountId::new(agent, "/demo".as_ref())
}

/// The context grows with each response, and is compacted after every 80.
fn input_tokens(index: u64) -> u64 {
    14_000 + index % 80 * 2_300
}

fn usage(model: &str, responses: u64, at: Timestamp) -> Ledger {
    let mut usage = Ledger::default();
    for index in 0..responses {
        let input = input_tokens(index);
        let output = 240 + index % 5 * 110;
        let response = Response {
            tokens: Tokens::new(input, input - 2_900, 0, output, 0),
            ..Response::default()
        };
        usage.record(Some(model), at, response);
    }
    usage
}
