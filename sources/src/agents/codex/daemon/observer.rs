//! Follows the daemon's messages, and decides which calls to make. It does no I/O.
//!
//! Calls follow from the present state and are never queued, so none can outlive the status that made it safe.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use kit::text;
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::approval::Request;
use super::protocol::{
    Body, INTERRUPT, LIST, McpServer, Message, NOT_FOR_PEOPLE, NOTIFICATIONS, OVERLOADED, Page,
    READ, RESUME, RETRIED, Refusal, STEER, StatusChange, TERMINAL, TURNS, ThreadInfo, Turn,
    UNSUBSCRIBE,
};
use super::threads::{Asked, Thread, Threads};

/// The daemon refuses many pipelined calls as an overload.
const MOST_IN_FLIGHT: usize = 4;
const MOST_ATTEMPTS: u8 = 3;
const MOST_THREADS: usize = 1024;
const MOST_REQUESTS: usize = 256;
const REPLY_TIME: Duration = Duration::from_secs(20);
/// How long a message is waited for that should follow another: a turn's result after its thread goes idle, or a
/// request after its flag.
const FOLLOW_UP: Duration = Duration::from_millis(400);

#[derive(Clone, Debug, PartialEq)]
pub struct Call {
    pub method: &'static str,
    pub params: Value,
    attempts: u8,
}

impl Call {
    pub fn new(method: &'static str, params: Value) -> Self {
        Self {
            method,
            params,
            attempts: 0,
        }
    }
}

struct SentCall {
    call: Call,
    reply_due: Instant,
}

struct ScheduledCall {
    call: Call,
    due: Instant,
}

pub struct Observer {
    daemon_identity: String,
    pub threads: Threads,
    last_id: u64,
    in_flight: HashMap<u64, SentCall>,
    /// Calls that only read, and so are safe at any time: the list of threads, and retries.
    reads: Vec<ScheduledCall>,
    /// When calls were last planned. What fell due before that has been dealt with.
    planned_at: Instant,
    /// The daemon's reply to the last steer or interrupt.
    pub action_reply: Option<Result<(), Refusal>>,
}

fn parse<T: DeserializeOwned>(raw: Option<&RawValue>) -> Result<T> {
    Ok(serde_json::from_str(raw.map_or("{}", RawValue::get))?)
}

impl Observer {
    pub fn new(daemon_identity: String, now: Instant) -> Self {
        let call = Call::new(LIST, json!({}));
        Self {
            daemon_identity,
            threads: Threads::default(),
            last_id: 0,
            in_flight: HashMap::new(),
            reads: vec![ScheduledCall { call, due: now }],
            planned_at: now,
            action_reply: None,
        }
    }

    /// Gives a call its id, and returns the message to send.
    pub fn issue(&mut self, mut call: Call, now: Instant) -> Value {
        self.last_id += 1;
        call.attempts += 1;
        let message = json!({"id": self.last_id, "method": call.method, "params": call.params});
        let reply_due = now + REPLY_TIME;
        self.in_flight
            .insert(self.last_id, SentCall { call, reply_due });
        message
    }

    pub fn next_call(&mut self, now: Instant) -> Result<Option<Call>> {
        self.planned_at = now;
        if let Some(late) = self.in_flight.values().find(|sent| now >= sent.reply_due) {
            bail!("it did not answer {}", late.call.method);
        }
        if self.in_flight.len() >= MOST_IN_FLIGHT {
            return Ok(None);
        }
        if let Some(index) = self.reads.iter().position(|read| read.due <= now) {
            return Ok(Some(self.reads.remove(index).call));
        }
        for (id, thread) in &mut self.threads.by_id {
            let is_join =
                |sent: &SentCall| sent.call.method == RESUME && sent.call.params["threadId"] == *id;
            let mut call = leave_or_read(thread, now);
            if call.is_none() && !self.in_flight.values().any(is_join) {
                call = join_or_ask(thread);
            }
            if let Some(mut call) = call {
                call.params["threadId"] = id.as_str().into();
                return Ok(Some(call));
            }
        }
        Ok(None)
    }

    /// When something is next due without a message.
    pub fn next_due(&self) -> Option<Instant> {
        let reads = self.reads.iter().map(|read| read.due);
        let follow_ups = self.threads.by_id.values().filter_map(follow_up_due);
        let unplanned = reads.chain(follow_ups).filter(|due| *due > self.planned_at);
        let replies = self.in_flight.values().map(|sent| sent.reply_due);
        unplanned.chain(replies).min()
    }

    /// Whether we know all that the daemon can tell us for now.
    pub fn is_settled(&self) -> bool {
        let awaits_request = |thread: &Thread| {
            let flagged =
                thread.has_flag("waitingOnApproval") || thread.has_flag("waitingOnUserInput");
            flagged
                && thread.requests.is_empty()
                && follow_up_due(thread).is_some_and(|due| self.planned_at < due)
        };
        self.in_flight.is_empty()
            && self.reads.is_empty()
            && !self.threads.by_id.values().any(awaits_request)
    }

