//! One line for a status bar.

use anyhow::Result;
use jiff::Timestamp;
use kit::{label, text};
use plugins_api::{Account, AgentPlugin, Counts, Liveness, Session, Snapshot};
use serde_json::json;

use super::naming::describe;
use crate::fields::{CARD_FIELDS, Fields};
use crate::template::Template;

const OWN_FIELDS: [&str; 11] = [
    "host",
    "title",
    "attention",
    "approvals",
    "questions",
    "failed",
    "done",
    "all_limits",
    "discord",
    "details",
    "state",
];
/// After an agent's id, as in `{claude_limits}`.
const AGENT_LIMITS: &str = "_limits";

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Escape {
    Tmux,
    Pango,
}

pub fn template(source: &str) -> Result<Template> {
    let agents = AgentPlugin::all().into_iter();
    let of_agents: Vec<_> = agents
        .map(|agent| format!("{}{AGENT_LIMITS}", agent.id))
        .collect();
    let mut known = [&CARD_FIELDS[..], &OWN_FIELDS].concat();
    known.extend(of_agents.iter().map(String::as_str));
    Template::parse(source, &known)
}

pub struct Bar<'a> {
    snapshot: &'a Snapshot,
    /// Those that the card has too.
    fields: Fields,
}

impl<'a> Bar<'a> {
    pub fn new(snapshot: &'a Snapshot, today: Option<String>) -> Self {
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
        Self { snapshot, fields }
    }

    pub fn line(&self, template: &Template, escape: Option<Escape>) -> String {
        template.render(|field| {
            let value = self.value(field).unwrap_or_default();
            match escape {
                None => value,
                Some(Escape::Tmux) => value.replace('#', "##"),
                Some(Escape::Pango) => text::escape_markup(&value),
            }
        })
    }

    fn value(&self, field: &str) -> Option<String> {
        let (session, card) = (self.fields.session.as_ref(), self.snapshot.card.as_ref());
        let counts = self.fields.counts;
        let count = |number: usize| (number > 0).then(|| number.to_string());
        match field {
            "host" => session?.host.clone(),
            "title" => session?.title.clone(),
            "attention" => label::needing_you(counts),
            "approvals" => count(counts.approvals),
            "questions" => count(counts.questions),
            "failed" => count(counts.failed),
            "done" => count(counts.done),
            "discord" => Some(label::discord(self.snapshot, Timestamp::now())),
            "details" => card?.details.clone(),
            "state" => card?.state.clone(),
            _ => Some(match field.strip_suffix(AGENT_LIMITS) {
                Some(agent) => self.labelled_limits(agent).join(" • "),
                None => self.fields.get(field),
            }),
        }
    }

    /// One for each account of an agent, or of `all`.
    fn labelled_limits(&self, agent: &str) -> Vec<String> {
        let with_windows =
            |account: &&Account| account.limits.iter().any(|own| !own.windows.is_empty());
        let accounts: Vec<_> = self.snapshot.accounts.iter().filter(with_windows).collect();
        let labelled = |account: &&Account| {
            let limits = account.limits.as_ref()?;
            let windows = limits
                .windows
                .iter()
                .map(|window| format!(" {} {}%", limits.window_name(window), window.left_percent));
            Some(label::account(account, accounts.iter().copied()) + &windows.collect::<String>())
        };
        let is_meant = |account: &&&Account| agent == "all" || account.provider.as_str() == agent;
        accounts
            .iter()
            .filter(is_meant)
            .filter_map(labelled)
            .collect()
    }

    pub fn waybar(&self, template: &Template) -> String {
        let counts = self.fields.counts;
        let classes = [
            (counts.needs_you, "needs-you"),
            (counts.working, "working"),
            (counts.waiting, "waiting"),
        ];
        let class = classes.iter().find(|(count, _)| *count > 0);
        let class = class.map_or("idle", |(_, class)| class);
        let mut module = json!({
            "text": self.line(template, Some(Escape::Pango)),
            "tooltip": text::escape_markup(&self.tooltip()),
            "class": class,
            "alt": class,
        });
        let limits = self
            .snapshot
            .accounts
            .iter()
            .flat_map(|account| &account.limits);
        let windows = limits.flat_map(|limits| &limits.windows);
        if let Some(left) = windows.map(|window| window.left_percent).min() {
            module["percentage"] = left.into();
        }
        module.to_string()
    }

    fn tooltip(&self) -> String {
        let mut sessions: Vec<&Session> = self.snapshot.sessions.iter().collect();
        sessions.sort_by_key(|session| session.inbox_order());
        let row = |session: &Session| format!("{} · {}", session.doing(), describe(session));
        let mut lines = vec![label::counts(self.fields.counts)];
        lines.extend(sessions.into_iter().map(row));
        lines.extend(self.labelled_limits("all"));
        lines.join("\n")
    }
}

/// A bar has room for one session: the one that has needed the user longest, else one that works, else the card's.
fn featured(snapshot: &Snapshot) -> Option<&Session> {
    let sessions = snapshot.sessions.iter();
    let open = sessions.filter(|session| session.liveness != Liveness::Ended);
    open.min_by_key(|session| {
        (
            !session.needs_you,
            session.since.filter(|_| session.needs_you),
            !session.activity.kind.is_working(),
            Some(&session.id) != snapshot.leader.as_ref(),
        )
    })
}
