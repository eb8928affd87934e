//! Draws the app into a buffer. A small window loses details, never the state, the limits or the Discord line.

mod canvas;
mod card;
mod chart;
mod details;
mod dialog;
mod discord;
mod footer;
mod header;
mod limits;
mod logo;
mod notices;
mod preview;
mod scene;
mod sessions;
mod table;
mod usage;

use canvas::Canvas;
use jiff::Timestamp;
pub use logo::Logo;
use ratatui::buffer::Buffer;
use ratatui::layout::Constraint::{Fill, Length};
use ratatui::layout::{Layout, Margin};
use ratatui::text::Text;
pub use scene::Pace;
use scene::Scene;

use super::app::App;
use super::fitting::{cells, cut};
use super::panes::Tab;

/// Returns how soon time alone changes what was drawn.
pub fn draw(app: &mut App, logo: &mut Logo, buffer: &mut Buffer, now: Timestamp) -> Pace {
    let window = buffer.area;
    let scene = Scene::new(&app.state, &app.panes, now);
    let mut canvas = Canvas::new(buffer, &mut app.panes);
    let tab = scene.focus.tab();

    let text_width = window.width.saturating_sub(2);
    let mut notes = notices::lines(&scene);
    notes.truncate((window.height / 12).clamp(1, 3).into());
    if tab != Tab::Discord {
        notes.push(card::summary(&scene, window.width));
    }
    let notes = Text::from_iter(notes.into_iter().map(|note| cut(note, text_width)));
    let heights = [Length(1), Fill(1), Length(cells(notes.height())), Length(1)];
    let [top, body, below, bottom] = window.layout(&Layout::vertical(heights));

    header::draw(&mut canvas, &scene, top);
    match tab {
        Tab::Sessions => sessions::draw(&mut canvas, &scene, logo, body),
        Tab::Usage => usage::draw(&mut canvas, &scene, body),
        Tab::Discord => discord::draw(&mut canvas, &scene, body),
    }
    let margin = Margin::new(1, 0);
    canvas.render(notes, below.inner(margin));
    match &mut app.dialog {
        Some(open) => dialog::draw(&mut canvas, &scene, open, window),
        None => footer::draw(&mut canvas, &scene, bottom.inner(margin)),
    }
    scene.pace()
}
