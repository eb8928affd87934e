//! Reads one rollout.
//!
//! Usage and settings are parsed as they come. Steps and repeated token counts are only noted by position, and
//! parsed at the end of a batch unless a later line has made them moot. Catching up on a long file therefore
//! parses little more than its usage records, and ends in the same state as following it line by line.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::sync::LazyLock;

use jiff::Timestamp;
use kit::text;
use memchr::memmem::Finder;
use plugins_api::{Billed, Damage, Emit, Event, Line, LineReader, Purpose, Response, Span, Tier};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::line::{LineTime, Type, classify};
use super::record::{Header, Settings, SettingsApplied, TokenCount, TurnStarted, Usage, payload};
use super::steps::{self, TurnPlace};
use super::{ending, limits, trim};
use crate::engine::tail::with_line;

const MOST_DEFERRED_STEPS: usize = 4096;
/// More than one, so that a damaged count does not cost the good one before it.
const KEPT_COUNTS: usize = 3;
const MOST_UNKNOWN_TYPES: usize = 8;

#[derive(Debug, PartialEq)]
pub struct RolloutReader {
    pub header: Option<Header>,
    /// A model reviews approvals, so a request does not mean that anyone is asked.
    pub auto_review: bool,
    pub unknown_types: BTreeSet<String>,
    purpose: Purpose,
    billing: Billing,
    place: TurnPlace,
    /// The offsets of the lines that last told the context and the window, since lines are not parsed in order.
    context_line: u64,
    window_line: u64,
    steps: Vec<Span>,
    counts: VecDeque<Span>,
    counts_shape: Option<Shape>,
    damages: Vec<Damage>,
}

/// What decides how the next response is billed.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
struct Billing {
    thread: Option<String>,
    model: Option<String>,
    /// The model of the last turn. `/model` changes `model` at once, and this only with the next turn.
    turn_model: Option<String>,
    tier: Tier,
    /// Once true, token counts only repeat what usage records have said.
    has_records: bool,
    has_begun_a_turn: bool,
    /// The lines are a copy of another thread's history.
    is_copying: bool,
    last_total: Option<Usage>,
}

/// Token counts of one shape carry the same fields of the same bucket, so the last replaces the others.
#[derive(Clone, Copy, Debug, PartialEq)]
struct Shape {
    limit_id: [u8; 32],
    fields: usize,
    nulls: usize,
}

impl Shape {
    fn of(line: &Line<'_>) -> Option<Self> {
        static LIMIT_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""limit_id":""#));
        static NULL: LazyLock<Finder> = LazyLock::new(|| Finder::new("null"));
        let limits = &line.bytes[LIMIT_ID.find(line.bytes)? + LIMIT_ID.needle().len()..];
        let mut limit_id = [0; 32];
        let length = memchr::memchr(b'"', limits)?;
        limit_id
            .get_mut(..length)?
            .copy_from_slice(&limits[..length]);
        Some(Self {
            limit_id,
            fields: memchr::memchr_iter(b':', line.bytes).count(),
            nulls: NULL.find_iter(limits).count(),
        })
    }
}

impl LineReader for RolloutReader {
    fn line(&mut self, line: &Line<'_>, emit: Emit<'_>) -> Result<(), Damage> {
        let (line_type, time) = classify(line)?;
        match line_type {
            Type::Header => self.read_header(trim::header(line)?, time.parse(line)?, emit),
            Type::TurnStarted => self.start_turn(line, &time, emit)?,
            Type::Settings => self.read_settings(payload(line)?, emit),
            Type::TokenCount => self.take_count(line, &time, emit)?,
            _ if self.billing.is_copying => {}
            Type::TurnContext => {
                self.apply(&payload(line)?, emit);
                self.billing.turn_model.clone_from(&self.billing.model);
            }
            Type::Usage => self.read_record(line, time.parse(line)?, emit)?,
            _ if self.purpose == Purpose::Usage => {}
            Type::TurnEnded | Type::TurnAborted => {
                emit(ending::read(&line_type, line, time.parse(line)?)?);
                self.steps.clear();
                self.place = TurnPlace::Outside;
            }
            Type::Step(_) => {
                self.steps.push(line.span);
                if self.steps.len() == MOST_DEFERRED_STEPS {
                    self.read_deferred_steps(line.file, emit);
                }
            }
            Type::Unknown(name) if self.unknown_types.len() < MOST_UNKNOWN_TYPES => {
                self.unknown_types.insert(name);
            }
            Type::Unknown(_) | Type::Ignored => {}
        }
        Ok(())
    }

