//! Asks every source for its logs.

use std::io::ErrorKind;
use std::time::SystemTime;

use accounting::store::FileState;
use anyhow::Result;
use jiff::Timestamp;
use kit::system::{fingerprint, runtime};
use plugins_api::{AgentId, Context, PastLog, Reach, SourcePlugin, Stamp};
use sources::counting::COUNTING_RULES;

use crate::registry;

/// A log as it is on the disk now.
pub struct Listed {
    pub agent: AgentId,
    pub past: PastLog,
    /// Tells its path from every other.
    pub file: i64,
    pub state: FileState,
    pub size: u64,
    pub modified: Timestamp,
}

#[derive(Default)]
pub struct Listing {
    pub logs: Vec<Listed>,
    pub problems: Vec<String>,
}

/// Each source lists on a thread of its own, and `meanwhile` runs on this one.
pub fn list_all<T>(context: &Context, meanwhile: impl FnOnce() -> T) -> (Listing, T) {
    std::thread::scope(|scope| {
        let start = |plugin: &'static SourcePlugin| {
            (plugin.info.name, scope.spawn(move || list(plugin, context)))
        };
        let threads: Vec<_> = registry::sources_on(context, Reach::Local)
            .into_iter()
            .map(start)
            .collect();
        let other = meanwhile();
        let mut all = Listing::default();
        for (name, thread) in threads {
            match thread
                .join()
                .unwrap_or_else(|_| Err(anyhow::anyhow!("it panicked")))
            {
                Ok(listing) => {
                    all.logs.extend(listing.logs);
                    all.problems.extend(listing.problems);
                }
                Err(error) => all.problems.push(format!("{name}: {error:#}")),
            }
        }
        (all, other)
    })
}

fn list(plugin: &SourcePlugin, context: &Context) -> Result<Listing> {
    let histories = runtime()?.block_on(async { (plugin.create)(context)?.history().await })?;
    let mut listing = Listing::default();
    for (agent, history) in histories {
        listing
            .problems
            .extend(history.problems.into_iter().map(|check| check.message));
        for past in history.logs {
            match past.log.path.metadata() {
                Ok(metadata) => listing.logs.push(listed(&agent, past, &metadata)),
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => listing
                    .problems
                    .push(format!("cannot read {}: {error}", past.log.path.display())),
            }
        }
    }
    Ok(listing)
}

fn listed(agent: &AgentId, past: PastLog, metadata: &std::fs::Metadata) -> Listed {
    let modified = Timestamp::try_from(metadata.modified().unwrap_or(SystemTime::UNIX_EPOCH))
        .unwrap_or_default();
    let version = match past.revision {
        Some(revision) => [revision, 0],
        None => [metadata.len(), modified.as_nanosecond() as u64],
    };
    let revision = [version[0], version[1], COUNTING_RULES.into()].map(u64::to_le_bytes);
    let key = past.log.key.as_deref().unwrap_or_default();
    Listed {
        agent: agent.clone(),
        file: (fingerprint(past.log.path.as_os_str().as_encoded_bytes()) ^ fingerprint(key))
            .cast_signed(),
        state: FileState {
            inode: Stamp::of(metadata).inode.cast_signed(),
            revision: fingerprint(revision.as_flattened()).cast_signed(),
        },
        // A store's size says nothing about one of its logs.
        size: if past.log.key.is_some() {
            0
        } else {
            metadata.len()
        },
        modified,
        past,
    }
}
