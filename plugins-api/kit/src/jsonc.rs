//! JSON files that people edit: comments and trailing commas are read, and survive our changes.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context as _, Result, bail};
use jsonc_parser::common::Ranged;
use jsonc_parser::cst::{CstInputValue, CstNode, CstObject, CstRootNode};
use jsonc_parser::{CollectOptions, ParseOptions, ast};
use serde_json::Value;

use crate::files::{self, Keep, MIB};

fn options() -> ParseOptions {
    ParseOptions {
        allow_missing_commas: false,
        ..ParseOptions::default()
    }
}

/// The file's text, or `None` if there is no file.
pub fn read(path: &Path) -> Result<Option<String>> {
    match files::read_text(path, MIB) {
        Err(error) if error.kind() == ErrorKind::NotFound && path.is_symlink() => {
            bail!("it is a link to a file that is missing")
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        text => Ok(Some(text?)),
    }
}

/// The top-level object, or `None` for a text without one, such as only comments.
pub fn parse(text: &str) -> Result<Option<Value>> {
    match jsonc_parser::parse_to_ast(text, &CollectOptions::default(), &options())?.value {
        None => Ok(None),
        Some(value @ ast::Value::Object(_)) => {
            refuse_repeated_keys(&value, text)?;
            Ok(Some(value.into()))
        }
        Some(_) => bail!("expected an object, {{ … }}, on line 1 column 1"),
    }
}

/// Letting the last one win could silently undo a privacy setting.
fn refuse_repeated_keys(value: &ast::Value<'_>, text: &str) -> Result<()> {
    match value {
        ast::Value::Array(array) => array
            .elements
            .iter()
            .try_for_each(|value| refuse_repeated_keys(value, text)),
        ast::Value::Object(object) => {
            let mut seen = HashSet::new();
            object.properties.iter().try_for_each(|property| {
                if !seen.insert(property.name.as_str()) {
                    let line = text[..property.name.start()].matches('\n').count() + 1;
                    bail!(
                        "the key \"{}\" on line {line} appears twice: keep one",
                        property.name.as_str()
                    );
                }
                refuse_repeated_keys(&property.value, text)
            })
        }
        _ => Ok(()),
    }
}

/// A file being changed.
pub struct Document(CstRootNode);

impl Document {
    pub fn parse(text: &str) -> Result<Self> {
        parse(text)?;
        Ok(Self(CstRootNode::parse(text, &options())?))
    }

    pub fn text(&self) -> String {
        self.0.to_string()
    }

    pub fn value(&self) -> Value {
        self.0
            .to_serde_value()
            .unwrap_or_else(|| Value::Object(Default::default()))
    }

    /// The object that holds the last key of a path of keys and list indexes. Missing objects are created.
    fn parent<'k>(&self, path: &[&'k str]) -> Result<(CstObject, &'k str)> {
        let (last, steps) = path.split_last().context("an empty key")?;
        let parent =
            steps
                .iter()
                .try_fold(CstNode::from(self.0.object_value_or_set()), |node, step| {
                    let unset =
                        child(&node, step).is_none_or(|old| old.as_null_keyword().is_some());
                    if unset {
                        node.as_object()
                            .map(|object| object.object_value_or_set(step).into())
                    } else {
                        child(&node, step)
                    }
                });
        let parent = parent.and_then(|parent| parent.as_object());
        Ok((
            parent.with_context(|| format!("{} is not an object", steps.join(".")))?,
            last,
        ))
    }

    pub fn set(&self, key: &[&str], value: &Value) -> Result<()> {
        let (parent, name) = self.parent(key)?;
        match parent.get(name) {
            Some(property) => property.set_value(input(value)),
            None => drop(parent.append(name, input(value))),
        }
        Ok(())
    }

    pub fn append(&self, key: &[&str], value: &Value) -> Result<()> {
        let (parent, name) = self.parent(key)?;
        parent
            .array_value_or_create(name)
            .with_context(|| format!("\"{name}\" is not a list"))?
            .append(input(value));
        Ok(())
    }

    /// Removes the value at a path of keys and list indexes, if there is one.
    pub fn remove(&self, path: &[&str]) -> Option<()> {
        let (last, parents) = path.split_last()?;
        let parent = parents
            .iter()
            .try_fold(self.0.value()?, |node, step| child(&node, step))?;
        match parent.as_object() {
            Some(object) => object.get(last)?.remove(),
            None => child(&parent, last)?.remove(),
        }
        Some(())
    }
}

fn child(node: &CstNode, step: &str) -> Option<CstNode> {
    match node.as_object() {
        Some(object) => object.get(step)?.value(),
        None => node
            .as_array()?
            .elements()
            .into_iter()
            .nth(step.parse().ok()?),
    }
}

fn input(value: &Value) -> CstInputValue {
    match value {
        Value::Null => CstInputValue::Null,
        Value::Bool(on) => CstInputValue::Bool(*on),
        Value::Number(number) => CstInputValue::Number(number.to_string()),
        Value::String(text) => CstInputValue::String(text.clone()),
        Value::Array(items) => CstInputValue::Array(items.iter().map(input).collect()),
        Value::Object(map) => CstInputValue::Object(
            map.iter()
                .map(|(key, value)| (key.clone(), input(value)))
                .collect(),
        ),
    }
}

/// Reads, changes and replaces a file while holding `lock`, so that two writers lose nothing.
pub fn edit<T>(path: &Path, lock: &Path, change: impl FnOnce(&Document) -> Result<T>) -> Result<T> {
    let attempt = || {
        let held = files::open_lock(lock)?;
        held.lock()?;
        let old = read(path)?.unwrap_or_default();
        let document = Document::parse(&old)?;
        let result = change(&document)?;
        let new = document.text();
        anyhow::ensure!(
            new.len() as u64 <= MIB,
            "the change would make it larger than 1 MiB"
        );
        if new != old {
            files::replace(path, new.as_bytes(), Keep::Settings)?;
        }
        Ok(result)
    };
    attempt().with_context(|| path.display().to_string())
}
