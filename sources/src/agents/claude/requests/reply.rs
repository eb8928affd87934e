//! The user's decision in Claude Code's words. It holds once: there is no way here to say a lasting grant. Nor an
//! `interrupt`, which, if it came late, would kill a command that the user had approved in the terminal.

use anyhow::{Result, bail, ensure};
use kit::{label, text};
use plugins_api::Decision;
use serde_json::{Map, Value, json};

use super::payload::{PLAN_TOOL, Payload, Question};

pub struct Reply {
    decision: Value,
    /// What the user is told that we sent.
    pub summary: String,
}

impl Reply {
    pub fn new(payload: &Payload, decision: &Decision) -> Result<Self> {
        let refusal = |decision| Self {
            decision,
            summary: "refusal".into(),
        };
        match decision {
            Decision::Approve => Self::approval(payload),
            Decision::Answers(typed) => Self::answers(payload, typed),
            Decision::DeclineBecause(reason) if !reason.trim().is_empty() => {
                Ok(refusal(json!({"behavior": "deny", "message": reason})))
            }
            Decision::Decline | Decision::DeclineBecause(_) => {
                Ok(refusal(json!({"behavior": "deny"})))
            }
        }
    }

    fn approval(payload: &Payload) -> Result<Self> {
        ensure!(
            payload.questions().is_empty(),
            "that is a question: use `answer` or `decline`"
        );
        let mut decision = json!({"behavior": "allow"});
        // Without it, Claude Code ignores the approval of a plan.
        if payload.tool_name == PLAN_TOOL {
            decision["updatedInput"] = payload.tool_input.clone().into();
        }
        Ok(Self {
            decision,
            summary: "approval".into(),
        })
    }

    fn answers(payload: &Payload, typed: &[String]) -> Result<Self> {
        let questions = payload.questions();
        ensure!(
            !questions.is_empty(),
            "that is no question: use `approve` or `decline`"
        );
        ensure!(
            typed.len() == questions.len(),
            "it has {}: give one answer for each, in quotes if it has spaces",
            label::count(questions.len() as u64, "question")
        );
        let mut answers = Map::new();
        for (question, typed) in questions.iter().zip(typed) {
            answers.insert(
                question.question.clone(),
                answer(question, typed.trim())?.into(),
            );
        }
        let quoted: Vec<_> = answers.values().map(Value::to_string).collect();
        let mut input = payload.tool_input.clone();
        input.insert("answers".into(), answers.into());
        Ok(Self {
            decision: json!({"behavior": "allow", "updatedInput": input}),
            summary: format!("answer {}", text::line(&quoted.join(", "))),
        })
    }

    /// What the hook prints.
    pub fn output(&self) -> Value {
        json!({"hookSpecificOutput": {"hookEventName": "PermissionRequest", "decision": self.decision}})
    }
}

/// Numbers stand for choices, and anything else for itself.
fn answer(question: &Question, typed: &str) -> Result<String> {
    ensure!(!typed.is_empty(), "an answer is empty");
    let numbers: Option<Vec<usize>> = typed
        .split(',')
        .map(|part| part.trim().parse().ok())
        .collect();
    let Some(numbers) = numbers.filter(|_| !question.options.is_empty()) else {
        return Ok(typed.into());
    };
    let mut labels = Vec::new();
    for number in numbers {
        match number
            .checked_sub(1)
            .and_then(|index| question.options.get(index))
        {
            Some(choice) if labels.contains(&choice.label.as_str()) => {}
            Some(choice) => labels.push(choice.label.as_str()),
            None => bail!(
                "there is no choice {number}; to answer with a number of your own, add a word to it"
            ),
        }
    }
    ensure!(
        question.multi_select || labels.len() == 1,
        "that question takes one choice"
    );
    Ok(labels.join(", "))
}
