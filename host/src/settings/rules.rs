//! The folder rules of `privacy.projects`.

use std::path::Path;

use glob::{MatchOptions, Pattern};
use plugins_api::config::{FolderRule, RuleMode};
use plugins_api::sys::files;
use plugins_api::{Context, Exposure, Folder, text};

/// So that a rule on a huge folder stays cheap to keep up to date.
const MOST_ENTRIES: usize = 1024;

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    exposure: Exposure,
    /// What follows a leading `~`, for folders on systems with another home.
    below_home: Option<String>,
    /// The path here, and where its symlinks lead.
    places: Vec<Place>,
}

#[derive(Clone, Debug, PartialEq)]
struct Place {
    path: String,
    pattern: Option<Pattern>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Rules(pub Vec<Rule>);

pub fn is_anchored(path: &str) -> bool {
    let path = normal(path) + "/";
    path.starts_with('/') || path.starts_with("~/") || path.starts_with("**/")
}

/// A pattern that could match nothing must not pass for a rule.
pub fn is_well_formed(path: &str) -> bool {
    let has_alternatives =
        path.split_once('{').and_then(|(_, rest)| rest.split_once('}')).is_some_and(|(inside, _)| inside.contains(','));
    let path = normal(path);
    !has_alternatives && (!path.contains(['*', '?']) || Pattern::new(&path).is_ok())
}

/// One spelling for a path from any system: `C:\a\` and WSL's `/mnt/c/a` are the same folder.
fn normal(path: &str) -> String {
    let path = path.trim_start_matches(r"\\?\").replace('\\', "/");
    let mut parts: Vec<String> = Vec::new();
    for (index, part) in path.split('/').enumerate() {
        match part.as_bytes() {
            [drive, b':'] if index == 0 => {
                parts.extend([String::new(), "mnt".into(), char::from(*drive).to_lowercase().collect()])
            }
            b"" | b"." if index > 0 => {}
            b".." if parts.len() > 1 => _ = parts.pop(),
            _ => parts.push(part.into()),
        }
    }
    // `\\wsl$\Ubuntu\home\a` is `/home/a` to the sessions in it.
    if parts.len() > 2 && matches!(parts[1].to_lowercase().as_str(), "wsl$" | "wsl.localhost") {
        parts.drain(1..3);
    }
    parts.join("/")
}

impl Place {
    fn new(path: &str) -> Self {
        let path = normal(path).to_lowercase();
        Self { pattern: path.contains(['*', '?', '[']).then(|| Pattern::new(&path).ok()).flatten(), path }
    }

    /// Case is ignored, as it is by Windows and macOS: of the two possible mistakes, hiding more is the safe one.
    fn covers(&self, folder: &str) -> bool {
        let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
        let mut ancestors = folder.match_indices('/').map(|(end, _)| &folder[..end]).chain([folder]);
        ancestors.any(|path| {
            path == self.path || self.pattern.as_ref().is_some_and(|pattern| pattern.matches_with(path, options))
        })
    }
}

impl Rules {
    /// Looks at the disk, to follow symlinks.
    pub fn new(context: &Context, rules: &[FolderRule]) -> Self {
        Self(rules.iter().map(|rule| Rule::new(context, rule)).collect())
    }

    /// The strictest matching rule decides. A session whose folder is unknown could be in any of them.
    pub fn exposure(&self, folder: Option<&Folder>) -> Exposure {
        if self.0.is_empty() {
            return Exposure::Shown;
        }
        let Some(folder) = folder else {
            return self.0.iter().map(|rule| &rule.exposure).max().cloned().unwrap_or_default().max(Exposure::Private);
        };
        let names: Vec<_> =
            folder.aliases.iter().chain([&folder.path]).map(|name| normal(name).to_lowercase()).collect();
        let matching = self.0.iter().filter(|rule| {
            let abroad = folder
                .home
                .as_ref()
                .zip(rule.below_home.as_ref())
                .map(|(home, below)| Place::new(&format!("{home}{below}")));
            rule.places.iter().chain(&abroad).any(|place| names.iter().any(|name| place.covers(name)))
        });
        // Among aliases, the one for the deeper folder.
        let strictness =
            |rule: &&Rule| (rule.exposure.clone().max(Exposure::Alias(char::MAX.into())), rule.places[0].path.len());
        matching.max_by_key(strictness).map(|rule| rule.exposure.clone()).unwrap_or_default()
    }
}

impl Rule {
    fn new(context: &Context, rule: &FolderRule) -> Self {
        let mut written = rule.path.trim().trim_end_matches(['/', '\\']);
        while let Some(shorter) = written.strip_suffix("/**").or_else(|| written.strip_suffix(r"\**")) {
            written = shorter;
        }
        let path = context.expand(written).to_string_lossy().into_owned();
        // The part before any wildcard can be resolved, and so can links directly inside it.
        let wildcard = path.find(['*', '?']).map(|at| path[..at].rfind(['/', '\\']).unwrap_or(0));
        let (fixed, wild) = path.split_at(wildcard.unwrap_or(path.len()));
        let real = |path: &Path| Some(dunce::canonicalize(path).ok()?.to_string_lossy().into_owned());
        let mut places = vec![Place::new(&path)];
        places.extend(real(Path::new(fixed)).map(|real| Place::new(&(real + wild))));
        let covered = |link: &Path| places[0].covers(&normal(&link.to_string_lossy()).to_lowercase());
        let links =
            files::list(Path::new(fixed)).take(MOST_ENTRIES).filter(|entry| entry.is_symlink() && covered(entry));
        let targets: Vec<_> = links.filter_map(|link| real(&link)).map(|target| Place::new(&target)).collect();
        places.extend(targets);
        let exposure = match rule.mode {
            RuleMode::Hide => Exposure::Hidden,
            RuleMode::Private => Exposure::Private,
            RuleMode::Alias => Exposure::Alias(text::name(rule.alias.as_deref().unwrap_or_default())),
        };
        Self { exposure, below_home: written.strip_prefix('~').map(String::from), places }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rule_covers_its_folder_and_all_below_however_it_is_written() {
        let context = Context { home: "/home/ada".into(), ..Context::from_environment().unwrap() };
        for (rule, folder, home, covered) in [
            ("~/clients/**", "/home/ada/clients", None, true),
            ("~/clients/", "/home/ada/clients/a/b", None, true),
            ("~/clients", "/home/ada/clients-old", None, false),
            ("~/clients", "/Users/a/clients/x", Some("/Users/a"), true),
            ("~/c*/secret", "/home/ada/code/secret/x", None, true),
            ("~/c*/secret", "/home/ada/code/x/secret", None, false),
            ("**/secret", "/srv/a/secret/x", None, true),
            ("/srv/[old]", "/srv/[old]/x", None, true),
            (r"C:\Code\**", "/mnt/c/code/x", None, true),
            ("/mnt/c/Work", r"\\?\C:\Work\x", None, true),
            (r"\\wsl$\Ubuntu\home\a", "/home/a/x", None, true),
            ("/**", "/anything", None, true),
        ] {
            let rules = Rules::new(&context, &[FolderRule { path: rule.into(), mode: RuleMode::Hide, alias: None }]);
            let folder = Folder { path: folder.into(), home: home.map(String::from), ..Folder::default() };
            assert_eq!(rules.exposure(Some(&folder)) == Exposure::Hidden, covered, "{rule} on {}", folder.path);
        }
    }
}
