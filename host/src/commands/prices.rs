//! `prices`: the rates in use, and fetching newer ones.

use std::collections::BTreeSet;

use accounting::pricing::{Choice, choice};
use anyhow::{Context as _, Result};
use jiff::Timestamp;
use jiff::civil::Date;
use jiff::tz::Offset;
use kit::catalog::{self, BUILT_IN, Model, Price, REGIONAL_FACTOR, Rates, WEB_SEARCH_USD};
use kit::system::print;
use kit::text;
use plugins_api::config::Pricing;
use plugins_api::{Context, PROGRAM, Tier};
use serde::Serialize;
use serde_json::json;

use crate::fetched_prices;
use crate::settings::Settings;

const UNIT: &str = "US dollars per million tokens";

#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub struct Options {
    /// Show every rate of this model
    model: Option<String>,
    /// Print JSON
    #[arg(long)]
    json: bool,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Fetch newer prices from `pricing.catalog_url`
    Update,
}

pub async fn run(context: Context, options: Options) -> Result<()> {
    let pricing = Settings::load(&context, None)?.config.pricing.clone();
    let today = Offset::UTC.to_datetime(Timestamp::now()).date();
    if let Some(Command::Update) = options.command {
        return update(context, pricing.catalog_url, today).await;
    }
    if let Some(warning) = fetched_prices::damage(&context) {
        eprintln!("warning: {}", text::line(&warning.message));
    }
    let listings = match &options.model {
        Some(id) => vec![Listing::of_known(id, &pricing, today)?],
        None => all_listings(&pricing, today),
    };
    if options.json {
        return Ok(print(as_json(&listings))?);
    }
    let body = match options.model {
        Some(_) => details(&listings[0]),
        None => overview(&listings),
    };
    let origin = fetched_prices::describe(catalog::in_use());
    Ok(print(format!("{body}\n{UNIT}. List prices: {origin}."))?)
}

