//! Settings that are never printed.

use schemars::JsonSchema;
use serde::Deserialize;

/// What is printed in a secret's place.
pub const MASK: &str = "********";

// The `config` commands mask whatever the schema marks `writeOnly`. A doc comment here would be in the reference.
#[derive(Clone, Deserialize, JsonSchema)]
#[schemars(extend("writeOnly" = true))]
pub struct Secret(String);

impl Secret {
    pub fn reveal(&self) -> &str {
        &self.0
    }
}
