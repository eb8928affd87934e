//! Reaches the paths of Windows from WSL, and those of WSL from Windows.

use std::path::{Path, PathBuf};

/// Where the system that wrote a path has its files. The default is this system.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Mounts {
    /// Where its `/` is.
    root: Option<PathBuf>,
    /// The folder that holds its drives, as `c`, `d` and so on.
    drives: Option<PathBuf>,
}

impl Mounts {
    /// Works it out from one folder, as that system writes it and as we reach it.
    pub fn from_example(written: &str, reached: &Path) -> Self {
        let mount = reached
            .ancestors()
            .nth(parts(written).count())
            .map(Path::to_owned);
        match split_drive(written) {
            Some(_) => Self {
                drives: mount,
                root: None,
            },
            None => Self {
                root: mount,
                drives: None,
            },
        }
    }

    /// `None` for a relative path, and for one that cannot be reached from here.
    pub fn reach(&self, written: &str) -> Option<PathBuf> {
        let below = |folder: &Path, rest: &str| {
            parts(rest).fold(folder.to_owned(), |path, part| path.join(part))
        };
        let wsl_drive = written
            .strip_prefix("/mnt/")
            .and_then(|rest| split_wsl_drive(rest).filter(|_| cfg!(windows)));
        if let Some((drive, rest)) = wsl_drive {
            return Some(below(Path::new(&format!(r"{drive}:\")), rest));
        }
        if let Some(root) = self.root.as_ref().filter(|_| written.starts_with('/')) {
            return Some(below(root, written));
        }
        if Path::new(written).is_absolute() {
            return Some(written.into());
        }
        let (drive, rest) =
            split_drive(written.trim_start_matches(r"\\?\")).filter(|_| cfg!(unix))?;
        let drives = self.drives.as_deref().unwrap_or(Path::new("/mnt"));
        Some(below(&drives.join(drive.to_string()), rest))
    }
}

fn parts(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '\\']).filter(|part| !part.is_empty())
}

/// `C:\a` gives `c` and `\a`.
pub fn split_drive(path: &str) -> Option<(char, &str)> {
    match path.as_bytes() {
        [drive, b':'] | [drive, b':', b'/' | b'\\', ..] if drive.is_ascii_alphabetic() => {
            Some((char::from(drive.to_ascii_lowercase()), &path[2..]))
        }
        _ => None,
    }
}

/// `c/a`, the end of `/mnt/c/a`, gives `c` and `/a`.
fn split_wsl_drive(path: &str) -> Option<(char, &str)> {
    match path.as_bytes() {
        [drive] | [drive, b'/', ..] if drive.is_ascii_alphabetic() => {
            Some((char::from(*drive), &path[1..]))
        }
        _ => None,
    }
}
