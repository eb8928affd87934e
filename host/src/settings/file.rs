//! Reads the config file so that a save which went wrong never shows more.

use anyhow::{Context as _, Result, bail};
use kit::jsonc;
use kit::system::digest;
use plugins_api::config::{Handover, Idle, Unsaved};
use plugins_api::{Context, Stamp};
use serde_json::Value;

use super::{Origin, Settings};

const EMPTY: &str = "it is empty or missing; write {} to go back to the defaults";

pub enum Content {
    Missing,
    /// Nothing, or only comments: what a failed save leaves.
    Empty,
    Object(Value),
}

impl Content {
    pub fn read(context: &Context) -> Result<Self> {
        let Some(text) = jsonc::read(&context.config_path())? else {
            return Ok(Self::Missing);
        };
        Ok(jsonc::parse(&text)?.map_or(Self::Empty, Self::Object))
    }
}

impl Origin {
    /// Tells one content of the file from another.
    pub fn content_digest(&self) -> String {
        digest(
            self.content
                .as_deref()
                .map(Value::to_string)
                .unwrap_or_default()
                .as_bytes(),
        )
    }

    /// Unsaved changes hold until the file next changes. Mending a broken file is no such change.
    fn review_unsaved(&mut self) {
        if self.unsaved.edits.is_empty() || self.unreadable.is_some() {
            return;
        }
        let present = self.content_digest();
        if *self.unsaved.over.get_or_insert_with(|| present.clone()) != present {
            self.unsaved = Unsaved::default();
        }
    }
}

impl Settings {
    /// At a start, a broken file is an error, and an empty one turns privacy mode on. Any error names the file.
    pub fn load(context: &Context, idle: Option<Idle>) -> Result<Self> {
        Self::read(
            context,
            Origin {
                idle,
                ..Origin::default()
            },
        )
    }

    /// The file as it is now. One that had content and is now empty or missing is an error too.
    pub fn reload(&self, context: &Context) -> Result<Self> {
        Self::read(context, self.origin.clone())
    }

    fn read(context: &Context, mut origin: Origin) -> Result<Self> {
        let path = context.config_path();
        let attempt = || {
            origin.stamp = Stamp::of_file(&path);
            origin.unreadable = None;
            let had_settings = origin
                .content
                .as_deref()
                .and_then(Value::as_object)
                .is_some_and(|keys| !keys.is_empty());
            match Content::read(context)? {
                Content::Object(content) => origin.content = Some(content.into()),
                _ if had_settings => bail!(EMPTY),
                Content::Missing => origin.content = None,
                Content::Empty => origin.unreadable = Some(format!("{}: {EMPTY}", path.display())),
            }
            origin.review_unsaved();
            Self::new(context, origin)
        };
        attempt().with_context(|| path.display().to_string())
    }

    /// These settings in privacy mode, for as long as the file at `stamp` cannot be read.
    pub fn failed_closed(
        &self,
        context: &Context,
        error: &anyhow::Error,
        stamp: Option<Stamp>,
    ) -> Result<Self> {
        Self::new(
            context,
            Origin {
                stamp,
                unreadable: Some(format!("{error:#}")),
                ..self.origin.clone()
            },
        )
    }

    pub fn handover(&self) -> Handover {
        Handover {
            unsaved: self.origin.unsaved.clone(),
            last_good: self.origin.content.clone(),
        }
    }

    /// Takes on what the instance before us held in memory alone.
    pub fn inherit(&self, context: &Context, handover: Handover) -> Result<Self> {
        let mut settings = self.clone();
        if settings.origin.content.is_none() && handover.last_good.is_some() {
            settings.origin.content = handover.last_good;
            let stamp = settings.origin.stamp;
            settings = settings
                .reload(context)
                .or_else(|error| settings.failed_closed(context, &error, stamp))?;
        }
        settings.with_unsaved(context, handover.unsaved)
    }

    pub fn with_unsaved(&self, context: &Context, unsaved: Unsaved) -> Result<Self> {
        let mut origin = Origin {
            unsaved,
            ..self.origin.clone()
        };
        origin.review_unsaved();
        Self::new(context, origin)
    }
}
