//! One WebSocket connection to the daemon. Messages are handled as they are read, so there is no queue to overflow.

use std::error::Error;
use std::fmt;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use futures_util::{FutureExt, SinkExt, StreamExt};
use kit::text;
use plugins_api::{Action, Decision, Task};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error as WebSocketError, Message, Utf8Bytes};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::gate::FoundDaemon;
use super::observer::{Call, Observer};
use super::protocol::{self, CLIENT_NAME, INTERRUPT, STEER};
use super::threads::Thread;

/// Healthy sessions send messages of several megabytes.
const LONGEST_MESSAGE: usize = 32 << 20;
const OPENING_TIME: Duration = Duration::from_secs(3);
const ACTION_TIME: Duration = Duration::from_secs(10);
/// So many messages are taken in before the host hears of them.
const BATCH: usize = 256;

#[cfg(unix)]
type Socket = tokio::net::UnixStream;
#[cfg(windows)]
type Socket = tokio::net::TcpStream;

#[cfg(unix)]
async fn connect(path: &Path) -> io::Result<Socket> {
    Socket::connect(path).await
}

/// tokio has no Unix sockets on Windows, but polls any stream socket alike.
#[cfg(windows)]
async fn connect(path: &Path) -> io::Result<Socket> {
    use socket2::{Domain, SockAddr, Type};

    let socket = socket2::Socket::new(Domain::UNIX, Type::STREAM, None)?;
    socket.connect(&SockAddr::unix(path)?)?;
    socket.set_nonblocking(true)?;
    Socket::from_std(socket.into())
}

/// The daemon went away, which is no fault.
#[derive(Debug)]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("the daemon closed the connection")
    }
}

impl Error for Closed {}

pub struct DaemonClient {
    socket: WebSocketStream<Socket>,
    user_agent: String,
    pub observer: Observer,
    pub opened_at: Instant,
}

impl DaemonClient {
    /// `None` if nothing listens, as after a crash.
    pub async fn open(daemon: &FoundDaemon) -> Result<Option<Self>> {
        let socket = match connect(&daemon.socket).await {
            Ok(socket) => socket,
            Err(error) => match error.kind() {
                ErrorKind::ConnectionRefused | ErrorKind::NotFound => return Ok(None),
                _ => return Err(error.into()),
            },
        };
        let client = timeout(OPENING_TIME, Self::handshake(socket, daemon))
            .await
            .context("it did not answer")??;
        Ok(Some(client))
    }

    async fn handshake(socket: Socket, daemon: &FoundDaemon) -> Result<Self> {
        let limits = WebSocketConfig::default()
            .read_buffer_size(16 << 10)
            .max_message_size(Some(LONGEST_MESSAGE))
            .max_frame_size(Some(LONGEST_MESSAGE));
        let (socket, _) = client_async_with_config("ws://localhost/", socket, Some(limits)).await?;
        let opened_at = Instant::now();
        let mut client = Self {
            socket,
            user_agent: String::new(),
            observer: Observer::new(daemon.identity.clone(), opened_at),
            opened_at,
        };
        client.send(&protocol::initialize()).await?;
        client.user_agent = client.receive_user_agent().await?;
        client.send(&json!({"method": "initialized"})).await?;
        Ok(client)
    }

    /// Reads up to the reply to `initialize`.
    async fn receive_user_agent(&mut self) -> Result<String> {
        loop {
            let text = self.receive().await?;
            let message: protocol::Message<'_> = serde_json::from_str(&text)?;
            if message.method.is_some() {
                self.observer.on_message(&text, self.opened_at)?;
                continue;
            }
            if let Some(refusal) = message.error {
                bail!("it refused us: {}", refusal.message);
            }
            let result: Value =
                serde_json::from_str(message.result.map_or("null", |result| result.get()))?;
            let user_agent = text::line(result["userAgent"].as_str().unwrap_or_default());
            ensure!(!user_agent.is_empty(), "it gave no userAgent");
            return Ok(user_agent);
        }
    }

    pub fn shows_our_name(&self) -> bool {
        self.user_agent.contains(CLIENT_NAME)
    }

    /// The user agent reads like `codex-tui/0.177.4 (…)`.
    pub fn version(&self) -> &str {
        self.user_agent.split(['/', ' ']).nth(1).unwrap_or_default()
    }

    async fn send(&mut self, message: &Value) -> Result<()> {
        timeout(
            OPENING_TIME,
            self.socket.send(Message::text(message.to_string())),
        )
        .await
        .context("it stopped reading")?
        .or(Err(Closed.into()))
    }

