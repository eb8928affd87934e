//! What exists only for the original program's files and contract.

pub mod notes;
pub mod plan_cache;
