//! How to get back the very bytes that a settings file had before we changed it.
//!
//! Settings can hold API keys, so no copy is kept: only where the old bytes lie in the new file, and the few that
//! our change took out, such as a byte-order mark.

use std::ops::Range;
use std::path::{Path, PathBuf};

use kit::system::digest;
use serde::{Deserialize, Serialize};
use similar::{Algorithm, DiffTag, capture_diff_slices};

#[derive(Serialize, Deserialize)]
pub struct Undo {
    pub config_folder: PathBuf,
    /// A digest of the file as we left it.
    changed: String,
    /// `None` if there was no file.
    pieces: Option<Vec<Piece>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Piece {
    Kept(Range<usize>),
    Removed(Vec<u8>),
}

/// The content of a file that may not exist.
pub type Content = Option<Vec<u8>>;

impl Undo {
    pub fn between(config_folder: &Path, original: &Content, changed: &[u8]) -> Self {
        Self {
            config_folder: config_folder.into(),
            changed: digest(changed),
            pieces: original.as_ref().map(|bytes| pieces(bytes, changed)),
        }
    }

    /// `None` if the file has been edited since.
    pub fn original(&self, present: &[u8]) -> Option<Content> {
        if digest(present) != self.changed {
            return None;
        }
        let Some(pieces) = &self.pieces else {
            return Some(None);
        };
        let mut bytes = Vec::new();
        for piece in pieces {
            bytes.extend(match piece {
                Piece::Kept(range) => present.get(range.clone())?,
                Piece::Removed(removed) => removed.as_slice(),
            });
        }
        Some(Some(bytes))
    }
}

fn pieces(original: &[u8], changed: &[u8]) -> Vec<Piece> {
    let mut pieces = Vec::new();
    // Only this algorithm promises the smallest difference.
    for step in capture_diff_slices(Algorithm::RawMyers, original, changed) {
        match step.tag() {
            DiffTag::Equal => pieces.push(Piece::Kept(step.new_range())),
            DiffTag::Insert => {}
            DiffTag::Delete | DiffTag::Replace => {
                pieces.push(Piece::Removed(original[step.old_range()].into()));
            }
        }
    }
    pieces
}