    /// Cancel-safe.
    async fn receive(&mut self) -> Result<Utf8Bytes> {
        loop {
            match self.socket.next().await {
                Some(Ok(Message::Text(text))) => return Ok(text),
                Some(Err(WebSocketError::Capacity(_))) => {
                    bail!("it sent a message larger than 32 MiB")
                }
                // A restart drops the socket without a close frame.
                None | Some(Err(_) | Ok(Message::Close(_))) => return Err(Closed.into()),
                Some(Ok(_)) => {}
            }
        }
    }

    /// Takes in the next message, and those that are ready behind it. Cancel-safe.
    pub async fn listen(&mut self) -> Result<()> {
        let text = self.receive().await?;
        self.observer.on_message(&text, Instant::now())?;
        self.catch_up()
    }

    fn catch_up(&mut self) -> Result<()> {
        for _ in 0..BATCH {
            let Some(text) = self.receive().now_or_never().transpose()? else {
                break;
            };
            self.observer.on_message(&text, Instant::now())?;
        }
        Ok(())
    }

    pub async fn send_due(&mut self) -> Result<()> {
        self.catch_up()?;
        while let Some(call) = self.observer.next_call(Instant::now())? {
            let message = self.observer.issue(call, Instant::now());
            self.send(&message).await?;
        }
        Ok(())
    }

    /// Sends an action once, and waits for its effect. The outer error is the connection's.
    pub async fn perform(&mut self, action: &Action) -> Result<Result<String>> {
        self.catch_up()?;
        let message = match self.message_for(action) {
            Ok(message) => message,
            Err(impossible) => return Ok(Err(impossible)),
        };
        self.observer.action_reply = None;
        self.send(&message).await?;
        let effect = self.wait_for_effect(&action.task, &message["id"]);
        timeout(ACTION_TIME, effect)
            .await
            .context("no confirmation in time")??;
        if let Some(Err(refusal)) = self.observer.action_reply.take() {
            return Ok(Err(anyhow!("Codex refused: {}", refusal.message)));
        }
        let done = match action.task {
            Task::Answer {
                decision: Decision::Approve,
                ..
            } => "Approved.",
            Task::Answer { .. } => "Declined.",
            Task::Interrupt => "Interrupted.",
            _ => "Sent.",
        };
        Ok(Ok(done.into()))
    }

    async fn wait_for_effect(&mut self, task: &Task, id: &Value) -> Result<()> {
        loop {
            let is_done = match task {
                // An answer gets no reply: the request is withdrawn, from everyone.
                Task::Answer { .. } => self
                    .observer
                    .threads
                    .requests()
                    .all(|request| request.id != *id),
                _ => self.observer.action_reply.is_some(),
            };
            if is_done {
                return Ok(());
            }
            self.listen().await?;
        }
    }

    fn message_for(&mut self, action: &Action) -> Result<Value> {
        let id = &action.session.id;
        let thread = self
            .observer
            .threads
            .by_id
            .get(id)
            .context("that session does not run in Codex's daemon");
        let call = match &action.task {
            Task::Answer { approval, decision } => return self.answer(approval, decision),
            Task::Steer { text } => steer(id, thread?, text)?,
            Task::Interrupt => {
                let turn = running_turn(thread?)?;
                Call::new(INTERRUPT, json!({"threadId": id, "turnId": turn}))
            }
            Task::Focus { .. } | Task::Preview => bail!("the daemon does not offer that"),
        };
        Ok(self.observer.issue(call, Instant::now()))
    }

    /// Marks the request as answered, so that no answer is ever sent twice.
    fn answer(&mut self, approval_id: &str, decision: &Decision) -> Result<Value> {
        ensure!(
            matches!(decision, Decision::Approve | Decision::Decline),
            "nothing was sent, since Codex takes no message with an answer: say it with `steer`, then decline without one"
        );
        let threads = self.observer.threads.by_id.values_mut();
        let request = threads
            .flat_map(|thread| &mut thread.requests)
            .find(|request| request.approval_id == approval_id && !request.answered)
            .context("that request is no longer pending")?;
        if let Some(reason) = &request.description.read_only {
            bail!("answer this one in Codex: {reason}");
        }
        request.answered = true;
        Ok(request.answer(decision))
    }
}

fn running_turn(thread: &Thread) -> Result<&str> {
    match &thread.turn {
        Some(turn) if thread.is_active() => Ok(turn),
        _ => bail!("no running turn has been seen in that session"),
    }
}

fn steer(id: &str, thread: &Thread, text: &str) -> Result<Call> {
    let turn = running_turn(thread)?;
    ensure!(!text.trim().is_empty(), "the message is empty");
    let takes_input = thread
        .info
        .as_ref()
        .and_then(|info| info.can_accept_direct_input);
    ensure!(
        takes_input != Some(false),
        "that thread takes no direct input"
    );
    let input = json!([{"type": "text", "text": text}]);
    Ok(Call::new(
        STEER,
        json!({"threadId": id, "expectedTurnId": turn, "input": input}),
    ))
}
