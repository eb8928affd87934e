//! Discord passes on 5 updates in 20 s for a user, so both applications draw on one budget.

use std::collections::VecDeque;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use tokio::time::Instant;

const UPDATES: usize = 5;
/// With a margin for an update that reaches Discord late.
const WINDOW: Duration = Duration::from_millis(20_250);

struct Budget {
    updates: VecDeque<Instant>,
    last_card: Option<Instant>,
}

fn budget() -> MutexGuard<'static, Budget> {
    static BUDGET: Mutex<Budget> = Mutex::new(Budget {
        updates: VecDeque::new(),
        last_card: None,
    });
    BUDGET.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The earliest time for any update, a clear included.
pub fn next_update() -> Instant {
    budget()
        .updates
        .get(UPDATES - 1)
        .map_or_else(Instant::now, |oldest| *oldest + WINDOW)
}

/// The earliest time for a card.
pub fn next_card(interval: Duration) -> Instant {
    let any = next_update();
    budget()
        .last_card
        .map_or(any, |last| any.max(last + interval))
}

pub fn count(is_card: bool) {
    let (mut budget, now) = (budget(), Instant::now());
    budget.updates.truncate(UPDATES - 1);
    budget.updates.push_front(now);
    if is_card {
        budget.last_card = Some(now);
    }
}
