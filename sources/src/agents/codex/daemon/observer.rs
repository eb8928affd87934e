//! Follows the daemon's messages, and decides which calls to make. It does no I/O.
//!
//! Calls follow from the present state and are never queued, so none can outlive the status that made it safe.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use serde::de::DeserializeOwned;
use serde_json::value::RawValue;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::approval::Request;
use super::protocol::*;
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

pub struct Observer {
    identity: String,
    pub threads: Threads,
    last_id: u64,
    in_flight: HashMap<u64, (Call, Instant)>,
    /// Reads to make from a certain time on: the list of threads, and retries.
    reads: Vec<(Call, Instant)>,
    /// When calls were last planned. What fell due before that has been dealt with.
    planned: Instant,
    /// The daemon's verdict on the last steer or interrupt.
    pub verdict: Option<Result<(), String>>,
}

fn parse<T: DeserializeOwned>(raw: Option<&RawValue>) -> Result<T> {
    Ok(serde_json::from_str(raw.map_or("{}", RawValue::get))?)
}

impl Observer {
    pub fn new(identity: String, now: Instant) -> Self {
        let reads = vec![(Call::new(LIST, json!({})), now)];
        Self {
            identity,
            threads: Threads::default(),
            last_id: 0,
            in_flight: HashMap::new(),
            reads,
            planned: now,
            verdict: None,
        }
    }

    /// Gives a call its id, as the message to send.
    pub fn issue(&mut self, mut call: Call, now: Instant) -> Value {
        self.last_id += 1;
        call.attempts += 1;
        let message = json!({"id": self.last_id, "method": call.method, "params": call.params});
        self.in_flight.insert(self.last_id, (call, now));
        message
    }

    pub fn next_call(&mut self, now: Instant) -> Result<Option<Call>> {
        self.planned = now;
        if let Some((late, _)) = self
            .in_flight
            .values()
            .find(|(_, sent)| now >= *sent + REPLY_TIME)
        {
            bail!("it did not answer {}", late.method);
        } else if self.in_flight.len() >= MOST_IN_FLIGHT {
            return Ok(None);
        } else if let Some(index) = self.reads.iter().position(|(_, due)| *due <= now) {
            return Ok(Some(self.reads.remove(index).0));
        }
        let joining = |id: &String| {
            self.in_flight
                .values()
                .any(|(call, _)| call.method == RESUME && call.params["threadId"] == *id)
        };
        Ok(self
            .threads
            .0
            .iter_mut()
            .find_map(|(id, thread)| call_for(id, thread, joining(id), now)))
    }

    /// When something is next due without a message.
    pub fn next_due(&self) -> Option<Instant> {
        let follow_ups = self
            .threads
            .0
            .values()
            .filter_map(|thread| thread.stirred)
            .map(|at| at + FOLLOW_UP);
        let reads = self
            .reads
            .iter()
            .map(|(_, due)| *due)
            .chain(follow_ups)
            .filter(|due| *due > self.planned);
        reads
            .chain(self.in_flight.values().map(|(_, sent)| *sent + REPLY_TIME))
            .min()
    }

    /// Whether we know all that the daemon can tell us for now.
    pub fn is_settled(&self) -> bool {
        let awaits_request = |thread: &Thread| {
            let flagged =
                thread.has_flag("waitingOnApproval") || thread.has_flag("waitingOnUserInput");
            flagged
                && thread.requests.is_empty()
                && thread
                    .stirred
                    .is_some_and(|at| self.planned < at + FOLLOW_UP)
        };
        self.in_flight.is_empty()
            && self.reads.is_empty()
            && !self.threads.0.values().any(awaits_request)
    }

