//! `usage` for people.

use accounting::{Amount, Key, Query, Report, Row};
use anstyle::{AnsiColor, Style};
use kit::{label, text};
use unicode_width::UnicodeWidthStr;

use crate::commands::paint;

const GAP: &str = "  ";
const USUAL_BAR: usize = 24;
const SHORTEST_BAR: usize = 6;
const SHORTEST_NAME: usize = 10;

struct Column {
    /// The title, the rows, and the total.
    cells: Vec<String>,
    width: usize,
    is_figure: bool,
}

impl Column {
    fn of_names(cells: Vec<String>) -> Self {
        Self {
            width: cells.iter().map(|cell| cell.width()).max().unwrap_or(0),
            cells,
            is_figure: false,
        }
    }

    fn of_figures(title: &str, amounts: &[Amount], figure: fn(&Amount) -> String) -> Self {
        let cells = [title.to_owned()]
            .into_iter()
            .chain(amounts.iter().map(figure));
        Self {
            is_figure: true,
            ..Self::of_names(cells.collect())
        }
    }

    fn cell(&self, line: usize) -> String {
        let cell = &self.cells[line];
        if self.is_figure {
            " ".repeat(self.width - cell.width()) + cell
        } else {
            text::pad(cell, self.width)
        }
    }
}

/// `width` is the terminal's, if there is one.
pub fn render(query: &Query, report: &Report, width: Option<usize>) -> String {
    let days = format!("{} to {}", query.period.first, query.period.last);
    let rows = report.rows(query);
    if rows.is_empty() {
        return format!("No usage from {days}.");
    }
    let amounts: Vec<Amount> = rows
        .iter()
        .map(|row| row.amount)
        .chain([report.total()])
        .collect();
    let mut columns = name_columns(&query.keys, &rows);
    columns.extend(figure_columns(&amounts));
    let bar_width = width.map_or(USUAL_BAR, |width| fit(&mut columns, width));
    let bars = bars(&amounts[..rows.len()], bar_width);
    let line = |index: usize| {
        columns
            .iter()
            .map(|column| column.cell(index))
            .collect::<Vec<_>>()
            .join(GAP)
    };
    let mut lines = vec![paint(Style::new().dimmed(), line(0))];
    for (index, bar) in bars.iter().enumerate() {
        let bar = if bar.is_empty() {
            String::new()
        } else {
            format!("{GAP}{}", paint(AnsiColor::Cyan.on_default(), bar))
        };
        lines.push(line(index + 1) + &bar);
    }
    lines.push(paint(Style::new().bold(), line(amounts.len())));
    lines.push(paint(
        Style::new().dimmed(),
        text::fit(
            &format!("{days}, at API list prices"),
            width.unwrap_or(usize::MAX),
        ),
    ));
    lines.join("\n")
}

fn name_columns(keys: &[Key], rows: &[Row<'_>]) -> Vec<Column> {
    let column = |(index, key): (usize, &Key)| {
        let title = if *key == Key::Agent {
            "agent"
        } else {
            key.field()
        };
        let mut cells = vec![title.to_uppercase()];
        for row in rows {
            cells.push(row.labels[index].as_deref().unwrap_or("unknown").into());
        }
        cells.push(if index == 0 { "Total" } else { "" }.into());
        Column::of_names(cells)
    };
    keys.iter().enumerate().map(column).collect()
}

/// In the order in which a narrow terminal loses them.
fn figure_columns(amounts: &[Amount]) -> [Column; 5] {
    [
        Column::of_figures("INPUT", amounts, |amount| {
            label::tokens(amount.tokens.input)
        }),
        Column::of_figures("OUTPUT", amounts, |amount| {
            label::tokens(amount.tokens.output)
        }),
        Column::of_figures("CACHED", amounts, |amount| {
            format!(
                "{:.0}%",
                100.0 * amount.tokens.cached_input as f64 / amount.tokens.input.max(1) as f64
            )
        }),
        Column::of_figures("TOKENS", amounts, |amount| {
            label::tokens(amount.tokens.total)
        }),
        Column::of_figures("COST", amounts, |amount| {
            amount.cost_usd.map_or("no price".into(), |usd| {
                label::cost(usd, amount.cost_partial)
            })
        }),
    ]
}

/// Drops details and shortens names until the columns fit, and gives the room that is left for the bars.
fn fit(columns: &mut Vec<Column>, width: usize) -> usize {
    let used = |columns: &[Column]| {
        columns
            .iter()
            .map(|column| column.width + GAP.len())
            .sum::<usize>()
    };
    while used(columns) + SHORTEST_BAR > width {
        let figures = columns.iter().filter(|column| column.is_figure).count();
        let widest = columns
            .iter_mut()
            .filter(|column| !column.is_figure)
            .max_by_key(|column| column.width);
        match widest.filter(|column| column.width > SHORTEST_NAME) {
            Some(column) if figures <= 3 => column.width -= 1,
            _ if figures > 1 => drop(columns.remove(columns.len() - figures)),
            _ => break,
        }
    }
    width.saturating_sub(used(columns)).min(USUAL_BAR)
}

/// By cost or, if nothing has a price, by tokens.
fn bars(amounts: &[Amount], width: usize) -> Vec<String> {
    const EIGHTHS: [&str; 8] = ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"];
    let has_prices = amounts
        .iter()
        .any(|amount| amount.cost_usd.is_some_and(|usd| usd > 0.0));
    let size = |amount: &Amount| {
        if has_prices {
            amount.cost_usd.unwrap_or(0.0)
        } else {
            amount.tokens.total as f64
        }
    };
    let largest = amounts.iter().map(size).fold(0.0, f64::max);
    let bar = |amount: &Amount| {
        let eighths = (size(amount) / largest * (width * 8) as f64).ceil() as usize;
        "█".repeat(eighths / 8) + EIGHTHS[eighths % 8]
    };
    amounts.iter().map(bar).collect()
}
