//! Sleeping by the clock.

use std::future::pending;
use std::time::{Duration, SystemTime};

use tokio::time::{Instant, sleep_until};

pub const TICK: Duration = Duration::from_secs(10);
/// Every sixth tick.
pub const SLOW_TICK: Duration = Duration::from_secs(60);

/// The next multiple of `period` on the wall clock, so that all periodic work shares one wake-up.
pub fn next_multiple(period: Duration) -> Instant {
    let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    Instant::now() + period - Duration::from_millis((now.as_millis() % period.as_millis()) as u64)
}

pub async fn tick() {
    sleep_until(next_multiple(TICK)).await;
}

/// Sleeps until a moment, or for ever without one.
pub async fn until(moment: Option<Instant>) {
    match moment {
        Some(moment) => sleep_until(moment).await,
        None => pending().await,
    }
}