    /// An error means that we can no longer be sure of the state, and must connect anew.
    pub fn on_message(&mut self, text: &str, now: Instant) -> Result<()> {
        let message: Message<'_> =
            serde_json::from_str(text).context("it sent a message that is not JSON-RPC")?;
        match (message.method, message.id) {
            (Some(method), Some(id)) => self.on_request(id, method, parse(message.params)?),
            (Some(method), None) if NOTIFICATIONS.contains(&method.as_str()) => self
                .on_notification(&method, message.params, now)
                .context(method),
            (None, Some(id)) => {
                let Some(sent) = id.as_u64().and_then(|id| self.in_flight.remove(&id)) else {
                    return Ok(());
                };
                match message.error {
                    Some(refusal) => self.on_refusal(sent.call, refusal, now),
                    None => self.on_result(&sent.call, message.result, now),
                }
            }
            _ => Ok(()),
        }
    }

    fn get_or_add_thread(&mut self, id: &str) -> Result<&mut Thread> {
        ensure!(
            self.threads.by_id.len() < MOST_THREADS,
            "it has more than {MOST_THREADS} threads loaded"
        );
        Ok(self.threads.by_id.entry(id.into()).or_default())
    }

    fn remove_thread(&mut self, id: &str) {
        log::debug!("daemon: {} is not listed: it is not loaded", text::name(id));
        self.threads.by_id.remove(id);
    }

    fn on_request(&mut self, id: Value, method: String, params: Value) -> Result<()> {
        ensure!(
            self.threads.requests().count() < MOST_REQUESTS,
            "it has more than {MOST_REQUESTS} requests pending"
        );
        // Each resume replays what is pending.
        let is_known = self.threads.requests().any(|known| known.id == id);
        if is_known || NOT_FOR_PEOPLE.contains(&method.as_str()) {
            return Ok(());
        }
        let Some(thread_id) = params["threadId"].as_str().map(String::from) else {
            return Ok(());
        };
        let asked_at = params["startedAtMs"]
            .as_i64()
            .map(Timestamp::from_millisecond);
        let request = Request::new(&self.daemon_identity, id, method, params);
        let thread = self.get_or_add_thread(&thread_id)?;
        thread.subscribed = true;
        if let Some(Ok(asked_at)) = asked_at {
            thread.date_wait(asked_at);
        }
        thread.requests.push(request);
        thread.match_changes_to_requests();
        Ok(())
    }

