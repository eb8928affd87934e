//! The logo in the rows that nothing else needs: text art, or the user's picture in block cells.

use std::io::BufReader;
use std::path::{Path, PathBuf};

use image::{ImageReader, RgbaImage, imageops};
use kit::files;
use plugins_api::Context;
use plugins_api::config::{Display, LogoMode};
use ratatui::layout::{Constraint, Rect, Size};
use ratatui::style::{Color, Style};
use ratatui::text::{Line, Text};

use super::canvas::Canvas;
use crate::dashboard::fitting::cells;
use crate::dashboard::theme::{PLAIN, QUIET, span};

const ART: [&str; 5] = [
    "╭────────╮                 ",
    "│  ❯ _   │  codex          ",
    "╰─╮ ╭────╯  discord        ",
    "  │╱        presence       ",
    "  ╵                        ",
];
const TALLEST_PICTURE: u16 = 16;

#[derive(Default)]
pub struct Logo {
    path: Option<PathBuf>,
    picture: Option<RgbaImage>,
    /// Kept because scaling a picture is slow.
    last_drawing: Option<Drawing>,
}

struct Drawing {
    room: Size,
    text: Text<'static>,
}

impl Logo {
    pub fn load(&mut self, context: &Context, display: &Display) {
        let path = display
            .terminal_logo_path
            .as_deref()
            .filter(|_| display.terminal_logo_mode == LogoMode::Image);
        let path = path.map(|path| context.expand(path));
        if path != self.path {
            *self = Self {
                picture: path.as_deref().and_then(decode),
                path,
                last_drawing: None,
            };
        }
    }

    /// Draws nothing if there is no room.
    pub(super) fn draw(&mut self, canvas: &mut Canvas<'_>, area: Rect) {
        if area.height < cells(ART.len()) + 2 || area.width < 40 {
            return;
        }
        let room = area.as_size();
        self.last_drawing.take_if(|last| last.room != room);
        let Drawing { text, .. } = self.last_drawing.get_or_insert_with(|| {
            let text = match &self.picture {
                Some(picture) => {
                    blocks(picture, room.width, (room.height - 2).min(TALLEST_PICTURE))
                }
                None => Text::from_iter(ART).style(QUIET),
            };
            Drawing { room, text }
        });
        let [width, height] = [text.width(), text.height()].map(cells);
        let middle = area.centered(Constraint::Length(width), Constraint::Length(height));
        canvas.render(&*text, middle);
    }
}

fn decode(path: &Path) -> Option<RgbaImage> {
    let file = BufReader::new(files::open(path).ok()?);
    let reader = ImageReader::new(file).with_guessed_format().ok()?;
    let picture = reader.decode().ok()?;
    Some(picture.thumbnail(128, 128).into_rgba8())
}

/// Each cell is two pixels: the upper half block's colour, and its background.
fn blocks(picture: &RgbaImage, width: u16, height: u16) -> Text<'static> {
    let scale =
        (width as f32 / picture.width() as f32).min(2.0 * height as f32 / picture.height() as f32);
    let scaled = |length: u32| ((length as f32 * scale) as u32).max(1);
    let picture = imageops::thumbnail(picture, scaled(picture.width()), scaled(picture.height()));
    let colour = |x, y| {
        picture
            .get_pixel_checked(x, y)
            .filter(|pixel| pixel[3] >= 128)
            .map(|pixel| Color::Rgb(pixel[0], pixel[1], pixel[2]))
    };
    let cell = |x, y| match (colour(x, y), colour(x, y + 1)) {
        (Some(upper), lower) => span(
            "▀",
            Style::new().fg(upper).bg(lower.unwrap_or(Color::Reset)),
        ),
        (None, Some(lower)) => span("▄", Style::new().fg(lower)),
        (None, None) => span(" ", PLAIN),
    };
    (0..picture.height())
        .step_by(2)
        .map(|y| {
            (0..picture.width())
                .map(|x| cell(x, y))
                .collect::<Line<'_>>()
        })
        .collect()
}
