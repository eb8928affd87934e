//! The titles of Codex's threads. Each naming appends a line to `session_index.jsonl`, and the last one holds.
//!
//! The file has every thread that was ever named, so it is searched for the few that are listed, and not parsed.

use std::collections::HashMap;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use kit::files::{self, MIB};
use plugins_api::{Claim, Stamp};
use serde::Deserialize;

use crate::engine::session::clean_title;

/// The end of the file that is searched: some 30,000 namings.
const SEARCHED: u64 = 4 * MIB;

#[derive(Deserialize)]
struct Naming {
    id: String,
    thread_name: String,
}

pub struct Titles {
    path: PathBuf,
    stamp: Option<Stamp>,
    /// By the id of each session that was last listed.
    found: HashMap<String, Option<String>>,
}

impl Titles {
    pub fn new(codex_home: &Path) -> Self {
        Self {
            path: codex_home.join("session_index.jsonl"),
            stamp: None,
            found: HashMap::new(),
        }
    }

    /// Reads the file only if it has changed or a session is new.
    pub fn add_to(&mut self, claims: &mut [Claim]) {
        if claims.is_empty() {
            return;
        }
        let stamp = Stamp::of_file(&self.path);
        if stamp != self.stamp || claims.iter().any(|own| !self.found.contains_key(&own.id)) {
            let index = read_end(&self.path).unwrap_or_default();
            let search = |claim: &Claim| (claim.id.clone(), title_in(&index, &claim.id));
            self.found = claims.iter().map(search).collect();
            self.stamp = stamp;
        }
        for claim in claims {
            claim.title = self.found.get(&claim.id).cloned().flatten();
        }
    }
}

fn read_end(path: &Path) -> io::Result<Vec<u8>> {
    let mut file = files::open(path)?;
    let size = file.metadata()?.len();
    file.seek(SeekFrom::Start(size.saturating_sub(SEARCHED)))?;
    let mut end = Vec::with_capacity(size.min(SEARCHED) as usize);
    file.take(SEARCHED).read_to_end(&mut end)?;
    Ok(end)
}

/// A line that is half written, or that only mentions the id, is passed over.
fn title_in(index: &[u8], id: &str) -> Option<String> {
    let mentions: Vec<usize> = memchr::memmem::find_iter(index, id).collect();
    let naming = mentions.into_iter().rev().find_map(|at| {
        let start = memchr::memrchr(b'\n', &index[..at]).map_or(0, |newline| newline + 1);
        let line = index[start..].split(|&byte| byte == b'\n').next()?;
        let naming = serde_json::from_slice::<Naming>(line).ok();
        naming.filter(|naming| naming.id == id)
    })?;
    clean_title(&naming.thread_name)
}
