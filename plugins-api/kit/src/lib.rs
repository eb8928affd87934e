//! Tools that the host and the plugins share. Nothing here is part of the contract between them.

pub mod backoff;
pub mod catalog;
pub mod compat;
pub mod control;
pub mod files;
pub mod folder;
pub mod git;
pub mod http;
pub mod jsonc;
pub mod label;
pub mod process;
pub mod program;
pub mod system;
pub mod text;
pub mod wake;
