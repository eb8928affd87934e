//! Whatever happens to the agents' files and to our runs, `usage` equals a model of what was billed.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use fastrand::Rng;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use ruzstd::encoding::{CompressionLevel, compress_to_vec};

use crate::support::*;

/// Rules instead of names, which not every system has. The clocks change in the night to 29 March 2026.
const ZONES: [&str; 4] = [
    "UTC0",
    "CET-1CEST,M3.5.0,M10.5.0/3",
    "NPT-5:45",
    "XST9:30XDT,M3.5.0/0,M11.1.0",
];

#[derive(Clone, Copy, PartialEq)]
enum Format {
    /// Usage records, each with an id.
    Codex,
    /// Token counts without ids.
    OldCodex,
    Claude,
}

struct Log {
    format: Format,
    id: String,
    path: PathBuf,
    lines: Vec<Value>,
    /// Written at the start of each line. A migration changes it, and so moves every line.
    padding: usize,
    running_total: u64,
}

struct World {
    home: Home,
    dice: Rng,
    now: Timestamp,
    logs: Vec<Log>,
    billed: Vec<(Timestamp, u64)>,
    sessions: usize,
}

impl Log {
    fn save(&self) {
        let text: String = self
            .lines
            .iter()
            .map(|line| format!("{}{line}\n", " ".repeat(self.padding)))
            .collect();
        let is_compressed = self
            .path
            .extension()
            .is_some_and(|extension| extension == "zst");
        write(
            &self.path,
            if is_compressed {
                compress_to_vec(text.as_bytes(), CompressionLevel::Fastest)
            } else {
                text.into()
            },
        );
    }

    fn move_to(&mut self, path: PathBuf) {
        fs::remove_file(&self.path).unwrap();
        self.path = path;
        self.save();
    }
}

impl World {
    fn begin(&mut self, format: Format, mut lines: Vec<Value>) {
        self.sessions += 1;
        let id = format!("session-{}", self.sessions);
        let path = if format == Format::Claude {
            self.home
                .path
                .join(format!(".claude/projects/shop/{id}.jsonl"))
        } else {
            lines.push(json!({"timestamp": self.now, "type": "session_meta", "payload": {"id": id, "cwd": "/shop"}}));
            self.home.codex.join(format!(
                "sessions/2026/rollout-2026-03-28T00-00-00-{id}.jsonl"
            ))
        };
        self.logs.push(Log {
            format,
            id,
            path,
            lines,
            padding: 0,
            running_total: 0,
        });
        self.logs.last().unwrap().save();
    }

    /// Few sizes, so that responses often look alike.
    fn respond(&mut self, index: usize) {
        self.now += SignedDuration::from_secs(self.dice.i64(1..9000));
        let (tokens, at, id) = (
            self.dice.u64(2..5) * 100,
            self.now,
            format!("response-{}", self.billed.len()),
        );
        self.billed.push((at, tokens));
        let log = &mut self.logs[index];
        log.running_total += tokens;
        let reply = |output: u64| {
            let usage = json!({"input_tokens": 100, "output_tokens": output});
            json!({"type": "assistant", "timestamp": at, "message": {"id": id, "model": "claude-opus-5", "usage": usage}})
        };
        let info = json!({"last_token_usage": {"input_tokens": tokens}, "total_token_usage": {"input_tokens": log.running_total}});
        log.lines.extend(match log.format {
            Format::Claude => vec![reply(1), reply(tokens - 100)],
            Format::OldCodex => vec![json!({"timestamp": at, "type": "event_msg", "payload": {"type": "token_count", "info": info}})],
            Format::Codex => {
                let record = json!({"response_id": id, "usage": {"input_tokens": tokens}});
                vec![json!({"timestamp": at, "type": "token_usage_record", "payload": record})]
            }
        });
        log.save();
    }

    /// A run sees the file end in the middle of a line, or between two lines of one reply.
    fn count_while_half_written(&mut self, index: usize) {
        let log = &self.logs[index];
        let whole = fs::read(&log.path).unwrap();
        write(
            &log.path,
            &whole[..whole.len().saturating_sub(self.dice.usize(..200))],
        );
        self.home.run(&["usage"]);
        write(&log.path, whole);
    }

    fn change_a_file(&mut self, index: usize) {
        let log = &mut self.logs[index];
        let name = log.path.file_name().unwrap().to_str().unwrap().to_owned();
        match (log.format, self.dice.u8(..3)) {
            (Format::Claude, 0) => log.move_to(
                self.home
                    .path
                    .join(format!(".claude/projects/moved/{}.jsonl", log.id)),
            ),
            (Format::Claude, 1) => {
                let copies = log.lines.clone();
                self.begin(Format::Claude, copies);
            }
            (_, 0) => {
                let folder = *self
                    .dice
                    .choice(&["archived_sessions", "sessions/2026"])
                    .unwrap();
                log.move_to(self.home.codex.join(folder).join(name));
            }
            (_, 1) => log.move_to(
                log.path.with_file_name(
                    name.strip_suffix(".zst")
                        .map_or(format!("{name}.zst"), String::from),
                ),
            ),
            _ => {
                log.padding = self.dice.usize(..30);
                log.move_to(log.path.clone());
            }
        }
    }

    fn run_and_kill(&mut self) {
        let _running: Vec<_> = (0..self.dice.u8(1..4))
            .map(|_| self.home.spawn(&["usage"]))
            .collect();
        std::thread::sleep(Duration::from_micros(self.dice.u64(..60_000)));
    }

    fn check(&mut self) {
        let name = *self.dice.choice(&ZONES).unwrap();
        self.home.variables = vec![("TZ", name.into())];
        let mut expected = BTreeMap::<String, u64>::new();
        for (at, tokens) in &self.billed {
            *expected
                .entry(
                    TimeZone::posix(name)
                        .unwrap()
                        .to_datetime(*at)
                        .date()
                        .to_string(),
                )
                .or_default() += tokens;
        }
        let report = crate::usage::usage(&self.home, "day");
        let day = |row: &Value| {
            (
                row["day"].as_str().unwrap().to_owned(),
                row["tokens"]["total"].as_u64().unwrap(),
            )
        };
        assert_eq!(
            report["rows"]
                .as_array()
                .unwrap()
                .iter()
                .map(day)
                .collect::<BTreeMap<_, _>>(),
            expected,
            "{name}"
        );
    }

    fn step(&mut self) {
        if self.logs.len() < 2 || self.dice.u8(..20) == 0 {
            let format = self
                .dice
                .choice([Format::Codex, Format::OldCodex, Format::Claude])
                .unwrap();
            self.begin(format, Vec::new());
        }
        let index = self.dice.usize(..self.logs.len());
        match self.dice.u8(..20) {
            0..10 => self.respond(index),
            10..14 => self.change_a_file(index),
            14 => self.count_while_half_written(index),
            15 | 16 => self.run_and_kill(),
            17 => {
                // What was never counted before its file went cannot be known.
                self.check();
                fs::remove_file(self.logs.swap_remove(index).path).unwrap();
            }
            _ => self.check(),
        }
    }
}

#[test]
fn any_sequence_of_appends_moves_compressions_deletions_and_killed_runs_leaves_the_totals_exact() {
    for seed in 0..3 {
        let now = "2026-03-27T00:00:00Z".parse().unwrap();
        let mut world = World {
            home: crate::usage::home_with_all_agents(),
            dice: Rng::with_seed(seed),
            now,
            logs: Vec::new(),
            billed: Vec::new(),
            sessions: 0,
        };
        (0..120).for_each(|_| world.step());
        world.check();
    }
}
