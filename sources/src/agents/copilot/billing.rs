//! What a session and its subagents used.
//!
//! 1.0.102 records each response. Older versions write only totals, at shutdown: 1.0.40 those of the run that ends,
//! and 1.0.92 those of all runs so far.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kit::text;
use plugins_api::{Billed, Emit, Event, Response, Tokens};
use serde::{Deserialize, Serialize};

use super::entry::{Entry, EntryType};

/// Bounds the work that a damaged count can cause.
const MOST_SHARES: u64 = 10_000;

/// This is also the reader's checkpoint.
#[derive(Default, Serialize, Deserialize)]
pub struct Billing {
    /// Lines from before this were copied from the session that this one is a fork of.
    created_at: Option<Timestamp>,
    /// The session's own, for a record that names none.
    model: Option<String>,
    run: Run,
    last_shutdown: Totals,
}

/// From a start or a resume to the shutdown.
#[derive(Default, Serialize, Deserialize)]
struct Run {
    replies: u64,
    has_records: bool,
}

/// By model.
type Totals = BTreeMap<String, Total>;

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
struct Total {
    requests: u64,
    tokens: Tokens,
}

impl Billing {
    pub fn count_reply(&mut self) {
        self.run.replies += 1;
    }

    pub fn read(&mut self, entry: &Entry, emit: Emit<'_>) {
        if let (Some(model), None) = (&entry.data.selected_model, &entry.agent_id) {
            self.model = Some(text::name(model));
        }
        match entry.r#type {
            EntryType::Start => self.created_at = self.created_at.or(entry.data.start_time),
            EntryType::Resume => self.run = Run::default(),
            EntryType::UsageRecord => {
                self.run.has_records = true;
                self.bill_record(entry, emit);
            }
            // No total includes a compaction.
            EntryType::Compacted => self.bill_record(entry, emit),
            EntryType::Shutdown => self.bill_run(entry, emit),
            _ => {}
        }
    }

    fn bill_record(&self, entry: &Entry, emit: Emit<'_>) {
        let Some(usage) = &entry.data.usage else {
            return;
        };
        emit(self.event(Billed {
            id: entry.id.as_deref(),
            at: entry.timestamp,
            model: usage.model.as_deref().or(self.model.as_deref()),
            response: response(usage.tokens()),
        }));
    }

    fn bill_run(&mut self, shutdown: &Entry, emit: Emit<'_>) {
        let run = std::mem::take(&mut self.run);
        let mut before = std::mem::replace(&mut self.last_shutdown, totals_of(shutdown));
        // The totals of a run without replies are those of earlier runs, or of a fork's parent.
        if run.has_records || run.replies == 0 || shutdown.data.accounting_snapshot.is_some() {
            return;
        }
        if !is_cumulative(&self.last_shutdown, &before, run.replies) {
            before.clear();
        }
        for (model, total) in &self.last_shutdown {
            let added = total.since(before.get(model).copied().unwrap_or_default());
            for (index, tokens) in added.shares().enumerate() {
                let id = shutdown.id.as_ref();
                let id = id.map(|id| format!("{id}/{model}/{index}"));
                emit(self.event(Billed {
                    id: id.as_deref(),
                    at: shutdown.timestamp,
                    model: Some(model),
                    response: response(tokens),
                }));
            }
        }
    }

    fn event<'a>(&self, billed: Billed<'a>) -> Event<'a> {
        if self.created_at.is_some_and(|created| billed.at < created) {
            Event::Copied(billed)
        } else {
            Event::Billed(billed)
        }
    }
}

fn response(tokens: Tokens) -> Response {
    Response {
        tokens,
        ..Response::default()
    }
}

fn totals_of(shutdown: &Entry) -> Totals {
    let mut totals = Totals::new();
    for (model, metrics) in shutdown.data.model_metrics.iter().flatten() {
        let total = Total {
            requests: metrics.requests.count,
            tokens: metrics.usage.tokens(),
        };
        totals.insert(text::name(model), total);
    }
    totals
}

/// A resume does not say which version runs, so the numbers must tell whether `now` includes `before`.
fn is_cumulative(now: &Totals, before: &Totals, replies_since: u64) -> bool {
    let requests = |totals: &Totals| {
        let counts = totals.values().map(|total| total.requests);
        counts.fold(0, u64::saturating_add)
    };
    let has_not_fallen = |(model, earlier): (&String, &Total)| {
        now.get(model)
            .is_some_and(|later| later.tokens.total >= earlier.tokens.total)
    };
    requests(now) >= requests(before).saturating_add(replies_since)
        && before.iter().all(has_not_fallen)
}

impl Total {
    fn since(self, earlier: Self) -> Self {
        let (now, then) = (self.tokens, earlier.tokens);
        Self {
            requests: self.requests.saturating_sub(earlier.requests),
            tokens: Tokens::new(
                now.input.saturating_sub(then.input),
                now.cached_input.saturating_sub(then.cached_input),
                now.cache_write.saturating_sub(then.cache_write),
                now.output.saturating_sub(then.output),
                now.reasoning.saturating_sub(then.reasoning),
            ),
        }
    }

    /// An even share for each request. As one response, the sum would be priced as a very long prompt.
    fn shares(self) -> impl Iterator<Item = Tokens> {
        let (count, all) = (self.requests.clamp(1, MOST_SHARES), self.tokens);
        (0..count).map(move |index| {
            // The first shares take the remainder.
            let share = |whole: u64| whole / count + u64::from(index < whole % count);
            let (cached, written) = (share(all.cached_input), share(all.cache_write));
            let input = share(all.plain_input()) + cached + written;
            Tokens::new(
                input,
                cached,
                written,
                share(all.output),
                share(all.reasoning),
            )
        })
    }
}
