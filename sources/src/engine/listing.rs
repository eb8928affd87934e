//! Finds the logs below a folder.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use jiff::Timestamp;
use plugins_api::Check;

/// No agent nests deeper, and a loop of symlinks ends here.
const DEEPEST: usize = 12;

#[derive(Default)]
pub struct Listing {
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub problems: Vec<Check>,
}

impl Listing {
    /// The files below `root` whose names `is_log` accepts. A missing folder is no problem.
    pub fn below(root: &Path, is_log: impl Fn(&str) -> bool) -> Self {
        let mut listing = Self::default();
        listing.add(root.to_owned(), &is_log, 0);
        listing
    }

    fn add(&mut self, folder: PathBuf, is_log: &dyn Fn(&str) -> bool, depth: usize) {
        match std::fs::read_dir(&folder) {
            Ok(entries) => {
                for entry in entries.flatten() {
                    let Ok(kind) = entry.file_type() else {
                        continue;
                    };
                    if kind.is_dir() || kind.is_symlink() && entry.path().is_dir() {
                        if depth < DEEPEST {
                            self.add(entry.path(), is_log, depth + 1);
                        }
                    } else if is_log(&entry.file_name().to_string_lossy()) {
                        self.files.push(entry.path());
                    }
                }
            }
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            Err(error) => self.problems.push(Check::warning(
                format!("cannot read {}: {error}", folder.display()),
                "make it a folder that your user can read",
            )),
        }
        self.folders.push(folder);
    }
}

pub fn is_json_lines(name: &str) -> bool {
    name.ends_with(".jsonl")
}

pub fn modified_at(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}
