//! The sources. Each registers itself, so a new one needs only its file and its `mod` line here.

mod global_state;
mod native;
mod windows;
mod wsl;

// What they share.
mod calls;
pub mod codex;
mod folder;
mod summary;
mod tail;
