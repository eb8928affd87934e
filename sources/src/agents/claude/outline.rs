//! A reply's line without its content, which is most of its bytes and none of its usage.

use std::sync::LazyLock;

use memchr::memmem::Finder;
use plugins_api::Line;

use super::entry::Entry;

// With their quotes these cannot occur inside a JSON string, where a quote is escaped.
static MESSAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""message":{"#));
static CONTENT: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""content":["#));
static CONTENT_END: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#"],"stop_reason":"#));
static USAGE: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""usage":{"#));
static MESSAGE_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""id":""#));
static LINE_START: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#""parentUuid":"#));

pub struct Outline<'a> {
    before_content: &'a [u8],
    after_content: &'a [u8],
}

/// What a line says of its reply's id, model and usage, as written.
#[derive(PartialEq)]
pub struct Bill([u64; 2]);

impl<'a> Outline<'a> {
    /// `None` unless the line's keys are in Claude Code's usual order.
    pub fn of(line: &Line<'a>) -> Option<Self> {
        let bytes = line.is_whole.then_some(line.bytes)?;
        let (before_content, rest) = bytes.split_at(CONTENT.find(bytes)? + CONTENT.needle().len());
        // A tool's input may have the same keys, so the last is the reply's.
        let (content, after_content) = rest.split_at(CONTENT_END.find_iter(rest).last()?);
        // A line that was cut short runs on into the next.
        let is_one_line = LINE_START.find(content).is_none();
        is_one_line.then_some(Self {
            before_content,
            after_content,
        })
    }

    pub fn parse(&self) -> Option<Entry> {
        let bytes = [self.before_content, self.after_content].concat();
        serde_json::from_str(str::from_utf8(&bytes).ok()?).ok()
    }

    /// A reply has a line for each block of its content, and most repeat the bill of the one before.
    pub fn bill(&self) -> Option<Bill> {
        let message = &self.before_content[MESSAGE.find(self.before_content)?..];
        MESSAGE_ID.find(message)?;
        let usage = first_object(&self.after_content[USAGE.find(self.after_content)?..])?;
        Some(Bill([message, usage].map(kit::system::fingerprint)))
    }
}

/// Up to the end of the first object, whose strings must hold no braces.
fn first_object(json: &[u8]) -> Option<&[u8]> {
    let mut depth = 0;
    let end = memchr::memchr2_iter(b'{', b'}', json).find(|&index| {
        depth += if json[index] == b'{' { 1 } else { -1 };
        depth == 0
    })?;
    Some(&json[..=end])
}
