//! The state of one rollout file.
//!
//! Usage and settings are parsed as they come. Steps and repeated token counts are only noted by position, and
//! parsed at the end of a batch unless a later line has made them moot. Catching up on a long file therefore
//! parses little more than its usage records, and ends in the same state as following it line by line.

use std::collections::{BTreeSet, VecDeque};
use std::fs::File;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::path::PathBuf;
use std::sync::LazyLock;

use jiff::{SignedDuration, Timestamp};
use kit::text;
use memchr::memmem::Finder;
use plugins_api::{Ledger, Response, Tier};

use super::line::{Type, classify};
use super::quota::Quota;
use super::record::{
    Header, Settings, SettingsApplied, TokenCount, TurnStarted, Usage, UsageRecord, payload,
};
use super::turn::Turn;
use crate::tail::{Line, Parser, Span, Tail, Unreadable, with_line};

/// A pause after which the card's timer starts again.
const LONG_PAUSE: SignedDuration = SignedDuration::from_hours(1);
const MOST_DEFERRED_STEPS: usize = 4096;
/// More than one, so that a damaged count does not cost the good one before it.
const KEPT_COUNTS: usize = 3;
const REMEMBERED_RESPONSES: usize = 32;

/// A value with the position of the line that gave it, since lines are not always parsed in order.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Latest(Option<(u64, u64)>);

impl Latest {
    fn offer(&mut self, line: &Line<'_>, value: Option<u64>) {
        self.0 = self.0.max(
            value
                .filter(|&value| value > 0)
                .map(|value| (line.span.offset, value)),
        );
    }

    pub fn get(self) -> Option<u64> {
        self.0.map(|(_, value)| value)
    }
}

#[derive(Debug, Default, PartialEq)]
pub struct Rollout {
    pub header: Option<Header>,
    pub started_at: Option<Timestamp>,
    pub resumed_at: Option<Timestamp>,
    pub last_activity: Option<Timestamp>,
    pub cwd: Option<String>,
    pub visited: BTreeSet<String>,
    pub model: Option<String>,
    /// The model of the last turn. `/model` changes `model` at once, and this only with the next turn.
    turn_model: Option<String>,
    pub effort: Option<String>,
    /// `None` until the thread has recorded its settings.
    pub tier: Option<Tier>,
    pub auto_review: bool,
    pub ledger: Ledger,
    pub context_used: Latest,
    pub context_window: Latest,
    pub quota: Quota,
    pub turn: Turn,
    /// Once true, token counts only repeat what usage records have said.
    pub has_records: bool,
    pub unknown_types: BTreeSet<String>,
    /// The lines are a copy of another thread's history.
    copying: bool,
    last_total: Option<Usage>,
    responses: VecDeque<u64>,
    steps: Vec<Span>,
    counts: VecDeque<Span>,
    counts_shape: Option<Shape>,
    unreadable: u64,
}

/// Token counts of one shape carry the same fields of the same bucket, so the last replaces the others.
type Shape = ([u8; 32], usize, usize);

