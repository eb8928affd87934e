//! Following `.claude.json`, which holds secrets, can be many megabytes long, and is replaced every few seconds.
//! Two of its keys are decoded. Not even an error is kept, since a parser's message may quote the file.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use kit::files::{self, MIB};
use memchr::memmem::Finder;
use plugins_api::Stamp;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::login::{Fields, Login};
use crate::agents::claude::folders::global_config_places;
use crate::engine::listing::modified_at;

/// A changed file is read again only after this long, for each whole MiB of it.
const REST_PER_MIB: Duration = Duration::from_secs(10);
/// Claude Code indents by two spaces, so this comes before each top-level key and nowhere else.
const TOP_LEVEL: &str = "\n  \"";
const CHUNK: u64 = 64 << 10;

pub struct GlobalConfig {
    /// The usual config folder has its file beside it, unless `CLAUDE_CONFIG_DIR` names that folder.
    places: Vec<PathBuf>,
    stamp: Option<Stamp>,
    next_look: Instant,
    login: Login,
}

impl GlobalConfig {
    pub fn new(config_folder: &Path, home: &Path) -> Self {
        Self {
            places: global_config_places(config_folder, home),
            stamp: None,
            next_look: Instant::now(),
            login: Login::default(),
        }
    }

    pub fn login(&mut self) -> &Login {
        if Instant::now() >= self.next_look {
            self.refresh();
        }
        &self.login
    }

    fn refresh(&mut self) {
        let newest = self.places.iter().max_by_key(|path| modified_at(path));
        let Some((path, stamp)) = newest.and_then(|path| Some((path, Stamp::of_file(path)?)))
        else {
            self.login = Login::default();
            self.stamp = None;
            return;
        };
        if self.stamp.replace(stamp) == Some(stamp) {
            return;
        }
        self.next_look = Instant::now() + REST_PER_MIB * (stamp.size / MIB).min(30) as u32;
        match decode(path) {
            Ok(fields) => self.login = fields.login(modified_at(path).unwrap_or_default()),
            Err(_) => log::debug!("claude: {} is not what we expect", path.display()),
        }
    }
}

fn decode(path: &Path) -> io::Result<Fields> {
    let mut file = files::open(path)?;
    let mut head = Vec::new();
    (&file)
        .take(1 + TOP_LEVEL.len() as u64)
        .read_to_end(&mut head)?;
    file.rewind()?;
    if head.strip_prefix(b"{") != Some(TOP_LEVEL.as_bytes()) {
        return Ok(serde_json::from_reader(BufReader::new(file))?);
    }
    // Searching is many times faster than parsing.
    let [account, usage] = find_values(&file, ["oauthAccount", "cachedUsageUtilization"])?;
    Ok(Fields {
        oauth_account: value_at(&file, account)?,
        // This one is a server's answer. If its shape changes, the plan is still good.
        cached_usage_utilization: value_at(&file, usage).unwrap_or_default(),
    })
}

/// Where the values of these top-level keys begin.
fn find_values<const N: usize>(file: &File, keys: [&str; N]) -> io::Result<[Option<u64>; N]> {
    /// More than any of the keys is long, so that one on the edge of a chunk is found.
    const OVERLAP: usize = 64;
    let finders = keys.map(|key| Finder::new(&format!("{TOP_LEVEL}{key}\":")).into_owned());
    let mut offsets = [None; N];
    let mut chunk = Vec::with_capacity(CHUNK as usize + OVERLAP);
    let mut start = 0;
    while offsets.contains(&None) && file.take(CHUNK).read_to_end(&mut chunk)? > 0 {
        for (finder, offset) in finders.iter().zip(&mut offsets) {
            if let Some(at) = finder.find(&chunk) {
                *offset = Some(start + (at + finder.needle().len()) as u64);
            }
        }
        let done = chunk.len().saturating_sub(OVERLAP);
        chunk.drain(..done);
        start += done as u64;
    }
    Ok(offsets)
}

fn value_at<T: DeserializeOwned>(mut file: &File, offset: Option<u64>) -> io::Result<Option<T>> {
    let Some(offset) = offset else {
        return Ok(None);
    };
    file.seek(SeekFrom::Start(offset))?;
    let mut parser = serde_json::Deserializer::from_reader(BufReader::new(file));
    Ok(Option::deserialize(&mut parser)?)
}
