//! `discord-presence-metrics.json` and `.md`: totals of the whole sessions seen since this process started.

use std::collections::{BTreeMap, HashMap};
use std::path::PathBuf;

use anyhow::Result;
use async_trait::async_trait;
use jiff::Timestamp;
use kit::files::{self, Keep};
use kit::label;
use kit::wake::{SLOW_TICK, TICK, next_multiple};
use plugins_api::{
    Check, Context, Cost, Counts, Local, ModelUsage, SessionKey, Sink, SinkPlugin, Snapshot,
    Tokens, round_usd,
};
use serde_json::{Value, json};

inventory::submit! {
    SinkPlugin::local("metrics-json", "Totals in discord-presence-metrics.json", |context| create(context, "json", Totals::json))
}

inventory::submit! {
    SinkPlugin::local("metrics-markdown", "Totals in discord-presence-metrics.md", |context| create(context, "md", Totals::markdown))
}

type Render = fn(&Totals, Timestamp, Timestamp) -> String;

struct Metrics {
    path: PathBuf,
    render: Render,
    sessions: HashMap<SessionKey, Vec<ModelUsage>>,
    active: usize,
    changed: bool,
}

fn create(context: &Context, extension: &str, render: Render) -> Result<Box<dyn Sink<Local>>> {
    let path = context
        .codex_home
        .join("discord-presence-metrics")
        .with_extension(extension);
    Ok(Box::new(Metrics {
        path,
        render,
        sessions: HashMap::new(),
        active: 0,
        changed: true,
    }))
}

impl Metrics {
    fn observe(&mut self, snapshot: &Snapshot) {
        let active = Counts::of(&snapshot.sessions).open;
        self.changed |= std::mem::replace(&mut self.active, active) != active;
        for session in snapshot
            .sessions
            .iter()
            .filter(|session| !session.models.is_empty())
        {
            let known = self.sessions.entry(session.key()).or_default();
            if *known != session.models {
                known.clone_from(&session.models);
                self.changed = true;
            }
        }
    }

    /// On a full or read-only disk the old file stays, and the next tick tries again.
    fn write(&mut self, started: Timestamp) {
        let text = (self.render)(
            &Totals::of(self.sessions.values(), self.active),
            started,
            Timestamp::now(),
        );
        self.changed = files::replace(&self.path, text.as_bytes(), Keep::Derived).is_err();
    }
}

#[async_trait(?Send)]
impl Sink<Local> for Metrics {
    async fn run(&mut self, mut port: Local) -> Result<()> {
        let (started, mut due) = (Timestamp::now(), next_multiple(SLOW_TICK));
        loop {
            if self.changed {
                due = due.min(next_multiple(TICK));
            }
            tokio::select! {
                snapshot = port.feed.next() => match snapshot {
                    Some(snapshot) => self.observe(&snapshot),
                    None => break,
                },
                () = tokio::time::sleep_until(due) => {
                    due = next_multiple(SLOW_TICK);
                    self.write(started);
                }
            }
        }
        self.observe(&port.feed.latest());
        self.write(started);
        Ok(())
    }

    async fn check(&mut self) -> Vec<Check> {
        let folder = self
            .path
            .ancestors()
            .skip(1)
            .find(|folder| folder.exists())
            .unwrap_or(&self.path);
        vec![match tempfile::tempfile_in(folder) {
            Ok(_) => Check::ok(self.path.display().to_string()),
            Err(error) => Check::warning(
                format!("cannot write {}: {error}", self.path.display()),
                "make its folder writable",
            ),
        }]
    }
}

#[derive(Default)]
struct Sum {
    tokens: Tokens,
    cost: Cost,
    /// Sessions by how many of their responses have a price: all, some, none.
    priced: [usize; 3],
}

impl Sum {
    /// Adds one session's share.
    fn add<'a>(&mut self, share: impl Iterator<Item = &'a ModelUsage> + Clone) {
        for usage in share.clone() {
            self.tokens += usage.tokens;
            self.cost += usage.cost.unwrap_or_default();
        }
        let (some, all) = (
            share.clone().any(|usage| usage.cost.is_some()),
            share.clone().all(|usage| usage.cost.is_some()),
        );
        self.priced[usize::from(!all) + usize::from(!some)] += 1;
    }

    fn status(&self) -> &'static str {
        match self.priced {
            [_, 0, 0] => "exact",
            [0, 0, _] => "unavailable",
            _ => "partial",
        }
    }

    fn usd(&self) -> Option<f64> {
        (self.status() != "unavailable").then(|| self.cost.total())
    }

    fn usd_label(&self) -> String {
        self.usd().map_or("unknown".into(), |usd| {
            label::cost(usd, self.status() == "partial")
        })
    }

    fn json(&self) -> Value {
        let Tokens {
            input,
            cached_input,
            cache_write,
            output,
            total,
            ..
        } = self.tokens;
        json!({
            "cost_usd": self.usd(), "input_tokens": input, "cached_input_tokens": cached_input,
            "cache_write_tokens": cache_write, "output_tokens": output, "total_tokens": total,
            "known_cost_usd": self.usd(), "pricing_status": self.status(),
            "complete_sessions": self.priced[0], "incomplete_sessions": self.priced[1], "unavailable_sessions": self.priced[2],
            "cache_hit_ratio": (input > 0).then(|| cached_input as f64 / input as f64),
        })
    }
}