    fn on_notification(
        &mut self,
        method: &str,
        params: Option<&RawValue>,
        now: Instant,
    ) -> Result<()> {
        let body: Body = parse(params)?;
        let Some(id) = body.thread_id else {
            if let Some(info) = body.thread {
                self.on_thread_info(info, now)?;
            }
            return Ok(());
        };
        if method == "thread/closed" {
            self.remove_thread(&id);
            return Ok(());
        }
        if method == "thread/status/changed" {
            let StatusChange { status } = parse(params)?;
            if status.is_loaded() {
                self.get_or_add_thread(&id)?.set_status(status, now);
            } else {
                self.remove_thread(&id);
            }
            return Ok(());
        }
        let thread = self.get_or_add_thread(&id)?;
        match method {
            "serverRequest/resolved" => thread
                .requests
                .retain(|request| request.id != body.request_id),
            "turn/completed" => thread.complete_turn(body.turn),
            // Only subscribers get these, and every client is subscribed to a new subagent without asking.
            "turn/started" | "item/started" => {
                thread.subscribed = true;
                if let Some(turn) = body.turn {
                    thread.turn = Some(turn.id);
                }
                if let Some(item) = body.item {
                    thread.keep_changes(item);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn on_thread_info(&mut self, info: ThreadInfo, now: Instant) -> Result<()> {
        let thread = self.get_or_add_thread(&info.id)?;
        let is_first = thread.info.is_none();
        // A status from a notification is kept, since it is never older than one from a reply.
        if thread.status.is_none() {
            if !info.status.is_loaded() {
                self.remove_thread(&info.id);
                return Ok(());
            }
            thread.set_status(info.status.clone(), now);
            thread.is_found_late = true;
        } else if is_first && info.parent_thread_id.is_some() {
            thread.subscribed = true;
        }
        thread.info = Some(info);
        if is_first {
            thread.log_found();
        }
        Ok(())
    }

    pub fn on_refusal(&mut self, call: Call, refusal: Refusal, now: Instant) -> Result<()> {
        let is_overloaded = refusal.code == OVERLOADED;
        // Without these we would miss a wait or keep a thread loaded. A new connection does neither.
        let is_essential =
            call.method == LIST || (is_overloaded && matches!(call.method, READ | UNSUBSCRIBE));
        if matches!(call.method, STEER | INTERRUPT) {
            self.action_reply = Some(Err(refusal));
        } else if is_overloaded && RETRIED.contains(&call.method) && call.attempts < MOST_ATTEMPTS {
            let pause_ms = 100 * 2_u64.pow(call.attempts.into()) + fastrand::u64(..100);
            let due = now + Duration::from_millis(pause_ms);
            self.reads.push(ScheduledCall { call, due });
        } else if is_essential {
            bail!("it refused {}: {}", call.method, refusal.message);
        } else {
            log::debug!(
                "daemon: it refused {} with code {}",
                call.method,
                refusal.code
            );
        }
        Ok(())
    }

    pub fn on_result(
        &mut self,
        call: &Call,
        result: Option<&RawValue>,
        now: Instant,
    ) -> Result<()> {
        match call.method {
            STEER | INTERRUPT => {
                self.action_reply = Some(Ok(()));
                Ok(())
            }
            LIST => self.on_thread_list(call, parse(result)?, now),
            _ => self.on_thread_result(call, result, now),
        }
    }

    fn on_thread_list(&mut self, call: &Call, page: Page<String>, now: Instant) -> Result<()> {
        log::debug!("daemon: it lists {} loaded threads", page.data.len());
        if let Some(cursor) = page.next_cursor
            && call.params["cursor"] != cursor
        {
            let call = Call::new(LIST, json!({"cursor": cursor}));
            self.reads.push(ScheduledCall { call, due: now });
        }
        for id in &page.data {
            self.get_or_add_thread(id)?;
        }
        Ok(())
    }

    fn on_thread_result(
        &mut self,
        call: &Call,
        result: Option<&RawValue>,
        now: Instant,
    ) -> Result<()> {
        let id = call.params["threadId"].as_str().unwrap_or_default();
        // It may have closed since we asked.
        let Some(thread) = self.threads.by_id.get_mut(id) else {
            return Ok(());
        };
        match call.method {
            READ | RESUME => {
                let body: Body = parse(result)?;
                if call.method == RESUME {
                    thread.subscribed = true;
                    thread.follow_up_from = Some(now);
                }
                let turns = body
                    .initial_turns_page
                    .into_iter()
                    .flat_map(|page| page.data);
                for item in turns.flat_map(|turn| turn.items) {
                    thread.keep_changes(item);
                }
                if let Some(info) = body.thread {
                    self.on_thread_info(info, now)?;
                }
            }
            TURNS if thread.is_active() && thread.turn.is_none() => {
                let mut turns = parse::<Page<Turn>>(result)?.data.into_iter();
                let running = turns.find(|turn| turn.status == "inProgress");
                thread.turn = running.map(|turn| turn.id);
            }
            TERMINAL => thread.port = terminal_port(&parse::<Page<McpServer>>(result)?.data),
            _ => {}
        }
        Ok(())
    }
}

/// Codex's terminal offers its tools to the thread as an MCP server on a loopback port.
fn terminal_port(servers: &[McpServer]) -> Option<u16> {
    let terminal = servers.iter().find(|server| server.name == "codex_tui")?;
    let origin = terminal.http_origin.as_ref()?;
    origin.rsplit(':').next()?.parse().ok()
}

fn follow_up_due(thread: &Thread) -> Option<Instant> {
    thread.follow_up_from.map(|from| from + FOLLOW_UP)
}

/// The calls about a thread that may be made even while it is being joined.
fn leave_or_read(thread: &mut Thread, now: Instant) -> Option<Call> {
    let is_idle = thread.status.is_some() && !thread.is_active();
    if thread.subscribed && is_idle && follow_up_due(thread).is_none_or(|due| now >= due) {
        thread.subscribed = false;
        return Some(Call::new(UNSUBSCRIBE, json!({})));
    }
    if thread.info.is_none() && thread.asked.insert(Asked::Info) {
        return Some(Call::new(READ, json!({})));
    }
    None
}

/// The next call about a thread that has been read. `asked.insert` is true only the first time.
fn join_or_ask(thread: &mut Thread) -> Option<Call> {
    if thread.info.as_ref()?.ephemeral {
        return None;
    }
    let is_session = !thread.is_subagent();
    if thread.is_active() {
        if !thread.subscribed && thread.asked.insert(Asked::Join) {
            return Some(Call::new(RESUME, json!({"excludeTurns": true})));
        }
        // A file change that began before we joined is found nowhere else.
        let lacks_changes = thread.requests.iter().any(Request::lacks_changes);
        if lacks_changes && thread.asked.insert(Asked::Changes) {
            let page = json!({"limit": 1, "itemsView": "full"});
            return Some(Call::new(
                RESUME,
                json!({"excludeTurns": true, "initialTurnsPage": page}),
            ));
        }
        if is_session && thread.turn.is_none() && thread.asked.insert(Asked::Turn) {
            return Some(Call::new(
                TURNS,
                json!({"limit": 1, "itemsView": "notLoaded"}),
            ));
        }
    }
    if is_session && thread.asked.insert(Asked::Terminal) {
        // Without the name, the daemon would start another copy of each of the user's MCP servers.
        return Some(Call::new(TERMINAL, json!({"serverName": "codex_tui"})));
    }
    None
}
