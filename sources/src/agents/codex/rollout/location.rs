//! Where a Codex home is.

use std::path::PathBuf;

use kit::folder::Folders;
use plugins_api::{AccountId, Mounts};

#[derive(Clone, Debug, PartialEq)]
pub struct Location {
    pub codex_home: PathBuf,
    /// For a home on another system: its user's home folder, as that system writes it. Such a home is polled,
    /// and its liveness is unknown.
    pub foreign_home: Option<String>,
}

impl Location {
    pub fn sessions(&self) -> PathBuf {
        self.codex_home.join("sessions")
    }

    pub fn account(&self) -> AccountId {
        AccountId::new(&crate::agents::codex::ID, &self.codex_home)
    }

    pub fn folders(&self) -> Folders {
        match self.foreign_home.clone().zip(self.codex_home.parent()) {
            Some((home, reached)) => {
                let mounts = Mounts::from_example(&home, reached);
                Folders::on_other_system(home, mounts)
            }
            None => Folders::default(),
        }
    }
}
