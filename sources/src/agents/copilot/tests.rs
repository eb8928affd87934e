use std::collections::BTreeMap;
use std::io::Write;
use std::path::Path;

use kit::files;
use plugins_api::{Agent, Damage, Event, Line, LineReader, ProcessInfo, Purpose, Role, Tokens};
use serde_json::{Value, json};

use super::reader::EventReader;
use super::workspace::Workspace;
use super::{Copilot, Rosters};
use crate::engine::tail::{Budget, Parser, Tail};

fn copilot(home: &Path) -> Copilot {
    Copilot {
        homes: [home.join(".copilot")].into(),
        rosters: Rosters::default(),
    }
}

struct Bill {
    /// The day, the project and the model.
    group: String,
    tokens: Tokens,
}

struct Bills {
    reader: EventReader,
    folder: String,
    all: Vec<Bill>,
}

impl Parser for Bills {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        self.reader.line(line, &mut |event| match event {
            Event::Folder(folder) => self.folder = folder.into(),
            Event::Billed(billed) => self.all.push(Bill {
                group: json!([billed.at.to_string()[..10], self.folder, billed.model]).to_string(),
                tokens: billed.response.tokens,
            }),
            _ => {}
        })
    }
}

fn read_bills(path: &Path) -> Tail<Bills> {
    let mut tail = Tail::new(path.into(), || Bills {
        reader: EventReader::new(Purpose::Usage),
        folder: String::new(),
        all: Vec::new(),
    });
    tail.refresh(&mut { Budget::UNLIMITED });
    assert_eq!(tail.problem(), None);
    tail
}

#[test]
fn the_logs_of_each_recording_add_up_to_its_history() {
    let fixtures = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fixtures/copilot");
    for scenario in files::list(&fixtures) {
        let mut found: BTreeMap<String, Tokens> = BTreeMap::new();
        for past in copilot(&scenario).history().logs {
            for bill in &read_bills(&past.log.path).parser().all {
                *found.entry(bill.group.clone()).or_default() += bill.tokens;
            }
        }
        let truth: Value = files::read_json(&scenario.join("expected.json")).unwrap();
        let mut expected = BTreeMap::new();
        for row in truth["history"].as_array().unwrap() {
            let count = |key: &str| row["usage"][key].as_u64().unwrap();
            let (cached, written) = (count("cacheRead"), count("cacheWrite5m"));
            let input = count("input") + cached + written;
            expected.insert(
                json!([row["day"], row["project"], row["model"]]).to_string(),
                Tokens::new(input, cached, written, count("output"), count("reasoning")),
            );
        }
        assert_eq!(found, expected, "{}", scenario.display());
    }
}

fn line_of(entry_type: &str, data: Value) -> Value {
    json!({"type": entry_type, "data": data, "timestamp": "2027-01-04T16:00:00Z"})
}

/// The input of each response that these lines bill. A shutdown is written as its requests and its input.
fn billed_inputs(lines: &str) -> Vec<u64> {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    for word in lines.split(' ') {
        let (entry_type, data) = match word.split_once('/') {
            Some((requests, input)) => {
                let [requests, input] = [requests, input].map(|it| it.parse::<u64>().unwrap());
                let total =
                    json!({"requests": {"count": requests}, "usage": {"inputTokens": input}});
                ("session.shutdown", json!({"modelMetrics": {"m": total}}))
            }
            None if word == "reply" => ("assistant.message", json!({})),
            None if word == "resume" => ("session.resume", json!({})),
            None => ("session.usage_record", json!({"usage": {"inputTokens": 7}})),
        };
        writeln!(file, "{}", line_of(entry_type, data)).unwrap();
    }
    let bills = read_bills(file.path());
    let all = bills.parser().all.iter();
    all.map(|bill| bill.tokens.input).collect()
}

#[test]
fn a_shutdown_bills_only_what_nothing_else_has() {
    for (lines, expected) in [
        ("reply reply 2/101", &[51, 50][..]),
        ("reply 1/100 resume reply 1/130", &[100, 130]),
        ("reply 1/100 resume reply 2/130", &[100, 30]),
        ("reply 1/100 resume 1/100", &[100]),
        ("reply 1/100 resume reply resume reply 2/130", &[100, 30]),
        ("reply 1/100 resume record reply 2/107", &[100, 7]),
        ("record reply resume 1/7", &[7]),
    ] {
        assert_eq!(billed_inputs(lines), expected, "{lines}");
    }
}

#[test]
fn only_a_session_has_a_row_without_a_lock() {
    for (command, expected) in [
        ("copilot", Some(Role::Session)),
        ("copilot.exe --model m -p login", Some(Role::Session)),
        ("copilot login", Some(Role::Server)),
        ("copilot --acp", Some(Role::Server)),
        ("node /usr/bin/copilot", Some(Role::Server)),
        ("copilot --version", None),
        ("copilot-language-server --stdio", None),
        ("node build.js copilot", None),
    ] {
        let process = ProcessInfo {
            arguments: command.split(' ').map(String::from).collect(),
            ..ProcessInfo::default()
        };
        let launch = copilot(Path::new("")).recognize("MainThread", &process);
        assert_eq!(launch.map(|launch| launch.role), expected, "{command}");
    }
}

#[test]
fn a_name_is_read_in_each_of_yamls_styles() {
    for (text, expected) in [
        ("client_name: a\nname: b:c\nuser_named: no", Some("b:c")),
        ("name: 'it''s: so'\r\n", Some("it's: so")),
        (r#"name: "a \"b\"""#, Some(r#"a "b""#)),
        ("name: |-\n  'a\n\n  cwd: b\nid: c", Some("'a cwd: b")),
        ("name: a\n  b", Some("a b")),
        ("name: 'cut sho", None),
        ("id: a", None),
    ] {
        assert_eq!(Workspace::parse(text).name.as_deref(), expected, "{text}");
    }
}

#[test]
fn usage_counts_for_the_folder_that_the_session_has_moved_to() {
    let mut file = tempfile::NamedTempFile::new().unwrap();
    for (entry_type, data) in [
        ("session.start", json!({"context": {"cwd": "/a"}})),
        ("session.context_changed", json!({"cwd": "/b"})),
    ] {
        writeln!(file, "{}", line_of(entry_type, data)).unwrap();
    }
    assert_eq!(read_bills(file.path()).parser().folder, "/b");
}
