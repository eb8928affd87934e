//! Follows a growing file of JSON lines, for every agent.
//!
//! Only appended bytes are read, and memory depends on neither the file's size nor a line's. A file that was
//! replaced, shrank or was rewritten is read again from the start. One with more unread than the caller has
//! budget for is first previewed, from its head and tail, and counted in slices on later calls.

mod abridge;
mod compressed;
mod cursor;
mod line;

use std::fs;
use std::io::{self, BufReader, Read};
use std::path::{Path, PathBuf};

pub use compressed::{is_compressed, open_unpacked, plain_name};
pub use cursor::{Cursor, Damaged, Parser, mark_before};
use cursor::{HEAD_WINDOW, TAIL_WINDOWS};
use kit::files::{self, MIB};
use line::BUFFER;
pub use line::{ParseLine, cause_of, last_lines, with_line};
use plugins_api::{Check, Depth, Stamp};
use serde::de::DeserializeOwned;

/// The JSON values at the start of a file, one after another, within a bound on bytes.
pub fn first_line<T: DeserializeOwned>(path: &Path, accept: impl Fn(&T) -> bool) -> Option<T> {
    let file = BufReader::new(open_unpacked(path).ok()?.take(BUFFER as u64));
    // OMP puts a title before its header, so the second line counts too.
    serde_json::Deserializer::from_reader(file)
        .into_iter()
        .take(2)
        .map_while(Result::ok)
        .find(accept)
}

/// How many more bytes one report may spend on counting. A source's first report is small, to be quick.
pub struct Budget(u64);

impl Budget {
    pub const NOTHING: Self = Self(0);
    pub const UNLIMITED: Self = Self(u64::MAX);

    pub fn for_first_report(depth: Depth) -> Self {
        if depth == Depth::Whole {
            Self(8 * MIB)
        } else {
            Self::NOTHING
        }
    }

    pub fn for_later_report(depth: Depth) -> Self {
        if depth == Depth::Whole {
            Self(64 * MIB)
        } else {
            Self::NOTHING
        }
    }
}

pub struct Tail<P> {
    path: PathBuf,
    new_parser: Box<dyn Fn() -> P>,
    exact: Cursor<P>,
    preview: Option<Cursor<P>>,
    stamp: Option<Stamp>,
    error: Option<io::Error>,
}

impl<P: Parser> Tail<P> {
    pub fn new(path: PathBuf, new_parser: impl Fn() -> P + 'static) -> Self {
        Self {
            path,
            exact: Cursor::new(new_parser()),
            new_parser: Box::new(new_parser),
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
        if is_compressed(&self.path) {
            self.exact = Cursor::new((self.new_parser)());
            self.exact.read_compressed(&self.path)?;
            return Ok(true);
        }
        let file = files::open(&self.path)?;
        let newest = self.preview.as_ref().unwrap_or(&self.exact);
        let was_replaced = old.is_some_and(|old| old.inode != stamp.inode || old.size > size);
        if was_replaced || newest.was_rewritten(&file)? {
            self.exact = Cursor::new((self.new_parser)());
            self.preview = None;
        }
        let unread = size.saturating_sub(self.exact.reached());
        if unread <= budget.0.max(HEAD_WINDOW + TAIL_WINDOWS[0]) {
            budget.0 = budget.0.saturating_sub(unread);
            self.preview = None;
            self.exact.advance(&file, size)?;
        } else if let Some(preview) = &mut self.preview {
            preview.advance(&file, size)?;
            let until = self.exact.offset + std::mem::take(&mut budget.0);
            self.exact.advance(&file, until)?;
        } else {
            self.preview = Some(Cursor::preview(&self.new_parser, &file, size)?);
        }
        Ok(changed)
    }

    pub fn problem(&self) -> Option<Check> {
        let path = self.path.display();
        if let Some(error) = self.error.as_ref().filter(|_| !self.is_missing()) {
            return Some(Check::warning(
                format!("cannot read {path}: {error}"),
                "make it readable by your user",
            ));
        }
        self.exact.damaged.problem(&self.path)
    }
}

#[cfg(test)]
mod tests;
