//! Who holds a lock on Windows, from Restart Manager. It is only asked for its list, and never told to restart.

#![allow(unsafe_code)]

use std::collections::{BTreeSet, HashMap};
use std::fs::File;
use std::os::windows::ffi::OsStrExt;
use std::path::Path;
use std::ptr::null;

use kit::process::Table;
use windows_sys::Win32::Foundation::ERROR_SUCCESS;
use windows_sys::Win32::System::RestartManager::{
    CCH_RM_SESSION_KEY, RM_PROCESS_INFO, RmEndSession, RmGetList, RmRegisterResources,
    RmStartSession,
};

use super::openers::{Codex, Openers};
use super::{Lock, is_codex};

/// A file that more processes have open gives no answer.
const MOST_OPENERS: u32 = 16;

#[derive(Default)]
pub struct Inquiry {
    openers: Openers,
}

impl Inquiry {
    pub fn ask(
        &mut self,
        folder: &Path,
        threads: &BTreeSet<String>,
        table: &mut Table,
    ) -> HashMap<String, Lock> {
        let pids = table.pids();
        // The list has failed, which must not read as if no Codex ran.
        if pids.is_empty() {
            return HashMap::new();
        }
        let mut running = Vec::new();
        for pid in pids {
            if is_codex(table, pid) {
                let started_at = table.started_at(pid);
                running.push(Codex { pid, started_at });
            }
        }
        self.openers.locks(folder, threads, &running, openers_of)
    }
}

/// We have the file open meanwhile, which harms nobody. An empty list then shows that Restart Manager cannot see who
/// has it open, as under wine.
fn openers_of(file: &Path) -> Option<Vec<u32>> {
    let _open = File::open(file).ok()?;
    // A session's list is of all its files together, so each file needs a session.
    Session::start()?.list(file).filter(|pids| !pids.is_empty())
}

struct Session(u32);

impl Session {
    fn start() -> Option<Self> {
        let (mut handle, mut key) = (0, [0; CCH_RM_SESSION_KEY as usize + 1]);
        // SAFETY: the key's buffer has the documented length.
        let status = unsafe { RmStartSession(&mut handle, 0, key.as_mut_ptr()) };
        (status == ERROR_SUCCESS).then(|| Self(handle))
    }

    fn list(self, file: &Path) -> Option<Vec<u32>> {
        let file = std::path::absolute(file).ok()?;
        let name: Vec<u16> = file.as_os_str().encode_wide().chain([0]).collect();
        // SAFETY: there is one name, and it is terminated.
        let status =
            unsafe { RmRegisterResources(self.0, 1, &name.as_ptr(), 0, null(), 0, null()) };
        if status != ERROR_SUCCESS {
            return None;
        }
        let mut list = [RM_PROCESS_INFO::default(); MOST_OPENERS as usize];
        let (mut needed, mut count, mut reasons) = (0, MOST_OPENERS, 0);
        // SAFETY: the list has room for `count` entries.
        let status = unsafe {
            RmGetList(
                self.0,
                &mut needed,
                &mut count,
                list.as_mut_ptr(),
                &mut reasons,
            )
        };
        let openers = list.iter().take(count as usize);
        (status == ERROR_SUCCESS).then(|| openers.map(|info| info.Process.dwProcessId).collect())
    }
}

impl Drop for Session {
    /// A user may have only 64 sessions at once, and installers need them too.
    fn drop(&mut self) {
        // SAFETY: the session is ours, and is ended once.
        unsafe { RmEndSession(self.0) };
    }
}
