//! The Codex home of this system: `CODEX_HOME`, or `~/.codex`.

use anyhow::Result;
use plugins_api::{Context, Source, SourcePlugin};

use super::source::RolloutSource;
use crate::agents::codex::rollout::Location;

inventory::submit! {
    SourcePlugin::new("native", "Codex sessions of this system", create)
}

fn create(context: &Context) -> Result<Box<dyn Source>> {
    let location = Location {
        codex_home: context.codex_home.clone(),
        foreign_home: None,
    };
    RolloutSource::create(context, location)
}
