//! Draws a dialog over the middle of the window.

use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Rect};
use ratatui::style::{Color, Modifier};
use ratatui::text::{Line, Text};
use ratatui::widgets::{Block, Borders, Clear, List, ListState, StatefulWidget};

use super::canvas::{Canvas, FRAME, POINTER, caption, frame};
use super::scene::Scene;
use crate::dashboard::dialog::{Dialog, Menu, Page};
use crate::dashboard::fitting::{cells, ending, wrap_words};
use crate::dashboard::panes::Target;
use crate::dashboard::theme::{ACCENT, ALERT, PLAIN, QUIET, SELECTED, span};

const MENU_WIDTH: u16 = 48;
const PAGE_WIDTH: u16 = 80;
const REQUEST_WIDTH: u16 = 110;

pub fn draw(canvas: &mut Canvas<'_>, scene: &Scene<'_>, dialog: &mut Dialog, window: Rect) {
    let faded = QUIET.fg(Color::Reset).bg(Color::Reset);
    let faded = faded.remove_modifier(Modifier::BOLD | Modifier::REVERSED);
    canvas.buffer.set_style(window, faded);
    let (page, width) = match dialog {
        Dialog::Menu(menu) => return draw_menu(canvas, menu, window),
        Dialog::Answer(answer) => (answer.page(&scene.state.snapshot), REQUEST_WIDTH),
        Dialog::Prompt(prompt) => (prompt.page(), PAGE_WIDTH),
        Dialog::Help(body) => {
            let page = Page {
                title: "Keys and health",
                body,
                hints: vec![span("Esc closes", QUIET)],
                input: None,
                must_be_read: false,
            };
            (page, PAGE_WIDTH)
        }
    };
    draw_page(canvas, page, width, window);
}

/// Clears the middle of the window, and returns it.
fn clear_middle(canvas: &mut Canvas<'_>, width: u16, height: u16, window: Rect) -> Rect {
    let area = window.centered(Length(width), Length(height));
    canvas.render(Clear, area);
    area
}

fn draw_page(canvas: &mut Canvas<'_>, page: Page<'_>, width: u16, window: Rect) {
    let text_width = width.min(window.width).saturating_sub(2 * FRAME.horizontal);
    page.body.wrap_to(text_width);
    let hints = page.hints.into_iter();
    let mut below = Vec::from_iter(hints.flat_map(|hint| wrap_words(hint, text_width)));
    below.extend(page.input.map(|typed| input_line("> ", typed, text_width)));
    // The text keeps at least half of the window. The last lines below it matter most.
    below.drain(..below.len().saturating_sub((window.height / 2).into()));
    let below_height = cells(below.len() + 1);

    let total = page.body.lines.len();
    let height = cells(total).saturating_add(below_height + 2 * FRAME.vertical);
    let area = clear_middle(canvas, width, height, window);
    let rows = Layout::vertical([Fill(1), Length(below_height)]);
    let [text, bottom] = area.inner(FRAME).layout(&rows);
    let in_view = page.body.show(text.height);
    canvas.render(frame(page.title, area).border_style(ACCENT), area);
    canvas.render(Text::from(page.body.lines[in_view.clone()].to_vec()), text);
    canvas.scrollbar(&in_view, total, text.outer(FRAME).intersection(area));

    let mut rule = Block::new().borders(Borders::TOP).border_style(QUIET);
    if page.must_be_read && !page.body.is_read() {
        rule = rule.title(span(
            "Read to the end (PgDn) before a yes ",
            ALERT.not_dim(),
        ));
    }
    if in_view.end < total {
        let more = caption(&format!("↓ {}", total - in_view.end));
        rule = rule.title(more.style(ACCENT.not_dim()));
    }
    canvas.render(Text::from(below), rule.inner(bottom));
    canvas.render(rule, bottom);
}

fn draw_menu(canvas: &mut Canvas<'_>, menu: &mut Menu, window: Rect) {
    let total = menu.choices.len();
    let area = clear_middle(canvas, MENU_WIDTH, cells(total + 2), window);
    let inside = area.inner(FRAME);
    let in_view = menu.cursor.view_table(total, inside.height);
    let block = frame(&menu.title, area)
        .border_style(ACCENT)
        .title_bottom(caption("⏎ choose · esc cancel"));
    let choices = menu.choices[in_view.clone()].iter();
    let list = List::new(choices.map(|choice| format!(" {}", choice.label)))
        .block(block)
        .highlight_symbol(POINTER)
        .highlight_style(SELECTED);
    let mut state = ListState::default().with_selected(Some(menu.cursor.row - in_view.start));
    list.render(area, canvas.buffer, &mut state);
    canvas.scrollbar(&in_view, total, area);
    for (index, row) in in_view.zip(inside.rows()) {
        canvas.target(row, Target::Choice(index));
    }
}

/// As much of the end of what was typed as fits, and a cursor.
pub fn input_line(prompt: &str, typed: &str, width: u16) -> Line<'static> {
    let room = usize::from(width).saturating_sub(prompt.len() + 1);
    span(prompt, ACCENT) + span(ending(typed, room), PLAIN) + span(" ", PLAIN.reversed())
}
