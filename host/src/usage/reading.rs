//! Reads one log into an addition to the store.

use std::collections::HashMap;
use std::sync::Arc;

use accounting::merge::distinct;
use accounting::record::{Origin, Placed, Quarter, Record};
use accounting::store::{Addition, StoredLog};
use anyhow::{Context as _, Result};
use kit::folder::{Folders, Recorded};
use kit::system::fingerprint;
use kit::text;
use plugins_api::{Agent, AgentId, AgentPlugin, Billed, Context, Event};
use sources::counting::{self, Bookmark, plain_name};

use super::listing::Listed;
use crate::resolve::project;

/// One thread's agents, and what it knows of folders.
pub struct LogReader<'a> {
    context: &'a Context,
    agents: HashMap<AgentId, Box<dyn Agent>>,
    folders: Folders,
}

impl<'a> LogReader<'a> {
    pub fn new(context: &'a Context) -> Self {
        let agents = AgentPlugin::all()
            .into_iter()
            .map(|plugin| (plugin.id.clone(), (plugin.create)(context)));
        Self {
            context,
            agents: agents.collect(),
            folders: Folders::default(),
        }
    }

    pub fn read(&mut self, listed: &Listed, bookmark: Option<&Bookmark>) -> Result<Addition> {
        let past = &listed.past;
        let file_name = past
            .log
            .path
            .file_name()
            .unwrap_or_default()
            .to_string_lossy();
        let name = format!(
            "{}/{}",
            past.session,
            past.log.key.as_deref().unwrap_or(plain_name(&file_name))
        );
        let mut tally = Tally::new(listed);
        let agent = self
            .agents
            .get_mut(&listed.agent)
            .context("its agent is not registered")?;
        let reading = counting::read(&mut **agent, &past.log, bookmark, &mut |event, place| {
            tally.take(event, place)
        })?;
        Ok(Addition {
            file: listed.file,
            state: listed.state,
            has_damage: reading.bookmark.problem(&past.log.path).is_some(),
            bookmark: serde_json::to_string(&reading.bookmark)?,
            log: self.describe(listed, &tally.session, tally.folders),
            records: distinct(tally.records),
            start: reading.start,
            name,
        })
    }

    fn describe(&mut self, listed: &Listed, session: &str, mut folders: Vec<String>) -> StoredLog {
        let home = [self.context.home.to_string_lossy().into_owned()];
        let first = folders
            .first()
            .map(|path| self.folders.get(path, &Recorded::default()));
        let first = first.map(|folder| project::without_home_checkout(folder, &home));
        // Folder rules can then still be applied once a worktree is gone.
        folders.extend(
            first
                .as_ref()
                .and_then(|folder| folder.checkout.clone())
                .filter(|top| !folders.contains(top)),
        );
        StoredLog {
            agent: listed.agent.clone(),
            session: text::name(session),
            project: first.as_ref().and_then(project::repository_name),
            folders: folders
                .iter()
                .map(|folder| project::without_chat_name(folder).into())
                .collect(),
        }
    }
}

/// What the events of one reading come to.
struct Tally<'a> {
    listed: &'a Listed,
    session: String,
    folders: Vec<String>,
    /// The last model as it was written, and cleaned.
    model: (String, Arc<str>),
    records: Vec<Placed>,
}

impl<'a> Tally<'a> {
    fn new(listed: &'a Listed) -> Self {
        Self {
            listed,
            session: listed.past.session.clone(),
            folders: Vec::from_iter(listed.past.folder.clone()),
            model: Default::default(),
            records: Vec::new(),
        }
    }

    fn take(&mut self, event: Event<'_>, place: u64) {
        match event {
            Event::Billed(billed) => self.bill(billed, Origin::Named, place),
            Event::Copied(billed) if billed.id.is_some() => {
                self.bill(billed, Origin::Copied, place)
            }
            Event::PartOf(session) => session.clone_into(&mut self.session),
            Event::Folder(folder) if !self.folders.iter().rev().any(|known| known == folder) => {
                self.folders.push(folder.into());
            }
            _ => {}
        }
    }

    /// Not by the file's name, so that a copy of a log gives the same.
    fn made_up_id(&self, billed: &Billed<'_>, place: u64) -> u64 {
        let past = &self.listed.past;
        let parts = [
            fingerprint(&past.session),
            fingerprint(past.log.key.as_deref().unwrap_or_default()),
            fingerprint(billed.model.unwrap_or_default()),
            billed.at.as_microsecond().cast_unsigned(),
            billed.response.tokens.total,
            place,
        ];
        fingerprint(parts.map(u64::to_le_bytes).as_flattened())
    }

    fn bill(&mut self, billed: Billed<'_>, origin: Origin, place: u64) {
        if billed.response.tokens.total == 0 {
            return;
        }
        let model = billed.model.unwrap_or_default();
        if self.model.0 != model {
            self.model = (model.into(), text::name(model).into());
        }
        let record = match billed.id {
            Some(id) => Record::new(fingerprint(id), origin, &billed.response),
            None => Record::new(
                self.made_up_id(&billed, place),
                Origin::Unnamed,
                &billed.response,
            ),
        };
        // A line without a time was written by the time that its file last changed.
        let at = if billed.at.as_second() > 0 {
            billed.at
        } else {
            self.listed.modified
        };
        self.records.push(Placed {
            quarter: Quarter::of(at),
            model: self.model.1.clone(),
            record,
        });
    }
}
