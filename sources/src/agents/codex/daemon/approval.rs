//! A pending request: all of it in words, and the only two answers that we give.

use kit::system::digest;
use kit::text;
use plugins_api::{Approval, Detail};
use serde_json::{Value, json};

use super::protocol::*;

pub struct Request {
    /// The daemon's own id, which starts again at 0 in each daemon process.
    pub id: Value,
    identity: String,
    method: String,
    params: Value,
    has_changes: bool,
    pub answered: bool,
    pub shown: Approval,
}

/// The lines of a request, and why it is read-only, if it is.
#[derive(Default)]
struct Page {
    details: Vec<Detail>,
    read_only: Option<String>,
}

impl Page {
    fn text(&mut self, label: &str, value: &str) {
        for (index, line) in value
            .strip_suffix('\n')
            .unwrap_or(value)
            .split('\n')
            .enumerate()
        {
            self.details.push(Detail {
                label: if index == 0 {
                    text::visible(label)
                } else {
                    String::new()
                },
                text: text::visible(line),
            });
        }
    }

    fn value(&mut self, label: &str, value: &Value) {
        match value {
            Value::Null => {}
            Value::String(value) => self.text(label, value),
            other => self.text(label, &other.to_string()),
        }
    }

    fn refuse(&mut self, reason: &str) {
        self.read_only.get_or_insert(reason.into());
    }

    /// Shows whatever else an object holds. What we do not understand, we do not grant.
    fn rest(&mut self, object: &Value, known: &[&str]) {
        for (key, value) in object
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(key, value)| !known.contains(&key.as_str()) && !value.is_null())
        {
            self.value("unknown", &json!({key: value}));
            self.refuse("it has a part that this version does not understand");
        }
        if !object.is_object() && !object.is_null() {
            self.rest(&json!({"value": object}), &[]);
        }
    }

    fn permissions(&mut self, asked: &Value) {
        let (network, files) = (&asked["network"], &asked["fileSystem"]);
        if !network["enabled"].is_null() {
            self.text(
                "network",
                if network["enabled"] == false {
                    "off"
                } else {
                    "enabled"
                },
            );
        }
        let list = |key: &str| {
            files[key].as_array().cloned().unwrap_or_else(|| {
                Some(files[key].clone())
                    .filter(|odd| !odd.is_null())
                    .into_iter()
                    .collect()
            })
        };
        let entries = list("entries");
        for entry in &entries {
            let (path, access) = (&entry["path"], entry["access"].as_str().unwrap_or("?"));
            match path["type"].as_str() {
                Some("path") => self.value(access, &path["path"]),
                Some("glob_pattern") => self.value(&format!("{access} glob"), &path["pattern"]),
                Some("special") => self.value(&format!("{access} scope"), &path["value"]),
                _ => self.rest(&json!({"entry": entry}), &[]),
            }
            self.rest(entry, &["path", "access"]);
            self.rest(path, &["type", "path", "pattern", "value"]);
        }
        for access in ["read", "write"] {
            let is_listed = |path: &Value| {
                entries
                    .iter()
                    .any(|entry| entry["access"] == access && entry["path"]["path"] == *path)
            };
            list(access)
                .iter()
                .filter(|path| !is_listed(path))
                .for_each(|path| self.value(access, path));
        }
        self.value("glob depth", &files["globScanMaxDepth"]);
        self.rest(asked, &["network", "fileSystem"]);
        self.rest(network, &["enabled"]);
        self.rest(files, &["read", "write", "entries", "globScanMaxDepth"]);
    }
}

impl Request {
    pub fn new(identity: &str, id: Value, method: String, params: Value) -> Self {
        let shown = Approval {
            id: String::new(),
            provider: crate::agents::codex::ID,
            session_id: String::new(),
            kind: String::new(),
            details: Vec::new(),
            read_only: None,
        };
        let mut request = Self {
            id,
            identity: identity.into(),
            method,
            params,
            has_changes: false,
            answered: false,
            shown,
        };
        request.describe(None);
        request
    }

