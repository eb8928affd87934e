//! The sessions and accounts of the demo.

use plugins_api::{AgentId, Approval, Detail, Question};

/// Code-mode scripts, played in a loop. An empty one is a pause for thought.
pub const SCRIPT: [&str; 7] = [
    r#"await tools.exec_command({cmd: "rg -n discount src"})"#,
    r#"await tools.exec_command({cmd: "sed -n '1,80p' src/checkout.rs"})"#,
    r#"await tools.exec_command({cmd: "cargo test checkout"})"#,
    r#"await tools.apply_patch("*** Begin Patch\n*** Update File: src/cart.rs")"#,
    "",
    r#"await tools.exec_command({cmd: "cargo clippy --all-targets"})"#,
    r#"await tools.exec_command({cmd: "git diff --stat"})"#,
];

pub struct Sample {
    pub agent: &'static str,
    pub host: Option<&'static str>,
    pub project: &'static str,
    pub branch: &'static str,
    pub title: &'static str,
    pub tmux: Option<&'static str>,
    pub model: &'static str,
    pub responses: u64,
    pub play: Play,
    /// When the demo begins.
    pub seconds_in_state: i64,
    pub last_reply: &'static str,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Play {
    Script,
    Runs(&'static str),
    AsksPermission,
    AsksQuestion,
    HitsLimit,
    Finishes,
    Rests,
}

pub const SAMPLES: [Sample; 7] = [
    Sample {
        agent: "codex",
        host: None,
        project: "shop",
        branch: "fix-tax",
        title: "Round the cart total",
        tmux: Some("work:3"),
        model: "gpt-6.2-sol",
        responses: 26,
        play: Play::AsksPermission,
        seconds_in_state: 680,
        last_reply: "The rounding is fixed. I will check that the crate still packages.",
    },
    Sample {
        agent: "claude",
        host: None,
        project: "docs",
        branch: "search",
        title: "Add a search page",
        tmux: Some("work:5"),
        model: "claude-sonnet-5-6",
        responses: 12,
        play: Play::AsksQuestion,
        seconds_in_state: 245,
        last_reply: "There are two good ways to index the pages.",
    },
    Sample {
        agent: "claude",
        host: None,
        project: "billing",
        branch: "main",
        title: "Port the invoices",
        tmux: Some("work:1"),
        model: "claude-opus-5-6",
        responses: 61,
        play: Play::HitsLimit,
        seconds_in_state: 130,
        last_reply: "You have reached your usage limit.",
    },
    Sample {
        agent: "claude",
        host: None,
        project: "shop",
        branch: "coupons",
        title: "Coupon tests",
        tmux: Some("work:2"),
        model: "claude-opus-5-6",
        responses: 9,
        play: Play::Finishes,
        seconds_in_state: 370,
        last_reply: "I added 14 tests for coupons, and all pass.\n\nTwo found real faults, which I fixed:\n- An expired coupon applied until midnight.\n- Two coupons could take a total below zero.",
    },
    Sample {
        agent: "codex",
        host: None,
        project: "shop",
        branch: "main",
        title: "Upgrade ratatui",
        tmux: Some("work:4"),
        model: "gpt-6.3-astra",
        responses: 4,
        play: Play::Script,
        seconds_in_state: 0,
        last_reply: "The table compiles again. Next is the cart.",
    },
    Sample {
        agent: "pi",
        host: Some("build"),
        project: "api",
        branch: "main",
        title: "Slow queries",
        tmux: None,
        model: "claude-sonnet-5-6",
        responses: 43,
        play: Play::Runs("psql"),
        seconds_in_state: 40,
        last_reply: "The orders query scans the whole table. I will look at its plan.",
    },
    Sample {
        agent: "gemini",
        host: None,
        project: "blog",
        branch: "main",
        title: "January post",
        tmux: None,
        model: "gemini-3.1-pro-preview",
        responses: 3,
        play: Play::Rests,
        seconds_in_state: 3900,
        last_reply: "The draft is in posts/january.md.",
    },
];

pub struct SampleAccount {
    pub agent: &'static str,
    pub plan: &'static str,
    /// In percent.
    pub left_of_hours: u8,
    pub left_of_week: u8,
}

pub const ACCOUNTS: [SampleAccount; 2] = [
    SampleAccount {
        agent: "codex",
        plan: "pro",
        left_of_hours: 88,
        left_of_week: 66,
    },
    SampleAccount {
        agent: "claude",
        plan: "claude_max",
        left_of_hours: 0,
        left_of_week: 43,
    },
];

impl Sample {
    pub fn id(&self) -> String {
        format!("demo-{}-{}", self.project, self.branch)
    }

    pub fn approval(&self) -> Option<Approval> {
        let request = match self.play {
            Play::AsksPermission => permission(),
            Play::AsksQuestion => question(),
            _ => return None,
        };
        Some(Approval {
            id: self.id(),
            provider: AgentId::new(self.agent),
            session_id: self.id(),
            ..request
        })
    }
}

fn detail(label: &str, text: &str) -> Detail {
    Detail {
        label: label.into(),
        text: text.into(),
    }
}

fn permission() -> Approval {
    Approval {
        kind: "command".into(),
        details: vec![
            detail("command", "cargo publish --dry-run"),
            detail("in folder", "/demo/shop"),
            detail("reason", "The sandbox has no network."),
        ],
        ..Approval::default()
    }
}

fn question() -> Approval {
    const TEXT: &str = "Where should the search index be built?";
    const CHOICES: [&str; 2] = ["At build time", "In the browser"];
    Approval {
        kind: "question".into(),
        details: vec![
            detail("question", TEXT),
            detail("1", CHOICES[0]),
            detail("2", CHOICES[1]),
        ],
        takes_reason: true,
        questions: vec![Question {
            text: TEXT.into(),
            choices: CHOICES.map(String::from).into(),
            takes_several: false,
        }],
        ..Approval::default()
    }
}
