//! Text templates, for the card and for status bars: `{activity} - {project} ({branch})`.
//!
//! An empty field vanishes with the words and brackets that belong to it, and with one separator. Values are
//! never read as templates themselves.

use anyhow::{Result, bail};
use kit::text::{shorten, utf16_len};

const SEPARATORS: &str = "-–—|•·,;/»›";

#[derive(Clone, Debug, Default, PartialEq)]
struct Item {
    /// Goes before it, unless it comes first.
    separator: String,
    before: String,
    /// Empty for text that stands by itself.
    field: String,
    after: String,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Template(Vec<Item>);

impl Template {
    /// `{{` and `}}` are braces.
    pub fn parse(source: &str, known: &[&str]) -> Result<Self> {
        let (mut template, mut literal, mut rest) = (Self(Vec::new()), String::new(), source);
        while let Some(brace) = rest.find(['{', '}']) {
            literal += &rest[..brace];
            rest = &rest[brace..];
            if rest.starts_with("{{") || rest.starts_with("}}") {
                literal += &rest[..1];
                rest = &rest[2..];
                continue;
            }
            let Some((field, after)) = rest.strip_prefix('{').and_then(|rest| rest.split_once('}'))
            else {
                bail!("a brace has no partner; write {{{{ or }}}} for a brace itself");
            };
            if !known.contains(&field.trim()) {
                bail!(
                    "unknown field {{{field}}}, expected one of {}",
                    known.join(", ")
                );
            }
            template.push(&std::mem::take(&mut literal), field.trim());
            rest = after;
        }
        template.push(&(literal + rest), "");
        Ok(template)
    }

    /// Shares the text before a field (or before the end) between the last field, separators and this one.
    fn push(&mut self, literal: &str, field: &str) {
        let mut parts = split_at_separators(literal);
        let (first, last) = (self.0.is_empty(), field.is_empty());
        if parts.len() == 1 && !first && !last {
            let (after, gap, before) = split_between_fields(literal);
            parts = vec![("", after), (gap, before)];
        }
        let count = parts.len();
        for (index, (separator, text)) in parts.into_iter().enumerate() {
            match self.0.last_mut().filter(|_| index == 0) {
                Some(previous) => previous.after = text.into(),
                None => {
                    let field = if index + 1 == count { field } else { "" };
                    self.0.push(Item {
                        separator: separator.into(),
                        before: text.into(),
                        field: field.into(),
                        after: String::new(),
                    });
                }
            }
        }
    }

    pub fn names(&self, field: &str) -> bool {
        self.0.iter().any(|item| item.field == field)
    }

    pub fn render(&self, value: impl Fn(&str) -> String) -> String {
        self.join(&self.values(value))
    }

    /// Fits `most` UTF-16 units: fields go from the end, except `pinned` ones, of which the longest are cut.
    pub fn render_within(
        &self,
        value: impl Fn(&str) -> String,
        most: usize,
        pinned: &[&str],
    ) -> String {
        let mut values = self.values(value);
        let excess = |values: &[String]| utf16_len(&self.join(values)).saturating_sub(most);
        for (index, item) in self.0.iter().enumerate().rev() {
            if !pinned.contains(&item.field.as_str())
                && !values[index].is_empty()
                && excess(&values) > 0
            {
                values[index].clear();
            }
        }
        for _ in pinned {
            let excess = excess(&values);
            if let Some(longest) = values.iter_mut().max_by_key(|value| utf16_len(value)) {
                *longest = shorten(
                    longest,
                    utf16_len(longest).saturating_sub(excess).max(most / 4),
                    utf16_len,
                );
            }
        }
        shorten(&self.join(&values), most, utf16_len)
    }

    fn values(&self, value: impl Fn(&str) -> String) -> Vec<String> {
        self.0
            .iter()
            .map(|item| {
                if item.field.is_empty() {
                    String::new()
                } else {
                    value(&item.field)
                }
            })
            .collect()
    }

