//! One WebSocket connection to the daemon. Messages are handled as they are read, so there is no queue to overflow.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use futures_util::{FutureExt, SinkExt, StreamExt};
use kit::text;
use plugins_api::{Action, Decision, Task};
use serde_json::{Value, json};
use tokio::time::{Instant, timeout};
use tokio_tungstenite::tungstenite::protocol::WebSocketConfig;
use tokio_tungstenite::tungstenite::{Error as WebSocketError, Message};
use tokio_tungstenite::{WebSocketStream, client_async_with_config};

use super::gate::Found;
use super::observer::{Call, Observer};
use super::protocol::{self, CLIENT_NAME, INTERRUPT, STEER};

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

async fn connect(path: &Path) -> std::io::Result<Socket> {
    cfg_select! {
        unix => { Socket::connect(path).await }
        _ => {
            // tokio has no Unix sockets on Windows, but polls any stream socket alike.
            let socket = socket2::Socket::new(socket2::Domain::UNIX, socket2::Type::STREAM, None)?;
            socket.connect(&socket2::SockAddr::unix(path)?)?;
            socket.set_nonblocking(true)?;
            Socket::from_std(socket.into())
        }
    }
}

/// The daemon went away, which is no fault.
#[derive(Debug)]
pub struct Closed;

impl std::fmt::Display for Closed {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("the daemon closed the connection")
    }
}

impl std::error::Error for Closed {}

pub struct Link {
    socket: WebSocketStream<Socket>,
    user_agent: String,
    pub observer: Observer,
    pub opened: Instant,
}

impl Link {
    /// `None` if nothing listens, as after a crash.
    pub async fn open(daemon: &Found) -> Result<Option<Self>> {
        let socket = match connect(&daemon.socket).await {
            Err(error)
                if matches!(
                    error.kind(),
                    std::io::ErrorKind::ConnectionRefused | std::io::ErrorKind::NotFound
                ) =>
            {
                return Ok(None);
            }
            socket => socket?,
        };
        let greet = async {
            let limits = WebSocketConfig::default()
                .read_buffer_size(16 << 10)
                .max_message_size(Some(LONGEST_MESSAGE))
                .max_frame_size(Some(LONGEST_MESSAGE));
            let (socket, _) =
                client_async_with_config("ws://localhost/", socket, Some(limits)).await?;
            let opened = Instant::now();
            let mut link = Self {
                socket,
                user_agent: String::new(),
                observer: Observer::new(daemon.identity.clone(), opened),
                opened,
            };
            link.send(&protocol::initialize()).await?;
            while link.user_agent.is_empty() {
                let text = link.receive().await?;
                let message: protocol::Message<'_> = serde_json::from_str(&text)?;
                match (message.method, message.error) {
                    (Some(_), _) => link.observer.hear(&text, opened)?,
                    (None, Some(refusal)) => bail!("it refused us: {}", refusal.message),
                    (None, None) => {
                        let result: Value = serde_json::from_str(
                            message.result.map_or("null", |result| result.get()),
                        )?;
                        link.user_agent = text::line(
                            result["userAgent"]
                                .as_str()
                                .filter(|agent| !agent.is_empty())
                                .context("it gave no userAgent")?,
                        );
                    }
                }
            }
            link.send(&json!({"method": "initialized"})).await?;
            Ok(Some(link))
        };
        timeout(OPENING_TIME, greet)
            .await
            .context("it did not answer")?
    }

    pub fn shows_our_name(&self) -> bool {
        self.user_agent.contains(CLIENT_NAME)
    }

    /// `codex-tui/0.177.4 (…)`.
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
    async fn receive(&mut self) -> Result<tokio_tungstenite::tungstenite::Utf8Bytes> {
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
        self.observer.hear(&text, Instant::now())?;
        self.catch_up()
    }

    fn catch_up(&mut self) -> Result<()> {
        for _ in 0..BATCH {
            let Some(text) = self.receive().now_or_never().transpose()? else {
                break;
            };
            self.observer.hear(&text, Instant::now())?;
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
        let (message, done) = match self.prepare(action) {
            Ok(prepared) => prepared,
            Err(refused) => return Ok(Err(refused)),
        };
        self.observer.verdict = None;
        self.send(&message).await?;
        // An answer gets no reply: the request is withdrawn, from everyone.
        let is_answer = matches!(action.task, Task::Answer { .. });
        let is_pending = |observer: &Observer| {
            observer
                .threads
                .0
                .values()
                .flat_map(|thread| &thread.requests)
                .any(|request| request.id == message["id"])
        };
        let effect = async {
            while if is_answer {
                is_pending(&self.observer)
            } else {
                self.observer.verdict.is_none()
            } {
                self.listen().await?;
            }
            anyhow::Ok(())
        };
        timeout(ACTION_TIME, effect)
            .await
            .context("no confirmation in time")??;
        Ok(self
            .observer
            .verdict
            .take()
            .unwrap_or(Ok(()))
            .map(|()| done.into())
            .map_err(|refusal| anyhow!("Codex refused: {refusal}")))
    }

    fn prepare(&mut self, action: &Action) -> Result<(Value, &'static str)> {
        let threads = &mut self.observer.threads.0;
        let text = match &action.task {
            Task::Answer { approval, decision } => {
                let approve = &(*decision == Decision::Approve);
                let pending = threads
                    .values_mut()
                    .flat_map(|thread| &mut thread.requests)
                    .find(|own| own.shown.id == *approval && !own.answered);
                let request = pending.context("that request is no longer pending")?;
                if let Some(reason) = &request.shown.read_only {
                    bail!("answer this one in Codex: {reason}");
                }
                request.answered = true;
                return Ok((
                    request.answer(*approve),
                    if *approve { "Approved." } else { "Declined." },
                ));
            }
            Task::Steer { text } => Some(text),
            Task::Interrupt => None,
            Task::Focus { .. } => bail!("the daemon cannot focus a session"),
        };
        let session = &action.session.id;
        let thread = threads
            .get(session)
            .context("that session does not run in Codex's daemon")?;
        let turn = thread
            .turn
            .as_ref()
            .filter(|_| thread.is_active())
            .context("no running turn has been seen in that session")?;
        let (call, done) = match text {
            Some(text) if text.trim().is_empty() => bail!("the message is empty"),
            Some(_)
                if thread
                    .info
                    .as_ref()
                    .is_some_and(|info| info.can_accept_direct_input == Some(false)) =>
            {
                bail!("that thread takes no direct input")
            }
            Some(text) => (
                Call::new(
                    STEER,
                    json!({"threadId": session, "expectedTurnId": turn, "input": [{"type": "text", "text": text}]}),
                ),
                "Sent.",
            ),
            None => (
                Call::new(INTERRUPT, json!({"threadId": session, "turnId": turn})),
                "Interrupted.",
            ),
        };
        Ok((self.observer.issue(call, Instant::now()), done))
    }
}