struct Totals {
    all: Sum,
    /// Dearest first.
    by_model: Vec<(String, Sum)>,
    active: usize,
}

impl Totals {
    fn of<'a>(sessions: impl Iterator<Item = &'a Vec<ModelUsage>>, active: usize) -> Self {
        let (mut all, mut by_model) = (Sum::default(), BTreeMap::<String, Sum>::new());
        for session in sessions {
            all.add(session.iter());
            for model in session
                .iter()
                .map(|usage| &usage.model)
                .collect::<std::collections::BTreeSet<_>>()
            {
                let sum = by_model
                    .entry(model.as_deref().unwrap_or("unknown").into())
                    .or_default();
                sum.add(session.iter().filter(|usage| usage.model == *model));
            }
        }
        let mut by_model: Vec<_> = by_model.into_iter().collect();
        by_model.sort_by(|(_, a), (_, b)| b.cost.total().total_cmp(&a.cost.total()));
        Self {
            all,
            by_model,
            active,
        }
    }

    fn json(&self, started: Timestamp, now: Timestamp) -> String {
        let Cost {
            input,
            cached_input,
            cache_write,
            output,
            web_search,
        } = self.all.cost;
        let model = |(id, sum): &(String, Sum)| {
            let mut entry = sum.json();
            (entry["model_id"], entry["session_count"]) =
                (json!(id), json!(sum.priced.iter().sum::<usize>()));
            entry
        };
        let report = json!({
            "daemon_started_at": started, "snapshot_at": now, "uptime_seconds": now.duration_since(started).as_secs().max(0),
            "active_sessions": self.active, "totals": self.all.json(),
            "cost_breakdown": {
                "input_cost_usd": round_usd(input), "cached_input_cost_usd": round_usd(cached_input),
                "cache_write_cost_usd": round_usd(cache_write), "output_cost_usd": round_usd(output),
                "web_search_cost_usd": round_usd(web_search),
            },
            "by_model": self.by_model.iter().map(model).collect::<Vec<_>>(),
        });
        format!("{report:#}\n")
    }

    fn markdown(&self, started: Timestamp, now: Timestamp) -> String {
        let figures = |sum: &Sum| {
            let Tokens {
                input,
                cached_input,
                output,
                total,
                ..
            } = sum.tokens;
            format!(
                "{} | {input} | {cached_input} | {output} | {total} | {}",
                sum.usd_label(),
                sum.priced.iter().sum::<usize>()
            )
        };
        let Cost {
            input,
            cached_input,
            cache_write,
            output,
            web_search,
        } = self.all.cost;
        let models: String = self
            .by_model
            .iter()
            .map(|(id, sum)| format!("| {} | {} |\n", escape(id), figures(sum)))
            .collect();
        format!(
            "# Agent metrics\n\n\
             Sessions seen from {started:.0} to {now:.0} (uptime {}); {} active. Costs are estimates at API prices.\n\n\
             ## Totals\n\n| Cost | Input | Cached input | Output | Total | Sessions |\n| --: | --: | --: | --: | --: | --: |\n| {} |\n\n\
             ## Cost breakdown\n\n| Input | Cached input | Cache write | Output | Web searches |\n| --: | --: | --: | --: | --: |\n| {} |\n\n\
             ## Models\n\n| Model | Cost | Input | Cached input | Output | Total | Sessions |\n| --- | --: | --: | --: | --: | --: | --: |\n{models}",
            label::age(started, now),
            self.active,
            figures(&self.all),
            [input, cached_input, cache_write, output, web_search]
                .map(|usd| label::cost(usd, false))
                .join(" | "),
        )
    }
}

fn escape(text: &str) -> String {
    text.chars()
        .flat_map(|c| {
            (c.is_ascii_punctuation() && !"-.".contains(c))
                .then_some('\\')
                .into_iter()
                .chain([c])
        })
        .collect()
}
