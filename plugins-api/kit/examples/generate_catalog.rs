//! Writes the built-in table of models. `scripts/catalog.sh` runs it.

use anyhow::{Result, bail};
use codex_discord_presence_kit::catalog::{self, Edition};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [published, source, date, table] = &arguments[..] else {
        bail!("usage: generate_catalog LITELLM_JSON SOURCE DATE TABLE");
    };
    let edition = Edition {
        source,
        date: date.parse()?,
    };
    let text = catalog::import(&std::fs::read(published)?, edition, catalog::BUILT_IN)?;
    Ok(std::fs::write(table, text)?)
}
