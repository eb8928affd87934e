//! Codex's rate limits and plan.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub const GLOBAL_LIMIT: &str = "codex";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    Global,
    /// One model's own bucket.
    Model,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub limit_id: String,
    pub limit_name: Option<String>,
    pub scope: Scope,
    pub observed_at: Timestamp,
    pub windows: Vec<Window>,
    pub credits: Option<Credits>,
}

impl Limits {
    /// `codex (global)`.
    pub fn source(&self) -> String {
        format!(
            "{} ({})",
            self.limit_id,
            if self.scope == Scope::Global {
                "global"
            } else {
                "model"
            }
        )
    }

    /// `5h`, or `GPT-5.3-Codex-Spark 5h` for a model's own bucket.
    pub fn window_name(&self, window: &Window) -> String {
        match self.scope {
            Scope::Global => window.name(),
            Scope::Model => format!(
                "{} {}",
                self.limit_name.as_deref().unwrap_or("Model"),
                window.name()
            ),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub minutes: u32,
    pub left_percent: u8,
    pub resets_at: Option<Timestamp>,
}

impl Window {
    /// By rounded length: 299 minutes is `5h` and 10,079 is `7d`.
    pub fn name(&self) -> String {
        let rounded = |unit| self.minutes.saturating_add(unit / 2) / unit;
        match self.minutes {
            0..55 => format!("{}m", self.minutes),
            55..1410 => format!("{}h", rounded(60)),
            _ => format!("{}d", rounded(1440)),
        }
    }

    /// When the window runs out if use goes on at its average pace so far, if that is before the reset.
    pub fn runs_out(&self, now: Timestamp) -> Option<Timestamp> {
        let to_reset = self.resets_at?.duration_since(now).as_secs_f64();
        let length = f64::from(self.minutes) * 60.0;
        // The first minutes of a window say little about its pace.
        let elapsed = (length - to_reset).max(length / 20.0);
        let left = f64::from(self.left_percent);
        let lasts = elapsed * left / (100.0 - left);
        (lasts < to_reset).then(|| {
            now.checked_add(SignedDuration::from_secs(lasts as i64))
                .ok()
        })?
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Credits {
    pub has_credits: bool,
    pub unlimited: bool,
    pub balance: Option<String>,
}

impl Credits {
    /// `125.5 credits`, when there are any.
    pub fn label(&self) -> Option<String> {
        if self.unlimited {
            return Some("unlimited credits".into());
        }
        let balance: f64 = self
            .balance
            .as_deref()
            .filter(|_| self.has_credits)?
            .parse()
            .ok()?;
        Some(format!("{} credits", (balance * 10.0).round() / 10.0))
    }
}

/// A `plan_type` as Codex recorded it.
#[derive(Clone, Debug, PartialEq)]
pub struct PlanSignal {
    pub id: String,
    pub scope: Scope,
    pub observed_at: Timestamp,
}

impl PlanSignal {
    /// The better signal has the greater key: one that is not from before the clock was set back, then the global
    /// bucket's, then the newer.
    pub fn weight(&self, now: Timestamp) -> impl Ord + use<> {
        (
            !crate::is_far_ahead(self.observed_at, now),
            self.scope == Scope::Global,
            self.observed_at,
        )
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum PlanSource {
    Manual,
    Telemetry,
    Memory,
    Cache,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Plan {
    pub id: String,
    pub label: String,
    pub source: PlanSource,
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn windows_are_named_by_rounded_length() {
        let name = |minutes| {
            Window {
                minutes,
                left_percent: 0,
                resets_at: None,
            }
            .name()
        };
        assert_eq!(
            [15, 60, 299, 300, 1440, 10_079, 43_200].map(name),
            ["15m", "1h", "5h", "5h", "1d", "7d", "30d"]
        );
    }

    #[test]
    fn the_forecast_follows_the_average_pace() {
        let now = Timestamp::UNIX_EPOCH;
        let hours = |n| now + SignedDuration::from_hours(n);
        let window = |left_percent| Window {
            minutes: 300,
            left_percent,
            resets_at: Some(hours(3)),
        };
        assert_eq!(window(50).runs_out(now), Some(hours(2)));
        assert_eq!(window(70).runs_out(now), None);
        assert_eq!(window(100).runs_out(now), None);
    }
}
