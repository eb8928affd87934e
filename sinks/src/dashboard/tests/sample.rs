//! A made-up morning.

use std::path::Path;

use jiff::{Timestamp, ToSpan};
use plugins_api::{
    Account, AccountId, Activity, AgentId, Approval, Attention, Card, ContextUse, Cost, Delivery,
    Detail, Failure, Kind, Limits, ModelUsage, Plan, PlanSource, Running, Session, Snapshot, Step,
    Tokens, Window,
};
use serde_json::json;

pub const REPLY: &str = "The invoices are ported, and all 41 tests pass.\n\nTwo things are left:\n\
    - the PDF footer still has the old address\n- refunds round half up, as before";

pub fn at(second: i64) -> Timestamp {
    Timestamp::from_second(1_798_905_724 + second).unwrap()
}

fn account_id(agent: &AgentId) -> AccountId {
    AccountId::new(agent, Path::new("/home"))
}

/// An idle session, whose id is its title.
fn session(agent: &'static str, [project, branch, title]: [&str; 3], since: i64) -> Session {
    let provider = AgentId::new(agent);
    let input = 40_000 * title.len() as u64;
    let tokens = Tokens::new(input, input / 10 * 9, 0, 900, 0);
    let cost = Cost {
        input: input as f64 / 1e6,
        cached_input: 0.05,
        output: 0.1,
        ..Cost::default()
    };
    let model = match agent {
        "codex" => "gpt-6.3-astra",
        _ => "claude-opus-5-6",
    };
    Session {
        id: title.into(),
        account: Some(account_id(&provider)),
        provider,
        project: Some(project.into()),
        branch: Some(branch.into()),
        title: Some(title.into()),
        tmux: Some("work:3".into()),
        since: Some(at(since)),
        started_at: Some(at(since)),
        model: Some(model.into()),
        tokens: Some(tokens),
        cost_usd: Some(cost.total()),
        models: vec![ModelUsage {
            model: None,
            tokens,
            cost: Some(cost),
        }],
        context: Some(ContextUse::new(input / 8, Some(258_400), 0)),
        ..Session::default()
    }
}

fn wanting(attention: Attention, session: Session) -> Session {
    Session {
        attention: Some(attention),
        needs_you: attention.needs_you(),
        failure: (attention == Attention::Failed).then_some(Failure::Limit),
        ..session
    }
}

fn working(activity: Activity, session: Session) -> Session {
    let test = Kind::Running.on(Some("cargo test".into()));
    let steps = [(-8, activity.clone()), (-17, test)];
    let steps = steps.map(|(second, activity)| Step {
        at: at(second),
        activity,
    });
    Session {
        activity,
        recent: steps.into(),
        ..session
    }
}

fn sessions(count: usize) -> Vec<Session> {
    let cart = session("codex", ["shop", "fix-tax", "Round the cart total"], -660);
    let invoices = session("claude", ["billing", "main", "Port the invoices"], -130);
    let coupons = session("claude", ["shop", "coupons", "Coupon tests"], -370);
    let upgrade = session("codex", ["shop", "main", "Upgrade ratatui"], -8);
    let queries = Session {
        host: Some("dev@build".into()),
        subagents: 2,
        ..session("pi", ["api", "main", "Slow queries"], -40)
    };
    let first = [
        wanting(Attention::Approval, cart),
        wanting(Attention::Failed, invoices),
        wanting(Attention::Done, coupons),
        working(Kind::Editing.on(Some("cart.rs".into())), upgrade),
        working(Kind::Running.on(Some("psql".into())), queries),
        session("gemini", ["日本語のブログ", "main", "January post"], -4000),
    ];
    let more = (7..).map(|number| {
        let project = format!("payments-gateway-integration-{number}");
        let title = format!("Move the settlement reports to the new queue, part {number}");
        session("omp", [&project, "main", &title], -9000 - number)
    });
    first.into_iter().chain(more).take(count).collect()
}

pub fn account(agent: &'static str, plan: &str, left: [u8; 2]) -> Account {
    let window = |minutes, left_percent, resets| Window {
        minutes,
        left_percent,
        resets_at: Some(at(resets)),
        ..Window::default()
    };
    let provider = AgentId::new(agent);
    Account {
        id: account_id(&provider),
        provider,
        plan: Some(Plan {
            id: plan.to_lowercase(),
            label: plan.into(),
            source: PlanSource::Telemetry,
        }),
        limits: Some(Limits {
            limit_id: agent.into(),
            observed_at: at(-180),
            windows: vec![window(300, left[0], 9000), window(10_080, left[1], 380_000)],
            ..Limits::default()
        }),
    }
}

pub fn detail(label: &str, text: &str) -> Detail {
    Detail {
        label: label.into(),
        text: text.into(),
    }
}

pub fn snapshot(count: usize) -> Snapshot {
    let card = Card {
        details: Some("Editing cart.rs - shop (main)".into()),
        state: Some("GPT-6.3-Astra (High) | Pro • $0.29 • 138K tok • Ctx 90% • 5h 88%".into()),
        started_at: Some(at(-2530)),
        ..Card::default()
    };
    let sessions = sessions(count);
    let approval = |session: &Session| Approval {
        id: "request".into(),
        provider: session.provider.clone(),
        session_id: session.id.clone(),
        kind: "command".into(),
        details: vec![
            detail("command", "cargo publish --dry-run"),
            detail("reason", "The sandbox has no network."),
        ],
        ..Approval::default()
    };
    Snapshot {
        running: Some(Running { pid: 1 }),
        scanned: true,
        approvals: Vec::from_iter(sessions.first().map(approval)),
        sessions,
        accounts: vec![
            account("codex", "Pro", [88, 66]),
            account("claude", "Max", [0, 43]),
        ],
        discord: Some(Delivery::Shown {
            at: at(-4),
            card: Box::new(card),
        }),
        ..Snapshot::default()
    }
}

/// What `usage --json` prints. Today, the three rows come to $7.00.
pub fn usage() -> String {
    let kinds = [
        ("shop", "gpt-6.3-astra", 4),
        ("billing", "claude-opus-5-6", 2),
        ("shop", "claude-opus-5-6", 1),
    ];
    let days = jiff::civil::date(2027, 1, 2).series(-1.day()).zip(0..30);
    let rows = days.flat_map(|(day, age)| {
        kinds.map(|(project, model, weight)| {
            let usd = weight * (1 + age * 7 % 5);
            json!({"day": day, "project": project, "model": model, "tokens": {"total": usd * 900_000},
                "cost_usd": usd, "cost_partial": false})
        })
    });
    json!({"rows": Vec::from_iter(rows), "problems": []}).to_string()
}
