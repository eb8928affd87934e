//! Exits on Windows and macOS, by polling, so that no handle is kept on another process.

use std::collections::HashMap;
use std::future::pending;
use std::mem;
use std::time::Duration;

use jiff::Timestamp;
use tokio::time::sleep_until;

use super::Table;
use crate::wake::next_multiple;

const INTERVAL: Duration = Duration::from_secs(2);

#[derive(Clone, Copy, PartialEq)]
enum Watch {
    /// The start tells the process from a later one with its pid.
    Running(Timestamp),
    /// It was gone before it could be watched.
    Missed,
    Reported,
}

/// Processes whose exit should wake a source.
#[derive(Default)]
pub struct Exits {
    watches: HashMap<u32, Watch>,
}

impl Exits {
    pub fn set(&mut self, pids: impl IntoIterator<Item = u32>) {
        let old = mem::take(&mut self.watches);
        for pid in pids {
            let watch = old.get(&pid).copied().unwrap_or_else(|| look_at(pid));
            self.watches.insert(pid, watch);
        }
    }

    /// Returns once for each exit. Cancel-safe.
    pub async fn any(&mut self) {
        while self.watches.values().any(|watch| *watch != Watch::Reported) {
            sleep_until(next_multiple(INTERVAL)).await;
            let exited = self.watches.iter_mut().find(|(pid, watch)| match **watch {
                Watch::Running(_) => look_at(**pid) != **watch,
                Watch::Missed => true,
                Watch::Reported => false,
            });
            if let Some((_, watch)) = exited {
                *watch = Watch::Reported;
                return;
            }
        }
        pending().await
    }
}

fn look_at(pid: u32) -> Watch {
    let started_at = Table::new(None).started_at(pid);
    started_at.map_or(Watch::Missed, Watch::Running)
}

#[cfg(test)]
mod tests {
    use std::process::{Command, Stdio};

    use super::*;

    #[tokio::test]
    async fn an_exit_is_reported_and_a_running_process_is_not() {
        let mut child = Command::new(std::env::current_exe().unwrap())
            .args(["--list", "no such test"])
            .stdout(Stdio::null())
            .spawn()
            .unwrap();
        let mut exits = Exits::default();
        exits.set([child.id(), std::process::id()]);
        child.wait().unwrap();
        exits.any().await;
        assert!(exits.watches[&child.id()] == Watch::Reported);
        assert!(matches!(
            exits.watches[&std::process::id()],
            Watch::Running(_)
        ));
    }
}
