//! The rate limits of the selected session's account: a gauge for each window, and a forecast.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use kit::{label, text};
use plugins_api::{Limits, Session, Snapshot, Window};

use crate::dashboard::state::State;
use crate::dashboard::theme::{ALERT, GOOD, LOW, PLAIN, QUIET, Row, STRONG, row, span, spread};

const NEARLY_USED: u8 = 10;
const RUNNING_LOW: u8 = 25;

pub struct LimitRows {
    pub gauges: Vec<Row>,
    /// The notes that did not fit beside a gauge.
    pub notes: Vec<Row>,
}

pub fn limits(state: &State, width: usize, now: Timestamp) -> LimitRows {
    let snapshot = &state.snapshot;
    let session = state.selected();
    let own = session.and_then(|session| snapshot.account_of(session)?.limits.as_ref());
    let Some(limits) = own.or(snapshot.limits.as_ref()) else {
        return LimitRows {
            gauges: vec![row("Limits: none reported yet", QUIET)],
            notes: Vec::new(),
        };
    };
    let panel = Panel {
        limits,
        owner: own.is_none().then(|| owner_name(snapshot, session)),
        zone: &state.zone,
        width,
        now,
    };
    panel.rows()
}

/// Whose `snapshot.limits` are, in words that set them apart from the selected session.
fn owner_name<'a>(snapshot: &'a Snapshot, selected: Option<&Session>) -> &'a str {
    const OTHER_ACCOUNT: &str = "Other account";
    let Some(owner) = snapshot
        .accounts
        .iter()
        .find(|account| account.limits == snapshot.limits)
    else {
        return OTHER_ACCOUNT;
    };
    // The agent's name says nothing beside a session of the same agent on another host or in another home.
    let is_ambiguous = selected.is_some_and(|session| {
        session.provider == owner.provider && (session.host.is_some() || session.account.is_some())
    });
    if is_ambiguous {
        OTHER_ACCOUNT
    } else {
        owner.provider.title()
    }
}

struct Panel<'a> {
    limits: &'a Limits,
    /// Set when the limits are not the selected session's. It stands on each gauge, which no window is too small for.
    owner: Option<&'a str>,
    zone: &'a TimeZone,
    width: usize,
    now: Timestamp,
}

impl Panel<'_> {
    fn rows(&self) -> LimitRows {
        let windows = &self.limits.windows;
        let mut gauges: Vec<Row> = windows.iter().map(|window| self.gauge(window)).collect();
        let age = label::age(self.limits.observed_at, self.now);
        let source = format!("{} · Updated: {age} ago", self.limits.source());
        let mut notes = vec![row(source, QUIET), self.forecast()];
        let widest = gauges.iter().map(Row::width).max().unwrap_or(0);
        let fits_beside = |note: &Row| widest + note.width() + 2 <= self.width;
        for gauge in &mut gauges {
            if let Some(index) = notes.iter().position(fits_beside) {
                *gauge = spread(gauge.clone(), notes.remove(index), self.width);
            }
        }
        // Below the gauges the forecast comes first, as the last to be dropped.
        notes.reverse();
        LimitRows { gauges, notes }
    }

    fn gauge(&self, window: &Window) -> Row {
        let style = match window.left_percent {
            ..=NEARLY_USED => ALERT,
            left if left <= RUNNING_LOW => LOW,
            _ => GOOD,
        };
        let cells = match self.width {
            ..46 => 5,
            46..100 => 10,
            _ => 24,
        };
        let filled = (usize::from(window.left_percent) * cells + 50) / 100;
        let owner = self.owner.map(|owner| format!("{owner} "));
        let resets = window
            .resets_at
            .map(|at| format!(", resets {}", label::moment(at, self.now, self.zone)));
        Row::from(vec![
            span(owner.unwrap_or_default(), QUIET),
            span(self.padded_name(window) + " ", STRONG),
            span("■".repeat(filled), style),
            span("·".repeat(cells.saturating_sub(filled)), QUIET),
            span(
                format!(" {:>3}% left", window.left_percent),
                if style == GOOD { PLAIN } else { style },
            ),
            span(resets.unwrap_or_default(), PLAIN),
        ])
    }

    /// A model's name is left out if it would take more than a third of the width.
    fn padded_name(&self, window: &Window) -> String {
        let length = |window| self.limits.window_name(window).chars().count();
        let longest = self.limits.windows.iter().map(length).max().unwrap_or(0);
        let room = longest.min(self.width / 3);
        if length(window) > room {
            format!("Model {}", window.name())
        } else {
            text::pad(&self.limits.window_name(window), room)
        }
    }

    /// Names the window that is the first to run out before its reset.
    fn forecast(&self) -> Row {
        let windows = self.limits.windows.iter();
        let running_out = windows.filter_map(|window| Some((window.runs_out(self.now)?, window)));
        let Some((at, window)) = running_out.min_by_key(|(at, _)| *at) else {
            return row("on pace to last", QUIET);
        };
        let name = window.name();
        if window.left_percent == 0 {
            return row(format!("{name} is used up"), LOW);
        }
        let moment = label::moment(at, self.now, self.zone);
        row(format!("{name} runs out about {moment} at this pace"), LOW)
    }
}
