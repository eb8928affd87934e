//! `status`, for people, programs and status bars.

use std::io::IsTerminal;
use std::pin::pin;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use kit::system::{print, reader_gone};
use plugins_api::{Approval, Context, Snapshot};
use serde_json::{Value, json};

use super::bar::{self, Bar, Escape};
use super::observer::{Hosts, Observer};
use super::{CLEAR_SCREEN, print_styled, status_text};
use crate::fields::TODAY;
use crate::supervise::Reading;
use crate::template::Template;
use crate::usage::today::{self, Audience};

const WAYBAR_TEXT: &str = "{activity} - {project} • {first_limit}";

#[derive(clap::Args)]
pub struct Options {
    /// Print JSON
    #[arg(long, conflicts_with_all = ["format", "waybar"])]
    json: bool,
    /// Print one line from a template, such as '{activity} - {project} • {limits}'
    #[arg(long, value_name = "TEMPLATE")]
    format: Option<String>,
    /// Print the JSON of a Waybar custom module; --format sets its text
    #[arg(long)]
    waybar: bool,
    /// Escape the values in --format for a status bar's own markup
    #[arg(long, value_name = "FOR", requires = "format")]
    escape: Option<Escape>,
    /// Keep running, and print again whenever the output changes
    #[arg(long)]
    watch: bool,
}

impl Options {
    fn template(&self) -> Result<Option<Template>> {
        let Some(source) = self
            .format
            .as_deref()
            .or(self.waybar.then_some(WAYBAR_TEXT))
        else {
            return Ok(None);
        };
        Ok(Some(bar::template(source).context("--format")?))
    }
}

pub async fn run(context: Context, options: Options) -> Result<()> {
    let template = options.template()?;
    let mut today = match &template {
        Some(template) if template.names(TODAY) => Some(Today::new(&context)?),
        _ => None,
    };
    let reading = if options.watch {
        Reading::Follow
    } else {
        Reading::Once
    };
    let mut observer = Observer::open(context, Hosts::Local, reading).await?;
    let mut last = None;
    let mut reader_gone = pin!(reader_gone());
    loop {
        let snapshot = &observer.snapshot;
        let today = today.as_mut().map(Today::label).transpose()?;
        let output = match &template {
            Some(template) if options.waybar => Bar::new(snapshot, today).waybar(template),
            Some(template) => Bar::new(snapshot, today).line(template, options.escape),
            None if options.json && options.watch => as_json(snapshot).to_string(),
            None if options.json => format!("{:#}", as_json(snapshot)),
            None => status_text::report(snapshot, Timestamp::now()),
        };
        if last.as_ref() != Some(&output) {
            if template.is_some() || options.json {
                print(&output)?;
            } else {
                if options.watch {
                    print(if std::io::stdout().is_terminal() {
                        CLEAR_SCREEN
                    } else {
                        ""
                    })?;
                }
                print_styled(&output)?;
            }
        }
        if !options.watch {
            return Ok(());
        }
        last = Some(output);
        tokio::select! {
            next = observer.next() => next?,
            () = &mut reader_gone => return Ok(()),
        }
    }
}

/// A request's text is shown by `approvals` alone.
fn as_json(snapshot: &Snapshot) -> Value {
    let brief =
        |own: &Approval| json!({"id": own.id, "session_id": own.session_id, "kind": own.kind});
    let mut value = json!(snapshot);
    value["approvals"] = snapshot.approvals.iter().map(brief).collect();
    value
}

/// Today's total, which `--watch` counts anew only now and then.
struct Today {
    context: Context,
    counted: Option<(Instant, String)>,
}

impl Today {
    const SPACING: Duration = Duration::from_secs(10);

    fn new(context: &Context) -> Result<Self> {
        Ok(Self {
            context: super::usage::configured(context.clone())?,
            counted: None,
        })
    }

    fn label(&mut self) -> Result<String> {
        match &self.counted {
            Some((at, label)) if at.elapsed() < Self::SPACING => Ok(label.clone()),
            _ => Ok(self
                .counted
                .insert((Instant::now(), today::label(&self.context, Audience::User)?))
                .1
                .clone()),
        }
    }
}
