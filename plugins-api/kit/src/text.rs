//! Keeping text from files, processes and hosts as text, and within bounds.

use std::fmt::Write;

use plugins_api::Detail;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// Characters that move the cursor, break the line or reorder what follows.
fn steers(c: char) -> bool {
    c.is_control()
        || matches!(c, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// One line of at most `most` characters, without control characters.
pub fn clean(text: &str, most: usize) -> String {
    let spaced = text
        .trim()
        .chars()
        .map(|c| if matches!(c, '\n' | '\t') { ' ' } else { c });
    spaced.filter(|&c| !steers(c)).take(most).collect()
}

/// A model, branch, id or file name.
pub fn name(text: &str) -> String {
    clean(text, 128)
}

/// A path or a message.
pub fn line(text: &str) -> String {
    clean(text, 4096)
}

/// The same text with nothing dropped: whatever a reader could not see becomes `\u{…}`.
pub fn visible(text: &str) -> String {
    text.chars()
        .fold(String::with_capacity(text.len()), |mut shown, c| {
            let blank = c.is_whitespace() && c != ' '
                || matches!(c, '\u{115f}' | '\u{2800}' | '\u{3164}' | '\u{ffa0}');
            if steers(c) || blank || c.width() == Some(0) {
                write!(shown, "{}", c.escape_default()).ok();
            } else {
                shown.push(c);
            }
            shown
        })
}

/// Writes as `\u009b` what steers a terminal and is allowed raw in JSON. JSON keeps its meaning, and our own
/// colours and line breaks stay.
pub fn escape_for_output(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len() + 1);
    for c in text.chars() {
        if c > '~' && steers(c) {
            write!(escaped, "\\u{:04x}", u32::from(c)).ok();
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// A part of a request, line by line and [`visible`]. Only the first line gets the label.
pub fn details(mut label: &str, value: &str) -> Vec<Detail> {
    let detail = |line| Detail {
        label: visible(std::mem::take(&mut label)),
        text: visible(line),
    };
    value.split('\n').map(detail).collect()
}

/// The last component of a path from any system.
pub fn basename(path: &str) -> Option<&str> {
    path.rsplit(['/', '\\']).find(|part| !part.is_empty())
}

/// Length as Discord measures it.
pub fn utf16_len(text: &str) -> usize {
    text.encode_utf16().count()
}

/// Cuts between graphemes, with an ellipsis, so that `measure` is at most `most`.
pub fn shorten(text: &str, most: usize, measure: fn(&str) -> usize) -> String {
    if measure(text) <= most {
        return text.into();
    }
    let mut used = 0;
    let kept = text.graphemes(true).take_while(|grapheme| {
        used += measure(grapheme);
        used < most
    });
    kept.chain((most > 0).then_some("…")).collect()
}

/// Cuts to `columns` terminal cells.
pub fn fit(text: &str, columns: usize) -> String {
    shorten(text, columns, UnicodeWidthStr::width)
}

/// Cuts or pads to exactly `columns` terminal cells.
pub fn pad(text: &str, columns: usize) -> String {
    let text = fit(text, columns);
    let gap = columns.saturating_sub(text.width());
    text + &" ".repeat(gap)
}

/// For Pango and notification markup, and XML.
pub fn escape_markup(text: &str) -> String {
    text.replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
}

pub fn capitalized(id: &str) -> String {
    let mut letters = id.chars();
    letters
        .next()
        .into_iter()
        .flat_map(char::to_uppercase)
        .chain(letters)
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cleaning_drops_what_steers_a_terminal() {
        assert_eq!(clean(" a\u{1b}[2Jb\u{202e}\nc\u{9b} ", 64), "a[2Jb c");
    }

    #[test]
    fn hidden_characters_become_visible() {
        assert_eq!(
            visible("ls\r\u{200b}é\u{a0}\u{1b}\u{e0041}"),
            r"ls\r\u{200b}é\u{a0}\u{1b}\u{e0041}"
        );
    }

    #[test]
    fn shortening_counts_utf16_units_and_keeps_graphemes_whole() {
        assert_eq!(shorten("😀😀😀", 6, utf16_len), "😀😀😀");
        assert_eq!(shorten("😀😀😀", 4, utf16_len), "😀…");
        assert_eq!(pad("日本語", 4), "日… ");
    }
}
