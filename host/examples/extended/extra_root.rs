//! A second Codex home, `~/.codex-work`.

use plugins_api::SourcePlugin;

use crate::codex_roots::{Location, RolloutSource};

inventory::submit! {
    SourcePlugin::new("work", "Codex sessions in ~/.codex-work", |context| {
        RolloutSource::create(context, Location { codex_home: context.home.join(".codex-work"), foreign_home: None })
    })
}
