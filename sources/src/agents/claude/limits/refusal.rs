//! The `quotaLimits` of a transcript's row for a request that was refused at a limit.

use jiff::Timestamp;
use kit::text;
use plugins_api::{Limits, Window};
use serde::Deserialize;

use super::figures::{self, FIVE_HOURS, SEVEN_DAYS};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Refusal {
    status: Option<String>,
    rate_limit_type: Option<String>,
    resets_at: Option<f64>,
}

impl Refusal {
    /// The one window that is used up. The row says nothing of the others.
    pub fn limits(&self, at: Timestamp) -> Option<Limits> {
        if self.status.as_deref() != Some("rejected") {
            return None;
        }
        let (minutes, model) = match self.rate_limit_type.as_deref()? {
            "five_hour" => (FIVE_HOURS, None),
            "seven_day" => (SEVEN_DAYS, None),
            "seven_day_opus" => (SEVEN_DAYS, Some("opus")),
            "seven_day_sonnet" => (SEVEN_DAYS, Some("sonnet")),
            _ => return None,
        };
        let window = Window {
            model: model.map(text::capitalized),
            ..Window::used(minutes, 100.0, figures::from_seconds(self.resets_at))
        };
        Some(figures::limits("a refused request", at, vec![window]))
    }
}
