//! Follows a growing file of JSON lines, for every agent.
//!
//! Only appended bytes are read, and memory depends on neither the file's size nor a line's. A file that was
//! replaced, shrank or was rewritten is read again from the start. One with more unread than the caller has
//! budget for is first previewed, from its head and tail, and counted in slices on later calls.

mod abridge;
mod line;

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use kit::files::{self, MIB};
use kit::label;
pub use line::{Line, Span, first_line, last_lines, read_at, with_line};
use plugins_api::{Check, Depth, Stamp};

const BUFFER: usize = 256 << 10;
const LONGEST_LINE: u64 = 64 * MIB;
const HEAD_WINDOW: u64 = 16 << 10;
/// Tried in turn, until the parser has seen enough.
const TAIL_WINDOWS: [u64; 3] = [48 << 10, MIB / 2, 16 * MIB];

/// A line that is not what its agent writes.
#[derive(Debug)]
pub struct Unreadable;

pub trait Parser {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Unreadable>;

    /// Reads the lines that were put off, and returns how many of them were unreadable. Called after each batch.
    fn settle(&mut self, file: &File) -> u64;

    /// Lines are about to be skipped, for a preview.
    fn gap(&mut self);

    /// Whether the lines since the gap tell what the agent is doing.
    fn informed(&self) -> bool;
}

/// How many more bytes one report may spend on counting. A source's first report is small, to be quick.
pub struct Budget(u64);

impl Budget {
    pub fn unlimited() -> Self {
        Self(u64::MAX)
    }

    pub fn new(depth: Depth, first: bool) -> Self {
        Self(match depth {
            Depth::Windows => 0,
            Depth::Whole if first => 8 * MIB,
            Depth::Whole => 64 * MIB,
        })
    }
}

struct Cursor<P> {
    parser: P,
    /// The start of the first line not yet parsed.
    offset: u64,
    /// How far a line longer than the buffer is known to run.
    scanned: u64,
    /// The bytes just before `offset`, by which a rewritten file is noticed on any file system.
    mark: Vec<u8>,
    unreadable: u64,
    oversized: u64,
}

impl<P: Parser> Cursor<P> {
    fn new(parser: P) -> Self {
        Self {
            parser,
            offset: 0,
            scanned: 0,
            mark: Vec::new(),
            unreadable: 0,
            oversized: 0,
        }
    }

    fn read_mark(&self, file: &File) -> io::Result<Vec<u8>> {
        let mut mark = vec![0; self.offset.min(256) as usize];
        let start = self.offset - mark.len() as u64;
        let length = read_at(file, &mut mark, start)?;
        mark.truncate(length);
        Ok(mark)
    }

    /// Parses the whole lines that begin before `until`. With `mid_line`, the first is only the end of a line.
    fn advance(&mut self, file: &File, until: u64, mut mid_line: bool) -> io::Result<()> {
        // Touching a fresh page costs more than a further read does, so a little to read gets a small buffer.
        let unread = until.saturating_sub(self.offset);
        let mut buffer = vec![
            0;
            if unread > 4 * MIB {
                BUFFER / 2
            } else {
                unread.clamp(4096, 48 << 10) as usize
            }
        ];
        while self.offset < until {
            let from = self.scanned.max(self.offset);
            let filled = read_at(file, &mut buffer, from)?;
            let bytes = &buffer[..filled];
            let before = self.offset;
            for newline in memchr::memchr_iter(b'\n', bytes) {
                let span = Span {
                    offset: self.offset,
                    length: from + newline as u64 - self.offset,
                };
                let result = if std::mem::take(&mut mid_line) {
                    Ok(())
                } else if span.length > LONGEST_LINE {
                    self.oversized += 1;
                    Ok(())
                } else if let Some(start) = span.offset.checked_sub(from) {
                    self.parse(&Line::whole(&bytes[start as usize..newline], span, file))
                } else {
                    with_line(file, span, |line| self.parse(line))
                };
                self.unreadable += u64::from(result.is_err());
                self.offset += span.length + 1;
                if self.offset >= until {
                    break;
                }
            }
            if self.offset == before {
                if filled == buffer.len() || from > self.offset {
                    self.scanned = from + filled as u64;
                }
                if filled < buffer.len() {
                    break;
                }
            }
        }
        self.unreadable += self.parser.settle(file);
        self.mark = self.read_mark(file)?;
        Ok(())
    }

    fn parse(&mut self, line: &Line<'_>) -> Result<(), Unreadable> {
        if line.bytes.is_empty() {
            Ok(())
        } else if line.is_whole() && !line.bytes.ends_with(b"}") {
            Err(Unreadable)
        } else {
            self.parser.line(line)
        }
    }

