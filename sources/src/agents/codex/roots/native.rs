//! The Codex home of this system: `CODEX_HOME`, or `~/.codex`.

use plugins_api::SourcePlugin;

use super::{Location, RolloutSource};

inventory::submit! {
    SourcePlugin::new("native", "Codex sessions of this system", |context| {
        RolloutSource::create(context, Location { codex_home: context.codex_home.clone(), foreign_home: None })
    })
}
