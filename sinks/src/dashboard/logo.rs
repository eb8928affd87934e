//! The logo in the rows that nothing else needs: text art, or the user's picture in block cells.

use std::io::BufReader;
use std::path::{Path, PathBuf};

use image::{ImageReader, RgbaImage, imageops};
use kit::files;
use plugins_api::Context;
use plugins_api::config::{Display, LogoMode};
use ratatui::style::{Color, Style};

use super::theme::{PLAIN, QUIET, Row, row, span};

const ART: [&str; 5] = [
    "╭────────╮                 ",
    "│  ❯ _   │  codex          ",
    "╰─╮ ╭────╯  discord        ",
    "  │╱        presence       ",
    "  ╵                        ",
];
const TALLEST_PICTURE: usize = 16;

#[derive(Default)]
pub struct Logo {
    path: Option<PathBuf>,
    picture: Option<RgbaImage>,
    /// Kept because scaling a picture is slow.
    last_drawing: Option<Drawing>,
}

struct Drawing {
    width: usize,
    rows: Vec<Row>,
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

    /// Exactly `height` rows, blank if there is no room for a logo.
    pub fn rows(&mut self, width: usize, height: usize) -> Vec<Row> {
        if let Some(last) = &self.last_drawing
            && last.width == width
            && last.rows.len() == height
        {
            return last.rows.clone();
        }
        let rows = self.draw_centred(width, height);
        self.last_drawing = Some(Drawing {
            width,
            rows: rows.clone(),
        });
        rows
    }

    fn draw_centred(&self, width: usize, height: usize) -> Vec<Row> {
        let logo = match &self.picture {
            _ if height < ART.len() + 2 || width < 40 => Vec::new(),
            Some(picture) => blocks(picture, width, (height - 2).min(TALLEST_PICTURE)),
            None => ART.iter().map(|line| row(*line, QUIET)).collect(),
        };
        let mut rows = vec![Row::default(); (height - logo.len()) / 2];
        for mut line in logo {
            let indent = width.saturating_sub(line.width()) / 2;
            line.spans.insert(0, span(" ".repeat(indent), PLAIN));
            rows.push(line);
        }
        rows.resize(height, Row::default());
        rows
    }
}

fn decode(path: &Path) -> Option<RgbaImage> {
    let file = BufReader::new(files::open(path).ok()?);
    let reader = ImageReader::new(file).with_guessed_format().ok()?;
    let picture = reader.decode().ok()?;
    Some(picture.thumbnail(128, 128).into_rgba8())
}

/// Each cell is two pixels: the upper half block's colour, and its background.
fn blocks(picture: &RgbaImage, width: usize, height: usize) -> Vec<Row> {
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
        .map(|y| (0..picture.width()).map(|x| cell(x, y)).collect())
        .collect()
}
