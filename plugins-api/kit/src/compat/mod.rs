//! What exists only for the original program's contract or CodexBar's protocol. Both know agents by name, so this
//! is the one place outside an agent's own folder that does.

mod codex_program;
pub mod wire;

pub use codex_program::CodexProgram;
use plugins_api::{AccountId, AgentId, Context};

/// The one agent of the original program. The card's images, the plan settings and the plan cache are its.
pub const CODEX: AgentId = AgentId::new("codex");

/// The account whose home holds our own files.
pub fn own_codex_account(context: &Context) -> AccountId {
    AccountId::new(&CODEX, &context.codex_home)
}
