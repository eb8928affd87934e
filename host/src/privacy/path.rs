//! The one form in which paths are compared.

use icu_normalizer::ComposingNormalizerBorrowed;
use plugins_api::split_drive;
use unicode_width::UnicodeWidthChar;

/// A path from any system, with `/` between its parts, in one case and one Unicode form. `C:\a` and WSL's `/mnt/c/a`
/// are equal. So are some paths that are not the same on Linux: of the two mistakes, hiding more is the safe one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ComparablePath(String);

impl ComparablePath {
    pub fn new(path: &str) -> Self {
        let folded = fold(path).replace('\\', "/");
        let plain = without_windows_prefix(&folded);
        let mut parts: Vec<&str> = Vec::new();
        for part in plain.split('/') {
            match part.trim() {
                ".." => drop(parts.pop()),
                // Windows ignores dots at the end of a name.
                name => parts.extend(
                    Some(name.trim_end_matches(['.', ' '])).filter(|name| !name.is_empty()),
                ),
            }
        }
        Self(parts.iter().flat_map(|part| ["/", part]).collect())
    }

    /// Each folder that `path` may mean. Codex on Windows writes a WSL project's `/home/a` as `C:\home\a`.
    pub fn meanings(path: &str) -> Vec<Self> {
        let without_drive = split_drive(path.trim_start_matches(r"\\?\")).map(|(_, rest)| rest);
        [path]
            .into_iter()
            .chain(without_drive)
            .map(Self::new)
            .collect()
    }

    /// Empty for the root, and otherwise starting with `/`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn parts(&self) -> impl DoubleEndedIterator<Item = &str> {
        self.0.split_terminator('/').filter(|part| !part.is_empty())
    }

    /// This path and each folder above it.
    pub fn ancestors(&self) -> impl Iterator<Item = &str> {
        self.0
            .match_indices('/')
            .map(|(end, _)| &self.0[..end])
            .chain([self.as_str()])
    }

    /// What follows `folder`, if this is in it.
    pub fn below(&self, folder: &Self) -> Option<Self> {
        let rest = self.0.strip_prefix(&folder.0)?;
        (rest.is_empty() || rest.starts_with('/')).then(|| Self(rest.into()))
    }

    /// What follows a folder that has the shape of someone's home on Linux, macOS or Windows.
    pub fn below_any_home(&self) -> Option<Self> {
        let parts: Vec<&str> = self.parts().collect();
        let rest = match &parts[..] {
            ["home" | "users", _, rest @ ..]
            | ["var", "home", _, rest @ ..]
            | ["root", rest @ ..] => rest,
            ["mnt", _, "users", _, rest @ ..] => rest,
            _ => return None,
        };
        Some(Self(rest.iter().flat_map(|part| ["/", part]).collect()))
    }
}

/// One case and one Unicode form, without the invisible characters that come along when text is pasted.
fn fold(text: &str) -> String {
    if text.is_ascii() {
        return text.to_ascii_lowercase();
    }
    let normalizer = ComposingNormalizerBorrowed::new_nfkc();
    let recased = |c: char| {
        c.to_lowercase()
            .flat_map(char::to_uppercase)
            .flat_map(char::to_lowercase)
    };
    let one_case: String = normalizer
        .normalize(text)
        .chars()
        .flat_map(recased)
        .collect();
    normalizer
        .normalize(&one_case)
        .chars()
        .filter(|c| c.width() != Some(0))
        .collect()
}

/// Spells a drive or a WSL share as WSL itself does. `path` is in lower case, with `/`.
fn without_windows_prefix(path: &str) -> String {
    let path = match path
        .strip_prefix("//?/")
        .or_else(|| path.strip_prefix("//./"))
    {
        Some(verbatim) => verbatim
            .strip_prefix("unc/")
            .map_or_else(|| verbatim.into(), |share| format!("//{share}")),
        None => path.to_owned(),
    };
    if let Some(distribution) = path
        .strip_prefix("//wsl$/")
        .or_else(|| path.strip_prefix("//wsl.localhost/"))
    {
        return distribution
            .split_once('/')
            .map_or("", |(_, inside)| inside)
            .into();
    }
    match split_drive(&path) {
        Some((drive, rest)) => format!("/mnt/{drive}{rest}"),
        None => path,
    }
}
