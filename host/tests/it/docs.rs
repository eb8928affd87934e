//! Generated and quoted text must not drift from the code. `UPDATE_DOCS=1 cargo test` rewrites the generated part.

use std::fs;

use crate::support::*;

const MARK: &str = "<!-- Generated from the types by the tests. -->\n";

fn assert_current(name: &str, current: &str) {
    let path = repository().join(name);
    if std::env::var_os("UPDATE_DOCS").is_some() {
        write(&path, current);
    }
    assert!(
        fs::read_to_string(path).unwrap() == current,
        "{name} is out of date: run `UPDATE_DOCS=1 cargo test`"
    );
}

fn rows(prefix: &str, schema: &Value) -> String {
    let row = |(name, setting): (&String, &Value)| {
        let key = format!("{prefix}{name}");
        if setting["properties"].is_object() {
            return rows(&format!("{key}."), setting);
        }
        let words = setting["enum"]
            .as_array()
            .or(setting["items"]["enum"].as_array())
            .into_iter()
            .flatten();
        let words = words
            .map(|word| format!("`{}`", word.as_str().unwrap()))
            .collect::<Vec<_>>()
            .join(", ");
        let meaning = setting["description"]
            .as_str()
            .unwrap_or_else(|| panic!("{key} has no description"))
            .replace('\n', " ")
            .replace('|', r"\|");
        format!(
            "| `{key}` | `{}` | {meaning}{} |\n",
            setting["default"],
            if words.is_empty() {
                words
            } else {
                format!(" Values: {words}.")
            }
        )
    };
    schema["properties"]
        .as_object()
        .unwrap()
        .iter()
        .map(row)
        .collect()
}

#[test]
fn the_schema_and_the_reference_match_the_types() {
    let text = Home::new().ok(&["config", "schema"]);
    assert_current("docs/config.schema.json", &text);
    let page = fs::read_to_string(repository().join("docs/configuration.md")).unwrap();
    let table = rows("", &serde_json::from_str(&text).unwrap());
    assert_current(
        "docs/configuration.md",
        &format!(
            "{}{MARK}\n| Key | Default | Meaning |\n| --- | --- | --- |\n{table}",
            page.split_once(MARK).unwrap().0
        ),
    );
}

#[test]
fn the_contributing_guide_quotes_the_examples_that_are_compiled_and_run() {
    let guide = fs::read_to_string(repository().join("CONTRIBUTING.md")).unwrap();
    for example in ["card_file.rs", "extra_root.rs"] {
        assert!(
            guide.contains(
                &fs::read_to_string(repository().join("host/examples/extended").join(example))
                    .unwrap()
            ),
            "{example}"
        );
    }
}
