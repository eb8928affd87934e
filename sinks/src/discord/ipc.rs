//! Discord's local protocol: an opcode and a length (both u32, little-endian), then JSON.
//!
//! `discord-rich-presence` gives us the activity's types. Its client blocks, has no timeouts and never reads a
//! reply, so the framing is ours.

use std::time::Duration;

use anyhow::{Context, Result, bail};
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
    /// With the activity as Discord stored it.
    Accepted(Value),
    Rejected(String),
}

pub struct Link {
    frames: FramedRead<Box<dyn Transport>, LengthDelimitedCodec>,
    nonce: u64,
    /// Bytes still to be written, kept here so that reading stays cancel-safe while it answers a ping.
    unsent: Vec<u8>,
}

impl Link {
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
        let body = body.to_string();
        self.unsent.extend(
            [
                &opcode.to_le_bytes(),
                &(body.len() as u32).to_le_bytes(),
                body.as_bytes(),
            ]
            .concat(),
        );
        while !self.unsent.is_empty() {
            let written = timeout(WRITE_TIME, self.frames.get_mut().write(&self.unsent))
                .await
                .context("it stopped reading")??;
            anyhow::ensure!(written > 0, "it closed the connection");
            self.unsent.drain(..written);
        }
        Ok(())
    }

    /// The next frame that is neither a ping nor a close. Cancel-safe.
    async fn receive(&mut self) -> Result<(u32, Value)> {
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
                CLOSE => bail!("it closed the connection: {}", complaint(&body)),
                opcode => return Ok((opcode, body)),
            }
        }
    }

    /// Unlike a handshake, a ping spends none of the application's two connections a minute.
    pub async fn ping(&mut self) -> Result<()> {
        self.send(PING, &json!({})).await?;
        while self.receive().await?.0 != PONG {}
        Ok(())
    }

    /// Returns at READY, which Discord holds back for up to a minute when connections come too often.
    pub async fn handshake(&mut self, application: &str) -> Result<()> {
        self.send(HANDSHAKE, &json!({"v": 1, "client_id": application}))
            .await?;
        while self.receive().await?.1["evt"] != "READY" {}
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
            let (_, mut body) = self.receive().await?;
            if body["nonce"].as_str() == Some(&self.nonce.to_string()) {
                return Ok(if body["evt"] == "ERROR" {
                    Reply::Rejected(complaint(&body["data"]))
                } else {
                    Reply::Accepted(body["data"].take())
                });
            }
        }
    }
}

fn complaint(body: &Value) -> String {
    text::clean(
        &format!(
            "{} (code {})",
            body["message"].as_str().unwrap_or("no reason given"),
            body["code"]
        ),
        300,
    )
}

fn activity(card: &Card) -> Activity<'_> {
    fn with<T, V>(base: T, value: Option<V>, set: fn(T, V) -> T) -> T {
        value.into_iter().fold(base, set)
    }
    let (large, small) = (card.large_image.as_ref(), card.small_image.as_ref());
    let mut assets = with(
        Assets::new(),
        large.map(|image| &*image.key),
        Assets::large_image,
    );
    assets = with(
        assets,
        large.and_then(|image| image.text.as_deref()),
        Assets::large_text,
    );
    assets = with(assets, small.map(|image| &*image.key), Assets::small_image);
    assets = with(
        assets,
        small.and_then(|image| image.text.as_deref()),
        Assets::small_text,
    );
    let buttons: Vec<_> = card
        .buttons
        .iter()
        .map(|button| Button::new(&button.label, &button.url))
        .collect();

    let mut activity = with(Activity::new(), card.name.as_deref(), Activity::name);
    activity = with(activity, card.details.as_deref(), Activity::details);
    activity = with(activity, card.state.as_deref(), Activity::state);
    activity = with(activity, large.or(small).map(|_| assets), Activity::assets);
    activity = with(
        activity,
        card.started_at
            .map(|start| Timestamps::new().start(start.as_millisecond())),
        Activity::timestamps,
    );
    with(
        activity,
        Some(buttons).filter(|buttons| !buttons.is_empty()),
        Activity::buttons,
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn any_bytes_from_the_peer_give_the_reply_or_an_error() {
        let mut dice = fastrand::Rng::with_seed(8);
        let frame = |opcode: u32, body: &str| {
            [
                &opcode.to_le_bytes(),
                &(body.len() as u32).to_le_bytes(),
                body.as_bytes(),
            ]
            .concat()
        };
        let sound = [
            frame(PING, "{}"),
            frame(FRAME, "[]"),
            frame(FRAME, r#"{"nonce":"0","data":7}"#),
        ]
        .concat();
        for round in 0..2000 {
            let mut bytes = sound.clone();
            (0..round % 4).for_each(|_| bytes[dice.usize(..sound.len())] = dice.u8(..));
            let peer = tokio::io::join(std::io::Cursor::new(bytes), tokio::io::sink());
            let reply = Link::new(Box::new(peer)).reply().await;
            assert!(round % 4 > 0 || matches!(reply, Ok(Reply::Accepted(data)) if data == 7));
        }
    }
}
