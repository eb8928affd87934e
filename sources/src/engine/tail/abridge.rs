//! Cuts the long strings of a JSON text as it streams by, so that a parser never holds one whole.

use std::io::{self, BufRead, Read};

/// More than any command or patch header that we summarize needs.
const KEPT_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, Default, PartialEq)]
enum Place {
    #[default]
    Outside,
    Inside,
    AfterBackslash,
    /// So many hex digits of a `\u` escape are still to come.
    Hex(u8),
}

/// Follows the text byte by byte.
#[derive(Default)]
struct Cutter {
    place: Place,
    /// Of the present string.
    kept: usize,
    is_dropping: bool,
    /// The last `\u` escape, if nothing has followed it. A high surrogate must not lose its other half.
    unit: u32,
}

impl Cutter {
    fn keeps(&mut self, byte: u8) -> bool {
        if self.place == Place::Inside {
            let is_between_characters =
                byte & 0xc0 != 0x80 && !(0xd800..0xdc00).contains(&self.unit);
            self.is_dropping |= self.kept >= KEPT_BYTES && is_between_characters;
            self.unit = 0;
        }
        self.place = match (self.place, byte) {
            (Place::Outside, b'"') => Place::Inside,
            (Place::Outside, _) | (Place::Inside, b'"') => {
                (self.kept, self.is_dropping) = (0, false);
                Place::Outside
            }
            (Place::Inside, b'\\') => Place::AfterBackslash,
            (Place::AfterBackslash, b'u') => Place::Hex(4),
            (Place::Hex(left), _) => {
                self.unit = self.unit << 4 | char::from(byte).to_digit(16).unwrap_or(0);
                if left > 1 {
                    Place::Hex(left - 1)
                } else {
                    Place::Inside
                }
            }
            (Place::Inside | Place::AfterBackslash, _) => Place::Inside,
        };
        self.kept += usize::from(!self.is_dropping);
        !self.is_dropping
    }

    /// How many of the next bytes are dropped without a look at each.
    fn droppable(&self, input: &[u8]) -> usize {
        if self.is_dropping && self.place == Place::Inside {
            memchr::memchr2(b'"', b'\\', input).unwrap_or(input.len())
        } else {
            0
        }
    }
}

pub struct Abridged<R> {
    input: R,
    cutter: Cutter,
}

impl<R> Abridged<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            cutter: Cutter::default(),
        }
    }
}

impl<R: BufRead> Read for Abridged<R> {
    fn read(&mut self, output: &mut [u8]) -> io::Result<usize> {
        let mut written = 0;
        while written == 0 && !output.is_empty() {
            let input = self.input.fill_buf()?;
            if input.is_empty() {
                break;
            }
            let mut used = 0;
            while written < output.len() {
                used += self.cutter.droppable(&input[used..]);
                let Some(&byte) = input.get(used) else { break };
                used += 1;
                if self.cutter.keeps(byte) {
                    output[written] = byte;
                    written += 1;
                }
            }
            self.input.consume(used);
        }
        Ok(written)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_string_becomes_a_bounded_prefix_of_itself() {
        let mut dice = fastrand::Rng::with_seed(1);
        let pieces = [
            "a",
            "é",
            "😀",
            r"\n",
            r#"\""#,
            r"\\",
            r"\u00e9",
            r"\ud83d\ude00",
        ];
        for round in 0..40 {
            let choices = if round < pieces.len() {
                &pieces[round..=round]
            } else {
                &pieces[..]
            };
            let text: String = (0..dice.usize(10..50_000))
                .map(|_| *dice.choice(choices).unwrap())
                .collect();
            let json = format!(r#"["x{text}", "end"]"#);
            let (whole, _): (String, String) = serde_json::from_str(&json).unwrap();
            let input = io::BufReader::with_capacity(dice.usize(1..999), json.as_bytes());
            let (cut, end): (String, String) =
                serde_json::from_reader(Abridged::new(input)).unwrap();
            assert!(whole.starts_with(&cut) && cut.len() < KEPT_BYTES + 16 && end == "end");
            assert!(cut.len() >= whole.len().min(KEPT_BYTES / 4));
        }
    }
}
