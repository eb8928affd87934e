//! What a hook and the source say to each other.
//!
//! The hook sends an [`Offer`], and the source a null to say that it has it. Then the source may send a
//! [`plugins_api::Decision`], to which the hook replies with a [`plugins_api::Outcome`]. The request stands until the
//! hook hangs up.

use kit::control::Socket;
use plugins_api::Approval;
use serde::{Deserialize, Serialize};

use super::dialog::Dialog;

pub const SOURCE: &str = "claude-requests";
pub const SOCKET: Socket = Socket("claude");

#[derive(Serialize, Deserialize)]
pub struct Offer {
    pub approval: Approval,
    /// Set if the hook may not wait. The request then stands for as long as this is open.
    pub left_with: Option<Dialog>,
}
