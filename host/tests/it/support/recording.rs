//! Lays out a recorded home, with its processes in a stand-in `/proc`.

use std::fs;
use std::io::Read;
use std::os::unix::fs::symlink;
use std::path::Path;

use jiff::Timestamp;

use super::*;

fn time(value: &Value) -> Timestamp {
    value.as_str().unwrap().parse().unwrap()
}

pub fn add_process(home: &Home, process: &Value) {
    let (folder, text) = (
        home.path.join(format!("proc/{}", process["pid"])),
        |key: &str| process[key].as_str().unwrap_or("/none"),
    );
    let arguments: String = process["argv"]
        .as_array()
        .unwrap()
        .iter()
        .map(|word| format!("{}\0", word.as_str().unwrap()))
        .collect();
    write(folder.join("cmdline"), arguments);
    write(
        folder.join("stat"),
        format!(
            "{} (a) b) S {} {}{} 0",
            process["pid"],
            process["ppid"],
            "0 ".repeat(17),
            process["startTicks"]
        ),
    );
    fs::create_dir(folder.join("fd")).unwrap();
    [("exe", "exe"), ("cwd", "cwd"), ("stdin", "fd/0")]
        .iter()
        .for_each(|(key, link)| symlink(text(key), folder.join(link)).unwrap());
    write(folder.join("comm"), format!("{}\n", text("comm")));
}

/// Gives the home and the recording's truth.
pub fn restore(scenario: &Path) -> (Home, Value) {
    let home = Home::new();
    // This machine's own terminals must not pass for the recorded ones.
    let truth = fs::read_to_string(scenario.join("expected.json"))
        .unwrap()
        .replace("/dev/pts/", "/dev/pts/x");
    // A recording with a history may hold databases and digests of paths, so its paths and times stay as they are.
    let expected = if truth.contains("\"history\"") {
        copy_as_recorded(scenario, &home);
        serde_json::from_str(&truth).unwrap()
    } else {
        copy_to_here_and_now(scenario, &truth, &home)
    };
    for (name, at) in expected["modifiedAt"].as_object().into_iter().flatten() {
        let path = home
            .path
            .join(name.replace("/pts-", "/pts-x").trim_end_matches(".gz"));
        if path.is_file() {
            set_modified(&path, time(at));
        }
    }
    let processes = expected["processes"].as_array().unwrap();
    processes
        .iter()
        .for_each(|process| add_process(&home, process));
    if let Some(first) = processes.first() {
        let uptime = home.path.join("proc/uptime");
        let seconds = first["startTicks"].as_f64().unwrap() / 100.0;
        write(&uptime, format!("{seconds} 0"));
        set_modified(&uptime, time(&first["startedAt"]));
    }
    (home, expected)
}

fn recorded_files(scenario: &Path) -> impl Iterator<Item = (String, Vec<u8>)> {
    let files = files_below(scenario)
        .into_iter()
        .filter(|file| !file.ends_with("expected.json"));
    files.map(move |file| {
        (
            file.strip_prefix(scenario)
                .unwrap()
                .to_str()
                .unwrap()
                .to_owned(),
            fs::read(&file).unwrap(),
        )
    })
}

fn copy_as_recorded(scenario: &Path, home: &Home) {
    for (name, bytes) in recorded_files(scenario) {
        if let Some(name) = name.strip_suffix(".sql") {
            let path = home.path.join(name);
            fs::create_dir_all(path.parent().unwrap()).unwrap();
            let database = rusqlite::Connection::open(path).unwrap();
            // A dump has a table's rows before the tables that they refer to.
            database.pragma_update(None, "foreign_keys", false).unwrap();
            database
                .execute_batch(str::from_utf8(&bytes).unwrap())
                .unwrap();
            continue;
        }
        let Some(name) = name.strip_suffix(".gz") else {
            write(home.path.join(name), bytes);
            continue;
        };
        let mut unpacked = Vec::new();
        flate2::read::GzDecoder::new(&bytes[..])
            .read_to_end(&mut unpacked)
            .unwrap();
        write(home.path.join(name), unpacked);
    }
}

fn copy_to_here_and_now(scenario: &Path, truth: &str, home: &Home) -> Value {
    let own = home.path.to_str().unwrap();
    let (flat, plain) = (
        own.replace('/', "-"),
        own.replace(|c: char| !c.is_ascii_alphanumeric(), "-"),
    );
    let moved = |text: &str| {
        text.replace("/home/dev", own)
            .replace("--home-dev", &format!("-{flat}"))
            .replace("-home-dev", &plain)
    };
    let mut expected: Value = serde_json::from_str(&moved(truth)).unwrap();
    let by = Timestamp::now().duration_since(time(&expected["now"]));
    shift(&mut expected, by);
    for (name, bytes) in recorded_files(scenario) {
        let text = moved(str::from_utf8(&bytes).unwrap());
        let path = home.path.join(moved(&name).replace("/pts-", "/pts-x"));
        write(
            path,
            if name.contains(".json") {
                shift_lines(&text, by)
            } else {
                text
            },
        );
    }
    for process in expected["processes"].as_array().unwrap() {
        fs::create_dir_all(process["cwd"].as_str().unwrap()).unwrap();
    }
    expected
}

pub fn rows(home: &Home) -> Vec<Value> {
    home.json(&["sessions", "--json-v3", "--details"])
        .as_array()
        .unwrap()
        .clone()
}
