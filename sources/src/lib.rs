//! The sources. Each registers itself, so a new one needs only its file and its `mod` line here.

mod agents;
mod demo;
mod engine;
mod ssh;

pub use agents::codex::roots as codex_roots;
pub use engine::counting;
