//! Follows `opencode.log`, to which every process appends `key=value` lines under a random id of its run.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::PathBuf;

use jiff::{SignedDuration, Timestamp};
use kit::files;
use plugins_api::Stamp;

/// All that we need of a line is within this many bytes. The rest may hold commands.
const LINE_START: u64 = 8 << 10;
/// Each process writes its lines in batches, so the file is in order only to within this.
const DISORDER: SignedDuration = SignedDuration::from_secs(60);
const SEARCH_PRECISION: u64 = 64 << 10;
const MOST_SESSIONS: usize = 64;

/// What one process has logged.
#[derive(Debug, Default)]
pub struct Run {
    pub began_at: Timestamp,
    /// The first one that it opened.
    pub folder: Option<PathBuf>,
    /// Those that it has worked on, subagents included. The latest is last.
    pub sessions: Vec<Worked>,
    pub last_request: Option<Request>,
    /// It has closed its folders, as it does before it exits.
    pub is_closed: bool,
}

#[derive(Debug)]
pub struct Worked {
    pub id: String,
    pub prompted_at: Timestamp,
}

/// A request for a permission. Neither its session nor its answer is logged.
#[derive(Debug)]
pub struct Request {
    pub at: Timestamp,
    pub is_for_subagent: bool,
}

pub struct RunLog {
    pub path: PathBuf,
    pub runs: HashMap<String, Run>,
    /// The lines from this time on have been read.
    since: Option<Timestamp>,
    stamp: Option<Stamp>,
    offset: u64,
}

impl RunLog {
    pub fn new(path: PathBuf) -> Self {
        Self {
            path,
            runs: HashMap::new(),
            since: None,
            stamp: None,
            offset: 0,
        }
    }

    pub fn forget(&mut self) {
        *self = Self::new(std::mem::take(&mut self.path));
    }

    /// Reads what was appended. The first call skips what is older than `since`.
    pub fn refresh(&mut self, since: Timestamp) -> io::Result<()> {
        if self.since.is_some_and(|read| since + DISORDER / 2 < read) {
            self.forget();
        }
        let stamp = Stamp::of_file(&self.path);
        let Some(stamp) = stamp.filter(|_| stamp != self.stamp) else {
            return Ok(());
        };
        let mut file = BufReader::new(files::open(&self.path)?);
        let is_same_file = |old: Stamp| old.inode == stamp.inode && old.size <= stamp.size;
        if !self.stamp.is_some_and(is_same_file) {
            self.offset = offset_before(&mut file, stamp.size, since - DISORDER)?;
            self.since = Some(since);
        }
        file.seek(SeekFrom::Start(self.offset))?;
        while let Some(line) = next_line(&mut file)? {
            self.offset += line.length;
            self.note(&line.start);
        }
        self.stamp = Some(stamp);
        Ok(())
    }

    /// `None` for a line that tells nothing.
    fn note(&mut self, line: &str) -> Option<()> {
        let at = time_of(line)?;
        let run = self.runs.entry(field(line, "run")?).or_insert(Run {
            began_at: at,
            ..Run::default()
        });
        match field(line, "message")?.as_str() {
            "creating instance" => {
                run.is_closed = false;
                run.folder.get_or_insert(field(line, "directory")?.into());
            }
            "disposing all instances" => run.is_closed = true,
            "loop" => {
                let prompted_at = (field(line, "step")? == "0").then_some(at);
                run.work_on(field(line, "session.id")?, prompted_at);
            }
            "asking" if field(line, "id")?.starts_with("per_") => {
                run.last_request = Some(Request {
                    at,
                    is_for_subagent: field(line, "permission")? == "task",
                });
            }
            _ => return None,
        }
        Some(())
    }
}

impl Run {
    fn work_on(&mut self, id: String, prompted_at: Option<Timestamp>) {
        let known = self.sessions.iter().position(|worked| worked.id == id);
        let earlier = known.map(|index| self.sessions.remove(index).prompted_at);
        if self.sessions.len() == MOST_SESSIONS {
            self.sessions.remove(0);
        }
        self.sessions.push(Worked {
            id,
            prompted_at: prompted_at.or(earlier).unwrap_or(self.began_at),
        });
    }
}

struct Line {
    start: String,
    length: u64,
}

/// `None` at the end, and before a line that is still being written.
fn next_line(file: &mut BufReader<File>) -> io::Result<Option<Line>> {
    let mut piece = Vec::new();
    let mut length = file.take(LINE_START).read_until(b'\n', &mut piece)?;
    let start = String::from_utf8_lossy(&piece).trim_end().to_owned();
    while !piece.ends_with(b"\n") {
        piece.clear();
        match file.take(LINE_START).read_until(b'\n', &mut piece)? {
            0 => return Ok(None),
            more => length += more,
        }
    }
    Ok(Some(Line {
        start,
        length: length as u64,
    }))
}

/// A place shortly before the lines from `time` on, found by halving. It may be in the middle of a line.
fn offset_before(file: &mut BufReader<File>, size: u64, time: Timestamp) -> io::Result<u64> {
    let (mut low, mut high) = (0, size);
    while high - low > SEARCH_PRECISION {
        let middle = low.midpoint(high);
        file.seek(SeekFrom::Start(middle))?;
        let lines = std::iter::from_fn(|| next_line(file).ok().flatten());
        match lines.take(256).find_map(|line| time_of(&line.start)) {
            Some(found) if found < time => low = middle,
            _ => high = middle,
        }
    }
    Ok(low)
}

fn time_of(line: &str) -> Option<Timestamp> {
    let (time, _) = line.strip_prefix("timestamp=")?.split_once(' ')?;
    time.parse().ok()
}

/// A value is a bare word or a JSON string. What looks like a field inside a string is none.
fn field(line: &str, wanted: &str) -> Option<String> {
    let mut rest = line;
    loop {
        let (key, after) = rest.trim_start().split_once('=')?;
        let (value, length) = if after.starts_with('"') {
            let mut strings = serde_json::Deserializer::from_str(after).into_iter::<String>();
            (strings.next()?.ok()?, strings.byte_offset())
        } else {
            let word = after.split(' ').next()?;
            (word.to_owned(), word.len())
        };
        if key == wanted {
            return Some(value);
        }
        rest = &after[length..];
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn old_lines_are_skipped_and_a_half_written_one_waits() {
        let mut file = tempfile::NamedTempFile::new().unwrap();
        let mut log = RunLog::new(file.path().into());
        let old = |run: &str| {
            format!("timestamp=2026-01-01T00:00:00Z level=INFO run={run} message=init\n")
        };
        let new = "timestamp=2027-01-01T00:00:01Z level=INFO run=new message=";
        let opening = r#""creating instance" directory="C:\\my run=x""#;
        let past = old("first") + &old("later").repeat(10_000);
        write!(
            file,
            "{past}{new}{opening}\n{new}loop session.id=ses_1 step=0"
        )
        .unwrap();
        let since = "2027-01-01T00:00:00Z".parse().unwrap();
        log.refresh(since).unwrap();
        assert!(!log.runs.contains_key("first"));
        assert_eq!(log.runs["new"].folder, Some(r"C:\my run=x".into()));
        assert!(log.runs["new"].sessions.is_empty());
        writeln!(file).unwrap();
        log.refresh(since).unwrap();
        assert_eq!(log.runs["new"].sessions[0].id, "ses_1");
    }
}
