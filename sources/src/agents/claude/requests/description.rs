//! Puts all of a request into words. A field that we have no name for is shown under its own.

use jiff::Timestamp;
use kit::system::digest;
use kit::text;
use plugins_api::Approval;
use serde_json::{Map, Value, json};

use super::payload::{PLAN_TOOL, Payload, QUESTION_TOOL, Question};
use crate::agents::claude;
use crate::engine::description::Description;

/// The key of an argument, and its label.
type Field = (&'static str, &'static str);

const COMMAND: &[Field] = &[
    ("command", "command"),
    ("dangerouslyDisableSandbox", "no sandbox"),
    ("run_in_background", "background"),
    ("timeout", "timeout, ms"),
    ("description", "reason"),
];
const EDIT: &[Field] = &[
    ("file_path", "edit"),
    ("old_string", "replace"),
    ("new_string", "with"),
    ("replace_all", "everywhere"),
];
const WRITE: &[Field] = &[("file_path", "write"), ("content", "content")];
const FETCH: &[Field] = &[("url", "fetch"), ("prompt", "prompt")];
const PLAN: &[Field] = &[("plan", "plan"), ("planFilePath", "plan file")];

/// The id is this process's own, so it stays the same when another instance takes over.
pub fn approval(payload: &Payload, asked_at: Timestamp) -> Approval {
    let questions = payload.questions();
    let description = describe(payload, &questions);
    let named = json!([std::process::id(), asked_at, description.details]);
    Approval {
        id: digest(named.to_string().as_bytes()),
        provider: claude::ID,
        session_id: text::name(&payload.session_id),
        takes_reason: true,
        questions: questions.iter().map(shown_question).collect(),
        ..description.into()
    }
}

fn shown_question(question: &Question) -> plugins_api::Question {
    plugins_api::Question {
        text: text::visible(&question.question),
        choices: question
            .options
            .iter()
            .map(|choice| text::visible(&choice.label))
            .collect(),
        takes_several: question.multi_select,
    }
}

fn describe(payload: &Payload, questions: &[Question]) -> Description {
    let input = &payload.tool_input;
    let mut description = match payload.tool_name.as_str() {
        "Bash" | "PowerShell" => describe_fields("command", COMMAND, input),
        "Edit" => describe_fields("file_change", EDIT, input),
        "Write" => describe_fields("file_change", WRITE, input),
        "WebFetch" => describe_fields("fetch", FETCH, input),
        PLAN_TOOL => describe_plan(input),
        QUESTION_TOOL => describe_questions(questions, input),
        _ => describe_tool(payload),
    };
    if let Some(folder) = &payload.cwd {
        description.add_text("in folder", folder);
    }
    if let Some(id) = &payload.agent_id {
        description.add_text("subagent", payload.agent_type.as_ref().unwrap_or(id));
        description.make_read_only("waiting for our answer would hold back a subagent's dialog");
    }
    description
}

fn describe_fields(
    kind: &'static str,
    fields: &[Field],
    input: &Map<String, Value>,
) -> Description {
    let mut description = Description {
        kind,
        ..Description::default()
    };
    for (key, label) in fields {
        match input.get(*key) {
            // A line break at the end may be all that an edit changes.
            Some(Value::String(value)) if fields == EDIT => {
                description.add_exact_text(label, value)
            }
            Some(value) => description.add_value(label, value),
            None => {}
        }
    }
    let is_other = |key: &str| fields.iter().all(|(known, _)| *known != key);
    add_arguments(
        &mut description,
        input.iter().filter(|(key, _)| is_other(key)),
    );
    description
}

fn describe_plan(input: &Map<String, Value>) -> Description {
    let mut description = describe_fields("plan", PLAN, input);
    if !input.contains_key("plan") {
        description.add_text("plan", "(none was written down)");
    }
    description.add_text(
        "if approved",
        "Claude Code leaves plan mode and starts work",
    );
    description
}

fn describe_questions(questions: &[Question], input: &Map<String, Value>) -> Description {
    let mut description = Description {
        kind: "question",
        ..Description::default()
    };
    if questions.is_empty() {
        add_arguments(&mut description, input);
        description.make_read_only("this version does not understand its questions");
        return description;
    }
    for (index, question) in questions.iter().enumerate() {
        add_question(&mut description, question);
        // Claude Code files each answer under its question's words.
        if questions[..index]
            .iter()
            .any(|earlier| earlier.question == question.question)
        {
            description.make_read_only("two of its questions have the same words");
        }
    }
    add_arguments(
        &mut description,
        input.iter().filter(|(key, _)| *key != "questions"),
    );
    description
}

fn add_question(description: &mut Description, question: &Question) {
    description.add_text("question", &question.question);
    if let Some(header) = question.rest.get("header") {
        description.add_value("about", header);
    }
    for (number, choice) in (1..).zip(&question.options) {
        let words = match &choice.description {
            Some(meaning) => &format!("{}: {meaning}", choice.label),
            None => &choice.label,
        };
        description.add_text(&format!("choice {number}"), words);
        add_arguments(description, &choice.rest);
    }
    if question.multi_select {
        description.add_text("choose", "one or more");
    }
    add_arguments(
        description,
        question.rest.iter().filter(|(key, _)| *key != "header"),
    );
}

fn describe_tool(payload: &Payload) -> Description {
    let is_mcp = payload.tool_name.starts_with("mcp__");
    let mut description = Description {
        kind: if is_mcp { "mcp" } else { "tool" },
        ..Description::default()
    };
    description.add_text("tool", &payload.tool_name);
    if let Some(server) = &payload.mcp_server {
        description.add_value("server", server);
    }
    add_arguments(&mut description, &payload.tool_input);
    description
}

/// The model chooses the keys, so they are no labels: one could pass for a label of ours.
fn add_arguments<'a>(
    description: &mut Description,
    arguments: impl IntoIterator<Item = (&'a String, &'a Value)>,
) {
    for (key, value) in arguments {
        let words = match value {
            Value::String(value) => format!("{key}: {value}"),
            other => format!("{key}: {other}"),
        };
        description.add_text("argument", &words);
    }
}
