//! A session's `workspace.yaml`, which is a flat map of scalars.

use std::path::PathBuf;

pub struct Workspace {
    pub folder: Option<PathBuf>,
    /// It starts as the first prompt.
    pub name: Option<String>,
}

impl Workspace {
    pub fn parse(text: &str) -> Self {
        Self {
            folder: scalar(text, "cwd").map(PathBuf::from),
            name: scalar(text, "name"),
        }
    }
}

/// The value of a key, with its lines joined by spaces.
fn scalar(text: &str, key: &str) -> Option<String> {
    let mut lines = text.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?;
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with(' '));
    let is_block = first.trim_start().starts_with(['|', '>']);
    let mut parts = if is_block { Vec::new() } else { vec![first] };
    parts.extend(rest);
    let parts: Vec<_> = parts
        .into_iter()
        .map(str::trim)
        .filter(|part| !part.is_empty())
        .collect();
    let value = parts.join(" ");
    if is_block {
        Some(value)
    } else {
        unquote(&value)
    }
}

fn unquote(value: &str) -> Option<String> {
    if let Some(quoted) = value.strip_prefix('\'') {
        return Some(quoted.strip_suffix('\'')?.replace("''", "'"));
    }
    match value {
        "" | "~" | "null" => None,
        // The usual escapes are JSON's too.
        _ if value.starts_with('"') => serde_json::from_str(value).ok(),
        _ => Some(value.into()),
    }
}
