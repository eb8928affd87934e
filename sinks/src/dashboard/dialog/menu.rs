//! A choice among a few rows: the plan, or what a folder rule does.

use std::mem;

use crossterm::event::KeyCode;
use kit::{label, text};
use plugins_api::Command;
use plugins_api::config::{Config, Edit, FolderRule, PlanMode, PlanTier, RuleMode};

use super::{AfterKey, Dialog, Prompt};
use crate::dashboard::panes::Cursor;

pub struct Menu {
    pub title: String,
    pub choices: Vec<Choice>,
    pub cursor: Cursor,
}

pub struct Choice {
    pub label: String,
    then: AfterKey,
}

impl Choice {
    fn saving(label: impl Into<String>, edit: Edit) -> Self {
        Self {
            label: label.into(),
            then: AfterKey::Send(Command::Edit(edit)),
        }
    }
}

impl Menu {
    fn new(title: String, choices: Vec<Choice>) -> Self {
        Self {
            title,
            choices,
            cursor: Cursor::default(),
        }
    }

    pub fn plan(config: &Config) -> Self {
        let automatic = Edit::set("openai_plan.mode", "auto");
        let choices = vec![Choice::saving("Automatic: what Codex reports", automatic)];
        let mut menu = Self::new("The plan on the card".into(), choices);
        for tier in PlanTier::ALL {
            if config.openai_plan.mode == PlanMode::Manual && config.openai_plan.tier == tier {
                menu.cursor.row = menu.choices.len();
            }
            let edit = Edit::Set(vec![
                ("openai_plan.mode".into(), "manual".into()),
                ("openai_plan.tier".into(), tier.id().into()),
            ]);
            let label = label::plan(&tier.id(), true);
            menu.choices.push(Choice::saving(label, edit));
        }
        menu
    }

    pub fn new_rule(path: &str) -> Self {
        let rule = |mode| {
            Edit::AddRule(FolderRule {
                path: path.into(),
                mode,
                alias: None,
            })
        };
        let choices = vec![
            Choice::saving("Hide: add nothing to the card", rule(RuleMode::Hide)),
            Choice::saving("Private: say only \"Using Codex\"", rule(RuleMode::Private)),
            Choice {
                label: "Alias: show another name…".into(),
                then: AfterKey::Open(Box::new(Dialog::Prompt(Prompt::alias(path)))),
            },
        ];
        Self::new(text::visible(path), choices)
    }

    pub fn existing_rule(rule: &FolderRule) -> Self {
        let mut menu = Self::new_rule(&rule.path);
        let removal = Edit::RemoveRules(vec![rule.path.clone()]);
        menu.choices
            .push(Choice::saving("Remove the rule", removal));
        menu.cursor.row = match rule.mode {
            RuleMode::Hide => 0,
            RuleMode::Private => 1,
            RuleMode::Alias => 2,
        };
        menu
    }

    pub fn press(&mut self, key: KeyCode) -> AfterKey {
        if key == KeyCode::Enter {
            return self.choose(self.cursor.row);
        }
        self.cursor.press(key);
        AfterKey::Stay
    }

    pub fn choose(&mut self, row: usize) -> AfterKey {
        mem::replace(&mut self.choices[row].then, AfterKey::Close)
    }
}
