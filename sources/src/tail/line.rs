//! One line of a file, which need not fit in memory.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::path::Path;

use kit::files;
use serde::de::DeserializeOwned;

use super::abridge::Abridged;
use super::{BUFFER, LONGEST_LINE, Unreadable};

/// Where a line is, without its line break.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Span {
    pub offset: u64,
    pub length: u64,
}

pub struct Line<'a> {
    /// The line, or the start of one that is longer than the buffer.
    pub bytes: &'a [u8],
    pub span: Span,
    pub file: &'a File,
}

impl<'a> Line<'a> {
    pub(super) fn whole(bytes: &'a [u8], span: Span, file: &'a File) -> Self {
        Self {
            bytes: bytes.trim_ascii(),
            span,
            file,
        }
    }

    pub fn is_whole(&self) -> bool {
        self.span.length <= BUFFER as u64
    }

    /// A long line is streamed from the file, with its long strings cut short.
    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Unreadable> {
        if self.is_whole() {
            // The lossy conversion is several times slower than the strict one, even with nothing to replace.
            let text = str::from_utf8(self.bytes)
                .map_or_else(|_| String::from_utf8_lossy(self.bytes), Into::into);
            return serde_json::from_str(&text).or(Err(Unreadable));
        }
        let rest = Rest {
            file: self.file,
            offset: self.span.offset,
        }
        .take(self.span.length);
        let abridged = Abridged::new(BufReader::with_capacity(64 << 10, rest));
        serde_json::from_reader(BufReader::new(abridged)).or(Err(Unreadable))
    }

    /// Whether the line may hold `text`, which is certain only for a whole line.
    pub fn may_contain(&self, text: &memchr::memmem::Finder<'_>) -> bool {
        !self.is_whole() || text.find(self.bytes).is_some()
    }
}

/// A file from an offset on.
struct Rest<'a> {
    file: &'a File,
    offset: u64,
}

impl Read for Rest<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = cfg_select! {
            windows => { std::os::windows::fs::FileExt::seek_read(self.file, buffer, self.offset)? }
            _ => { std::os::unix::fs::FileExt::read_at(self.file, buffer, self.offset)? }
        };
        self.offset += length as u64;
        Ok(length)
    }
}

/// Fills `buffer`, unless the file ends first.
pub fn read_at(file: &File, buffer: &mut [u8], offset: u64) -> io::Result<usize> {
    let mut rest = Rest { file, offset };
    let mut filled = 0;
    while filled < buffer.len() {
        match rest.read(&mut buffer[filled..])? {
            0 => break,
            length => filled += length,
        }
    }
    Ok(filled)
}

/// Reads a line again.
pub fn with_line<T>(
    file: &File,
    span: Span,
    read: impl FnOnce(&Line<'_>) -> Result<T, Unreadable>,
) -> Result<T, Unreadable> {
    let mut bytes = vec![0; span.length.min(BUFFER as u64) as usize];
    let length = read_at(file, &mut bytes, span.offset).or(Err(Unreadable))?;
    read(&Line::whole(&bytes[..length], span, file))
}

/// The JSON values at the start of a file, one after another, within a bound on bytes.
pub fn first_line<T: DeserializeOwned>(path: &Path, accept: impl Fn(&T) -> bool) -> Option<T> {
    let file = BufReader::new(files::open(path).ok()?.take(BUFFER as u64));
    // OMP puts a title before its header, so the second line counts too.
    serde_json::Deserializer::from_reader(file)
        .into_iter()
        .take(2)
        .map_while(Result::ok)
        .find(accept)
}

/// The complete lines of a file, last first.
pub fn last_lines(file: &File, size: u64) -> impl Iterator<Item = Span> {
    let newline_before = move |mut end: u64| {
        let mut block = [0; 8192];
        let limit = end.saturating_sub(LONGEST_LINE);
        while end > limit {
            let start = end.saturating_sub(block.len() as u64);
            let length = read_at(file, &mut block[..(end - start) as usize], start).ok()?;
            if let Some(index) = memchr::memrchr(b'\n', &block[..length]) {
                return Some(start + index as u64);
            }
            end = start;
        }
        None
    };
    let mut end = newline_before(size);
    std::iter::from_fn(move || {
        let line_end = end?;
        end = newline_before(line_end);
        let offset = end.map_or(0, |newline| newline + 1);
        Some(Span {
            offset,
            length: line_end - offset,
        })
        .filter(|span| span.length <= LONGEST_LINE)
    })
}
