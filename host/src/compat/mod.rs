//! What exists only for the original program's files.

pub mod plan_cache;