async fn update(context: Context, url: String, today: Date) -> Result<()> {
    let before = catalog::in_use();
    tokio::task::spawn_blocking(move || fetched_prices::update(&context, &url, today))
        .await?
        .context("prices are unchanged")?;
    let after = catalog::in_use();
    let (mut added, mut repriced) = (0, 0);
    for model in after.models() {
        match before.get(model.id) {
            None => added += 1,
            Some(old) if !old.prices().eq(model.prices()) => repriced += 1,
            Some(_) => {}
        }
    }
    Ok(print(format!(
        "Prices {}: {} models, {added} new, {repriced} with changed prices.",
        fetched_prices::describe(after),
        after.models().count()
    ))?)
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Source {
    Catalog,
    Override,
    Alias,
}

/// How one model is priced, with the user's settings applied.
#[derive(Serialize)]
struct Listing {
    id: String,
    name: Option<&'static str>,
    window: Option<u64>,
    default_window: Option<u64>,
    source: Source,
    priced_as: Option<&'static str>,
    /// Today's, for a small request in the standard tier.
    rates: Option<Rates>,
    prices: Vec<Price>,
}

impl Listing {
    fn of(id: &str, pricing: &Pricing, today: Date) -> Self {
        let known = catalog::model(id);
        let mut listing = Self {
            id: text::line(id),
            name: known.map(|model| model.name),
            window: known.and_then(|model| model.window),
            default_window: known.and_then(Model::default_window),
            source: Source::Catalog,
            priced_as: None,
            rates: None,
            prices: Vec::new(),
        };
        match (choice(id, pricing), known) {
            (Some(Choice::Override(rates)), _) => {
                listing.source = Source::Override;
                listing.rates = Some(rates);
                listing.prices.push(Price {
                    from: None,
                    tier: Tier::Standard,
                    input_over: 0,
                    rates: Some(rates),
                });
            }
            (Some(Choice::Listed(other)), _) => {
                listing.source = Source::Alias;
                listing.priced_as = Some(other.id);
                listing.take_prices(other, today);
            }
            (None, Some(model)) => listing.take_prices(model, today),
            (None, None) => listing.source = Source::Alias,
        }
        listing
    }

    fn of_known(id: &str, pricing: &Pricing, today: Date) -> Result<Self> {
        anyhow::ensure!(
            catalog::model(id).is_some() || choice(id, pricing).is_some(),
            "no model `{}` is known. `{PROGRAM} prices` lists those that are, `{PROGRAM} prices update` fetches \
             newer ones, and pricing.aliases or pricing.overrides can price your own",
            text::line(id)
        );
        Ok(Self::of(id, pricing, today))
    }

    fn take_prices(&mut self, model: Model, today: Date) {
        self.rates = model.prices_on(today).first().and_then(|price| price.rates);
        self.prices = model.prices().collect();
    }

    fn note(&self) -> String {
        match (self.source, self.priced_as) {
            (Source::Catalog, _) => String::new(),
            (Source::Override, _) => "your override".into(),
            (Source::Alias, Some(other)) => format!("your alias of {other}"),
            (Source::Alias, None) => "your alias of an unknown model".into(),
        }
    }
}

fn all_listings(pricing: &Pricing, today: Date) -> Vec<Listing> {
    let own = pricing.overrides.keys().chain(pricing.aliases.keys());
    let mut ids: BTreeSet<&str> = own.map(String::as_str).collect();
    for model in catalog::in_use().models() {
        ids.insert(model.id);
    }
    let listing = |id| Listing::of(id, pricing, today);
    ids.into_iter().map(listing).collect()
}

fn as_json(listings: &[Listing]) -> String {
    let table = catalog::in_use();
    let report = json!({
        "source": table.edition().source,
        "date": table.edition().date,
        "built_in": table == BUILT_IN,
        "unit": UNIT,
        "web_search_usd": WEB_SEARCH_USD,
        "regional_factor": REGIONAL_FACTOR,
        "models": listings,
    });
    format!("{report:#}")
}

fn overview(listings: &[Listing]) -> String {
    let rows = listings.iter().map(|listing| Row {
        label: listing.id.clone(),
        rates: listing.rates,
        note: listing.note(),
    });
    rate_table("MODEL", &rows.collect::<Vec<_>>())
}

fn details(listing: &Listing) -> String {
    let mut heading = vec![listing.name.unwrap_or(&listing.id).to_owned()];
    heading.extend(listing.window.map(|size| format!("window {size}")));
    if listing.default_window != listing.window {
        heading.extend(
            listing
                .default_window
                .map(|size| format!("{size} without [1m]")),
        );
    }
    if listing.source != Source::Catalog {
        heading.push(listing.note());
    }
    let heading = heading.join(", ");
    if listing.prices.is_empty() {
        return format!(
            "{heading}\n\nIt has no known price. Set pricing.aliases or pricing.overrides.\n"
        );
    }
    let rows = listing.prices.iter().map(|price| Row {
        label: match price.input_over {
            0 => price.tier_name().into(),
            size => format!("{}, input over {size}", price.tier_name()),
        },
        rates: price.rates,
        note: period(price, &listing.prices),
    });
    let table = rate_table("TIER", &rows.collect::<Vec<_>>());
    format!("{heading}\n\n{table}")
}

fn period(price: &Price, all: &[Price]) -> String {
    match (price.from, all.iter().find_map(|price| price.from)) {
        (Some(start), _) => format!("from {start}"),
        (None, Some(first_change)) => format!("before {first_change}"),
        (None, None) => String::new(),
    }
}

struct Row {
    label: String,
    rates: Option<Rates>,
    note: String,
}

fn rate_table(title: &str, rows: &[Row]) -> String {
    let widths = rows.iter().map(|row| row.label.chars().count());
    let width = widths.fold(title.len(), usize::max);
    let line = |label: &str, cells: [String; 4], note: &str| {
        let [input, cached, written, output] = cells;
        let line =
            format!("{label:width$} {input:>8} {cached:>8} {written:>8} {output:>8}  {note}");
        line.trim_end().to_owned() + "\n"
    };
    let mut table = line(
        title,
        ["INPUT", "CACHED", "WRITE", "OUTPUT"].map(String::from),
        "",
    );
    for row in rows {
        let rates = row.rates.map_or([None; 4], |rates| {
            [
                Some(rates.input),
                rates.cached_input,
                rates.cache_write,
                Some(rates.output),
            ]
        });
        let cells = rates.map(|rate| rate.map_or("-".into(), |rate| rate.to_string()));
        table += &line(&row.label, cells, &row.note);
    }
    table
}
