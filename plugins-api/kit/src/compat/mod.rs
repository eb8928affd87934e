//! What exists only for the original program's contract or CodexBar's protocol. Both know agents by name, so this
//! is the one place outside an agent's own folder that does.

mod codex_program;
pub mod wire;

pub use codex_program::CodexProgram;