    pub fn lacks_changes(&self) -> bool {
        self.method == FILE_APPROVAL && !self.has_changes
    }

    pub fn is_about(&self, item: &str) -> bool {
        self.params["itemId"] == item
    }

    pub fn describe(&mut self, changes: Option<&[Change]>) {
        let (mut page, params) = (Page::default(), &self.params);
        self.has_changes = changes.is_some();
        let kind = match self.method.as_str() {
            COMMAND_APPROVAL => {
                page.value("command", &params["command"]);
                page.value("network", &params["networkApprovalContext"]);
                page.permissions(&params["additionalPermissions"]);
                let offered = params["availableDecisions"]
                    .as_array()
                    .is_none_or(|decisions| decisions.contains(&json!("accept")));
                if !offered
                    || page.details.is_empty()
                    || !(params["kind"].is_null() || params["kind"] == "command")
                {
                    page.value("kind", &params["kind"]);
                    page.refuse("it is not a plain command to run once");
                }
                "command"
            }
            FILE_APPROVAL => {
                for change in changes.unwrap_or_default() {
                    page.text(
                        change.kind["type"].as_str().unwrap_or("change"),
                        &change.path,
                    );
                    page.value("move to", &change.kind["move_path"]);
                    change.diff.iter().for_each(|diff| page.text("diff", diff));
                }
                if page.details.is_empty() {
                    page.refuse("the daemon has not said which files would change");
                } else if !params["grantRoot"].is_null() {
                    page.refuse("it asks for write access that outlasts this turn");
                }
                page.value("write below", &params["grantRoot"]);
                "file_change"
            }
            PERMISSIONS_APPROVAL => {
                page.permissions(&params["permissions"]);
                page.text("lasts", "for this turn");
                "permissions"
            }
            QUESTION => {
                for question in params["questions"].as_array().into_iter().flatten() {
                    page.value("question", &question["question"]);
                    question["options"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .for_each(|option| page.value("option", &option["label"]));
                }
                page.refuse("a question needs words, not a yes or no");
                "question"
            }
            MCP_FORM => {
                [
                    ("server", "serverName"),
                    ("message", "message"),
                    ("address", "url"),
                ]
                .iter()
                .for_each(|(label, key)| page.value(label, &params[key]));
                page.refuse("it is an MCP server's own form");
                "mcp"
            }
            other => {
                page.text("request", other);
                page.refuse("this version does not understand it");
                "unknown"
            }
        };
        page.value("in folder", &params["cwd"]);
        page.value("reason", &params["reason"]);
        if params["environmentId"] != "local" {
            page.value("environment", &params["environmentId"]);
        }
        if let Some((_, _, known)) = ANSWERABLE
            .iter()
            .find(|(method, ..)| *method == self.method)
        {
            page.rest(params, &[known, &REQUEST_IDS[..]].concat());
        }
        let named = json!([
            self.identity,
            self.id,
            params["threadId"],
            params["turnId"],
            params["itemId"],
            page.details
        ]);
        let id = digest(named.to_string().as_bytes());
        self.shown = Approval {
            id,
            provider: crate::agents::codex::ID,
            session_id: String::new(),
            kind: kind.into(),
            details: page.details,
            read_only: page.read_only,
        };
    }

    /// Once, or for this turn. We have no way to say a lasting grant.
    pub fn answer(&self, approve: bool) -> Value {
        let result = match (self.method.as_str(), approve) {
            (PERMISSIONS_APPROVAL, true) => {
                json!({"permissions": self.params["permissions"], "scope": "turn"})
            }
            (PERMISSIONS_APPROVAL, false) => json!({"permissions": {}, "scope": "turn"}),
            (_, true) => json!({"decision": "accept"}),
            (_, false) => json!({"decision": "decline"}),
        };
        json!({"id": self.id, "result": result})
    }
}
