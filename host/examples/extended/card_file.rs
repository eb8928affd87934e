//! Writes the card's two lines to a file, for a stream overlay.

use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use kit::files::{self, Keep};
use plugins_api::{Public, Sink, SinkPlugin};

inventory::submit! {
    SinkPlugin::new("card-file", "The card as a text file", |settings| Ok(Box::new(settings.section::<CardFile>()?)))
        .settings::<CardFile>()
}

#[derive(serde::Deserialize, schemars::JsonSchema)]
struct CardFile {
    /// Where to write. Nothing is written without it.
    path: Option<PathBuf>,
}

#[async_trait(?Send)]
impl Sink<Public> for CardFile {
    async fn run(&mut self, mut port: Public) -> Result<()> {
        let Some(path) = &self.path else {
            return Ok(());
        };
        while let Some(view) = port.feed.next().await {
            let lines: Vec<_> = view
                .card
                .iter()
                .flat_map(|card| [&card.details, &card.state])
                .flatten()
                .cloned()
                .collect();
            files::replace(path, lines.join("\n").as_bytes(), Keep::Derived)?;
        }
        Ok(())
    }
}