    fn finish_batch(&mut self, file: &File, emit: Emit<'_>) -> Vec<Damage> {
        self.read_deferred_counts(file, emit);
        self.read_deferred_steps(file, emit);
        std::mem::take(&mut self.damages)
    }

    fn skip(&mut self) {
        self.billing.is_copying = false;
        self.place = TurnPlace::Outside;
    }

    fn checkpoint(&self) -> Value {
        json!(self.billing)
    }

    fn resume(&mut self, checkpoint: Value) {
        self.billing = serde_json::from_value(checkpoint).unwrap_or_default();
    }
}

impl RolloutReader {
    pub fn new(purpose: Purpose) -> Self {
        Self {
            header: None,
            auto_review: false,
            unknown_types: BTreeSet::new(),
            purpose,
            billing: Billing::default(),
            place: TurnPlace::Outside,
            context_line: 0,
            window_line: 0,
            steps: Vec::new(),
            counts: VecDeque::new(),
            counts_shape: None,
            damages: Vec::new(),
        }
    }

    pub fn has_turn_model(&self) -> bool {
        self.billing.turn_model.is_some()
    }

    pub fn has_usage_records(&self) -> bool {
        self.billing.has_records
    }

    /// Only the first header describes this file. A second one opens a copy of the parent's history.
    fn read_header(&mut self, mut header: Header, at: Timestamp, emit: Emit<'_>) {
        if let Some(own) = &self.billing.thread {
            self.billing.is_copying |= *own != header.id && !self.billing.has_begun_a_turn;
            return;
        }
        header.id = text::name(&header.id);
        self.billing.thread = Some(header.id.clone());
        self.billing.is_copying = header.forked_from_id.is_some() && header.history_base.is_none();
        emit(Event::Began(at));
        emit(Event::Active(at));
        let place = [
            header.cwd.as_deref().map(Event::Folder),
            header.works_for().map(Event::PartOf),
        ];
        place.into_iter().flatten().for_each(emit);
        self.header = Some(header);
    }

    fn start_turn(
        &mut self,
        line: &Line<'_>,
        time: &LineTime<'_>,
        emit: Emit<'_>,
    ) -> Result<(), Damage> {
        let (started, at): (TurnStarted, _) = (payload(line)?, time.parse(line)?);
        // Both ids are UUIDv7, which sort by time: a turn that began after this thread did is its own.
        let ids = started.turn_id.as_ref().zip(self.billing.thread.as_ref());
        if self.billing.is_copying && ids.is_some_and(|(turn, thread)| turn < thread) {
            return Ok(());
        }
        self.billing.is_copying = false;
        self.billing.has_begun_a_turn = true;
        // An unfinished turn's last lines tell when the pause began.
        self.read_deferred_steps(line.file, emit);
        self.offer_window(line, started.model_context_window, emit);
        self.place = TurnPlace::Inside;
        emit(Event::TurnBegan(at));
        Ok(())
    }

    fn read_settings(&mut self, applied: SettingsApplied, emit: Emit<'_>) {
        let is_own = match applied.thread_id.as_ref().zip(self.billing.thread.as_ref()) {
            Some((named, own)) => named == own,
            None => !self.billing.is_copying,
        };
        if is_own {
            self.billing.tier = applied.thread_settings.tier();
            emit(Event::Tier(self.billing.tier));
            self.apply(&applied.thread_settings, emit);
        }
    }

    fn apply(&mut self, settings: &Settings, emit: Emit<'_>) {
        self.auto_review = settings
            .approvals_reviewer
            .as_ref()
            .is_some_and(|reviewer| reviewer != "user");
        emit(Event::Effort(settings.effort()));
        self.set_model(settings.model.as_deref(), emit);
        if let Some(folder) = &settings.cwd {
            emit(Event::Folder(folder));
        }
    }

    fn set_model(&mut self, model: Option<&str>, emit: Emit<'_>) {
        if let Some(model) = model {
            self.billing.model = Some(text::name(model));
            emit(Event::Model(model));
        }
    }

    fn offer_context(&mut self, line: &Line<'_>, used: Option<u64>, emit: Emit<'_>) {
        if used.is_some_and(|used| used > 0) && line.span.offset >= self.context_line {
            self.context_line = line.span.offset;
            emit(Event::ContextUsed(used));
        }
    }