    /// An error means that we can no longer be sure of the state, and must connect anew.
    pub fn hear(&mut self, text: &str, now: Instant) -> Result<()> {
        let message: Message<'_> =
            serde_json::from_str(text).context("it sent a message that is not JSON-RPC")?;
        match (message.method, message.id) {
            (Some(method), Some(id)) => self.request(id, method, parse(message.params)?),
            (Some(method), None) if NOTIFICATIONS.contains(&&*method) => self
                .notification(&method, message.params, now)
                .context(method),
            (None, Some(id)) => match id.as_u64().and_then(|id| self.in_flight.remove(&id)) {
                Some((call, _)) => {
                    self.reply(call, message.error.map_or(Ok(message.result), Err), now)
                }
                None => Ok(()),
            },
            _ => Ok(()),
        }
    }

    fn thread(&mut self, id: &str) -> Result<&mut Thread> {
        ensure!(
            self.threads.0.len() < MOST_THREADS,
            "it has more than {MOST_THREADS} threads loaded"
        );
        Ok(self.threads.0.entry(id.into()).or_default())
    }

    fn request(&mut self, id: Value, method: String, params: Value) -> Result<()> {
        let all = || self.threads.0.values().flat_map(|thread| &thread.requests);
        ensure!(
            all().count() < MOST_REQUESTS,
            "it has more than {MOST_REQUESTS} requests pending"
        );
        // Each resume replays what is pending.
        let is_new = !NOT_FOR_PEOPLE.contains(&&*method) && !all().any(|known| known.id == id);
        if let Some(thread) = params["threadId"]
            .as_str()
            .filter(|_| is_new)
            .map(String::from)
        {
            let request = Request::new(&self.identity, id, method, params);
            let thread = self.thread(&thread)?;
            thread.subscribed = true;
            thread.requests.push(request);
            thread.describe_requests();
        }
        Ok(())
    }

