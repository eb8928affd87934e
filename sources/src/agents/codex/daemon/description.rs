//! Puts all of a request into words. What we do not understand is shown too, and makes the request read-only.

use std::slice;

use serde_json::{Value, json};

use super::protocol::{
    ANSWERABLE, COMMAND_APPROVAL, Change, FILE_APPROVAL, MCP_FORM, PERMISSIONS_APPROVAL, QUESTION,
    REQUEST_IDS,
};
use crate::engine::description::Description;

pub fn describe(method: &str, params: &Value, changes: &[Change]) -> Description {
    let mut description = Description::default();
    match method {
        COMMAND_APPROVAL => describe_command(&mut description, params),
        FILE_APPROVAL => describe_file_change(&mut description, params, changes),
        PERMISSIONS_APPROVAL => describe_permission_request(&mut description, params),
        QUESTION => describe_question(&mut description, params),
        MCP_FORM => describe_mcp_form(&mut description, params),
        _ => describe_unknown(&mut description, method),
    }
    description.add_value("in folder", &params["cwd"]);
    description.add_value("reason", &params["reason"]);
    if params["environmentId"] != "local" {
        description.add_value("environment", &params["environmentId"]);
    }
    if let Some(known) = ANSWERABLE.iter().find(|known| known.name == method) {
        add_other_fields(
            &mut description,
            params,
            &[known.params, &REQUEST_IDS].concat(),
        );
    }
    description
}

fn describe_command(description: &mut Description, params: &Value) {
    description.kind = "command";
    description.add_value("command", &params["command"]);
    description.add_value("network", &params["networkApprovalContext"]);
    add_permissions(description, &params["additionalPermissions"]);
    let can_accept = params["availableDecisions"]
        .as_array()
        .is_none_or(|decisions| decisions.contains(&json!("accept")));
    let is_command = params["kind"].is_null() || params["kind"] == "command";
    if !can_accept || !is_command || description.details.is_empty() {
        description.add_value("kind", &params["kind"]);
        description.make_read_only("it is not a plain command to run once");
    }
}

fn describe_file_change(description: &mut Description, params: &Value, changes: &[Change]) {
    description.kind = "file_change";
    for change in changes {
        let verb = change.kind["type"].as_str().unwrap_or("change");
        description.add_text(verb, &change.path);
        description.add_value("move to", &change.kind["move_path"]);
        if let Some(diff) = &change.diff {
            description.add_text("diff", diff);
        }
    }
    if changes.is_empty() {
        description.make_read_only("the daemon has not said which files would change");
    } else if !params["grantRoot"].is_null() {
        description.make_read_only("it asks for write access that outlasts this turn");
    }
    description.add_value("write below", &params["grantRoot"]);
}

fn describe_permission_request(description: &mut Description, params: &Value) {
    description.kind = "permissions";
    add_permissions(description, &params["permissions"]);
    description.add_text("lasts", "for this turn");
}

fn describe_question(description: &mut Description, params: &Value) {
    description.kind = "question";
    for question in params["questions"].as_array().into_iter().flatten() {
        description.add_value("question", &question["question"]);
        for option in question["options"].as_array().into_iter().flatten() {
            description.add_value("option", &option["label"]);
        }
    }
    description.make_read_only("a question needs words, not a yes or no");
}

fn describe_mcp_form(description: &mut Description, params: &Value) {
    description.kind = "mcp";
    description.add_value("server", &params["serverName"]);
    description.add_value("message", &params["message"]);
    description.add_value("address", &params["url"]);
    description.make_read_only("it is an MCP server's own form");
}

fn describe_unknown(description: &mut Description, method: &str) {
    description.kind = "unknown";
    description.add_text("request", method);
    description.make_read_only("this version does not understand it");
}

fn add_permissions(description: &mut Description, asked: &Value) {
    let network = &asked["network"];
    let files = &asked["fileSystem"];
    match network["enabled"] {
        Value::Null => {}
        Value::Bool(false) => description.add_text("network", "off"),
        _ => description.add_text("network", "enabled"),
    }
    let entries = as_list(&files["entries"]);
    for entry in entries {
        add_file_entry(description, entry);
    }
    for access in ["read", "write"] {
        for path in as_list(&files[access]) {
            let is_same =
                |entry: &Value| entry["access"] == access && entry["path"]["path"] == *path;
            if !entries.iter().any(is_same) {
                description.add_value(access, path);
            }
        }
    }
    description.add_value("glob depth", &files["globScanMaxDepth"]);
    add_other_fields(description, asked, &["network", "fileSystem"]);
    add_other_fields(description, network, &["enabled"]);
    add_other_fields(
        description,
        files,
        &["read", "write", "entries", "globScanMaxDepth"],
    );
}

fn add_file_entry(description: &mut Description, entry: &Value) {
    let path = &entry["path"];
    let access = entry["access"].as_str().unwrap_or("?");
    match path["type"].as_str() {
        Some("path") => description.add_value(access, &path["path"]),
        Some("glob_pattern") => description.add_value(&format!("{access} glob"), &path["pattern"]),
        Some("special") => description.add_value(&format!("{access} scope"), &path["value"]),
        _ => add_unknown(description, "entry", entry),
    }
    add_other_fields(description, entry, &["path", "access"]);
    add_other_fields(description, path, &["type", "path", "pattern", "value"]);
}

fn add_other_fields(description: &mut Description, object: &Value, known: &[&str]) {
    let Some(fields) = object.as_object() else {
        add_unknown(description, "value", object);
        return;
    };
    for (key, value) in fields {
        if !known.contains(&key.as_str()) {
            add_unknown(description, key, value);
        }
    }
}

fn add_unknown(description: &mut Description, key: &str, value: &Value) {
    if !value.is_null() {
        description.add_value("unknown", &json!({key: value}));
        description.make_read_only("it has a part that this version does not understand");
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
