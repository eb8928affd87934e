//! Prices a ledger.

use kit::catalog::{self, Rates};
use plugins_api::config::Pricing;
use plugins_api::{Bucket, Cost, Ledger, ModelUsage};

/// One entry for each model, and another for any of its responses that have no price.
pub fn by_model(ledger: &Ledger, pricing: &Pricing) -> Vec<ModelUsage> {
    let mut models: Vec<ModelUsage> = Vec::new();
    for bucket in &ledger.0 {
        let cost = cost(bucket, pricing);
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

/// The user's override, then their alias, then what the agent recorded, then the list price.
fn cost(bucket: &Bucket, pricing: &Pricing) -> Option<Cost> {
    let Some(id) = bucket.model.as_deref().map(str::to_lowercase) else {
        return bucket.sum.recorded;
    };
    let overridden = |id: &String| {
        let own = pricing.overrides.get(id)?;
        Some(Rates(
            own.input_per_million.max(0.0),
            Some(own.cached_input_per_million.max(0.0)),
            None,
            own.output_per_million.max(0.0),
        ))
    };
    let listed = |id: &String| catalog::model(id)?.rates(bucket);
    let chosen = overridden(&id).or_else(|| {
        pricing
            .aliases
            .get(&id)
            .and_then(|alias| overridden(alias).or_else(|| listed(alias)))
    });
    chosen
        .map(|rates| rates.cost(bucket))
        .or(bucket.sum.recorded)
        .or_else(|| Some(listed(&id)?.cost(bucket)))
}