    fn join(&self, values: &[String]) -> String {
        let (mut text, mut separator) = (String::new(), "");
        // Brackets that vanished fields opened, for the next field that stays.
        let mut opened = String::new();
        for (item, value) in self.0.iter().zip(values) {
            // Of the separators around vanished fields, the last that is more than a space stays.
            if opened.is_empty() && (!item.separator.trim().is_empty() || separator.is_empty()) {
                separator = &item.separator;
            }
            if !value.is_empty() || item.field.is_empty() && !item.before.is_empty() {
                let separator = std::mem::take(&mut separator);
                text.extend([
                    if text.is_empty() { "" } else { separator },
                    &std::mem::take(&mut opened),
                    &item.before,
                    value,
                    &item.after,
                ]);
                continue;
            }
            for bracket in item.before.chars().chain(item.after.chars()) {
                match bracket {
                    '(' | '[' => opened.push(bracket),
                    ')' | ']' if opened.pop().is_none() && !text.is_empty() => {
                        text.push(bracket);
                        separator = "";
                    }
                    _ => {}
                }
            }
        }
        text
    }
}

/// Pairs of a separator and the text after it. A separator is punctuation with a space after it.
fn split_at_separators(literal: &str) -> Vec<(&str, &str)> {
    let joins = |c: char| c == ' ' || SEPARATORS.contains(c);
    let (mut parts, mut separator, mut text_start, mut at) = (Vec::new(), "", 0, 0);
    while let Some(start) = literal[at..].find(joins).map(|found| at + found) {
        at = literal[start..]
            .find(|c| !joins(c))
            .map_or(literal.len(), |length| start + length);
        let run = &literal[start..at];
        if run.ends_with(' ') && !run.trim().is_empty() {
            parts.push((separator, &literal[text_start..start]));
            (separator, text_start) = (run, at);
        }
    }
    parts.push((separator, &literal[text_start..]));
    parts
}

/// Without a separator, what touches the first field is its own, and the words after a space label the second.
fn split_between_fields(literal: &str) -> (&str, &str, &str) {
    let (after, rest) = literal.split_at(
        literal
            .find(|c| c == ' ' || "([</:@|-".contains(c))
            .unwrap_or(literal.len()),
    );
    let (gap, before) = rest.split_at(rest.find(|c| !" /:|-".contains(c)).unwrap_or(rest.len()));
    (after, gap, before)
}

#[cfg(test)]
mod tests {
    use super::*;

    const FIELDS: [&str; 4] = ["a", "b", "x", "y"];

    fn value(field: &str) -> String {
        if field < "x" {
            field.to_uppercase()
        } else {
            String::new()
        }
    }

    #[test]
    fn empty_fields_vanish_with_what_belongs_to_them() {
        for (source, shown) in [
            ("{a} - {b} ({x})", "A - B"),
            ("{x} - {a} ({b})", "A (B)"),
            ("{a} | {x} • {y} tok • Ctx {b}", "A • Ctx B"),
            ("{a} • {x} {b}", "A • B"),
            ("{a} in {x}", "A"),
            ("{a} ({x}, {b})", "A (B)"),
            ("{a} [{b} | {x}] ({x}/{b})", "A [B] (B)"),
            ("{a} ({x}, {y}) - {b}", "A - B"),
            ("{a}/{x}", "A"),
            ("{x}: {a}, {y}, {b}", "A, B"),
            ("{a}: {b} [{x}]", "A: B"),
            ("Coding - {x} - for fun", "Coding - for fun"),
            ("Working on {x}", ""),
            ("{{{a}}} e-mail {b}", "{A} e-mail B"),
            ("#[fg=red]{a}#[default] {b}", "#[fg=red]A#[default] B"),
            ("no fields, at all", "no fields, at all"),
        ] {
            assert_eq!(
                Template::parse(source, &FIELDS).unwrap().render(value),
                shown,
                "{source}"
            );
        }
    }

    #[test]
    fn mistakes_are_named() {
        let error = |source| Template::parse(source, &FIELDS).unwrap_err().to_string();
        assert_eq!(
            error("{path}"),
            "unknown field {path}, expected one of a, b, x, y"
        );
        assert!(error("{a").contains("brace") && error("a}").contains("brace"));
    }

    #[test]
    fn tail_fields_go_first_and_pinned_ones_stay() {
        let template = Template::parse("{a} • {x} • {b} • {y}", &FIELDS).unwrap();
        let within = |most| {
            template.render_within(
                |field| field.repeat(if field == "a" { 10 } else { 3 }),
                most,
                &["a", "b"],
            )
        };
        assert_eq!(
            [within(22), within(21), within(12)],
            ["aaaaaaaaaa • xxx • bbb", "aaaaaaaaaa • bbb", "aaaaa… • bbb"]
        );
    }

    #[test]
    fn any_template_keeps_its_text_when_all_fields_are_set_and_fits_when_asked() {
        let mut dice = fastrand::Rng::with_seed(7);
        let pieces = [
            "{a}", "{b}", " ", " - ", "•", "(", ")", ", ", "/", "😀", "word", ":",
        ];
        for _ in 0..10_000 {
            let middle: String = (0..dice.usize(..9))
                .map(|_| *dice.choice(&pieces).unwrap())
                .collect();
            let source = format!("{{a}}{middle}{{b}}");
            let template = Template::parse(&source, &FIELDS).unwrap();
            assert_eq!(
                template.render(value),
                source.replace("{a}", "A").replace("{b}", "B")
            );
            let most = dice.usize(..20);
            assert!(utf16_len(&template.render_within(|_| "😀😀😀".into(), most, &["a"])) <= most);
        }
    }
}
