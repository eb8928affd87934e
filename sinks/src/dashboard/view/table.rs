//! The table of sessions. A narrow window loses columns.

use kit::{label, text};
use plugins_api::{Exposure, Liveness, Session};
use ratatui::layout::Rect;
use ratatui::text::Span;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Column, Listing};
use super::scene::Scene;
use crate::dashboard::fitting::{cells, elide};
use crate::dashboard::panes::Pane;
use crate::dashboard::theme::{NOTICE, PLAIN, QUIET, STRONG, mark, span};

/// The borders, the pointer, and a space before the right border.
const MARGINS: u16 = 4;
const WIDTH_FOR_WIDE_GAPS: u16 = 100;
/// The state is cut to make room for the subagents, but to no less than this.
const LEAST_STATE: usize = 20;
const NEARLY_FULL: u8 = 15;

#[derive(Clone, Copy, PartialEq)]
enum Field {
    Mark,
    Agent,
    Project,
    Branch,
    Title,
    State,
    For,
    Model,
    Context,
    Tokens,
    Cost,
}

/// From left to right.
const FIELDS: [Field; 11] = [
    Field::Mark,
    Field::Agent,
    Field::Project,
    Field::Branch,
    Field::Title,
    Field::State,
    Field::For,
    Field::Model,
    Field::Context,
    Field::Tokens,
    Field::Cost,
];

/// The order in which width is handed out: each step lets a field grow to so many cells.
const STEPS: [(Field, u16); 22] = [
    (Field::Mark, 1),
    (Field::State, 15),
    (Field::Project, 10),
    (Field::For, 3),
    (Field::Title, 12),
    (Field::State, 18),
    (Field::Agent, 8),
    (Field::Branch, 9),
    (Field::Title, 20),
    (Field::Context, 4),
    (Field::Project, 16),
    (Field::Branch, 14),
    (Field::State, 24),
    (Field::Title, 30),
    (Field::Cost, 7),
    (Field::Project, 26),
    (Field::Model, 22),
    (Field::Tokens, 6),
    (Field::State, 34),
    (Field::Branch, 30),
    (Field::Title, 70),
    (Field::Project, 60),
];

impl Field {
    fn column(self, width: u16) -> Column {
        match self {
            Self::Mark => Column::text("", width),
            Self::Agent => Column::text("AGENT", width),
            Self::Project => Column::text("PROJECT", width),
            Self::Branch => Column::text("BRANCH", width),
            Self::Title => Column::text("TITLE", width),
            Self::State => Column::text("STATE", width),
            Self::For => Column::figure("FOR", width),
            Self::Model => Column::text("MODEL", width),
            Self::Context => Column::figure("CTX", width),
            Self::Tokens => Column::figure("TOKENS", width),
            Self::Cost => Column::figure("COST", width),
        }
    }

    /// Names are measured over all sessions, so that columns stand still as the rows scroll or are filtered.
    fn wanted_width(self, scene: &Scene<'_>) -> u16 {
        let measure = |session: &Session| match self {
            Self::Agent => session.provider.as_str().width(),
            Self::Project => {
                let project = session.project.as_deref().map_or(1, str::width);
                project + host(session).width() + rule_tag(session, usize::MAX).len()
            }
            Self::Branch => session.branch.as_deref().map_or(0, str::width),
            Self::Title => scene.title_of(session).map_or(0, str::width),
            _ => usize::MAX,
        };
        match scene.state.snapshot.sessions.iter().map(measure).max() {
            None | Some(0) => 0,
            Some(widest) => cells(widest.max(self.column(0).title.len())),
        }
    }
}

struct Slot {
    field: Field,
    width: u16,
}

fn share_width(scene: &Scene<'_>, width: u16, gap: u16) -> Vec<Slot> {
    let wanted = FIELDS.map(|field| field.wanted_width(scene));
    let mut widths = [0; FIELDS.len()];
    let mut spare = (width + gap).saturating_sub(MARGINS);
    for (field, most) in STEPS {
        let has = &mut widths[field as usize];
        let more = most.min(wanted[field as usize]).saturating_sub(*has);
        if *has > 0 {
            let granted = more.min(spare);
            *has += granted;
            spare -= granted;
        } else if more > 0 && more + gap <= spare {
            *has = more;
            spare -= more + gap;
        }
    }
    widths[Field::State as usize] += spare;
    let slots = FIELDS.into_iter().zip(widths);
    let slots = slots.map(|(field, width)| Slot { field, width });
    slots.filter(|slot| slot.width > 0).collect()
}

