//! The current user's processes. Listing them gives only names, and more is asked only of the one that a caller
//! inspects. Nothing here looks at a process's environment.

#[cfg_attr(target_os = "linux", path = "linux.rs")]
#[cfg_attr(target_os = "macos", path = "macos.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod platform;
#[cfg(not(target_os = "linux"))]
mod polled;
#[cfg(any(target_os = "macos", test))]
mod procargs;

use std::iter;

#[cfg(target_os = "linux")]
pub use platform::Exits;
pub use platform::Table;
#[cfg(windows)]
pub(crate) use platform::own_sid;
use plugins_api::ProcessInfo;
#[cfg(not(target_os = "linux"))]
pub use polled::Exits;

impl Table {
    /// The process and its parents, nearest first.
    pub fn lineage(&mut self, pid: u32) -> Vec<ProcessInfo> {
        iter::successors(self.inspect(pid), |child| {
            // Windows goes on naming a parent that has exited, and gives its pid to later processes.
            self.inspect(child.parent)
                .filter(|parent| !cfg!(windows) || parent.started_at <= child.started_at)
        })
        .take(64)
        .collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn our_own_process_is_listed_and_described() {
        let (mut table, pid) = (Table::new(None), std::process::id());
        assert!(table.pids().contains(&pid));
        let executable = std::env::current_exe().unwrap();
        let file_name = executable.file_name().unwrap().to_str().unwrap();
        assert!(file_name.starts_with(&table.name(pid).unwrap()));

        let process = table.inspect(pid).unwrap();
        assert_eq!(process.arguments, Vec::from_iter(std::env::args()));
        assert_eq!(process.folder, std::env::current_dir().ok());
        assert!(process.executable.unwrap().ends_with(file_name));
        assert_eq!(table.started_at(pid), Some(process.started_at));
        assert!(
            process
                .started_at
                .duration_until(jiff::Timestamp::now())
                .as_hours()
                == 0
        );
    }

    #[test]
    fn a_process_that_has_exited_is_gone_though_its_parent_still_refers_to_it() {
        let mut child = std::process::Command::new(std::env::current_exe().unwrap())
            .args(["--list", "no such test"])
            .stdout(std::process::Stdio::null())
            .spawn()
            .unwrap();
        child.wait().unwrap();
        assert_eq!(Table::new(None).started_at(child.id()), None);
    }
}
