//! Codex. Its sessions are found by their files, in each root; the daemon and the hooks add what the files lack.

mod agent;
mod audit;
mod daemon;
mod global_state;
mod hooks;
mod passages;
mod rollout;
pub mod roots;
pub mod script;

use plugins_api::{AgentId, Claim};

pub const ID: AgentId = AgentId::new("codex");

/// A claim that says nothing yet about the session `id`.
fn claim_for(id: impl Into<String>) -> Claim {
    Claim {
        id: id.into(),
        provider: ID,
        ..Claim::default()
    }
}
