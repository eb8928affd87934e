//! The sinks. Each registers itself, so a new one needs only its file and its `mod` line here.

mod control;
mod dashboard;
mod discord;
mod log;
mod metrics;
mod notifications;
