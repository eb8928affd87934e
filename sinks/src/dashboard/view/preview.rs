//! The selected session: where it is, and its pending request or last reply.

use kit::{label, text};
use plugins_api::{Approval, Attention, Detail, Session};
use ratatui::layout::Rect;
use ratatui::text::Line;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, FRAME, caption};
use super::details;
use super::scene::Scene;
use crate::dashboard::dialog::TextKind;
use crate::dashboard::fitting::{Break, wrap_words};
use crate::dashboard::inbox::whereabouts;
use crate::dashboard::panes::Pane;
use crate::dashboard::theme::{PLAIN, QUIET, STRONG, line, mark, span};

/// A longer text is cut, since it is wrapped anew for each frame.
const MOST_LINES: usize = 200;
const MOST_CHARACTERS: usize = 12_000;
/// In fewer rows, the text comes before what the table says too.
const ROOMY: u16 = 10;

#[derive(PartialEq)]
pub enum Extent {
    Alone,
    /// There is no pane for the details, so they follow the text.
    WithDetails,
}

pub fn draw(
    canvas: &mut Canvas<'_>,
    scene: &Scene<'_>,
    session: &Session,
    extent: Extent,
    area: Rect,
) {
    let Rect { width, height, .. } = area.inner(FRAME);
    let place = session.place();
    let title = scene.title_of(session).unwrap_or(&place);
    let mut lines = Vec::new();
    if title.width() > width.into() && height >= ROOMY {
        lines.extend(wrap_words(span(title, STRONG), width));
    }
    lines.extend(wrap_words(span(whereabouts(session), QUIET), width));
    if height >= ROOMY {
        lines.extend(state(scene, session, width));
        lines.push(Line::default());
    }
    lines.extend(body(scene, session, width));
    if extent == Extent::WithDetails {
        lines.push(Line::default());
        lines.extend(details::lines(scene, session, width));
    }
    let block = canvas.pane(Pane::Preview, title, area);
    let block = block.title_bottom(caption(keys(scene, session)));
    canvas.text(Pane::Preview, block, &lines, area);
}

fn keys(scene: &Scene<'_>, session: &Session) -> &'static str {
    match (scene.state.approval_of(session), session.attention) {
        (Some(approval), _) if approval.read_only.is_none() => "a answer · ⏎ go there",
        (Some(_), _) => "a read · ⏎ go there",
        (None, Some(Attention::Done | Attention::Failed)) => "d seen · ⏎ go there",
        (None, _) => "⏎ go there",
    }
}

fn state(scene: &Scene<'_>, session: &Session, width: u16) -> Vec<Line<'static>> {
    let mut parts = vec![session.doing()];
    parts.extend(session.since.map(|since| scene.age(since)));
    if session.subagents > 0 {
        parts.push(label::count(session.subagents.into(), "subagent"));
    }
    wrap_words(span(parts.join(" · "), mark(session).style), width)
}

fn body(scene: &Scene<'_>, session: &Session, width: u16) -> Vec<Line<'static>> {
    let remark = |remark: &str| wrap_words(span(remark, QUIET), width);
    if !scene.state.settings.previews {
        return remark("Previews are off.");
    }
    if let Some(approval) = scene.state.approval_of(session) {
        return request(approval, width);
    }
    match scene.state.preview.of(session) {
        None => vec![Line::default()],
        Some(Ok(text)) if !text.trim().is_empty() => reply(text, width),
        Some(Ok(_)) => remark("No reply to show."),
        Some(Err(why)) => remark(&format!("No preview: {}", text::line(why))),
    }
}

/// Hands out the beginnings of lines until enough has been shown.
struct Allowance {
    lines: usize,
    characters: usize,
    has_cut: bool,
}

impl Allowance {
    const WHOLE: Self = Self {
        lines: MOST_LINES,
        characters: MOST_CHARACTERS,
        has_cut: false,
    };

    fn take(&mut self, line: &str) -> Option<String> {
        if self.lines == 0 || self.characters == 0 {
            self.has_cut = true;
            return None;
        }
        let taken: String = line.chars().take(self.characters).collect();
        self.has_cut = taken.len() < line.len();
        self.lines -= 1;
        self.characters -= taken.chars().count();
        Some(taken)
    }

    fn remark(&self) -> Option<Line<'static>> {
        self.has_cut.then(|| line("… and more", QUIET))
    }
}

fn request(approval: &Approval, width: u16) -> Vec<Line<'static>> {
    let mut allowance = Allowance::WHOLE;
    let details = approval.details.iter().map_while(|detail| {
        Some(Detail {
            text: allowance.take(&detail.text)?,
            label: detail.label.clone(),
        })
    });
    let mut lines = TextKind::Quoted(Break::AtWords).lines(&Vec::from_iter(details), width);
    lines.extend(allowance.remark());
    lines
}

fn reply(reply: &str, width: u16) -> Vec<Line<'static>> {
    let mut allowance = Allowance::WHOLE;
    let mut lines: Vec<_> = reply
        .lines()
        .map_while(|line| allowance.take(line))
        .flat_map(|line| wrap_words(span(text::visible(&line), PLAIN), width))
        .collect();
    lines.extend(allowance.remark());
    lines
}
