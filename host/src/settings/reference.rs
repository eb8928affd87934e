//! The config's JSON schema, generated from the types of the host and of every plugin.

use plugins_api::config::Config;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::registry;

/// What every plugin's section has.
#[derive(Deserialize, JsonSchema)]
pub struct Switch {
    #[serde(default = "on", rename = "enabled")]
    _enabled: bool,
}

fn on() -> bool {
    true
}

pub fn schema() -> Value {
    let mut generator = SchemaSettings::draft2020_12()
        .with(|settings| settings.inline_subschemas = true)
        .into_generator();
    let mut plugins = Map::new();
    for info in registry::plugins() {
        let mut properties = Switch::json_schema(&mut generator).to_value()["properties"].take();
        properties["enabled"]["description"] = format!("{}.", info.about).into();
        let own = info
            .section
            .as_ref()
            .map(|section| (section.schema)(&mut generator).to_value());
        for (key, property) in own
            .iter()
            .filter_map(|own| own["properties"].as_object())
            .flatten()
        {
            properties[key] = property.clone();
        }
        plugins.insert(
            info.name.into(),
            json!({"type": "object", "properties": properties}),
        );
    }
    let mut schema = generator.into_root_schema_for::<Config>().to_value();
    schema["properties"]["plugins"] = json!({"type": "object", "properties": plugins});
    schema
}

/// The part of the schema that describes the setting at `steps`, if there is such a setting.
pub fn find<'a>(schema: &'a Value, steps: &[&str]) -> Option<&'a Value> {
    steps.iter().try_fold(schema, |parent, step| {
        parent["properties"].get(step).or_else(|| {
            parent
                .get("additionalProperties")
                .filter(|any| any.is_object())
        })
    })
}

/// The dotted keys of `file` that no setting has.
pub fn unknown_keys(schema: &Value, file: &Value) -> Vec<String> {
    let entries = file
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| *key != "$schema");
    let below = |(key, value): (&String, &Value)| match find(schema, &[key]) {
        Some(known) => unknown_keys(known, value)
            .iter()
            .map(|rest| format!("{key}.{rest}"))
            .collect(),
        None => vec![key.clone()],
    };
    entries.flat_map(below).collect()
}
