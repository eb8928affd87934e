//! Turns `display.presence_layout` into the card's two templates.

use plugins_api::config::CardField::{
    self, Activity, Branch, Context, Cost, Credits, Model, Project, Quotas, Systems, Tokens,
};
use plugins_api::config::{LabelStyle, Layout, Zone};

/// A credit balance is shown only if the layout lists it.
const USUAL: [CardField; 8] = [
    Activity, Project, Branch, Model, Cost, Tokens, Context, Quotas,
];

/// The templates of the first and the second line.
pub fn templates(layout: &Layout) -> (String, String) {
    let listed = layout.fields.iter().map(|field| (field.field, field.zone));
    let (mut details, mut state, mut placed) = (String::new(), String::new(), Vec::new());
    for (field, zone) in listed.chain(USUAL.map(|field| (field, None))) {
        if placed.contains(&field) || field == Systems {
            continue;
        }
        placed.push(field);
        let usual = if matches!(field, Activity | Project | Branch) {
            Zone::Details
        } else {
            Zone::State
        };
        let (line, separator) = if zone.unwrap_or(usual) == Zone::Details {
            (&mut details, " - ")
        } else {
            (&mut state, " • ")
        };
        if field == Branch && line.ends_with("{project}") {
            *line += " ({branch})";
            continue;
        } else if !line.is_empty() {
            *line += separator;
        }
        *line += match (field, layout.label_style == LabelStyle::Descriptive) {
            (Activity, _) => "{activity}",
            (Project, _) => "{project}",
            (Branch, _) => "{branch}",
            (Model, _) => "{model} | {plan}",
            (Cost, false) => "{cost}",
            (Cost, true) => "Cost {cost}",
            (Tokens, false) => "{tokens} tok",
            (Tokens, true) => "{tokens} tokens",
            (Context, false) => "Ctx {context}",
            (Context, true) => "Context {context} left",
            (Quotas, false) => "{first_limit} • {second_limit}",
            (Quotas, true) => "{first_limit} left • {second_limit} left",
            (Credits | Systems, _) => "{credits}",
        };
    }
    (details, state)
}
