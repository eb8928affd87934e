//! The sources. Each registers itself, so a new one needs only its file and its `mod` line here.

mod agents;
mod audit;
mod daemon;
mod demo;
mod global_state;
mod hooks;
mod native;
mod ssh;
mod windows;
mod wsl;

// What they share.
mod calls;
pub mod codex;
mod focus;
mod summary;
mod tail;
