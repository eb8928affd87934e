//! Keeps addresses and tokens out of what the `config` commands print.

use plugins_api::config::MASK;
use serde_json::Value;

use super::reference;

/// `value` is that of the setting which `schema` describes. Text under a key that we do not know is masked too, since
/// that may be a secret's key, mistyped.
pub fn masked(schema: &Value, value: &Value) -> Value {
    match value {
        Value::String(_) if schema.is_null() || schema["writeOnly"] == true => MASK.into(),
        Value::Array(items) => items
            .iter()
            .map(|item| masked(&schema["items"], item))
            .collect(),
        Value::Object(entries) => {
            let entry = |(key, value): (&String, &Value)| {
                let own = reference::find(schema, &[key]).unwrap_or(&Value::Null);
                (key.clone(), masked(own, value))
            };
            Value::Object(entries.iter().map(entry).collect())
        }
        other => other.clone(),
    }
}
