//! A place in a file, with a parser that has had every line before it.

use std::cell::Cell;
use std::fs::File;
use std::io;
use std::path::Path;

use kit::files::MIB;
use kit::label;
use plugins_api::{Check, Damage, Line, Span};
use serde::{Deserialize, Serialize};

use super::compressed;
use super::line::{BUFFER, CUT_SHORT, LONGEST_LINE, line_at, read_at, with_line};

pub const HEAD_WINDOW: u64 = 16 << 10;
/// Tried in turn, until the parser has seen enough.
pub const TAIL_WINDOWS: [u64; 3] = [48 << 10, MIB / 2, 16 * MIB];
const MARK_LENGTH: u64 = 256;

pub trait Parser {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Damage>;

    /// Reads the lines that were put off. Called after each batch.
    fn finish_batch(&mut self, _file: &File) -> Vec<Damage> {
        Vec::new()
    }

    /// Lines are about to be skipped, for a preview.
    fn skip(&mut self) {}

    /// Whether the lines since the skip tell what the agent is doing.
    fn knows_present(&self) -> bool {
        true
    }
}

/// The lines that were of no use.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Damaged {
    pub count: u64,
    pub first: Option<Damage>,
}

impl Damaged {
    pub fn problem(&self, path: &Path) -> Option<Check> {
        let Damage { offset, cause } = self.first.as_ref()?;
        let skipped = label::count(self.count, "damaged line");
        Some(Check::fault(
            format!(
                "{}: skipped {skipped}; the first is at byte {offset}: {cause}",
                path.display()
            ),
            "the other lines are counted; totals may be low for this session, and a new session starts clean",
        ))
    }

    pub fn add(&mut self, damage: Damage) {
        self.count += 1;
        if self
            .first
            .as_ref()
            .is_none_or(|first| damage.offset < first.offset)
        {
            self.first = Some(damage);
        }
    }
}

pub struct Cursor<P> {
    pub parser: P,
    /// The start of the first line not yet parsed.
    pub offset: u64,
    pub damaged: Damaged,
    /// How far a line longer than the buffer is known to run.
    scanned: u64,
    /// `offset` is in the middle of a line, whose end is to be passed over.
    is_mid_line: bool,
    /// The bytes just before `offset`, by which a rewritten file is noticed on any file system.
    mark: Vec<u8>,
}

impl<P: Parser> Cursor<P> {
    pub fn new(parser: P) -> Self {
        Self {
            parser,
            offset: 0,
            damaged: Damaged::default(),
            scanned: 0,
            is_mid_line: false,
            mark: Vec::new(),
        }
    }

    /// A cursor at the end of the file that has read only its head and its tail.
    pub fn preview(new_parser: impl Fn() -> P, file: &File, size: u64) -> io::Result<Self> {
        let mut windows = TAIL_WINDOWS.into_iter().peekable();
        loop {
            let mut cursor = Self::new(new_parser());
            cursor.advance(file, HEAD_WINDOW)?;
            let start = size.saturating_sub(windows.next().unwrap_or(0));
            let skips = start > cursor.offset;
            if skips {
                cursor.parser.skip();
                cursor.offset = start - 1;
                cursor.scanned = 0;
                cursor.is_mid_line = true;
            }
            cursor.advance(file, size)?;
            if !skips || cursor.parser.knows_present() || windows.peek().is_none() {
                return Ok(cursor);
            }
        }
    }

    /// How far the file has been looked at.
    pub fn reached(&self) -> u64 {
        self.offset.max(self.scanned)
    }

    pub fn was_rewritten(&self, file: &File) -> io::Result<bool> {
        Ok(mark_before(file, self.offset)? != self.mark)
    }

    /// Parses the whole lines that begin before `until`.
    pub fn advance(&mut self, file: &File, until: u64) -> io::Result<()> {
        // Touching a fresh page costs more than a further read does, so a little to read gets a small buffer.
        let unread = until.saturating_sub(self.offset);
        let size = if unread > 4 * MIB {
            BUFFER / 2
        } else {
            unread.clamp(4096, 48 << 10) as usize
        };
        self.advance_with(&mut vec![0; size], file, until)
    }

    /// For one of many files that a thread reads in a row. A large buffer then pays, since it is used again.
    pub fn advance_in_bulk(&mut self, file: &File, until: u64) -> io::Result<()> {
        thread_local!(static KEPT: Cell<Vec<u8>> = Cell::default());
        let mut buffer = KEPT.take();
        buffer.resize(BUFFER, 0);
        let result = self.advance_with(&mut buffer, file, until);
        KEPT.set(buffer);
        result
    }

    fn advance_with(&mut self, buffer: &mut [u8], file: &File, until: u64) -> io::Result<()> {
        while self.offset < until {
            let (from, before) = (self.reached(), self.offset);
            let filled = read_at(file, buffer, from)?;
            self.take_lines(file, &buffer[..filled], from, until);
            if self.offset == before {
                // No line ends in this piece.
                if filled == buffer.len() || from > self.offset {
                    self.scanned = from + filled as u64;
                }
                if filled < buffer.len() {
                    break;
                }
            }
        }
        for damage in self.parser.finish_batch(file) {
            self.damaged.add(damage);
        }
        self.mark = mark_before(file, self.offset)?;
        Ok(())
    }

    pub fn read_compressed(&mut self, path: &Path) -> io::Result<()> {
        compressed::for_each_line(path, |line| {
            if let Err(damage) = parse(&mut self.parser, line) {
                self.damaged.add(damage);
            }
        })
    }

    /// `piece` is the file from the offset `from` on.
    fn take_lines(&mut self, file: &File, piece: &[u8], from: u64, until: u64) {
        for newline in memchr::memchr_iter(b'\n', piece) {
            let span = Span {
                offset: self.offset,
                length: from + newline as u64 - self.offset,
            };
            let result = if std::mem::take(&mut self.is_mid_line) {
                Ok(())
            } else if let Some(start) = span.offset.checked_sub(from) {
                parse(
                    &mut self.parser,
                    &line_at(&piece[start as usize..newline], span, file),
                )
            } else {
                with_line(file, span, |line| parse(&mut self.parser, line))
            };
            if let Err(damage) = result {
                self.damaged.add(damage);
            }
            self.offset += span.length + 1;
            if self.offset >= until {
                break;
            }
        }
    }
}

fn parse(parser: &mut impl Parser, line: &Line<'_>) -> Result<(), Damage> {
    if line.span.length > LONGEST_LINE {
        Err(line.damage("it is over 64 MiB"))
    } else if line.bytes.is_empty() {
        Ok(())
    } else if line.is_whole && !line.bytes.ends_with(b"}") {
        Err(line.damage(CUT_SHORT))
    } else {
        parser.line(line)
    }
}

pub fn mark_before(file: &File, offset: u64) -> io::Result<Vec<u8>> {
    let mut mark = vec![0; offset.min(MARK_LENGTH) as usize];
    let start = offset - mark.len() as u64;
    let length = read_at(file, &mut mark, start)?;
    mark.truncate(length);
    Ok(mark)
}
