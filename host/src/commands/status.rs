//! `status`, for people, programs and status bars.

use std::io::IsTerminal;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result};
use jiff::Timestamp;
use kit::system::print;
use kit::{label, text};
use plugins_api::{Approval, Context, Counts, Liveness, Session, Snapshot};
use serde_json::{Value, json};

use super::observer::{Hosts, Observer};
use super::{CLEAR_SCREEN, print_styled, status_text};
use crate::fields::{CARD_FIELDS, Fields, TODAY};
use crate::supervise::Reading;
use crate::template::Template;
use crate::usage::today::{self, Audience};

const OWN_FIELDS: [&str; 4] = ["host", "discord", "details", "state"];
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

#[derive(Clone, Copy, clap::ValueEnum)]
enum Escape {
    Tmux,
    Pango,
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
        let known = [&CARD_FIELDS[..], &OWN_FIELDS].concat();
        Ok(Some(Template::parse(source, &known).context("--format")?))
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
    loop {
        let snapshot = &observer.snapshot;
        let today = today.as_mut().map(Today::label).transpose()?;
        let output = match &template {
            Some(template) if options.waybar => waybar(snapshot, template, today),
            Some(template) => line(snapshot, template, today, options.escape),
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
        observer.next().await?;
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

/// A bar has room for one session: one that needs the user, else the card's, else the first that is open.
fn featured(snapshot: &Snapshot) -> Option<&Session> {
    let open = snapshot
        .sessions
        .iter()
        .filter(|session| session.liveness != Liveness::Ended);
    open.min_by_key(|session| {
        (
            !session.needs_you,
            !session.activity.kind.is_working(),
            Some(&session.id) != snapshot.leader.as_ref(),
        )
    })
}

fn line(
    snapshot: &Snapshot,
    template: &Template,
    today: Option<String>,
    escape: Option<Escape>,
) -> String {
    let session = featured(snapshot);
    let account = session.and_then(|session| snapshot.account_of(session));
    let (plan, limits) = match session {
        Some(_) => account.map_or((&None, &None), |account| (&account.plan, &account.limits)),
        None => (&snapshot.plan, &snapshot.limits),
    };
    let fields = Fields {
        session: session.cloned(),
        activity: session.map(Session::doing),
        plan: plan.as_ref().map(|plan| plan.label.clone()),
        limits: limits.clone(),
        counts: Counts::of(&snapshot.sessions),
        today,
    };
    template.render(|field| {
        let value = match field {
            "host" => session.and_then(|session| session.host.clone()),
            "discord" => Some(label::discord(snapshot, Timestamp::now())),
            "details" => snapshot.card.as_ref().and_then(|card| card.details.clone()),
            "state" => snapshot.card.as_ref().and_then(|card| card.state.clone()),
            _ => Some(fields.get(field)),
        };
        let value = value.unwrap_or_default();
        match escape {
            None => value,
            Some(Escape::Tmux) => value.replace('#', "##"),
            Some(Escape::Pango) => text::escape_markup(&value),
        }
    })
}

fn waybar(snapshot: &Snapshot, template: &Template, today: Option<String>) -> String {
    let counts = Counts::of(&snapshot.sessions);
    let classes = [
        (counts.needs_you, "needs-you"),
        (counts.working, "working"),
        (counts.waiting, "waiting"),
    ];
    let class = classes
        .iter()
        .find(|(count, _)| *count > 0)
        .map_or("idle", |(_, class)| class);
    let rows = snapshot.sessions.iter().map(|session| {
        format!(
            "{} {}: {}",
            session.provider.as_str(),
            session.place(),
            session.doing()
        )
    });
    let tooltip = text::escape_markup(
        &[label::counts(counts)]
            .into_iter()
            .chain(rows)
            .collect::<Vec<_>>()
            .join("\n"),
    );
    let mut module = json!({"text": line(snapshot, template, today, Some(Escape::Pango)), "tooltip": tooltip, "class": class, "alt": class});
    if let Some(left) = snapshot
        .limits
        .iter()
        .flat_map(|limits| &limits.windows)
        .map(|window| window.left_percent)
        .min()
    {
        module["percentage"] = left.into();
    }
    module.to_string()
}
