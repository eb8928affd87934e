//! One folder rule, and the paths that it covers by their names alone.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use glob::{MatchOptions, Pattern};
use plugins_api::config::FolderRule;

use super::path::ComparablePath;
use super::spelling::{readings, with_literal_brackets};

/// Tells one list of rules from another, within one run.
pub fn digest_of(rules: &[FolderRule]) -> u64 {
    BuildHasherDefault::<DefaultHasher>::new().hash_one(rules)
}

/// A folder, or a pattern for folders, with all that is below.
#[derive(PartialEq)]
pub struct Area {
    path: ComparablePath,
    patterns: Vec<Pattern>,
}

impl Area {
    /// A folder whose name holds no wildcards, whatever its characters.
    pub fn literal(folder: &str) -> Self {
        Self {
            path: ComparablePath::new(folder),
            patterns: Vec::new(),
        }
    }

    pub fn pattern(mut written: &str) -> Self {
        while let Some(shorter) = written.trim_end_matches(['/', '\\']).strip_suffix("**") {
            written = shorter;
        }
        let path = ComparablePath::new(written);
        let text = path.as_str();
        let spellings = text
            .contains(['*', '?', '['])
            .then(|| [text.to_owned(), with_literal_brackets(text)]);
        let patterns = spellings
            .iter()
            .flatten()
            .filter_map(|spelling| Pattern::new(spelling).ok())
            .collect();
        Self { path, patterns }
    }

    pub fn covers(&self, path: &ComparablePath) -> bool {
        let options = MatchOptions {
            require_literal_separator: true,
            ..MatchOptions::new()
        };
        path.ancestors().any(|folder| {
            folder == self.path.as_str()
                || self
                    .patterns
                    .iter()
                    .any(|pattern| pattern.matches_with(folder, options))
        })
    }
}

pub struct Rule {
    pub setting: FolderRule,
    pub readings: Vec<String>,
    from_root: Vec<Area>,
    /// Without their `~`.
    from_home: Vec<Area>,
}

impl Rule {
    /// A path that cannot be read covers nothing; the settings have then turned privacy mode on.
    pub fn new(setting: &FolderRule) -> Self {
        let readings = readings(&setting.path).unwrap_or_default();
        let (mut from_root, mut from_home) = (Vec::new(), Vec::new());
        for reading in &readings {
            match reading.strip_prefix('~') {
                Some(below) => from_home.push(Area::pattern(below)),
                None => from_root.push(Area::pattern(reading)),
            }
        }
        Self {
            setting: setting.clone(),
            readings,
            from_root,
            from_home,
        }
    }

    /// `~` is any of `homes`, or a folder with the shape of a home: one Codex home can hold another system's paths.
    pub fn covers(&self, path: &ComparablePath, homes: &[ComparablePath]) -> bool {
        let mut below_homes = homes
            .iter()
            .filter_map(|home| path.below(home))
            .chain(path.below_any_home());
        self.from_root.iter().any(|area| area.covers(path))
            || below_homes.any(|below| self.from_home.iter().any(|area| area.covers(&below)))
    }

    /// Whether two rules are for the same folder, however each spells it.
    pub fn has_same_folder(&self, other: &Self, home: &str) -> bool {
        let areas = |rule: &Self| -> Vec<Area> {
            let whole = |reading: &String| {
                reading
                    .strip_prefix('~')
                    .map_or(reading.clone(), |rest| format!("{home}{rest}"))
            };
            rule.readings
                .iter()
                .map(|reading| Area::pattern(&whole(reading)))
                .collect()
        };
        let theirs = areas(other);
        areas(self).iter().any(|area| theirs.contains(area))
    }
}
