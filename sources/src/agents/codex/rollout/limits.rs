//! The limits and the plan in a token count.

use jiff::Timestamp;
use kit::text;
use plugins_api::{Credits, Emit, Event, GLOBAL_LIMIT, Limits, PlanSignal, Scope, Window};

use super::record::{MonthlyCap, RateLimits, RateWindow};

/// Only files from before `window_minutes` need a window's position to say how long it is.
const PRIMARY_MINUTES: u32 = 300;
const SECONDARY_MINUTES: u32 = 10_080;
const MONTH_MINUTES: u32 = 43_200;

pub fn read(reading: RateLimits, observed_at: Timestamp, emit: Emit<'_>) {
    let limit_id = text::name(reading.limit_id.as_deref().unwrap_or(GLOBAL_LIMIT));
    let scope = if limit_id == GLOBAL_LIMIT {
        Scope::Global
    } else {
        Scope::Model
    };
    let plan = reading.plan_type.as_deref().map(text::name);
    if let Some(id) = plan.filter(|id| !id.is_empty() && id != "unknown") {
        emit(Event::Plan(PlanSignal {
            id,
            scope,
            observed_at,
        }));
    }
    let primary = reading.primary.map(|own| window(own, PRIMARY_MINUTES));
    let secondary = reading.secondary.map(|own| window(own, SECONDARY_MINUTES));
    let mut windows: Vec<_> = primary
        .into_iter()
        .chain(secondary)
        .chain(reading.individual_limit.and_then(cap))
        .collect();
    windows.sort_by_key(|window| window.minutes);
    // An API key gets a reading with nothing in it.
    if windows.is_empty() && reading.credits.is_none() {
        return;
    }
    let clean = |credits: Credits| Credits {
        balance: credits.balance.as_deref().map(text::name),
        ..credits
    };
    emit(Event::Limits(Box::new(Limits {
        limit_id,
        limit_name: reading.limit_name.as_deref().map(text::name),
        scope,
        observed_at,
        windows,
        credits: reading.credits.map(clean),
        origin: None,
    })));
}

fn window(window: RateWindow, usual_minutes: u32) -> Window {
    Window::used(
        window.window_minutes.unwrap_or(usual_minutes),
        window.used_percent,
        window
            .resets_at
            .and_then(|seconds| Timestamp::from_second(seconds).ok()),
    )
}

fn cap(cap: MonthlyCap) -> Option<Window> {
    let used_percent = 100.0 - cap.remaining_percent?;
    Some(window(
        RateWindow {
            used_percent,
            window_minutes: None,
            resets_at: cap.resets_at,
        },
        MONTH_MINUTES,
    ))
}