    fn notification(
        &mut self,
        method: &str,
        params: Option<&RawValue>,
        now: Instant,
    ) -> Result<()> {
        let body: Body = parse(params)?;
        let Some(id) = body.thread_id else {
            return body.thread.map_or(Ok(()), |info| self.learn(info, now));
        };
        let status = (method == "thread/status/changed")
            .then(|| parse::<StatusChange>(params))
            .transpose()?
            .map(|change| change.status);
        if method == "thread/closed"
            || status
                .as_ref()
                .is_some_and(|status| status.r#type == "notLoaded")
        {
            self.threads.0.remove(&id);
            return Ok(());
        }
        let thread = self.thread(&id)?;
        match method {
            "serverRequest/resolved" => thread
                .requests
                .retain(|request| request.id != body.request_id),
            "turn/completed" => {
                thread
                    .turn
                    .take_if(|own| body.turn.is_some_and(|turn| turn.id == *own));
                thread.stirred.take_if(|_| {
                    thread
                        .status
                        .as_ref()
                        .is_some_and(|status| status.r#type != "active")
                });
            }
            // Only subscribers get these, and every client is subscribed to a new subagent without asking.
            "turn/started" | "item/started" => {
                thread.subscribed = true;
                thread.turn = body.turn.map(|turn| turn.id).or(thread.turn.take());
                body.item
                    .into_iter()
                    .for_each(|item| thread.keep_changes(item));
            }
            _ => status
                .into_iter()
                .for_each(|status| thread.set_status(status, now)),
        }
        Ok(())
    }

    fn learn(&mut self, info: ThreadInfo, now: Instant) -> Result<()> {
        let thread = self.thread(&info.id)?;
        // A notification is never older than a reply.
        if thread.status.is_none() {
            if info.status.r#type == "notLoaded" {
                self.threads.0.remove(&info.id);
                return Ok(());
            }
            thread.set_status(info.status.clone(), now);
        } else if thread.info.is_none() && info.parent_thread_id.is_some() {
            thread.subscribed = true;
        }
        thread.info = Some(info);
        Ok(())
    }

    pub fn reply(
        &mut self,
        call: Call,
        result: Result<Option<&RawValue>, Refusal>,
        now: Instant,
    ) -> Result<()> {
        let id = call.params["threadId"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        let result = match (call.method, result) {
            (STEER | INTERRUPT, result) => {
                self.verdict = Some(result.map(drop).map_err(|refusal| refusal.message));
                return Ok(());
            }
            (_, Err(refusal))
                if refusal.code == OVERLOADED
                    && RETRIED.contains(&call.method)
                    && call.attempts < MOST_ATTEMPTS =>
            {
                let pause = Duration::from_millis((100 << call.attempts) + fastrand::u64(..100));
                self.reads.push((call, now + pause));
                return Ok(());
            }
            // Without these we would miss a wait or pin a thread. A new connection does neither.
            (method, Err(refusal))
                if method == LIST
                    || matches!(method, READ | UNSUBSCRIBE) && refusal.code == OVERLOADED =>
            {
                bail!("it refused {method}: {}", refusal.message)
            }
            (_, Err(_)) => return Ok(()),
            (_, Ok(result)) => result,
        };
        if call.method == LIST {
            let page: Page<String> = parse(result)?;
            let cursor = page
                .next_cursor
                .filter(|cursor| call.params["cursor"] != *cursor);
            self.reads
                .extend(cursor.map(|cursor| (Call::new(LIST, json!({"cursor": cursor})), now)));
            return page
                .data
                .iter()
                .try_for_each(|id| self.thread(id).map(drop));
        }
        // It may have closed since we asked.
        let Some(thread) = self.threads.0.get_mut(&id) else {
            return Ok(());
        };
        match call.method {
            READ | RESUME => {
                let body: Body = parse(result)?;
                if call.method == RESUME {
                    (thread.subscribed, thread.stirred) = (true, Some(now));
                }
                body.initial_turns_page
                    .into_iter()
                    .flat_map(|page| page.data)
                    .flat_map(|turn| turn.items)
                    .for_each(|item| thread.keep_changes(item));
                body.thread.map_or(Ok(()), |info| self.learn(info, now))?;
            }
            TURNS if thread.is_active() && thread.turn.is_none() => {
                thread.turn = parse::<Page<Turn>>(result)?
                    .data
                    .into_iter()
                    .find(|turn| turn.status == "inProgress")
                    .map(|turn| turn.id);
            }
            TERMINAL => {
                let terminal = parse::<Page<McpServer>>(result)?
                    .data
                    .into_iter()
                    .find(|server| server.name == "codex_tui");
                thread.port = terminal
                    .and_then(|server| server.http_origin?.rsplit(':').next()?.parse().ok());
            }
            _ => {}
        }
        Ok(())
    }
}

fn call_for(id: &str, thread: &mut Thread, joining: bool, now: Instant) -> Option<Call> {
    let with = |method, mut params: Value| {
        params["threadId"] = id.into();
        Some(Call::new(method, params))
    };
    let (active, helper) = (thread.is_active(), thread.is_helper());
    if thread.subscribed
        && !active
        && thread.status.is_some()
        && thread.stirred.is_none_or(|at| now >= at + FOLLOW_UP)
    {
        thread.subscribed = false;
        return with(UNSUBSCRIBE, json!({}));
    }
    let lacks_changes = thread.requests.iter().any(Request::lacks_changes);
    let mut first = |asked| thread.asked.insert(asked);
    match &thread.info {
        None => first(Asked::Info).then(|| with(READ, json!({})))?,
        Some(info) if info.ephemeral || joining => None,
        _ if active && !thread.subscribed && first(Asked::Join) => {
            with(RESUME, json!({"excludeTurns": true}))
        }
        // A file change that began before we joined is found nowhere else.
        _ if active && lacks_changes && first(Asked::Changes) => with(
            RESUME,
            json!({"excludeTurns": true, "initialTurnsPage": {"limit": 1, "itemsView": "full"}}),
        ),
        _ if active && !helper && thread.turn.is_none() && first(Asked::Turn) => {
            with(TURNS, json!({"limit": 1, "itemsView": "notLoaded"}))
        }
        // Without the name, the daemon would start another copy of each of the user's MCP servers.
        _ if !helper && first(Asked::Terminal) => {
            with(TERMINAL, json!({"serverName": "codex_tui"}))
        }
        _ => None,
    }
}
