//! Finds holders where the system only tells, and slowly, which processes have a file open. Codex keeps a lock file
//! open for just as long as it holds the lock, and any other program that has it open is a scanner or an indexer.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::time::SystemTime;

use jiff::Timestamp;

use super::{Lock, file_of};

/// A running Codex. Its start tells it from a later process with the same pid.
#[derive(Clone, Copy, PartialEq)]
pub struct Codex {
    pub pid: u32,
    pub started_at: Option<Timestamp>,
}

#[derive(Clone, Copy)]
struct Opening {
    by: Codex,
    /// Nothing is ever written to a lock file, so this changes only if the file is made anew.
    modified: Option<SystemTime>,
}

/// Remembers who had each file open, so that the system is not asked again while that process runs.
#[derive(Default)]
pub struct Openers {
    known: HashMap<String, Opening>,
}

impl Openers {
    /// `ask` gives the processes that have a file open, or `None` if the system cannot say.
    pub fn locks(
        &mut self,
        folder: &Path,
        threads: &BTreeSet<String>,
        running: &[Codex],
        mut ask: impl FnMut(&Path) -> Option<Vec<u32>>,
    ) -> HashMap<String, Lock> {
        let before = std::mem::take(&mut self.known);
        let mut lock_of = |thread: &String| {
            let file = file_of(folder, thread);
            let modified = file.metadata().and_then(|file| file.modified()).ok();
            let opener = match before.get(thread) {
                Some(known) if known.modified == modified && running.contains(&known.by) => {
                    Some(known.by)
                }
                _ if running.is_empty() => None,
                _ => {
                    let Some(pids) = ask(&file) else {
                        return Lock::Unknowable;
                    };
                    running
                        .iter()
                        .copied()
                        .find(|codex| pids.contains(&codex.pid))
                }
            };
            let Some(by) = opener else {
                return Lock::Abandoned;
            };
            self.known.insert(thread.clone(), Opening { by, modified });
            Lock::Held(by.pid)
        };
        threads
            .iter()
            .map(|thread| (thread.clone(), lock_of(thread)))
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SCANNER: u32 = 1;

    fn codex(pid: u32, started_at: i64) -> Codex {
        Codex {
            pid,
            started_at: Timestamp::from_second(started_at).ok(),
        }
    }

    #[test]
    fn only_a_codex_holds_a_lock_and_the_system_is_asked_only_what_is_not_known() {
        let folder = tempfile::tempdir().unwrap();
        let file = std::fs::File::create(file_of(folder.path(), "a")).unwrap();
        let threads = BTreeSet::from(["a".to_owned()]);
        let mut openers = Openers::default();
        let mut check = |running: &[Codex], answer: Option<&[u32]>, lock, questions| {
            let mut asked = 0;
            let locks = openers.locks(folder.path(), &threads, running, |_| {
                asked += 1;
                answer.map(Vec::from)
            });
            assert_eq!((locks["a"], asked), (lock, questions));
        };
        let both = [codex(7, 0), codex(8, 0)];
        check(&[], None, Lock::Abandoned, 0);
        check(&both, None, Lock::Unknowable, 1);
        check(&both, Some(&[SCANNER]), Lock::Abandoned, 1);
        check(&both, Some(&[SCANNER, 8]), Lock::Held(8), 1);
        check(&both, None, Lock::Held(8), 0);
        // The other Codex has made the file anew.
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        check(&both, Some(&[7]), Lock::Held(7), 1);
        // It was killed, and a later one has its pid.
        check(&[codex(7, 5)], Some(&[]), Lock::Abandoned, 1);
    }
}
