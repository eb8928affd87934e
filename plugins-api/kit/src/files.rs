//! Small files: bounded reads, and writes that are whole or absent and private to the user.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;

pub const MIB: u64 = 1 << 20;
const NOT_A_FILE: &str = "not a regular file";

/// Opens a regular file. Opening a FIFO that took its place would block for ever.
pub fn open(path: &Path) -> io::Result<File> {
    if fs::metadata(path)?.is_file() {
        File::open(path)
    } else {
        Err(io::Error::other(NOT_A_FILE))
    }
}

pub fn read(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(io::Error::new(
            io::ErrorKind::FileTooLarge,
            format!("larger than {} MiB", limit / MIB),
        ));
    }
    Ok(bytes)
}

/// UTF-8, or whatever a byte-order mark says.
pub fn read_text(path: &Path, limit: u64) -> io::Result<String> {
    match encoding_rs::UTF_8.decode(&read(path, limit)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(io::Error::new(
            io::ErrorKind::InvalidData,
            "not UTF-8 or UTF-16 text: save it as UTF-8",
        )),
    }
}

/// A small JSON file that a program wrote; `None` if it is missing or not what we expect.
pub fn read_json<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_str(&read_text(path, MIB).ok()?).ok()
}

/// The entries of a folder; none if it cannot be read.
pub fn list(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder)
        .into_iter()
        .flatten()
        .flatten()
        .map(|entry| entry.path())
}

pub fn create_private_folder(folder: &Path) -> io::Result<()> {
    let is_missing = |folder: &&Path| folder.symlink_metadata().is_err();
    let missing: Vec<&Path> = folder.ancestors().take_while(is_missing).collect();
    let mut builder = fs::DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder)?;
    missing.into_iter().rev().for_each(give_to_folders_owner);
    Ok(())
}

/// What a run under `sudo` has just created in a user's folder must not lock that user out.
fn give_to_folders_owner(_created: &Path) {
    #[cfg(unix)]
    if rustix::process::geteuid().is_root()
        && let Some(Ok(folder)) = _created.parent().map(fs::metadata)
    {
        use std::os::unix::fs::{MetadataExt, lchown};
        lchown(_created, Some(folder.uid()), Some(folder.gid())).ok();
    }
}

/// A stand-in, in the system's temporary folder, for a file of ours that cannot be made at `usual`.
pub fn spare_path(usual: &Path, extension: &str) -> PathBuf {
    let folder: PathBuf = cfg_select! {
        // Not TMPDIR, which a service and a shell may disagree on.
        unix => { format!("/tmp/{}-{}", plugins_api::PROGRAM, rustix::process::getuid().as_raw()).into() }
        _ => { std::env::temp_dir().join(plugins_api::PROGRAM) }
    };
    folder
        .join(crate::system::digest(usual.as_os_str().as_encoded_bytes()))
        .with_extension(extension)
}

/// Fails if another user could have put something at `path`.
pub fn check_private_parent(path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    let _metadata = folder.symlink_metadata()?;
    #[cfg(unix)]
    {
        use std::os::unix::fs::MetadataExt;
        if _metadata.uid() != rustix::process::getuid().as_raw() || _metadata.mode() & 0o022 != 0 {
            return Err(io::Error::other(format!(
                "{} is not private to this user",
                folder.display()
            )));
        }
    }
    Ok(())
}

/// Opens or creates a file to lock, leaving its content alone.
pub fn open_lock(path: &Path) -> io::Result<File> {
    create_private_folder(path.parent().unwrap_or(path))?;
    let mut options = File::options();
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
    options.read(true).write(true);
    match options.clone().create_new(true).open(path) {
        Ok(created) => {
            give_to_folders_owner(path);
            Ok(created)
        }
        Err(_) => options.create(true).truncate(false).open(path),
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Keep {
    /// The user's own work: on the disk before it replaces the old, with the old owner and permissions.
    Settings,
    /// Something we can write again.
    Derived,
}

/// Replaces a file in one step. A symlink stays, and its target is replaced, unless that is a device or the like.
pub fn replace(path: &Path, bytes: &[u8], keep: Keep) -> io::Result<()> {
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.into());
    let old = fs::metadata(&path).ok();
    if old.as_ref().is_some_and(|old| !old.is_file()) {
        return Err(io::Error::other(NOT_A_FILE));
    }
    let folder = path.parent().unwrap_or(&path);
    create_private_folder(folder)?;
    let mut draft = tempfile::Builder::new()
        .prefix(".discord-presence-")
        .tempfile_in(folder)?;
    give_to_folders_owner(draft.path());
    draft.write_all(bytes)?;
    if keep == Keep::Settings {
        if let Some(old) = old {
            // Only root can give a file away, and a change made with `sudo` must not lock its owner out.
            #[cfg(unix)]
            {
                use std::os::unix::fs::{MetadataExt, fchown};
                fchown(draft.as_file(), Some(old.uid()), Some(old.gid())).ok();
            }
            draft.as_file().set_permissions(old.permissions())?;
        }
        draft.as_file().sync_all()?;
    }
    // Unlike `persist`, std's rename can replace a file that a reader holds open on Windows.
    fs::rename(draft.into_temp_path(), &path)
}

#[cfg(all(test, unix))]
mod tests {
    use std::os::unix::fs::{FileTypeExt, symlink};

    use super::*;

    #[test]
    fn what_is_not_a_regular_file_is_never_replaced() {
        let folder = tempfile::tempdir().unwrap();
        let (socket, link) = (folder.path().join("socket"), folder.path().join("link"));
        std::os::unix::net::UnixListener::bind(&socket).unwrap();
        symlink(&socket, &link).unwrap();

        let error = replace(&link, b"text", Keep::Derived).unwrap_err();

        assert_eq!(error.to_string(), NOT_A_FILE);
        assert!(socket.metadata().unwrap().file_type().is_socket());
    }
}