fn shape(line: &Line<'_>) -> Option<Shape> {
    static LIMIT_ID: LazyLock<Finder> = LazyLock::new(|| Finder::new(br#""limit_id":""#));
    static NULL: LazyLock<Finder> = LazyLock::new(|| Finder::new("null"));
    let limits = &line.bytes[LIMIT_ID.find(line.bytes)? + LIMIT_ID.needle().len()..];
    let mut id = [0; 32];
    let length = memchr::memchr(b'"', limits)?;
    id.get_mut(..length)?.copy_from_slice(&limits[..length]);
    Some((
        id,
        memchr::memchr_iter(b':', line.bytes).count(),
        NULL.find_iter(limits).count(),
    ))
}

impl Parser for Rollout {
    fn line(&mut self, line: &Line<'_>) -> Result<(), Unreadable> {
        let (line_type, stamp) = classify(line)?;
        match line_type {
            Type::Header => self.read_header(payload(line)?, stamp.get()?),
            Type::TurnStarted => self.start_turn(line, stamp.get()?)?,
            Type::Settings => {
                let applied: SettingsApplied = payload(line)?;
                let own = applied
                    .thread_id
                    .zip(self.header.as_ref())
                    .map(|(id, header)| id == header.id);
                if own.unwrap_or(!self.copying) {
                    self.tier = Some(applied.thread_settings.tier());
                    self.apply(applied.thread_settings);
                }
            }
            Type::TokenCount => {
                let shape = shape(line).filter(|_| self.has_records && !self.copying);
                if shape != self.counts_shape {
                    self.read_deferred_counts(line.file);
                    self.counts_shape = shape;
                }
                if shape.is_none() {
                    return self.read_count(line, stamp.get()?);
                } else if self.counts.len() == KEPT_COUNTS {
                    self.counts.pop_front();
                }
                self.counts.push_back(line.span);
            }
            _ if self.copying => {}
            Type::TurnContext => {
                self.apply(payload(line)?);
                self.turn_model.clone_from(&self.model);
            }
            Type::Usage => self.read_record(line, stamp.get()?)?,
            Type::TurnEnded => {
                let at = stamp.get()?;
                self.steps.clear();
                self.turn.end(at);
                self.saw(at);
            }
            Type::Step(_) => {
                self.steps.push(line.span);
                if self.steps.len() == MOST_DEFERRED_STEPS {
                    self.read_deferred_steps(line.file);
                }
            }
            Type::Unknown(name) if self.unknown_types.len() < 8 => {
                _ = self.unknown_types.insert(name)
            }
            Type::Unknown(_) | Type::Ignored => {}
        }
        Ok(())
    }

    fn settle(&mut self, file: &File) -> u64 {
        self.read_deferred_counts(file);
        self.read_deferred_steps(file);
        std::mem::take(&mut self.unreadable)
    }

    fn gap(&mut self) {
        // Whatever the head said of these may have changed since.
        (self.turn, self.quota, self.context_used) = Default::default();
        (self.copying, self.effort, self.tier) = (false, None, None);
    }

    fn informed(&self) -> bool {
        self.turn.progress().is_some() && self.context_used.get().is_some()
    }
}

impl Rollout {
    pub fn tail(path: PathBuf) -> Tail<Self> {
        Tail::new(path, |_| Self::default())
    }

    /// A review's root thread has settings, and leaves all the work to its helper.
    pub fn ran_a_model(&self) -> bool {
        self.turn_model.is_some() || !self.ledger.0.is_empty()
    }

    fn saw(&mut self, at: Timestamp) {
        self.last_activity = self.last_activity.max(Some(at));
    }

    /// Only the first header describes this file. A second one opens a copy of the parent's history.
    fn read_header(&mut self, mut header: Header, at: Timestamp) {
        if let Some(own) = &self.header {
            self.copying |= own.id != header.id && self.turn.started_at.is_none();
            return;
        }
        header.id = text::name(&header.id);
        self.copying = header.forked_from_id.is_some() && header.history_base.is_none();
        self.move_to(header.cwd.clone());
        self.started_at = Some(at);
        self.header = Some(header);
        self.saw(at);
    }

    fn start_turn(&mut self, line: &Line<'_>, at: Timestamp) -> Result<(), Unreadable> {
        let started: TurnStarted = payload(line)?;
        // Both ids are UUIDv7, which sort by time: a turn that began after this thread did is its own.
        if self.copying
            && started
                .turn_id
                .zip(self.header.as_ref())
                .is_some_and(|(turn, header)| turn < header.id)
        {
            return Ok(());
        }
        self.copying = false;
        // An unfinished turn's last lines tell when the pause began.
        self.read_deferred_steps(line.file);
        if self
            .last_activity
            .is_some_and(|last| at.duration_since(last) > LONG_PAUSE)
        {
            self.resumed_at = Some(at);
        }
        self.context_window
            .offer(line, started.model_context_window);
        self.turn.start(at);
        self.saw(at);
        Ok(())
    }

    fn apply(&mut self, settings: Settings) {
        self.effort = settings.effort().map(text::name);
        self.auto_review = settings
            .approvals_reviewer
            .is_some_and(|reviewer| reviewer != "user");
        self.model = settings
            .model
            .as_deref()
            .map(text::name)
            .or(self.model.take());
        self.move_to(settings.cwd);
    }

    fn move_to(&mut self, cwd: Option<String>) {
        if cwd.is_some() && cwd != self.cwd {
            self.visited.extend(cwd.clone());
            self.cwd = cwd;
        }
    }

    fn bill(&mut self, model: Option<&str>, usage: Usage) {
        let response = Response {
            tier: self.tier.unwrap_or_default(),
            tokens: usage.tokens(),
            ..Response::default()
        };
        self.ledger.record(
            model
                .or(self.turn_model.as_deref())
                .or(self.model.as_deref()),
            response,
        );
    }

    fn read_record(&mut self, line: &Line<'_>, at: Timestamp) -> Result<(), Unreadable> {
        let record: UsageRecord = payload(line)?;
        if let Some(id) = record
            .response_id
            .map(|id| BuildHasherDefault::<DefaultHasher>::new().hash_one(id))
        {
            if self.responses.contains(&id) {
                return Ok(());
            }
            self.responses.truncate(REMEMBERED_RESPONSES);
            self.responses.push_front(id);
        }
        self.has_records = true;
        self.bill(record.model.as_deref(), record.usage);
        if self.model.is_none() {
            self.model = record.model.as_deref().map(text::name);
        }
        self.context_used.offer(line, Some(record.usage.total()));
        self.saw(at);
        Ok(())
    }

    fn read_count(&mut self, line: &Line<'_>, at: Timestamp) -> Result<(), Unreadable> {
        let count: TokenCount = payload(line)?;
        let total = count.info.as_ref().and_then(|info| info.total_token_usage);
        let repeated = total.is_some() && total == self.last_total;
        self.last_total = total.or(self.last_total);
        if self.copying {
            return Ok(());
        }
        if let Some(info) = count.info {
            let (last, window) = (info.last_token_usage, info.model_context_window);
            if let Some(last) =
                last.filter(|last| !self.has_records && !repeated && last.input_tokens > 0)
            {
                self.bill(None, last);
            }
            // After an overflow, Codex overwrites the total with the window's size.
            let overflowed =
                total.filter(|total| total.input_tokens == 0 && Some(total.total()) == window);
            let fitting_total =
                total.filter(|total| window.is_some_and(|window| total.total() <= window));
            self.context_used.offer(
                line,
                overflowed
                    .or(last)
                    .or(fitting_total)
                    .map(|usage| usage.total()),
            );
            self.context_window.offer(line, window);
        }
        if let Some(limits) = count.rate_limits {
            self.quota.observe(limits, at);
        }
        self.saw(at);
        Ok(())
    }

    fn read_deferred_counts(&mut self, file: &File) {
        while let Some(span) = self.counts.pop_front() {
            let result = with_line(file, span, |line| {
                self.read_count(line, classify(line)?.1.get()?)
            });
            self.unreadable += u64::from(result.is_err());
        }
    }

    fn read_deferred_steps(&mut self, file: &File) {
        for span in std::mem::take(&mut self.steps) {
            let result = with_line(file, span, |line| match classify(line)? {
                (Type::Step(step), stamp) => self.turn.step(step, line, stamp.get()?),
                _ => Err(Unreadable),
            });
            self.unreadable += u64::from(result.is_err());
        }
        self.last_activity = self
            .last_activity
            .max(self.turn.progress().map(|progress| progress.at));
    }
}
