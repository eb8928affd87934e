//! Splits JavaScript or JSON into tokens, and stops at the first construct that it does not know.

use std::str::Chars;

/// This bounds the work that is done for each call of a script.
const MOST_TOKENS: usize = 4096;
/// Stands in a string for a part that we do not know. A shell reads it as a variable.
pub const GAP: &str = "${_}";

#[derive(PartialEq)]
pub enum Token<'a> {
    Word(&'a str),
    /// A string that is known from end to end.
    Text(String),
    /// A template with substitutions, or a string that was cut short. Each unknown part is a `GAP`.
    PartialText(String),
    Regex,
    Mark(char),
}

pub struct Tokens<'a> {
    pub list: Vec<Token<'a>>,
    /// The list covers all of the source.
    pub is_complete: bool,
}

struct Unknown;

#[derive(Clone, Copy, PartialEq)]
enum Escapes {
    Decoded,
    /// Kept as they are written, as `String.raw` does.
    Raw,
}

pub fn tokens(mut source: &str) -> Tokens<'_> {
    let mut list = Vec::new();
    loop {
        source = source.trim_start();
        if source.is_empty()
            || list.len() >= MOST_TOKENS
            || read_token(&mut source, &mut list).is_err()
        {
            return Tokens {
                list,
                is_complete: source.is_empty(),
            };
        }
    }
}

fn is_word_character(character: char) -> bool {
    character.is_alphanumeric() || character == '_' || character == '$'
}

/// Takes a token or a comment from the start of `source`, which stays as it is on failure.
fn read_token<'a>(source: &mut &'a str, list: &mut Vec<Token<'a>>) -> Result<(), Unknown> {
    let mut characters = source.chars();
    let first = characters.next().ok_or(Unknown)?;
    let rest = characters.as_str();
    *source = match first {
        '/' if rest.starts_with('/') => rest.trim_start_matches(|c| !is_line_break(c)),
        '/' if rest.starts_with('*') => rest[1..].split_once("*/").ok_or(Unknown)?.1,
        '/' => {
            // After anything else, only a parser can tell a regular expression from a division.
            let Some(Token::Mark('(' | ',' | '=' | ':' | '[' | '!' | '&' | '|' | '?' | ';')) =
                list.last()
            else {
                return Err(Unknown);
            };
            list.push(Token::Regex);
            after_regex(rest)?
        }
        '"' | '\'' | '`' => read_string(rest, first, list)?,
        '\\' | '#' => return Err(Unknown),
        _ if source.starts_with("<!--") || source.starts_with("-->") => return Err(Unknown),
        _ if is_word_character(first) => {
            let after = source.trim_start_matches(is_word_character);
            list.push(Token::Word(&source[..source.len() - after.len()]));
            after
        }
        _ => {
            list.push(Token::Mark(first));
            rest
        }
    };
    Ok(())
}

fn is_line_break(character: char) -> bool {
    matches!(character, '\n' | '\r' | '\u{2028}' | '\u{2029}')
}

fn after_regex(body: &str) -> Result<&str, Unknown> {
    let mut characters = body.chars();
    let mut in_class = false;
    loop {
        match characters
            .next()
            .filter(|&character| !is_line_break(character))
            .ok_or(Unknown)?
        {
            '\\' => drop(characters.next()),
            '[' => in_class = true,
            ']' => in_class = false,
            '/' if !in_class => return Ok(characters.as_str()),
            _ => {}
        }
    }
}

/// Adds the string that starts with `body` to the list, even if it cannot be read to its end.
fn read_string<'a>(
    body: &'a str,
    quote: char,
    list: &mut Vec<Token<'a>>,
) -> Result<&'a str, Unknown> {
    const RAW_TAG: [Token<'_>; 3] = [Token::Word("String"), Token::Mark('.'), Token::Word("raw")];
    let mut escapes = Escapes::Decoded;
    if quote == '`' && list.ends_with(&RAW_TAG) {
        list.truncate(list.len() - RAW_TAG.len());
        escapes = Escapes::Raw;
    }
    let mut reader = StringReader {
        rest: body.chars(),
        units: Vec::new(),
        has_gap: false,
    };
    let outcome = reader.read_to(quote, escapes);
    if outcome.is_err() {
        reader.push_gap();
    }
    let text = String::from_utf16_lossy(&reader.units);
    list.push(if reader.has_gap {
        Token::PartialText(text)
    } else {
        Token::Text(text)
    });
    let rest = reader.rest.as_str();
    // A string that runs to the end of the source was cut short, and hides no other token.
    if outcome.is_ok() || rest.is_empty() {
        Ok(rest)
    } else {
        Err(Unknown)
    }
}

struct StringReader<'a> {
    rest: Chars<'a>,
    /// The text so far in UTF-16, because `\u` escapes may hold half a character each.
    units: Vec<u16>,
    has_gap: bool,
}

impl StringReader<'_> {
    fn push(&mut self, character: char) {
        self.units
            .extend_from_slice(character.encode_utf16(&mut [0; 2]));
    }

    fn push_gap(&mut self) {
        self.units.extend(GAP.encode_utf16());
        self.has_gap = true;
    }

    fn read_to(&mut self, quote: char, escapes: Escapes) -> Result<(), Unknown> {
        loop {
            match self.rest.next().ok_or(Unknown)? {
                character if character == quote => return Ok(()),
                '\n' | '\r' if quote != '`' => return Err(Unknown),
                '$' if quote == '`' && self.rest.as_str().starts_with('{') => {
                    self.skip_substitution()?
                }
                '\\' if escapes == Escapes::Raw => {
                    let escaped = self.rest.next().ok_or(Unknown)?;
                    self.push('\\');
                    self.push(escaped);
                }
                '\\' => self.read_escape()?,
                character => self.push(character),
            }
        }
    }

    /// Knows only substitutions in which nothing can nest or be assigned.
    fn skip_substitution(&mut self) -> Result<(), Unknown> {
        let (code, after) = self.rest.as_str()[1..].split_once('}').ok_or(Unknown)?;
        if code.contains(['"', '\'', '`', '{', '/', '=']) {
            return Err(Unknown);
        }
        self.rest = after.chars();
        self.push_gap();
        Ok(())
    }

    fn read_escape(&mut self) -> Result<(), Unknown> {
        match self.rest.next().ok_or(Unknown)? {
            'n' => self.push('\n'),
            'r' => self.push('\r'),
            't' => self.push('\t'),
            'x' => self.read_hexadecimal(2),
            'u' => self.read_hexadecimal(4),
            '\n' => {}
            'b' | 'f' | 'v' | '0'..='9' | '\r' | '\u{2028}' | '\u{2029}' => self.push_gap(),
            character => self.push(character),
        }
        Ok(())
    }

    fn read_hexadecimal(&mut self, length: usize) {
        if let Some((digits, after)) = self.rest.as_str().split_at_checked(length)
            && let Ok(unit) = u16::from_str_radix(digits, 16)
        {
            self.units.push(unit);
            self.rest = after.chars();
        } else {
            self.push_gap();
        }
    }
}
