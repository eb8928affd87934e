//! The agents. Each registers itself, so a new one needs only its folder and its `mod` line here.

mod claude;
pub mod codex;
mod copilot;
mod gemini;
mod omp;
mod opencode;
mod pi;
