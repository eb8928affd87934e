//! Shares the window's rows among the panels. A small window loses details, never the state, the limits or the
//! Discord line.

/// The rules below the header, the table and the limits, and above the footer.
const RULES: usize = 4;
/// The details always get as many rows, so that the table does not change height as the selection moves.
const COMPACT_DETAILS: usize = 4;
const TALLEST_DETAILS: usize = 11;

/// How many rows each panel could fill.
pub struct WantedRows {
    pub header: usize,
    /// The sessions, or the advice that stands in for them.
    pub sessions: usize,
    pub has_column_titles: bool,
    pub gauges: usize,
    pub limit_notes: usize,
    pub card: usize,
    /// With a row for each step. It is 0 when no session is selected.
    pub details: usize,
    pub notices: usize,
}

/// How many rows each panel gets. The header, the gauges and the footer always get theirs.
#[derive(Default)]
pub struct Layout {
    pub has_rules: bool,
    pub has_column_titles: bool,
    pub sessions: usize,
    pub limit_notes: usize,
    pub card: usize,
    pub details: usize,
    /// Otherwise the steps share the last row of the details.
    pub has_row_for_each_step: bool,
    pub notices: usize,
}

struct SpareRows(usize);

impl SpareRows {
    /// Grows `rows` towards `wanted`, as far as there are spare rows.
    fn grow(&mut self, rows: &mut usize, wanted: usize) {
        *rows += self.take(wanted.saturating_sub(*rows), 0);
    }

    /// Takes up to `wanted` rows, or none if that would be fewer than `least`.
    fn take(&mut self, wanted: usize, least: usize) -> usize {
        let taken = wanted.min(self.0);
        if taken < least {
            return 0;
        }
        self.0 -= taken;
        taken
    }
}

impl Layout {
    /// The spare rows are handed out in order of importance.
    pub fn new(wanted: &WantedRows, height: usize) -> Self {
        let mut layout = Self {
            sessions: 1,
            ..Self::default()
        };
        let footer = 1;
        let fixed = wanted.header + layout.sessions + wanted.gauges + footer;
        let mut spare = SpareRows(height.saturating_sub(fixed));

        spare.grow(&mut layout.notices, wanted.notices.min(1));
        spare.grow(&mut layout.sessions, wanted.sessions.min(3));
        spare.grow(&mut layout.card, wanted.card.min(2));
        spare.grow(&mut layout.limit_notes, wanted.limit_notes);
        layout.has_rules = spare.take(RULES, RULES) > 0;
        layout.has_column_titles = wanted.has_column_titles && spare.take(1, 1) > 0;
        spare.grow(&mut layout.sessions, wanted.sessions.min(5));
        spare.grow(&mut layout.card, wanted.card);
        if wanted.details > 0 && layout.has_rules {
            // One more row is taken for the rule above them.
            layout.details = spare.take(COMPACT_DETAILS + 1, 3).saturating_sub(1);
        }
        spare.grow(&mut layout.notices, wanted.notices.min(3));
        spare.grow(&mut layout.sessions, wanted.sessions);
        if layout.details > 0 {
            let more = wanted
                .details
                .min(TALLEST_DETAILS)
                .saturating_sub(layout.details);
            let granted = spare.take(more, 2);
            layout.details += granted;
            layout.has_row_for_each_step = granted > 0;
        }
        layout
    }
}
