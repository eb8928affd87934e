//! What we know better than the published catalog, from `data/corrections.json`.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::model::Row;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Correction {
    /// The published entry to read. Makers drop their old models, which resellers still list at the same price.
    pub entry: Option<String>,
    /// We know the model, and trust no price for it.
    #[serde(default)]
    pub unpriced: bool,
    name: Option<String>,
    window: Option<u64>,
    default_window: Option<u64>,
    codex_window: Option<u64>,
}

impl Correction {
    pub fn apply(&self, row: &mut Row) {
        if let Some(name) = &self.name {
            row.name.clone_from(name);
        }
        if self.unpriced {
            row.prices.clear();
        }
        row.window = self.window.or(self.codex_window).or(row.window);
        row.smaller_window = self.default_window;
        row.codex_window = self.codex_window;
    }
}

pub(super) fn by_id() -> BTreeMap<String, Correction> {
    serde_json::from_str(include_str!("../../data/corrections.json"))
        .expect("the corrections are tested")
}
