//! Cuts the long strings of a JSON text as it streams by, so that a parser never holds one whole.

use std::io::{self, BufRead, Read};

/// More than any command or patch header that we summarize needs.
const KEPT_BYTES: usize = 32 << 10;

#[derive(Clone, Copy, PartialEq)]
enum Place {
    Outside,
    Inside,
    AfterBackslash,
    /// So many hex digits of a `\u` escape are still to come.
    Hex(u8),
}

pub struct Abridged<R> {
    input: R,
    place: Place,
    kept: usize,
    dropping: bool,
    /// The last `\u` escape, if nothing has followed it. A high surrogate must not lose its other half.
    unit: u32,
}

impl<R> Abridged<R> {
    pub fn new(input: R) -> Self {
        Self {
            input,
            place: Place::Outside,
            kept: 0,
            dropping: false,
            unit: 0,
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
            while used < input.len() && written < output.len() {
                if self.dropping && self.place == Place::Inside {
                    let Some(next) = memchr::memchr2(b'"', b'\\', &input[used..]) else {
                        used = input.len();
                        break;
                    };
                    used += next;
                }
                let byte = input[used];
                used += 1;
                if self.place == Place::Inside {
                    let between_characters =
                        byte & 0xc0 != 0x80 && !(0xd800..0xdc00).contains(&self.unit);
                    self.dropping |= self.kept >= KEPT_BYTES && between_characters;
                    self.unit = 0;
                }
                self.place = match (self.place, byte) {
                    (Place::Outside, b'"') => Place::Inside,
                    (Place::Outside, _) | (Place::Inside, b'"') => {
                        (self.kept, self.dropping) = (0, false);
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
                if !self.dropping {
                    output[written] = byte;
                    written += 1;
                    self.kept += 1;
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
