//! `usage` for programs and spreadsheets.

use accounting::{Query, Report, Row};
use anyhow::Result;
use jiff::Timestamp;
use jiff::fmt::strtime;
use jiff::tz::TimeZone;
use serde_json::{Map, Value, json};

/// The zone's name, or its present offset if it has none.
pub fn zone_name() -> String {
    let zone = TimeZone::system();
    let offset = || {
        Timestamp::now()
            .to_zoned_datetime(zone.clone())
            .strftime("%:z")
            .to_string()
    };
    zone.iana_name().map_or_else(offset, String::from)
}

pub fn json(query: &Query, report: &Report) -> Value {
    let row = |row: Row<'_>| {
        let labels = query
            .keys
            .iter()
            .zip(row.labels)
            .map(|(key, label)| (key.field().into(), json!(label)));
        let mut fields: Map<String, Value> = labels.collect();
        if let Value::Object(amount) = json!(row.amount) {
            fields.extend(amount);
        }
        Value::Object(fields)
    };
    let mut all =
        json!({"zone": zone_name(), "since": query.period.first, "until": query.period.last});
    all["rows"] = report.rows(query).into_iter().map(row).collect();
    all["total"] = json!(report.total());
    all["problems"] = json!(report.missing);
    all
}

pub fn csv(query: &Query, report: &Report) -> Result<String> {
    const FIGURES: [&str; 8] = [
        "input",
        "cached_input",
        "cache_write",
        "output",
        "reasoning",
        "total",
        "cost_usd",
        "cost_partial",
    ];
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(query.keys.iter().map(|key| key.field()).chain(FIGURES))?;
    for Row { labels, amount } in report.rows(query) {
        let labels = query
            .keys
            .iter()
            .zip(labels)
            .map(|(key, label)| match label {
                Some(label) if !key.is_time() => as_text(label),
                label => label.clone().unwrap_or_default(),
            });
        let used = amount.tokens;
        let tokens = [
            used.input,
            used.cached_input,
            used.cache_write,
            used.output,
            used.reasoning,
            used.total,
        ];
        let cost = [
            amount
                .cost_usd
                .map(|usd| usd.to_string())
                .unwrap_or_default(),
            // There is no total to carry the mark, and what is missing may belong to any row.
            (amount.cost_partial || !report.missing.is_empty()).to_string(),
        ];
        writer.write_record(
            labels
                .chain(tokens.map(|count| count.to_string()))
                .chain(cost),
        )?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

/// A spreadsheet takes `=1+1` for a formula and `1-2` or `Mar-1` for a date, unless an apostrophe comes first.
fn as_text(name: &str) -> String {
    let letters = name.replace(|c: char| !c.is_alphabetic(), "");
    let is_formula = name.starts_with(['=', '+', '-', '@']);
    let is_number = name.parse::<f64>().is_ok() || letters.is_empty();
    let is_boolean = name.to_lowercase().parse::<bool>().is_ok();
    let is_date = letters != name
        && ["%b", "%B"]
            .iter()
            .any(|month| strtime::parse(month, &letters).is_ok());
    if is_formula || is_number || is_boolean || is_date {
        format!("'{name}")
    } else {
        name.into()
    }
}

#[cfg(test)]
mod tests {
    use super::as_text;

    #[test]
    fn only_what_a_spreadsheet_would_misread_gets_an_apostrophe() {
        for name in ["=A1", "1e5", "1-2", "Mar-1", "2-march", "TRUE"] {
            assert_eq!(as_text(name), format!("'{name}"));
        }
        for name in ["shop", "march", "market-1", "gpt-5.5"] {
            assert_eq!(as_text(name), name);
        }
    }
}
