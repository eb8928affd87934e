//! The logo in the rows that nothing else needs: text art, or the user's picture in block cells.

use std::path::{Path, PathBuf};

use image::{ImageReader, RgbaImage, imageops};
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
    /// The last room asked for, and its rows.
    drawn: Option<((usize, usize), Vec<Row>)>,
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
                drawn: None,
            };
        }
    }

    /// Exactly `height` rows, blank if there is no room for a logo.
    pub fn rows(&mut self, width: usize, height: usize) -> Vec<Row> {
        self.drawn.take_if(|(room, _)| *room != (width, height));
        let draw = || {
            let logo = match &self.picture {
                _ if height < ART.len() + 2 || width < 40 => Vec::new(),
                Some(picture) => blocks(picture, width, (height - 2).min(TALLEST_PICTURE)),
                None => ART.iter().map(|line| row(*line, QUIET)).collect(),
            };
            let mut rows = vec![Row::default(); (height - logo.len()) / 2];
            rows.extend(logo.into_iter().map(|line| {
                [span(
                    " ".repeat(width.saturating_sub(line.width()) / 2),
                    PLAIN,
                )]
                .into_iter()
                .chain(line.spans)
                .collect()
            }));
            rows.resize(height, Row::default());
            ((width, height), rows)
        };
        self.drawn.get_or_insert_with(draw).1.clone()
    }
}

fn decode(path: &Path) -> Option<RgbaImage> {
    let file = std::io::BufReader::new(kit::files::open(path).ok()?);
    Some(
        ImageReader::new(file)
            .with_guessed_format()
            .ok()?
            .decode()
            .ok()?
            .thumbnail(128, 128)
            .into_rgba8(),
    )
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
