//! One model, which is one line of the table.

use std::fmt;

use jiff::civil::Date;
use jiff::tz::Offset;
use plugins_api::{Bucket, Cost, Tier, round_usd};

use super::price::{Price, REGIONAL_FACTOR, Rates, WEB_SEARCH_USD, or_dash};

#[derive(Clone, Copy, Debug)]
pub struct Model<'a> {
    pub id: &'a str,
    pub name: &'a str,
    /// The largest usable context window.
    pub window: Option<u64>,
    /// The window that Codex gives it, where that is not Codex's usual one.
    pub codex_window: Option<u64>,
    /// The window that applies unless the largest was asked for, where there is that choice.
    smaller_window: Option<u64>,
    /// Most callers want only a name or a window, so these are decoded on demand.
    price_cells: &'a str,
}

impl<'a> Model<'a> {
    pub(super) fn parse(line: &'a str) -> Option<Self> {
        let mut cells = line.splitn(6, '\t');
        Some(Self {
            id: cells.next()?,
            name: cells.next()?,
            window: cells.next()?.parse().ok(),
            smaller_window: cells.next()?.parse().ok(),
            codex_window: cells.next()?.parse().ok(),
            price_cells: cells.next().unwrap_or_default(),
        })
    }

    /// The window that applies unless `[1m]` was asked for.
    pub fn default_window(self) -> Option<u64> {
        self.smaller_window.or(self.window)
    }

    /// The prices of every period, earliest first.
    pub fn prices(self) -> impl Iterator<Item = Price> + use<'a> {
        self.price_cells.split('\t').filter_map(Price::parse)
    }

    pub fn prices_on(self, day: Date) -> Vec<Price> {
        let has_begun = |price: &Price| price.from.is_none_or(|from| from <= day);
        let mut prices: Vec<Price> = self.prices().filter(has_begun).collect();
        let latest_start = prices.last().and_then(|price| price.from);
        prices.retain(|price| price.from == latest_start);
        prices
    }

    /// The list price, with its surcharges.
    pub fn cost(self, bucket: &Bucket) -> Option<Cost> {
        let mut rates = self.rates(bucket)?;
        if bucket.sum.is_regional {
            rates = rates.times(REGIONAL_FACTOR);
        }
        Some(Cost {
            web_search: round_usd(bucket.sum.web_searches as f64 * WEB_SEARCH_USD),
            ..rates.cost(&bucket.sum)
        })
    }

    fn rates(self, bucket: &Bucket) -> Option<Rates> {
        let prices = self.prices_on(Offset::UTC.to_datetime(bucket.at).date());
        let has_ultrafast = prices.iter().any(|price| price.tier == Tier::Ultrafast);
        let tier = match bucket.sum.tier {
            // Codex records the tier that was asked for, and does not send one that the model lacks.
            Tier::Ultrafast if !has_ultrafast => Tier::Standard,
            tier => tier,
        };
        let applies = |price: &&Price| price.tier == tier && price.input_over <= bucket.input_over;
        prices.iter().rfind(applies)?.rates
    }
}

/// A model while a table is being made. It is displayed as the line that [`Model::parse`] reads.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Row {
    pub id: String,
    pub name: String,
    pub window: Option<u64>,
    pub smaller_window: Option<u64>,
    pub codex_window: Option<u64>,
    /// In order of start date, then tier, then size.
    pub prices: Vec<Price>,
}

impl From<Model<'_>> for Row {
    fn from(model: Model) -> Self {
        Self {
            id: model.id.into(),
            name: model.name.into(),
            window: model.window,
            smaller_window: model.smaller_window,
            codex_window: model.codex_window,
            prices: model.prices().collect(),
        }
    }
}

impl fmt::Display for Row {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        write!(out, "{}\t{}", self.id, self.name)?;
        for window in [self.window, self.smaller_window, self.codex_window] {
            write!(out, "\t{}", or_dash(window))?;
        }
        for price in &self.prices {
            write!(out, "\t{price}")?;
        }
        Ok(())
    }
}
