//! One line of a file, which need not fit in memory.

use std::fs::File;
use std::io::{self, BufReader, Read};

use kit::files;
use memchr::memmem::Finder;
use plugins_api::{Damage, Line, Span};
use serde::de::DeserializeOwned;
use serde_json::error::Category;

use super::abridge::Abridged;

pub(super) const BUFFER: usize = 256 << 10;
pub(super) const LONGEST_LINE: u64 = 64 * files::MIB;
pub(super) const CUT_SHORT: &str = "it is cut short";

pub(super) fn line_at<'a>(bytes: &'a [u8], span: Span, file: &'a File) -> Line<'a> {
    Line {
        bytes: bytes.trim_ascii(),
        is_whole: span.length <= BUFFER as u64,
        span,
        file,
    }
}

/// What readers do with a line.
pub trait ParseLine {
    /// A long line is streamed from the file, with its long strings cut short.
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Damage>;

    /// Whether the line may hold `text`, which is certain only for a whole line.
    fn may_contain(&self, text: &Finder<'_>) -> bool;
}

impl ParseLine for Line<'_> {
    fn parse<T: DeserializeOwned>(&self) -> Result<T, Damage> {
        let parsed = if self.is_whole {
            // The lossy conversion is several times slower than the strict one, even with nothing to replace.
            let text = str::from_utf8(self.bytes)
                .map_or_else(|_| String::from_utf8_lossy(self.bytes), Into::into);
            serde_json::from_str(&text)
        } else {
            let rest = Rest {
                file: self.file,
                offset: self.span.offset,
            }
            .take(self.span.length);
            serde_json::from_reader(BufReader::new(Abridged::new(BufReader::with_capacity(
                64 << 10,
                rest,
            ))))
        };
        parsed.map_err(|error| self.damage(cause_of(&error)))
    }

    fn may_contain(&self, text: &Finder<'_>) -> bool {
        !self.is_whole || text.find(self.bytes).is_some()
    }
}

/// The error's own message may quote a prompt.
pub fn cause_of(error: &serde_json::Error) -> String {
    match error.classify() {
        Category::Io => "it could not be read".into(),
        Category::Eof => CUT_SHORT.into(),
        Category::Syntax => format!("it is not JSON at column {}", error.column()),
        Category::Data => format!(
            "a field is missing or of another type at column {}",
            error.column()
        ),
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
    read: impl FnOnce(&Line<'_>) -> Result<T, Damage>,
) -> Result<T, Damage> {
    let mut bytes = vec![0; span.length.min(BUFFER as u64) as usize];
    let length = read_at(file, &mut bytes, span.offset).map_err(|error| Damage {
        offset: span.offset,
        cause: error.to_string(),
    })?;
    read(&line_at(&bytes[..length], span, file))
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
