//! Puts all of a request into words. What we do not understand is shown too, and makes the request read-only.

use std::slice;

use kit::text;
use plugins_api::Detail;
use serde_json::{Value, json};

use super::protocol::{
    ANSWERABLE, COMMAND_APPROVAL, Change, FILE_APPROVAL, MCP_FORM, PERMISSIONS_APPROVAL, QUESTION,
    REQUEST_IDS,
};

#[derive(Default)]
pub struct Description {
    pub kind: &'static str,
    pub details: Vec<Detail>,
    /// Why the request can only be answered in Codex, if so.
    pub read_only: Option<String>,
}

impl Description {
    pub fn new(method: &str, params: &Value, changes: &[Change]) -> Self {
        let mut description = Self::default();
        match method {
            COMMAND_APPROVAL => description.describe_command(params),
            FILE_APPROVAL => description.describe_file_change(params, changes),
            PERMISSIONS_APPROVAL => description.describe_permission_request(params),
            QUESTION => description.describe_question(params),
            MCP_FORM => description.describe_mcp_form(params),
            _ => description.describe_unknown(method),
        }
        description.add_value("in folder", &params["cwd"]);
        description.add_value("reason", &params["reason"]);
        if params["environmentId"] != "local" {
            description.add_value("environment", &params["environmentId"]);
        }
        if let Some(known) = ANSWERABLE.iter().find(|known| known.name == method) {
            description.add_other_fields(params, &[known.params, &REQUEST_IDS].concat());
        }
        description
    }

    fn describe_command(&mut self, params: &Value) {
        self.kind = "command";
        self.add_value("command", &params["command"]);
        self.add_value("network", &params["networkApprovalContext"]);
        self.add_permissions(&params["additionalPermissions"]);
        let can_accept = params["availableDecisions"]
            .as_array()
            .is_none_or(|decisions| decisions.contains(&json!("accept")));
        let is_command = params["kind"].is_null() || params["kind"] == "command";
        if !can_accept || !is_command || self.details.is_empty() {
            self.add_value("kind", &params["kind"]);
            self.make_read_only("it is not a plain command to run once");
        }
    }

    fn describe_file_change(&mut self, params: &Value, changes: &[Change]) {
        self.kind = "file_change";
        for change in changes {
            let verb = change.kind["type"].as_str().unwrap_or("change");
            self.add_text(verb, &change.path);
            self.add_value("move to", &change.kind["move_path"]);
            if let Some(diff) = &change.diff {
                self.add_text("diff", diff);
            }
        }
        if changes.is_empty() {
            self.make_read_only("the daemon has not said which files would change");
        } else if !params["grantRoot"].is_null() {
            self.make_read_only("it asks for write access that outlasts this turn");
        }
        self.add_value("write below", &params["grantRoot"]);
    }

    fn describe_permission_request(&mut self, params: &Value) {
        self.kind = "permissions";
        self.add_permissions(&params["permissions"]);
        self.add_text("lasts", "for this turn");
    }

    fn describe_question(&mut self, params: &Value) {
        self.kind = "question";
        for question in params["questions"].as_array().into_iter().flatten() {
            self.add_value("question", &question["question"]);
            for option in question["options"].as_array().into_iter().flatten() {
                self.add_value("option", &option["label"]);
            }
        }
        self.make_read_only("a question needs words, not a yes or no");
    }

    fn describe_mcp_form(&mut self, params: &Value) {
        self.kind = "mcp";
        self.add_value("server", &params["serverName"]);
        self.add_value("message", &params["message"]);
        self.add_value("address", &params["url"]);
        self.make_read_only("it is an MCP server's own form");
    }

    fn describe_unknown(&mut self, method: &str) {
        self.kind = "unknown";
        self.add_text("request", method);
        self.make_read_only("this version does not understand it");
    }

    fn add_permissions(&mut self, asked: &Value) {
        let network = &asked["network"];
        let files = &asked["fileSystem"];
        match network["enabled"] {
            Value::Null => {}
            Value::Bool(false) => self.add_text("network", "off"),
            _ => self.add_text("network", "enabled"),
        }
        let entries = as_list(&files["entries"]);
        for entry in entries {
            self.add_file_entry(entry);
        }
        for access in ["read", "write"] {
            for path in as_list(&files[access]) {
                let is_same =
                    |entry: &Value| entry["access"] == access && entry["path"]["path"] == *path;
                if !entries.iter().any(is_same) {
                    self.add_value(access, path);
                }
            }
        }
        self.add_value("glob depth", &files["globScanMaxDepth"]);
        self.add_other_fields(asked, &["network", "fileSystem"]);
        self.add_other_fields(network, &["enabled"]);
        self.add_other_fields(files, &["read", "write", "entries", "globScanMaxDepth"]);
    }

    fn add_file_entry(&mut self, entry: &Value) {
        let path = &entry["path"];
        let access = entry["access"].as_str().unwrap_or("?");
        match path["type"].as_str() {
            Some("path") => self.add_value(access, &path["path"]),
            Some("glob_pattern") => self.add_value(&format!("{access} glob"), &path["pattern"]),
            Some("special") => self.add_value(&format!("{access} scope"), &path["value"]),
            _ => self.add_unknown("entry", entry),
        }
        self.add_other_fields(entry, &["path", "access"]);
        self.add_other_fields(path, &["type", "path", "pattern", "value"]);
    }

    fn add_other_fields(&mut self, object: &Value, known: &[&str]) {
        let Some(fields) = object.as_object() else {
            self.add_unknown("value", object);
            return;
        };
        for (key, value) in fields {
            if !known.contains(&key.as_str()) {
                self.add_unknown(key, value);
            }
        }
    }

    fn add_unknown(&mut self, key: &str, value: &Value) {
        if !value.is_null() {
            self.add_value("unknown", &json!({key: value}));
            self.make_read_only("it has a part that this version does not understand");
        }
    }

    fn add_value(&mut self, label: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(value) => self.add_text(label, value),
            other => self.add_text(label, &other.to_string()),
        }
    }

    /// Only the first line gets the label.
    fn add_text(&mut self, mut label: &str, value: &str) {
        let value = value.strip_suffix('\n').unwrap_or(value);
        for line in value.split('\n') {
            self.details.push(Detail {
                label: text::visible(label),
                text: text::visible(line),
            });
            label = "";
        }
    }

    /// The first reason given stands.
    fn make_read_only(&mut self, reason: &str) {
        self.read_only.get_or_insert(reason.into());
    }
}

/// A lone value where a list belongs counts as a list of one, so that it is still shown.
fn as_list(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        other => slice::from_ref(other),
    }
}