    fn preview(parser: impl Fn() -> P, file: &File, size: u64) -> io::Result<Self> {
        let mut windows = TAIL_WINDOWS.into_iter().peekable();
        loop {
            let mut cursor = Self::new(parser());
            cursor.advance(file, HEAD_WINDOW, false)?;
            let start = size.saturating_sub(windows.next().unwrap_or(0));
            let skips = start > cursor.offset;
            if skips {
                cursor.parser.gap();
                (cursor.offset, cursor.scanned) = (start - 1, 0);
            }
            cursor.advance(file, size, skips)?;
            if !skips || cursor.parser.informed() || windows.peek().is_none() {
                return Ok(cursor);
            }
        }
    }
}

pub struct Tail<P> {
    path: PathBuf,
    parser: fn(&Path) -> P,
    exact: Cursor<P>,
    preview: Option<Cursor<P>>,
    stamp: Option<Stamp>,
    error: Option<io::Error>,
}

impl<P: Parser> Tail<P> {
    pub fn new(path: PathBuf, parser: fn(&Path) -> P) -> Self {
        Self {
            exact: Cursor::new(parser(&path)),
            path,
            parser,
            preview: None,
            stamp: None,
            error: None,
        }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The newest state. Its totals are only right if [`Self::is_exact`].
    pub fn parser(&self) -> &P {
        &self.preview.as_ref().unwrap_or(&self.exact).parser
    }

    pub fn is_exact(&self) -> bool {
        self.preview.is_none()
    }

    pub fn is_missing(&self) -> bool {
        self.error
            .as_ref()
            .is_some_and(|error| error.kind() == io::ErrorKind::NotFound)
    }

    /// Catches up as far as the budget allows. Returns whether the file has changed.
    pub fn refresh(&mut self, budget: &mut Budget) -> bool {
        let result = self.try_refresh(budget);
        let changed = *result.as_ref().unwrap_or(&false);
        self.error = result.err();
        if self.error.is_some() {
            (self.stamp, self.preview) = (None, None);
        }
        changed
    }

    fn try_refresh(&mut self, budget: &mut Budget) -> io::Result<bool> {
        let stamp = Stamp::of(&fs::metadata(&self.path)?);
        let size = stamp.size;
        let old = self.stamp.replace(stamp);
        let changed = old != Some(stamp);
        if !changed && (self.is_exact() || budget.0 == 0) {
            return Ok(false);
        }
        let file = files::open(&self.path)?;
        let newest = self.preview.as_ref().unwrap_or(&self.exact);
        if old.is_some_and(|old| old.inode != stamp.inode || old.size > size)
            || newest.read_mark(&file)? != newest.mark
        {
            (self.exact, self.preview) = (Cursor::new((self.parser)(&self.path)), None);
        }
        let unread = size.saturating_sub(self.exact.offset.max(self.exact.scanned));
        if unread <= budget.0.max(HEAD_WINDOW + TAIL_WINDOWS[0]) {
            budget.0 = budget.0.saturating_sub(unread);
            self.preview = None;
            self.exact.advance(&file, size, false)?;
        } else if let Some(preview) = &mut self.preview {
            preview.advance(&file, size, false)?;
            let until = self.exact.offset + std::mem::take(&mut budget.0);
            self.exact.advance(&file, until, false)?;
        } else {
            self.preview = Some(Cursor::preview(|| (self.parser)(&self.path), &file, size)?);
        }
        Ok(changed)
    }

    pub fn problem(&self) -> Option<Check> {
        let Cursor {
            unreadable,
            oversized,
            ..
        } = self.exact;
        if unreadable + oversized == 0 && (self.error.is_none() || self.is_missing()) {
            return None;
        }
        let path = self.path.display();
        if let Some(error) = &self.error {
            return Some(Check::warning(
                format!("cannot read {path}: {error}"),
                "make it readable by your user",
            ));
        }
        let skipped = [
            (unreadable, "damaged line", ""),
            (oversized, "line", " over 64 MiB"),
        ];
        let skipped = skipped
            .iter()
            .filter(|(n, ..)| *n > 0)
            .map(|(n, noun, how)| label::count(*n, noun) + how);
        Some(Check::fault(
            format!(
                "{path}: skipped {}",
                skipped.collect::<Vec<_>>().join(" and ")
            ),
            "the other lines are counted; totals may be low for this session, and a new session starts clean",
        ))
    }
}

#[cfg(test)]
mod tests;
