//! Takes private names out of `doctor`'s rows, so that they can be pasted into a bug report.
//!
//! Rows quote the system and other programs, so their private parts cannot all be listed. Besides the names that we
//! know, all that is quoted goes, and every part of a path that is not the same for everybody.

use std::cmp::Reverse;
use std::path::Path;

use kit::{jsonc, text};
use plugins_api::{Context, Problem, Reach, variable};
use serde_json::Value;
use url::Url;

use crate::registry;
use crate::settings::reference;

const HIDDEN: &str = "***";
const SEPARATORS: [char; 2] = ['/', '\\'];
const CLAUSE_ENDS: [char; 3] = [':', ';', ','];
const PUBLIC_PARTS: &str = "~ .codex .claude .gemini .copilot .pi .omp opencode .config .local share bin tmp run \
    Library Logs LaunchAgents systemd user pipe sessions projects codex codex.exe codex.js hooks.json settings.json \
    opencode.db prices.tsv discord-ipc-0 discord-presence discord-presence-config.json discord-presence-metrics.json \
    discord-presence-metrics.md codex-discord-presence codex-discord-presence.exe codex-discord-presence.log \
    codex-discord-presence.plist codex-discord-presence.service";

pub struct Redactor {
    home: String,
    /// The longest first, since one may begin with another.
    names: Vec<String>,
}

impl Redactor {
    pub fn new(context: &Context) -> Self {
        let host = gethostname::gethostname().to_string_lossy().into_owned();
        let mut names = names_in_config(&context.config_path());
        names.extend(
            ["USER", "LOGNAME", "USERNAME"]
                .into_iter()
                .filter_map(variable),
        );
        names.extend(
            context
                .home
                .file_name()
                .map(|user| user.to_string_lossy().into_owned()),
        );
        names.extend(host.split('.').next().map(String::from));
        names.push(host);
        Self::of(context.home.to_string_lossy().into_owned(), names)
    }

    fn of(home: String, mut names: Vec<String>) -> Self {
        names.push(home.clone());
        names.retain(|name| name.contains(char::is_alphanumeric));
        names.sort_by_key(|name| Reverse(name.len()));
        Self { home, names }
    }

    pub fn redact(&self, Problem { plugin, check }: &mut Problem) {
        let is_remote = registry::sources()
            .iter()
            .any(|source| source.reach == Reach::Remote && source.info.name == *plugin);
        for text in [&mut check.message].into_iter().chain(&mut check.fix) {
            *text = if is_remote {
                // These quote `ssh`, which names hosts and addresses that we never hear of.
                "left out, since it names a host; `doctor` without --json shows it".into()
            } else {
                self.redacted(text)
            };
        }
    }

    fn redacted(&self, text: &str) -> String {
        without_paths(&without_quotation(&self.without_names(text)))
    }

    fn without_names(&self, mut text: &str) -> String {
        let mut result = String::new();
        while let Some(next) = text.chars().next() {
            match self
                .names
                .iter()
                .find(|name| is_word_at(name, &result, text))
            {
                Some(name) => {
                    result += if *name == self.home { "~" } else { HIDDEN };
                    text = &text[name.len()..];
                }
                None => {
                    result.push(next);
                    text = &text[next.len_utf8()..];
                }
            }
        }
        result
    }
}

/// Whether `name` comes between `before` and the rest of `after`, and not as a part of a longer word.
fn is_word_at(name: &str, before: &str, after: &str) -> bool {
    let joins = |left: &str, right: &str| {
        left.ends_with(char::is_alphanumeric) && right.starts_with(char::is_alphanumeric)
    };
    after
        .split_at_checked(name.len())
        .is_some_and(|(word, rest)| {
            word.eq_ignore_ascii_case(name) && !joins(before, word) && !joins(word, rest)
        })
}

/// All that the user made up: the file's keys and texts, except those that the schema has too.
fn names_in_config(path: &Path) -> Vec<String> {
    let text = jsonc::read(path).ok().flatten().unwrap_or_default();
    let config = jsonc::parse(&text).ok().flatten().unwrap_or_default();
    let schema = reference::schema();
    let public = texts_in(&schema);
    let mut names = Vec::new();
    for name in texts_in(&config)
        .into_iter()
        .filter(|name| !public.contains(name))
    {
        names.extend([name.to_owned(), text::visible(name)]);
        names.extend(
            Url::parse(name)
                .ok()
                .and_then(|url| url.host_str().map(String::from)),
        );
    }
    names
}

fn texts_in(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts_in).collect(),
        Value::Object(map) => map
            .keys()
            .map(String::as_str)
            .chain(map.values().flat_map(texts_in))
            .collect(),
        _ => Vec::new(),
    }
}

/// From the first quotation mark to the last, since what is quoted may have some of its own.
fn without_quotation(text: &str) -> String {
    let Some((before, quoted)) = text.split_once('"') else {
        return text.into();
    };
    let after = quoted.rsplit_once('"').map_or("", |(_, after)| after);
    format!("{before}\"{HIDDEN}\"{after}")
}

/// A path may have spaces, so all from the first word with a separator to the last counts as one. Unless its last
/// part is a name that we know, it goes on to the end of the clause.
fn without_paths(text: &str) -> String {
    let words: Vec<&str> = text.split(' ').collect();
    let (Some(first), Some(mut last)) = (
        words.iter().position(|word| is_in_path(word)),
        words.iter().rposition(|word| is_in_path(word)),
    ) else {
        return text.into();
    };
    let has_known_end = words[last].rsplit(SEPARATORS).next().is_some_and(is_public);
    while !has_known_end && !words[last].ends_with(CLAUSE_ENDS) && last + 1 < words.len() {
        last += 1;
    }
    let span = words[first..=last].join(" ");
    let path = span.trim_end_matches(CLAUSE_ENDS);
    let mut parts: Vec<_> = path
        .split(SEPARATORS)
        .map(|part| if is_public(part) { part } else { HIDDEN })
        .collect();
    parts.dedup();
    let path = parts.join("/") + &span[path.len()..];
    [&words[..first], &[&path], &words[last + 1..]]
        .concat()
        .join(" ")
}

/// The agents' own commands look like paths.
fn is_in_path(word: &str) -> bool {
    word.contains(SEPARATORS) && !matches!(word, "/hooks" | "/usage" | "I/O")
}

fn is_public(part: &str) -> bool {
    part.is_empty() || PUBLIC_PARTS.split(' ').any(|public| public == part)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn private_names_go_and_the_cause_stays() {
        let redactor = Redactor::of(
            "/home/ada".into(),
            vec!["ada".into(), "/srv/Big Deal".into()],
        );
        for (row, expected) in [
            (
                "/home/ada/.codex/sessions: 2 recent rollouts",
                "~/.codex/sessions: 2 recent rollouts",
            ),
            (
                "/home/adam/.codex/prices.tsv is ignored",
                "/***/.codex/prices.tsv is ignored",
            ),
            (
                r"cannot read C:\Users\Ada King\Big Deal: denied",
                "cannot read ***: denied",
            ),
            (
                r"\\wsl$\Work\home\bob\.codex\sessions: 1",
                "/***/.codex/sessions: 1",
            ),
            (
                "the rule for /srv/Big Deal matches no folder",
                "the rule for *** matches no folder",
            ),
            ("ADA has no adapter", "*** has no adapter"),
            (
                r#"invalid type: string "a \"b\"", expected u64"#,
                r#"invalid type: string "***", expected u64"#,
            ),
            ("review them with /hooks", "review them with /hooks"),
        ] {
            assert_eq!(redactor.redacted(row), expected);
        }
    }
}
