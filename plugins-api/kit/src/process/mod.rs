//! The current user's processes. Nothing here reads a process's environment.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(not(target_os = "linux"), path = "portable.rs")]
mod platform;

use std::iter;

pub use platform::{Exits, Table};
use plugins_api::ProcessInfo;

impl Table {
    /// The process and its parents, nearest first.
    pub fn lineage(&mut self, pid: u32) -> Vec<ProcessInfo> {
        iter::successors(self.inspect(pid), |child| self.inspect(child.parent))
            .take(64)
            .collect()
    }
}
