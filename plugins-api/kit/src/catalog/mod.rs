//! Model names, context windows and list prices.
//!
//! `data/models.tsv` is compiled in. `scripts/catalog.sh` generates it from LiteLLM's catalog and our
//! `data/corrections.json`, and `prices update` makes a newer table in the same way.

mod corrections;
mod import;
mod litellm;
mod model;
mod names;
mod price;
mod spelling;
mod table;
#[cfg(test)]
mod tests;

use std::sync::{PoisonError, RwLock};

pub use import::import;
pub use model::Model;
pub use price::{Price, REGIONAL_FACTOR, Rates, WEB_SEARCH_USD};
pub use spelling::{compare_ids, find_by_spelling};
pub use table::{Edition, Table};

pub const BUILT_IN: Table<'static> = Table::trusted(include_str!("../../data/models.tsv"));

static IN_USE: RwLock<Table<'static>> = RwLock::new(BUILT_IN);

pub fn in_use() -> Table<'static> {
    *IN_USE.read().unwrap_or_else(PoisonError::into_inner)
}

/// Makes `table` the one that this process looks models up in.
pub fn set_in_use(table: Table<'static>) {
    *IN_USE.write().unwrap_or_else(PoisonError::into_inner) = table;
}

/// The model of this id, under any provider's prefix or date. Never by a part of the id: models with like names
/// differ a hundredfold in price.
pub fn model(id: &str) -> Option<Model<'static>> {
    let table = in_use();
    find_by_spelling(id, |spelling| table.get(spelling))
}

/// The highest version in ids such as `gpt-5.5-pro`, for the family `gpt`.
pub fn newest_version(family: &str) -> f32 {
    let version = |id: &str| id.strip_prefix(family)?.split('-').nth(1)?.parse().ok();
    in_use().ids().filter_map(version).fold(0.0, f32::max)
}
