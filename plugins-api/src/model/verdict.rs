//! What the folder rules make of a session.

use serde::{Deserialize, Serialize};

use crate::Ledger;
use crate::config::FolderRule;

/// The result of comparing a session's paths with the rules, on the machine whose disk they are on.
/// The default allows nothing.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Verdict {
    /// Tells which list of rules it was reached with.
    #[serde(skip)]
    pub rules_digest: u64,
    /// The rules that cover a folder which the session has worked in.
    pub rules: Vec<FolderRule>,
    /// Its folder exists and so does its repository, so no further rule can cover it.
    pub is_certain: bool,
    /// Its file is still being read.
    pub is_pending: bool,
    /// The targets of its reads and edits that may be named.
    pub public_files: Vec<String>,
    pub withheld: Withheld,
    /// The usage that is still to be priced and added to `withheld`.
    #[serde(skip)]
    pub withheld_usage: Ledger,
}

/// What subagents in ruled folders add to a session, and the card leaves out.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Withheld {
    pub subagents: u32,
    pub tokens: u64,
    pub cost_usd: f64,
}
