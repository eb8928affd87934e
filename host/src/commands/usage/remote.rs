//! Adds what other machines have spent.

use accounting::{Amount, Group, Key, Query, Report};
use anyhow::Result;
use clap::ValueEnum;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use kit::text;
use plugins_api::{Context, Reach, UsageQuestion};
use serde::Deserialize;

use crate::registry;

#[derive(Deserialize)]
struct Answer {
    rows: Vec<AnsweredRow>,
    problems: Vec<String>,
}

#[derive(Deserialize)]
struct AnsweredRow {
    #[serde(flatten)]
    group: Group,
    #[serde(flatten)]
    amount: Amount,
}

pub async fn add_hosts(context: &Context, query: &Query, report: &mut Report) -> Result<()> {
    let question = question(query);
    for plugin in registry::sources_on(context, Reach::Remote) {
        for host in (plugin.create)(context)?.remote_usage(&question).await {
            match host
                .output
                .and_then(|output| Ok(serde_json::from_slice::<Answer>(&output)?))
            {
                Ok(answer) => {
                    for row in answer.rows {
                        report.add(query, &cleaned(row.group), row.amount);
                    }
                    report.missing.extend(
                        answer
                            .problems
                            .iter()
                            .map(|problem| format!("{}: {problem}", host.host)),
                    );
                }
                Err(error) => report.missing.push(format!("{}: {error:#}", host.host)),
            }
        }
    }
    Ok(())
}

/// Rows are selected here, so that no name of the user's passes through a shell.
fn question(query: &Query) -> UsageQuestion {
    let needed = [Key::Day, Key::Agent, Key::Project, Key::Model, Key::Session]
        .into_iter()
        .filter(|&key| query.needs(key));
    let keys: Vec<_> = needed
        .filter_map(|key| Some(key.to_possible_value()?.get_name().to_owned()))
        .collect();
    let (first, last) = (
        query.period.first.to_string(),
        query.period.last.to_string(),
    );
    // POSIX counts hours to the west.
    let fixed = || {
        format!(
            "LOCAL{}",
            query.period.zone.to_offset(Timestamp::now()).negate()
        )
    };
    UsageQuestion {
        zone: TimeZone::system()
            .iana_name()
            .map_or_else(fixed, String::from),
        arguments: ["--by", &keys.join(","), "--since", &first, "--until", &last]
            .map(String::from)
            .into(),
    }
}

fn cleaned(group: Group) -> Group {
    let name = |text: Option<String>| text.as_deref().map(text::name);
    Group {
        day: group.day,
        provider: group.provider.map(|id| text::name(id.as_str()).into()),
        project: name(group.project),
        model: name(group.model),
        session: name(group.session),
    }
}