pub fn title(scene: &Scene<'_>) -> String {
    match scene.state.inbox.filter.as_str() {
        "" => "Sessions".into(),
        filter => format!("Sessions with \"{filter}\""),
    }
}

/// Returns how many sessions are in view.
pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) -> u16 {
    let gap = if area.width < WIDTH_FOR_WIDE_GAPS {
        1
    } else {
        2
    };
    let slots = share_width(scene, area.width, gap);
    let listing = Listing {
        pane: Pane::Sessions,
        title: &title(scene),
        columns: &Vec::from_iter(slots.iter().map(|slot| slot.field.column(slot.width))),
        gap,
        rows: scene.state.inbox.order.len(),
    };
    let drawn = canvas.table(listing, area, |row| {
        let session = scene.state.row(row);
        let cells = slots.iter().map(|slot| Some(cell(scene, session?, slot)));
        cells.flatten().collect()
    });
    cells(drawn.len())
}

fn cell(scene: &Scene<'_>, session: &Session, slot: &Slot) -> Span<'static> {
    let width = slot.width.into();
    let name = |name: Option<&str>| name.map(|name| elide(name, width));
    let context_left = session.context.and_then(|context| context.left_percent);
    let content = match slot.field {
        Field::Mark => return mark(session),
        Field::Agent => name(Some(session.provider.as_str())),
        Field::Project => Some(project(session, width)),
        Field::Branch => name(session.branch.as_deref()),
        Field::Title => scene
            .title_of(session)
            .map(|title| fit_title(scene, title, width)),
        Field::State => Some(state(session, width)),
        Field::For => session.since.map(|since| scene.age(since)),
        Field::Model => name(label::model(session).as_deref()),
        Field::Context => context_left.map(|left| format!("{left}%")),
        Field::Tokens => session.tokens.map(|tokens| label::tokens(tokens.total)),
        Field::Cost => label::session_cost(session).map(|cost| text::fit(&cost, width)),
    };
    let style = match slot.field {
        _ if session.liveness == Liveness::Ended => QUIET,
        Field::State => mark(session).style,
        Field::Project => STRONG,
        Field::Context if context_left.is_some_and(|left| left <= NEARLY_FULL) => NOTICE.bold(),
        Field::Agent | Field::Branch | Field::Model | Field::Tokens => QUIET,
        _ => PLAIN,
    };
    span(content.unwrap_or_default(), style)
}

/// A sentence reads best from its start, so its end is kept only to tell it from another that begins alike.
fn fit_title(scene: &Scene<'_>, title: &str, width: usize) -> String {
    let cut = text::fit(title, width);
    let start = cut.trim_end_matches('…');
    let sessions = scene.state.snapshot.sessions.iter();
    let mut others = sessions.filter_map(|other| scene.title_of(other));
    if others.any(|other| other != title && other.starts_with(start)) {
        elide(title, width)
    } else {
        cut
    }
}

/// What `Session::place` puts after the project.
fn host(session: &Session) -> String {
    let Some(host) = &session.host else {
        return String::new();
    };
    format!(" @{}", host.rsplit('@').next().unwrap_or(host))
}

fn rule_tag(session: &Session, width: usize) -> &'static str {
    let [short, long] = match session.exposure {
        Exposure::Shown => return "",
        Exposure::Alias(_) => [" [a]", " [alias]"],
        Exposure::Private => [" [p]", " [private]"],
        Exposure::Hidden => [" [h]", " [hidden]"],
    };
    if width >= session.place().width().min(16) + long.len() {
        long
    } else {
        short
    }
}

/// The name and the host are cut where needed, and the folder rule never.
fn project(session: &Session, width: usize) -> String {
    let tag = rule_tag(session, width);
    let room = width.saturating_sub(tag.len());
    let name = session.project.as_deref().unwrap_or("?");
    let for_host = room.saturating_sub(name.width()).max(room * 2 / 5);
    let host = elide(&host(session), for_host);
    elide(name, room - host.width()) + &host + tag
}

/// Subagents are named in full or not at all, since a bare number reads as a count of approvals or files.
fn state(session: &Session, width: usize) -> String {
    let doing = session.doing();
    let subagents = format!(" ({})", label::count(session.subagents.into(), "subagent"));
    let room = width.saturating_sub(subagents.width());
    if session.subagents == 0 || room < doing.width().min(LEAST_STATE) {
        return text::fit(&doing, width);
    }
    text::fit(&doing, room) + &subagents
}
