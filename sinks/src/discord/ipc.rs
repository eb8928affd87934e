//! Discord's local protocol: an opcode and a length (both u32, little-endian), then JSON.
//!
//! `discord-rich-presence` gives us the activity's types. Its client blocks, has no timeouts and never reads a
//! reply, so the framing is ours.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use discord_rich_presence::activity::{Activity, Assets, Button, Timestamps};
use futures_util::StreamExt;
use kit::text;
use plugins_api::Card;
use serde_json::{Value, json};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::time::timeout;
use tokio_util::codec::{FramedRead, LengthDelimitedCodec};

const HANDSHAKE: u32 = 0;
const FRAME: u32 = 1;
const CLOSE: u32 = 2;
const PING: u32 = 3;
const PONG: u32 = 4;
const HEADER: usize = 8;
const LONGEST_FRAME: usize = 1 << 20;
const WRITE_TIME: Duration = Duration::from_secs(2);

pub trait Transport: AsyncRead + AsyncWrite + Unpin {}
impl<T: AsyncRead + AsyncWrite + Unpin> Transport for T {}

pub enum Reply {
    /// Holds the activity as Discord stored it.
    Accepted(Value),
    Rejected(String),
}

struct Frame {
    opcode: u32,
    body: Value,
}

pub struct IpcClient {
    frames: FramedRead<Box<dyn Transport>, LengthDelimitedCodec>,
    nonce: u64,
    /// Bytes still to be written, kept here so that reading stays cancel-safe while it answers a ping.
    unsent: Vec<u8>,
}

impl IpcClient {
    pub fn new(transport: Box<dyn Transport>) -> Self {
        let mut codec = LengthDelimitedCodec::builder();
        codec
            .little_endian()
            .length_field_offset(4)
            .length_adjustment(HEADER as isize)
            .num_skip(0)
            .max_frame_length(LONGEST_FRAME);
        Self {
            frames: codec.new_read(transport),
            nonce: 0,
            unsent: Vec::new(),
        }
    }

    /// Header and body go in one write: some servers hang up if they arrive apart.
    async fn send(&mut self, opcode: u32, body: &Value) -> Result<()> {
        self.unsent.extend(encode(opcode, &body.to_string()));
        while !self.unsent.is_empty() {
            let written = timeout(WRITE_TIME, self.frames.get_mut().write(&self.unsent))
                .await
                .context("it stopped reading")??;
            ensure!(written > 0, "it closed the connection");
            self.unsent.drain(..written);
        }
        Ok(())
    }

    /// The next frame that is neither a ping nor a close. Cancel-safe.
    async fn receive(&mut self) -> Result<Frame> {
        loop {
            let frame = self
                .frames
                .next()
                .await
                .context("it closed the connection")??;
            let (header, body) = frame.split_at(HEADER);
            let body: Value =
                serde_json::from_slice(body).context("it sent a frame that is not JSON")?;
            match u32::from_le_bytes(header[..4].try_into()?) {
                PING => self.send(PONG, &body).await?,
                CLOSE => bail!("it closed the connection: {}", error_text(&body)),
                opcode => return Ok(Frame { opcode, body }),
            }
        }
    }

    /// Unlike a handshake, a ping spends none of the application's two connections a minute.
    pub async fn ping(&mut self) -> Result<()> {
        self.send(PING, &json!({})).await?;
        while self.receive().await?.opcode != PONG {}
        Ok(())
    }

    /// Returns at READY, which Discord holds back for up to a minute when connections come too often.
    pub async fn handshake(&mut self, application: &str) -> Result<()> {
        self.send(HANDSHAKE, &json!({"v": 1, "client_id": application}))
            .await?;
        while self.receive().await?.body["evt"] != "READY" {}
        Ok(())
    }

    /// `None` clears.
    pub async fn show(&mut self, card: Option<&Card>) -> Result<()> {
        self.nonce += 1;
        let arguments = json!({"pid": std::process::id(), "activity": card.map(activity)});
        self.send(
            FRAME,
            &json!({"cmd": "SET_ACTIVITY", "nonce": self.nonce.to_string(), "args": arguments}),
        )
        .await
    }

    /// The reply to the last `show`. Cancel-safe.
    pub async fn reply(&mut self) -> Result<Reply> {
        loop {
            let mut body = self.receive().await?.body;
            if body["nonce"].as_str() == Some(&self.nonce.to_string()) {
                return Ok(if body["evt"] == "ERROR" {
                    Reply::Rejected(error_text(&body["data"]))
                } else {
                    Reply::Accepted(body["data"].take())
                });
            }
        }
    }
}

fn encode(opcode: u32, body: &str) -> Vec<u8> {
    let length = body.len() as u32;
    [
        &opcode.to_le_bytes(),
        &length.to_le_bytes(),
        body.as_bytes(),
    ]
    .concat()
}

fn error_text(body: &Value) -> String {
    let message = body["message"].as_str().unwrap_or("no reason given");
    text::clean(&format!("{message} (code {})", body["code"]), 300)
}

fn activity(card: &Card) -> Activity<'_> {
    let mut activity = Activity::new();
    if let Some(name) = &card.name {
        activity = activity.name(name);
    }
    if let Some(details) = &card.details {
        activity = activity.details(details);
    }
    if let Some(state) = &card.state {
        activity = activity.state(state);
    }
    if card.large_image.is_some() || card.small_image.is_some() {
        activity = activity.assets(assets(card));
    }
    if let Some(start) = card.started_at {
        activity = activity.timestamps(Timestamps::new().start(start.as_millisecond()));
    }
    if !card.buttons.is_empty() {
        let buttons = card
            .buttons
            .iter()
            .map(|button| Button::new(&button.label, &button.url));
        activity = activity.buttons(buttons.collect());
    }
    activity
}

fn assets(card: &Card) -> Assets<'_> {
    let mut assets = Assets::new();
    if let Some(image) = &card.large_image {
        assets = assets.large_image(&image.key);
        if let Some(text) = &image.text {
            assets = assets.large_text(text);
        }
    }
    if let Some(image) = &card.small_image {
        assets = assets.small_image(&image.key);
        if let Some(text) = &image.text {
            assets = assets.small_text(text);
        }
    }
    assets
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn any_bytes_from_the_peer_give_the_reply_or_an_error() {
        let mut dice = fastrand::Rng::with_seed(8);
        let sound = [
            encode(PING, "{}"),
            encode(FRAME, "[]"),
            encode(FRAME, r#"{"nonce":"0","data":7}"#),
        ]
        .concat();
        for round in 0..2000 {
            let mut bytes = sound.clone();
            (0..round % 4).for_each(|_| bytes[dice.usize(..sound.len())] = dice.u8(..));
            let peer = tokio::io::join(std::io::Cursor::new(bytes), tokio::io::sink());
            let reply = IpcClient::new(Box::new(peer)).reply().await;
            assert!(round % 4 > 0 || matches!(reply, Ok(Reply::Accepted(data)) if data == 7));
        }
    }
}
