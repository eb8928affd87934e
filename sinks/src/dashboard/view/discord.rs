//! The Discord tab: the exact card, the switches and the folder rules.

use kit::text;
use plugins_api::config::{FolderRule, RuleMode};
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::text::Span;
use ratatui::widgets::Paragraph;
use unicode_width::UnicodeWidthStr;

use super::canvas::{Canvas, Column, FRAME, Listing, caption, frame};
use super::card;
use super::scene::Scene;
use crate::dashboard::fitting::{cells, elide, wrap_words};
use crate::dashboard::panes::{Pane, Target};
use crate::dashboard::switches;
use crate::dashboard::theme::{ACCENT, GOOD, PLAIN, QUIET, span};

/// A narrower window shows one table at a time.
const WIDTH_FOR_BOTH: u16 = 76;
const LEAST_TABLE: u16 = 5;
const ABOUT_RULES: &str = "A rule keeps a folder, and all below it, off the card or under another name. \
    In Sessions, h hides the selected project.";
const BOX_WIDTH: u16 = 4;
const NAME_WIDTH: u16 = 16;

pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) {
    let lines = card::lines(scene, area.inner(FRAME).width);
    let height = cells(lines.len() + 2).min(area.height.saturating_sub(LEAST_TABLE));
    let [above, below] = area.layout(&Layout::vertical([Length(height), Fill(1)]));
    let mut block = frame(card::title(&scene.state.snapshot), above);
    if area.width < card::WIDTH_FOR_BOTH {
        block = block.title_bottom(caption(&card::delivery(scene).to_string()));
    }
    canvas.render(Paragraph::new(lines).block(block), above);

    if area.width >= WIDTH_FOR_BOTH {
        let [left, right] = below.layout(&Layout::horizontal([Fill(1); 2]));
        draw_switches(canvas, scene, left);
        draw_rules(canvas, scene, right);
    } else if scene.focus == Pane::Rules {
        draw_rules(canvas, scene, below);
    } else {
        draw_switches(canvas, scene, below);
    }
}

fn draw_switches(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) {
    let switches = switches::all(&scene.state.snapshot, &scene.state.config);
    // The borders, the pointer and two gaps take five cells.
    let about_width = area.width.saturating_sub(BOX_WIDTH + NAME_WIDTH + 5);
    let widths = [BOX_WIDTH, NAME_WIDTH, about_width];
    let listing = Listing {
        pane: Pane::Switches,
        title: "Switches",
        columns: &widths.map(|width| Column::text("", width)),
        gap: 1,
        rows: switches.len(),
    };
    let drawn = canvas.table(listing, area, |row| {
        let switch = &switches[row];
        let state = if switch.is_on {
            span(" [x]", GOOD)
        } else {
            span(" [ ]", QUIET)
        };
        let about = text::fit(switch.about, about_width.into());
        vec![state, span(&switch.name, PLAIN), span(about, QUIET)]
    });
    for row in drawn {
        let checkbox = Rect {
            width: 1 + BOX_WIDTH,
            ..row.area
        };
        canvas.target(checkbox, Target::Checkbox(row.index));
    }
}

/// The row after the last rule adds one.
fn draw_rules(canvas: &mut Canvas<'_>, scene: &Scene<'_>, area: Rect) {
    let rules = &scene.state.config.privacy.projects;
    let widest = rules.iter().map(|rule| effect(rule).width()).max();
    let effect_width = cells(widest.unwrap_or(0)).min(area.width / 3);
    // The borders, the pointer, the gap and a space take five cells.
    let path_width = area.width.saturating_sub(effect_width + 5);
    let listing = Listing {
        pane: Pane::Rules,
        title: "Folder rules",
        columns: &[path_width, effect_width].map(|width| Column::text("", width)),
        gap: 1,
        rows: rules.len() + 1,
    };
    let drawn = canvas.table(listing, area, |row| {
        let Some(rule) = rules.get(row) else {
            return vec![span(" + Add a rule…", ACCENT)];
        };
        let path = text::visible(&rule.path);
        let path = elide(&path, path_width.saturating_sub(1).into());
        let effect = text::fit(&effect(rule), effect_width.into());
        vec![Span::raw(format!(" {path}")), Span::raw(effect)]
    });
    let heights = [Length(cells(drawn.len() + 1)), Fill(1)];
    let [_, unused] = area.inner(FRAME).layout(&Layout::vertical(heights));
    let about = wrap_words(span(ABOUT_RULES, QUIET), unused.width);
    if about.len() <= unused.height.into() {
        canvas.render(Paragraph::new(about), unused);
    }
}

fn effect(rule: &FolderRule) -> String {
    match rule.mode {
        RuleMode::Hide => "hidden".into(),
        RuleMode::Private => "private".into(),
        RuleMode::Alias => {
            let alias = text::name(rule.alias.as_deref().unwrap_or_default());
            format!("as \"{alias}\"")
        }
    }
}
