//! Reads a log for its usage alone, from where an earlier run stopped.

use std::fs::File;
use std::io;
use std::path::Path;

use anyhow::Result;
use kit::files;
use kit::system::fingerprint;
use plugins_api::{Agent, Check, Damage, Event, Line, LineReader, Log, Purpose, Reader};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use super::tail::plain_name;
use super::tail::{Cursor, Damaged, Parser, is_compressed, mark_before};

/// Goes up when a reader's way of counting is mended. The logs that still exist are then counted anew.
pub const COUNTING_RULES: u32 = 1;

/// Where the reading of a file stopped. It holds no text of the session.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Bookmark {
    pub offset: u64,
    /// A digest of the bytes just before `offset`.
    mark: u64,
    reader: Value,
    damaged: Damaged,
}

impl Bookmark {
    pub fn problem(&self, path: &Path) -> Option<Check> {
        self.damaged.problem(path)
    }

    fn fits(&self, file: &File) -> io::Result<bool> {
        Ok(self.offset > 0 && fingerprint(mark_before(file, self.offset)?) == self.mark)
    }
}

/// Takes each event, with a number that is the same whenever that event is read from the same log.
pub type Take<'a> = &'a mut dyn FnMut(Event<'_>, u64);

/// Where a reading began.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Start {
    Beginning,
    Bookmark,
}

pub struct Reading {
    pub start: Start,
    pub bookmark: Bookmark,
}

struct Counter<'a> {
    reader: Box<dyn LineReader>,
    take: Take<'a>,
}

impl Parser for Counter<'_> {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage> {
        self.reader
            .line(line, &mut |event| (self.take)(event, line.span.offset))
    }
}

/// Goes on from `bookmark` if the file has only grown since.
pub fn read(
    agent: &mut dyn Agent,
    log: &Log,
    bookmark: Option<&Bookmark>,
    take: Take<'_>,
) -> Result<Reading> {
    match agent.reader(log, Purpose::Usage) {
        Reader::Lines(new_reader) => Ok(read_lines(
            &log.path,
            Counter {
                reader: new_reader(),
                take,
            },
            bookmark,
        )?),
        Reader::Store(mut reader) => {
            let mut place = 0;
            reader.read(&mut |event| {
                place += 1;
                take(event, place);
            })?;
            Ok(Reading {
                start: Start::Beginning,
                bookmark: Bookmark::default(),
            })
        }
    }
}

fn read_lines(
    path: &Path,
    counter: Counter<'_>,
    earlier: Option<&Bookmark>,
) -> io::Result<Reading> {
    let mut cursor = Cursor::new(counter);
    if is_compressed(path) {
        cursor.read_compressed(path)?;
        return Ok(Reading {
            start: Start::Beginning,
            bookmark: Bookmark {
                damaged: cursor.damaged,
                ..Bookmark::default()
            },
        });
    }
    let file = files::open(path)?;
    let mut start = Start::Beginning;
    if let Some(earlier) = earlier
        && earlier.fits(&file)?
    {
        start = Start::Bookmark;
        cursor.offset = earlier.offset;
        cursor.damaged = earlier.damaged.clone();
        cursor.parser.reader.resume(earlier.reader.clone());
    }
    cursor.advance_in_bulk(&file, file.metadata()?.len())?;
    let bookmark = Bookmark {
        offset: cursor.offset,
        mark: fingerprint(mark_before(&file, cursor.offset)?),
        reader: cursor.parser.reader.checkpoint(),
        damaged: cursor.damaged,
    };
    Ok(Reading { start, bookmark })
}
