//! Who holds a lock on macOS. `F_GETLK` sees a `flock` without taking it but names no process, so the holder is the
//! Codex that has the file open.

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::io;
use std::path::Path;

use kit::process::Table;
use rustix::process::{FlockType, fcntl_getlk};

use super::{FOLDER, Lock, file_of, is_codex, thread_of};

#[derive(Default)]
pub struct Inquiry {}

impl Inquiry {
    pub fn ask(
        &mut self,
        folder: &Path,
        threads: &BTreeSet<String>,
        table: &mut Table,
    ) -> HashMap<String, Lock> {
        let mut openers = None;
        let mut lock_of = |thread: &str| match is_locked(&file_of(folder, thread)) {
            Ok(true) => {
                let opener = openers
                    .get_or_insert_with(|| find_openers(table))
                    .get(thread);
                opener.map_or(Lock::Unknowable, |&pid| Lock::Held(pid))
            }
            Ok(false) => Lock::Abandoned,
            Err(_) => Lock::Unknowable,
        };
        threads
            .iter()
            .map(|thread| (thread.clone(), lock_of(thread)))
            .collect()
    }
}

fn is_locked(file: &Path) -> io::Result<bool> {
    Ok(fcntl_getlk(File::open(file)?, &FlockType::WriteLock.into())?.is_some())
}

/// The Codex that has each thread's lock file open.
fn find_openers(table: &mut Table) -> HashMap<String, u32> {
    let mut openers = HashMap::new();
    for pid in table.pids() {
        if !is_codex(table, pid) {
            continue;
        }
        for file in table.open_files(pid) {
            if file.parent().is_some_and(|folder| folder.ends_with(FOLDER)) {
                openers.extend(thread_of(&file).map(|thread| (thread.to_owned(), pid)));
            }
        }
    }
    openers
}
