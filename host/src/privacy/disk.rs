//! Finds a rule's folders on the disk, and where their symlinks lead.

use std::fs;
use std::path::{Component, Path, PathBuf};

use kit::files;
use kit::git::Checkout;
use plugins_api::Mounts;

use super::path::ComparablePath;
use super::rule::{Area, Rule};

impl Rule {
    /// Whether the rule is for some folder that exists on this system. One with `**` inside could be for any.
    pub fn matches_a_folder(&self, home: &str) -> bool {
        let is_open_ended =
            |reading: &String| reading.trim_end_matches(['/', '\\', '*']).contains("**");
        self.readings.iter().any(is_open_ended)
            || !self.folders(home, &Mounts::default()).is_empty()
    }

    /// The rule's folders without symlinks, and the targets of the symlinks directly inside them.
    pub(super) fn real_areas(&self, home: &str, mounts: &Mounts) -> Vec<Area> {
        let mut paths = Vec::new();
        for folder in self.folders(home, mounts) {
            let entries = fs::read_dir(&folder).into_iter().flatten().flatten();
            let is_file = |entry: &fs::DirEntry| entry.file_type().is_ok_and(|kind| kind.is_file());
            let inner: Vec<_> = entries
                .filter(|entry| !is_file(entry))
                .map(|entry| entry.path())
                .collect();
            // A repository can keep its git folder elsewhere, and its worktrees know only that.
            let checkouts = inner
                .iter()
                .chain([&folder])
                .filter_map(|top| Checkout::at(top, mounts));
            paths.extend(checkouts.map(|checkout| checkout.git_folder));
            paths.extend(
                inner
                    .into_iter()
                    .filter(|path| path.is_symlink())
                    .chain([folder]),
            );
        }
        let real = paths
            .iter()
            .filter_map(|path| dunce::canonicalize(path).ok());
        let mut areas: Vec<Area> = real
            .map(|path| Area::literal(&path.to_string_lossy()))
            .collect();
        areas.extend(self.patterns_without_symlinks(home, mounts));
        areas
    }

    /// `~/code/**/secret` is never searched for, but `~/code` may be a symlink.
    fn patterns_without_symlinks(&self, home: &str, mounts: &Mounts) -> Vec<Area> {
        let mut areas = Vec::new();
        for (start, rest) in self
            .readings
            .iter()
            .filter_map(|reading| reading.split_once("**"))
        {
            let real = find(start, home, mounts)
                .into_iter()
                .filter_map(|folder| dunce::canonicalize(folder).ok());
            areas.extend(
                real.map(|folder| Area::pattern(&format!("{}/**{rest}", folder.display()))),
            );
        }
        areas
    }

    fn folders(&self, home: &str, mounts: &Mounts) -> Vec<PathBuf> {
        self.readings
            .iter()
            .flat_map(|reading| find(reading, home, mounts))
            .collect()
    }
}

/// The paths that exist and fit one reading of a rule. `**` is taken for no folder at all.
fn find(reading: &str, home: &str, mounts: &Mounts) -> Vec<PathBuf> {
    let reading = reading.replace('\\', "/");
    let whole = reading
        .strip_prefix('~')
        .map_or(reading.clone(), |rest| format!("{home}{rest}"));
    let Some(pattern) = mounts.reach(&whole) else {
        return Vec::new();
    };
    let mut found = vec![PathBuf::new()];
    for component in pattern.components() {
        found = match component {
            Component::Normal(name) if name == "**" => found,
            Component::Normal(name) => found
                .iter()
                .flat_map(|folder| children_named(folder, &name.to_string_lossy()))
                .collect(),
            other => found.iter().map(|folder| folder.join(other)).collect(),
        };
    }
    found
}

/// The folder is listed only for a wildcard, or for a name that it spells in another case or Unicode form.
fn children_named(folder: &Path, name: &str) -> Vec<PathBuf> {
    let exact = folder.join(name);
    if exact.exists() && !name.contains(['*', '?', '[']) {
        return vec![exact];
    }
    let wanted = Area::pattern(name);
    let fits = |child: &PathBuf| {
        wanted.covers(&ComparablePath::new(
            &child.file_name().unwrap_or_default().to_string_lossy(),
        ))
    };
    files::list(folder).filter(fits).collect()
}
