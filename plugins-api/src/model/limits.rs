//! An account's rate limits and plan.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

pub const GLOBAL_LIMIT: &str = "codex";
/// Readings this close are of one state of the account.
pub const SAME_MOMENT: SignedDuration = SignedDuration::from_mins(5);

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Scope {
    #[default]
    Global,
    /// One model's own bucket.
    Model,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Limits {
    pub limit_id: String,
    pub limit_name: Option<String>,
    pub scope: Scope,
    pub observed_at: Timestamp,
    pub windows: Vec<Window>,
    pub credits: Option<Credits>,
    /// Where the figures came from, such as `/usage`. It is set if an agent has several sources that each know only
    /// some windows. The host then takes each window from the newest reading that has it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub origin: Option<String>,
}

impl Limits {
    /// `codex (all models)`, or `claude (from its status line; Fable 7d is 2h older)`.
    pub fn source(&self) -> String {
        let mut parts = vec![match (&self.origin, self.scope) {
            (Some(origin), _) => format!("from {origin}"),
            (None, Scope::Global) => "all models".into(),
            (None, Scope::Model) => "one model".into(),
        }];
        parts.extend(self.older_figures());
        format!("{} ({})", self.limit_id, parts.join("; "))
    }

    /// Names the figures that `observed_at` would pass off as fresher than they are, with the age of the oldest.
    fn older_figures(&self) -> Option<String> {
        let windows = self.windows.iter();
        let mut dated: Vec<_> = windows
            .filter_map(|window| Some((self.window_name(window), window.observed_at?)))
            .collect();
        let extra_usage = self.credits.as_ref().and_then(|own| own.extra_usage);
        dated.extend(extra_usage.map(|extra| ("extra usage".into(), extra.observed_at)));
        dated.retain(|(_, at)| self.observed_at.duration_since(*at) > SAME_MOMENT);
        let oldest = dated.iter().map(|(_, at)| *at).min()?;
        let minutes = self.observed_at.duration_since(oldest).as_mins();
        let gap = rounded_span(minutes.try_into().unwrap_or(u32::MAX));
        let names: Vec<_> = dated.into_iter().map(|(name, _)| name).collect();
        let verb = if names.len() == 1 { "is" } else { "are" };
        Some(format!("{} {verb} {gap} older", names.join(", ")))
    }

    /// `5h`, or `GPT-5.3-Codex-Spark 5h` for a model's own window.
    pub fn window_name(&self, window: &Window) -> String {
        let model = match self.scope {
            Scope::Global => window.model.as_deref(),
            Scope::Model => self.limit_name.as_deref().or(Some("Model")),
        };
        match model {
            Some(model) => format!("{model} {}", window.name()),
            None => window.name(),
        }
    }
}

/// 299 minutes is `5h` and 10,079 is `7d`.
fn rounded_span(minutes: u32) -> String {
    let rounded = |unit| minutes.saturating_add(unit / 2) / unit;
    match minutes {
        0..55 => format!("{minutes}m"),
        55..1410 => format!("{}h", rounded(60)),
        _ => format!("{}d", rounded(1440)),
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Window {
    pub minutes: u32,
    pub left_percent: u8,
    pub resets_at: Option<Timestamp>,
    /// The one model that it limits, where the others in its list limit all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    /// Set if it is from an earlier reading than the list that it is in.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub observed_at: Option<Timestamp>,
}

impl Window {
    /// Agents say how much is used.
    pub fn used(minutes: u32, used_percent: f64, resets_at: Option<Timestamp>) -> Self {
        Self {
            minutes,
            left_percent: (100.0 - used_percent).clamp(0.0, 100.0).round() as u8,
            resets_at,
            ..Self::default()
        }
    }

    /// By rounded length.
    pub fn name(&self) -> String {
        rounded_span(self.minutes)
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
    #[serde(skip_serializing_if = "Option::is_none")]
    pub extra_usage: Option<ExtraUsage>,
}

/// Work goes on at a price once a window is used up. The amounts are known only if they are in dollars.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExtraUsage {
    pub used_usd: Option<f64>,
    pub monthly_limit_usd: Option<f64>,
    pub observed_at: Timestamp,
}

impl ExtraUsage {
    fn label(self) -> String {
        match (self.used_usd, self.monthly_limit_usd) {
            (Some(used), Some(limit)) => format!("extra usage ${used:.2} of ${limit:.2} spent"),
            (Some(used), None) => format!("extra usage ${used:.2} spent"),
            (None, _) => "extra usage on".into(),
        }
    }
}

impl Credits {
    /// `125.5 credits`, when there are any.
    pub fn label(&self) -> Option<String> {
        if let Some(extra) = self.extra_usage {
            return Some(extra.label());
        }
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

/// A plan as its agent recorded it.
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
        let name = |minutes| Window::used(minutes, 0.0, None).name();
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
            ..Window::default()
        };
        assert_eq!(window(50).runs_out(now), Some(hours(2)));
        assert_eq!(window(70).runs_out(now), None);
        assert_eq!(window(100).runs_out(now), None);
    }
}
