//! The sinks. Each registers itself, so a new one needs only its file and its `mod` line here.

mod control;
mod dashboard;
mod discord;
mod endpoint;
mod log;
mod metrics;
mod notifications;
mod ntfy;
mod run;
mod webhook;
