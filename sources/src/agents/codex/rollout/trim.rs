//! Cuts out of a line what is long and that no field takes, since a parser is slower to pass over it than a search.

use std::ops::Range;
use std::sync::LazyLock;

use memchr::memmem::Finder;
use plugins_api::{Damage, Line};

use super::record::{Header, UsageRecord, payload};

// With their quotes these cannot occur inside a JSON string, where a quote is escaped.
static INSTRUCTIONS: LazyLock<Finder> =
    LazyLock::new(|| Finder::new(r#""base_instructions":{"text":""#));
static RUNNING_SUM: LazyLock<Finder> = LazyLock::new(|| Finder::new(r#"_token_usage":{"#));

pub fn header(line: &Line<'_>) -> Result<Header, Damage> {
    payload_without(line, instructions(line.bytes).into_iter())
}

pub fn usage_record(line: &Line<'_>) -> Result<UsageRecord, Damage> {
    payload_without(line, running_sums(line.bytes))
}

/// A damaged line is parsed again whole, so that its error has the right column.
fn payload_without<T: serde::de::DeserializeOwned>(
    line: &Line<'_>,
    cuts: impl Iterator<Item = Range<usize>>,
) -> Result<T, Damage> {
    let (mut kept, mut from) = (Vec::with_capacity(1024), 0);
    for cut in cuts {
        kept.extend_from_slice(&line.bytes[from..cut.start]);
        from = cut.end;
    }
    kept.extend_from_slice(&line.bytes[from..]);
    let bytes = kept.as_slice();
    payload(&Line { bytes, ..*line }).or_else(|_| payload(line))
}

/// The text of the system prompt, between its quotes.
fn instructions(line: &[u8]) -> Option<Range<usize>> {
    let start = INSTRUCTIONS.find(line)? + INSTRUCTIONS.needle().len();
    let text = &line[start..];
    let is_escaped = |quote: usize| {
        let backslashes = text[..quote]
            .iter()
            .rev()
            .take_while(|&&byte| byte == b'\\');
        backslashes.count() % 2 == 1
    };
    let length = memchr::memchr_iter(b'"', text).find(|&quote| !is_escaped(quote))?;
    Some(start..start + length)
}

/// The figures of the turn and of the thread, between their braces.
fn running_sums(line: &[u8]) -> impl Iterator<Item = Range<usize>> {
    RUNNING_SUM.find_iter(line).filter_map(|key| {
        let start = key + RUNNING_SUM.needle().len();
        let end = start + memchr::memchr2(b'{', b'}', &line[start..])?;
        // An opening brace here begins the next line, which this one was cut short by.
        (line[end] == b'}').then_some(start..end)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prompt_ends_at_its_first_quote_that_is_not_escaped() {
        let line = r#"{"base_instructions":{"text":"say \"hi\" in C:\\"},"cwd":"/a"}"#;
        let cut = instructions(line.as_bytes()).unwrap();
        assert_eq!(&line[cut], r#"say \"hi\" in C:\\"#);
    }

    #[test]
    fn a_sum_that_runs_on_into_the_next_line_is_kept() {
        let line = r#"{"turn_token_usage":{"a":1},"thread_token_usage":{"a{"timestamp":"x"}"#;
        let cuts: Vec<_> = running_sums(line.as_bytes())
            .map(|cut| &line[cut])
            .collect();
        assert_eq!(cuts, [r#""a":1"#]);
    }
}
