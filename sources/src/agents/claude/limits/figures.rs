//! What the three sources have in common.

use jiff::Timestamp;
use plugins_api::{Limits, Scope, Window};

use crate::agents::claude::ID;

pub const FIVE_HOURS: u32 = 300;
pub const SEVEN_DAYS: u32 = 10_080;

/// `origin` completes the words "from …".
pub fn limits(origin: &str, observed_at: Timestamp, windows: Vec<Window>) -> Limits {
    Limits {
        limit_id: ID.to_string(),
        scope: Scope::Global,
        origin: Some(origin.into()),
        observed_at,
        windows,
        ..Limits::default()
    }
}

pub fn from_seconds(seconds: Option<f64>) -> Option<Timestamp> {
    Timestamp::from_second(seconds? as i64).ok()
}
