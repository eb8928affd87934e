//! How commands change the config.

use anyhow::{Result, anyhow};
use jiff::Timestamp;
use kit::control::Request;
use kit::system::print;
use plugins_api::Context;
use plugins_api::config::Edit;

use super::observer::{self, INSTANCE_WAIT};
use crate::settings;

/// Through the running instance if one answers, so that the change holds by the time that we return.
/// Gives any remarks for the user.
pub async fn edit(context: &Context, edit: Edit) -> Result<String> {
    let request = Request::Edit {
        edit: edit.clone(),
        deadline: Timestamp::now() + INSTANCE_WAIT,
    };
    match observer::ask(context, &request).await {
        Some(outcome) => outcome.map_err(|error| anyhow!(error)),
        None => settings::edit::save(context, &[], &edit),
    }
}

pub fn print_remarks(remarks: &str) -> std::io::Result<()> {
    remarks.lines().try_for_each(print)
}