    fn offer_window(&mut self, line: &Line<'_>, window: Option<u64>, emit: Emit<'_>) {
        if let Some(window) =
            window.filter(|&window| window > 0 && line.span.offset >= self.window_line)
        {
            self.window_line = line.span.offset;
            emit(Event::ContextWindow(window));
        }
    }

    fn bill(
        &self,
        id: Option<&str>,
        model: Option<&str>,
        usage: Usage,
        at: Timestamp,
        emit: Emit<'_>,
    ) {
        let billing = &self.billing;
        let response = Response {
            tier: billing.tier,
            tokens: usage.tokens(),
            ..Response::default()
        };
        let model = model
            .or(billing.turn_model.as_deref())
            .or(billing.model.as_deref());
        // A fork's copies are passed over, so an id need only be the same within a thread.
        let id = id.map(|id| [billing.thread.as_deref().unwrap_or_default(), id].concat());
        emit(Event::Billed(Billed {
            id: id.as_deref(),
            at,
            model,
            response,
        }));
    }

    fn read_record(
        &mut self,
        line: &Line<'_>,
        at: Timestamp,
        emit: Emit<'_>,
    ) -> Result<(), Damage> {
        let record = trim::usage_record(line)?;
        self.billing.has_records = true;
        self.bill(
            record.response_id.as_deref(),
            record.model.as_deref(),
            record.usage,
            at,
            emit,
        );
        if self.billing.model.is_none() {
            self.set_model(record.model.as_deref(), emit);
        }
        self.offer_context(line, Some(record.usage.total()), emit);
        emit(Event::Active(at));
        Ok(())
    }

    /// Reads a token count now, or notes it for later if it bills nothing.
    fn take_count(
        &mut self,
        line: &Line<'_>,
        time: &LineTime<'_>,
        emit: Emit<'_>,
    ) -> Result<(), Damage> {
        let bills_nothing = self.billing.has_records && !self.billing.is_copying;
        if bills_nothing && self.purpose == Purpose::Usage {
            return Ok(());
        }
        let shape = if bills_nothing { Shape::of(line) } else { None };
        if shape != self.counts_shape {
            self.read_deferred_counts(line.file, emit);
            self.counts_shape = shape;
        }
        if shape.is_none() {
            return self.read_count(line, time.parse(line)?, emit);
        }
        if self.counts.len() == KEPT_COUNTS {
            self.counts.pop_front();
        }
        self.counts.push_back(line.span);
        Ok(())
    }

    fn read_count(&mut self, line: &Line<'_>, at: Timestamp, emit: Emit<'_>) -> Result<(), Damage> {
        let count: TokenCount = payload(line)?;
        let total = count.info.as_ref().and_then(|info| info.total_token_usage);
        let is_repeated = total.is_some() && total == self.billing.last_total;
        self.billing.last_total = total.or(self.billing.last_total);
        if self.billing.is_copying {
            return Ok(());
        }
        if let Some(info) = count.info {
            let (last, window) = (info.last_token_usage, info.model_context_window);
            if let Some(last) = last
                .filter(|last| !self.billing.has_records && !is_repeated && last.input_tokens > 0)
            {
                self.bill(None, None, last, at, emit);
            }
            // After an overflow, Codex overwrites the total with the window's size.
            let overflowed =
                total.filter(|total| total.input_tokens == 0 && Some(total.total()) == window);
            let fitting_total =
                total.filter(|total| window.is_some_and(|window| total.total() <= window));
            self.offer_context(
                line,
                overflowed
                    .or(last)
                    .or(fitting_total)
                    .map(|usage| usage.total()),
                emit,
            );
            self.offer_window(line, window, emit);
        }
        if let Some(reading) = count.rate_limits {
            limits::read(reading, at, emit);
        }
        emit(Event::Active(at));
        Ok(())
    }

    fn read_deferred_counts(&mut self, file: &File, emit: Emit<'_>) {
        while let Some(span) = self.counts.pop_front() {
            let result = with_line(file, span, |line| {
                self.read_count(line, classify(line)?.1.parse(line)?, emit)
            });
            self.damages.extend(result.err());
        }
    }

    fn read_deferred_steps(&mut self, file: &File, emit: Emit<'_>) {
        for span in std::mem::take(&mut self.steps) {
            let result = with_line(file, span, |line| match classify(line)? {
                (Type::Step(step), time) => {
                    steps::read(step, line, time.parse(line)?, self.place, emit)
                }
                _ => Err(line.damage("it changed while it was read")),
            });
            self.damages.extend(result.err());
        }
    }
}
