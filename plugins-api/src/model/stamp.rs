//! Tells whether a file has changed.

use std::fs::Metadata;
use std::path::Path;

/// What changes when a file is replaced, where the system has such a number.
fn inode(_metadata: &Metadata) -> u64 {
    cfg_select! {
        unix => { std::os::unix::fs::MetadataExt::ino(_metadata) }
        _ => { 0 }
    }
}

/// Equal stamps mean that a file need not be read again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Stamp {
    pub inode: u64,
    pub size: u64,
    modified: Option<std::time::SystemTime>,
}

impl Stamp {
    /// `None` if there is no such file.
    pub fn of_file(path: &Path) -> Option<Self> {
        path.metadata().ok().as_ref().map(Self::of)
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self {
            inode: inode(metadata),
            size: metadata.len(),
            modified: metadata.modified().ok(),
        }
    }
}
