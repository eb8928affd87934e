//! Prices usage, by the user's own rates and the catalog's.

use std::collections::BTreeMap;

use kit::catalog::{self, Model, Rates};
use plugins_api::config::Pricing;
use plugins_api::{Bucket, Cost, Ledger, ModelUsage};

/// One entry for each model, and another for any of its responses that have no price.
pub fn by_model(ledger: &Ledger, pricing: &Pricing) -> Vec<ModelUsage> {
    let mut models: Vec<ModelUsage> = Vec::new();
    let mut lists: BTreeMap<Option<&str>, PriceList> = BTreeMap::new();
    for bucket in &ledger.0 {
        let list = lists.entry(bucket.model.as_deref());
        let cost = list
            .or_insert_with_key(|id| PriceList::of(*id, pricing))
            .cost(bucket);
        match models
            .iter_mut()
            .find(|known| known.model == bucket.model && known.cost.is_some() == cost.is_some())
        {
            Some(known) => {
                known.tokens += bucket.sum.tokens;
                known
                    .cost
                    .iter_mut()
                    .zip(cost)
                    .for_each(|(sum, cost)| *sum += cost);
            }
            None => models.push(ModelUsage {
                model: bucket.model.clone(),
                tokens: bucket.sum.tokens,
                cost,
            }),
        }
    }
    models
}

/// All that is known of one model's price.
struct PriceList {
    chosen: Option<Choice>,
    listed: Option<Model<'static>>,
}

impl PriceList {
    fn of(id: Option<&str>, pricing: &Pricing) -> Self {
        Self {
            chosen: id.and_then(|id| choice(id, pricing)),
            listed: id.and_then(catalog::model),
        }
    }

    /// The user's override, then their alias, then what the agent recorded, then the list price.
    fn cost(&self, bucket: &Bucket) -> Option<Cost> {
        let chosen = match &self.chosen {
            Some(Choice::Override(rates)) => Some(rates.cost(&bucket.sum)),
            Some(Choice::Listed(model)) => model.cost(bucket),
            None => None,
        };
        chosen
            .or(bucket.sum.recorded)
            .or_else(|| self.listed.as_ref()?.cost(bucket))
    }
}

/// How the user chose to have a model priced.
pub enum Choice {
    /// At flat rates, to which no surcharge is added.
    Override(Rates),
    /// As this other model.
    Listed(Model<'static>),
}

/// A setting for the very id comes before one for another spelling of it.
pub fn choice(id: &str, pricing: &Pricing) -> Option<Choice> {
    if pricing.overrides.is_empty() && pricing.aliases.is_empty() {
        return None;
    }
    let id = id.to_lowercase();
    let chosen_for = |id: &str| {
        overridden(id, pricing).or_else(|| {
            let alias = setting_for(id, &pricing.aliases)?;
            catalog::find_by_spelling(alias, |alias| overridden(alias, pricing))
                .or_else(|| catalog::model(alias).map(Choice::Listed))
        })
    };
    catalog::find_by_spelling(&id, chosen_for)
}

fn overridden(id: &str, pricing: &Pricing) -> Option<Choice> {
    let own = setting_for(id, &pricing.overrides)?;
    Some(Choice::Override(Rates {
        input: own.input_per_million.max(0.0),
        cached_input: Some(own.cached_input_per_million.max(0.0)),
        cache_write: None,
        output: own.output_per_million.max(0.0),
    }))
}

fn setting_for<'a, T>(id: &str, settings: &'a BTreeMap<String, T>) -> Option<&'a T> {
    settings.get(id).or_else(|| {
        let mut all = settings.iter();
        let (_, setting) = all.find(|(key, _)| catalog::compare_ids(key, id).is_eq())?;
        Some(setting)
    })
}
