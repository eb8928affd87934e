//! Compares Codex's schemas with what we rely on.

use std::collections::BTreeSet;

use kit::text;
use plugins_api::Check;
use serde_json::{Value, json};

use super::needs::{
    NEEDED_LINES, Needs, PROTOCOL_FIELDS, PROTOCOL_WORDS, ROLLOUT_FIELDS, ROLLOUT_WORDS,
};
use crate::agents::codex::daemon::protocol::{
    ANSWERABLE, CALLS, COMMAND_APPROVAL, FILE_APPROVAL, MCP_FORM, Method, NOT_FOR_PEOPLE,
    NOTIFICATIONS, OPTED_OUT, PERMISSIONS_APPROVAL, QUESTION, REQUEST_IDS,
};
use crate::agents::codex::rollout::LINE_TYPES;

const KNOWN_REQUESTS: [&str; 5] = [
    COMMAND_APPROVAL,
    FILE_APPROVAL,
    PERMISSIONS_APPROVAL,
    QUESTION,
    MCP_FORM,
];

pub struct ProtocolSchemas {
    pub calls: Value,
    pub requests: Value,
    pub notifications: Value,
    pub types: Value,
}

#[derive(Default)]
pub struct Findings {
    /// What we rely on, and Codex no longer has.
    missing: BTreeSet<String>,
    /// What Codex has, and we do not know.
    new: BTreeSet<String>,
}

impl Findings {
    pub fn checks(&self) -> Vec<Check> {
        let mut checks = Vec::new();
        for what in &self.missing {
            let fix = "update codex-discord-presence, or report this with your Codex version";
            checks.push(Check::fault(text::line(what), fix));
        }
        for what in &self.new {
            checks.push(Check::info(text::line(what)));
        }
        if self.missing.is_empty() {
            checks.push(Check::ok(
                "every method, field, value and line type that we rely on is there",
            ));
        }
        checks
    }

    pub fn compare_protocol(&mut self, schemas: &ProtocolSchemas) {
        self.require_methods(&schemas.calls, &CALLS.map(|method| method.name));
        self.require_methods(&schemas.requests, &KNOWN_REQUESTS);
        self.require_methods(&schemas.notifications, &NOTIFICATIONS);
        self.require_methods(&schemas.notifications, &OPTED_OUT);
        for method in tags(&schemas.requests, "method") {
            let is_known = KNOWN_REQUESTS.contains(&method) || NOT_FOR_PEOPLE.contains(&method);
            if !is_known && method.contains('/') {
                self.new
                    .insert(format!("the new request {method} is shown read-only"));
            }
        }
        let files = [
            &schemas.calls,
            &schemas.requests,
            &schemas.notifications,
            &schemas.types,
        ];
        for call in &CALLS {
            self.compare_call(&files, call);
        }
        for request in &ANSWERABLE {
            self.compare_request(&files, request);
        }
        self.require_all(&files, PROTOCOL_FIELDS, has_field);
        self.require_all(&files, PROTOCOL_WORDS, has_word);
    }

    pub fn compare_rollouts(&mut self, file: &Value) {
        let written = tags(file, "type");
        for needed in &LINE_TYPES[..NEEDED_LINES] {
            if !written.contains(needed) {
                self.missing
                    .insert(format!("the rollout line type {needed} is gone"));
            }
        }
        for line_type in written {
            if !LINE_TYPES.contains(&line_type) {
                self.new
                    .insert(format!("the new rollout line type {line_type} is ignored"));
            }
        }
        self.require_all(&[file], ROLLOUT_FIELDS, has_field);
        self.require_all(&[file], ROLLOUT_WORDS, has_word);
    }

    fn require_methods(&mut self, file: &Value, used: &[&str]) {
        let offered = tags(file, "method");
        for method in used.iter().filter(|method| !offered.contains(method)) {
            self.missing.insert(format!("the method {method} is gone"));
        }
    }

    fn compare_call(&mut self, files: &[&Value], call: &Method) {
        let name = call.params_type;
        for field in call.params {
            self.require(files, name, field, has_field);
        }
        for definition in definitions(files, name) {
            let required = definition["required"].as_array().into_iter().flatten();
            for field in required.filter_map(Value::as_str) {
                if !call.params.contains(&field) {
                    self.missing.insert(format!("{name} now requires {field}"));
                }
            }
        }
    }

    fn compare_request(&mut self, files: &[&Value], request: &Method) {
        let name = request.params_type;
        for definition in definitions(files, name) {
            for (field, _) in definition["properties"].as_object().into_iter().flatten() {
                let field = field.as_str();
                if !request.params.contains(&field) && !REQUEST_IDS.contains(&field) {
                    self.new.insert(format!(
                        "{name} has the new field {field}; a request that uses it is read-only"
                    ));
                }
            }
        }
    }

    fn require_all(&mut self, files: &[&Value], needs: Needs, has: fn(&Value, &str) -> bool) {
        for (name, parts) in needs {
            for part in parts.split(' ') {
                self.require(files, name, part, has);
            }
        }
    }

    fn require(&mut self, files: &[&Value], name: &str, part: &str, has: fn(&Value, &str) -> bool) {
        let copies = definitions(files, name);
        if copies.is_empty() || !copies.iter().all(|copy| has(copy, part)) {
            self.missing.insert(format!("{name} lacks {part}"));
        }
    }
}

/// The values of the tag `key` among a schema's alternatives.
fn tags<'a>(schema: &'a Value, key: &str) -> Vec<&'a str> {
    schema["oneOf"]
        .as_array()
        .into_iter()
        .flatten()
        .filter_map(|variant| variant["properties"][key]["enum"][0].as_str())
        .collect()
}

/// A type is defined again in each file that uses it.
fn definitions<'a>(files: &[&'a Value], name: &str) -> Vec<&'a Value> {
    let mut found = Vec::new();
    for file in files {
        found.extend(file["definitions"].get(name));
        found.extend(file["definitions"]["v2"].get(name));
    }
    found
}

fn has_field(schema: &Value, field: &str) -> bool {
    schema["properties"].get(field).is_some()
}

fn has_word(schema: &Value, word: &str) -> bool {
    let is_listed = schema["enum"]
        .as_array()
        .is_some_and(|words| words.contains(&json!(word)));
    let mut alternatives = ["oneOf", "anyOf"]
        .into_iter()
        .filter_map(|key| schema[key].as_array())
        .flatten();
    is_listed
        || tags(schema, "type").contains(&word)
        || alternatives.any(|alternative| has_word(alternative, word))
}
