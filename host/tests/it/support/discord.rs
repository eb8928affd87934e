//! A Discord that enforces the rules of the real one, and can be slow, mute or rejecting.

use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use interprocess::local_socket::tokio::Stream;
use interprocess::local_socket::tokio::prelude::*;
use interprocess::local_socket::{GenericFilePath, ListenerOptions};
use tokio::io::{AsyncReadExt, AsyncWriteExt};

use super::{Home, Value, eventually, json};

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Behaviour {
    #[default]
    Sound,
    /// Holds back READY and each reply.
    Slow,
    /// Accepts the connection, and says nothing.
    Mute,
    /// Says READY, and nothing more.
    Deaf,
    Rejecting,
    /// Answers the handshake with CLOSE.
    Closing,
    /// Leaves this image key out of its replies.
    Lacking(&'static str),
}

#[derive(Clone, Debug)]
pub struct Update {
    pub at: Instant,
    pub application: String,
    /// Null for a clear.
    pub activity: Value,
}

#[derive(Default)]
struct Record {
    behaviour: Behaviour,
    updates: Vec<Update>,
    handshakes: usize,
    open: usize,
    broken_rules: Vec<String>,
}

pub struct Discord {
    record: Arc<Mutex<Record>>,
    stop: Option<(
        tokio::sync::oneshot::Sender<()>,
        std::thread::JoinHandle<()>,
    )>,
}

impl Discord {
    pub fn new(home: &Home) -> Self {
        Self::at(&home.socket(), Behaviour::Sound)
    }

    pub fn at(path: &Path, behaviour: Behaviour) -> Self {
        let record = Arc::new(Mutex::new(Record {
            behaviour,
            ..Record::default()
        }));
        let runtime = kit::system::runtime().unwrap();
        let listener = runtime
            .block_on(async {
                ListenerOptions::new()
                    .name(path.to_fs_name::<GenericFilePath>()?)
                    .create_tokio()
            })
            .unwrap();
        let ((stop, stopped), shared) = (tokio::sync::oneshot::channel(), record.clone());
        let accept = async move {
            let mut clients = tokio::task::JoinSet::new();
            while let Ok(client) = listener.accept().await {
                let record = shared.clone();
                clients.spawn(async move {
                    record.lock().unwrap().open += 1;
                    serve(client, &record).await.ok();
                    record.lock().unwrap().open -= 1;
                });
            }
        };
        let thread = std::thread::spawn(move || {
            runtime.block_on(async {
                tokio::select! { () = accept => {}, _ = stopped => {} }
                // A named pipe closes only once the runtime has seen its pending read cancelled.
                tokio::time::sleep(Duration::from_millis(100)).await;
            })
        });
        Self {
            record,
            stop: Some((stop, thread)),
        }
    }

    pub fn behave(&self, behaviour: Behaviour) {
        self.record.lock().unwrap().behaviour = behaviour;
    }

    pub fn updates(&self) -> Vec<Update> {
        self.record.lock().unwrap().updates.clone()
    }

    pub fn handshakes(&self) -> usize {
        self.record.lock().unwrap().handshakes
    }

    pub fn connections(&self) -> usize {
        self.record.lock().unwrap().open
    }

    /// Waits until the last update satisfies `accept`.
    #[track_caller]
    pub fn await_card(&self, accept: impl Fn(&Value) -> bool) -> Value {
        eventually(
            || self.updates(),
            |updates| updates.last().is_some_and(|last| accept(&last.activity)),
        )
        .pop()
        .unwrap()
        .activity
    }

    #[track_caller]
    pub fn await_details(&self, details: &str) -> Value {
        self.await_card(|card| card["details"] == details)
    }
}

impl Drop for Discord {
    fn drop(&mut self) {
        let (stop, thread) = self.stop.take().unwrap();
        drop(stop);
        thread.join().unwrap();
        if !std::thread::panicking() {
            assert_eq!(self.record.lock().unwrap().broken_rules, [""; 0]);
        }
    }
}

async fn serve(mut client: Stream, record: &Mutex<Record>) -> std::io::Result<()> {
    let (mut application, mut shows_a_card) = (None, false);
    loop {
        let opcode = client.read_u32_le().await?;
        let mut body = vec![0; client.read_u32_le().await? as usize];
        client.read_exact(&mut body).await?;
        let body: Value = serde_json::from_slice(&body).unwrap();
        let behaviour = record.lock().unwrap().behaviour;
        let (opcode, reply) = match opcode {
            3 => (4, body),
            0 => {
                record.lock().unwrap().handshakes += 1;
                application = body["client_id"]
                    .as_str()
                    .filter(|_| body["v"] == 1)
                    .map(String::from);
                match behaviour {
                    Behaviour::Closing => {
                        (2, json!({"code": 4000, "message": "Invalid Client ID"}))
                    }
                    _ => (
                        1,
                        json!({"cmd": "DISPATCH", "evt": "READY", "data": {"user": {"username": "ada"}}}),
                    ),
                }
            }
            _ => {
                let mut activity = body["args"]["activity"].clone();
                let mut record = record.lock().unwrap();
                let well_formed = body["cmd"] == "SET_ACTIVITY"
                    && body["nonce"].is_string()
                    && body["args"]["pid"].is_u64();
                let needless_clear = !std::mem::replace(&mut shows_a_card, !activity.is_null())
                    && activity.is_null();
                if application.is_none()
                    || !well_formed
                    || needless_clear
                    || !(activity.is_null() || is_valid("", &activity))
                {
                    record.broken_rules.push(body.to_string());
                }
                record.updates.push(Update {
                    at: Instant::now(),
                    application: application.clone().unwrap_or_default(),
                    activity: activity.clone(),
                });
                match behaviour {
                    Behaviour::Deaf => continue,
                    Behaviour::Rejecting => (
                        1,
                        json!({"evt": "ERROR", "nonce": body["nonce"], "data": {"code": 4000, "message": "no thanks"}}),
                    ),
                    _ => {
                        if let (Behaviour::Lacking(key), Some(Value::Object(assets))) =
                            (behaviour, activity.get_mut("assets"))
                        {
                            assets.retain(|_, value| value != key);
                        }
                        (
                            1,
                            json!({"evt": null, "nonce": body["nonce"], "data": activity}),
                        )
                    }
                }
            }
        };
        match behaviour {
            Behaviour::Mute => continue,
            Behaviour::Slow => tokio::time::sleep(Duration::from_secs(5)).await,
            _ => {}
        }
        let reply = reply.to_string();
        client
            .write_all(
                &[
                    &u32::to_le_bytes(opcode),
                    &(reply.len() as u32).to_le_bytes(),
                    reply.as_bytes(),
                ]
                .concat(),
            )
            .await?;
    }
}

/// Discord's rules for the fields of an activity. Lengths are in UTF-16 units.
fn is_valid(key: &str, value: &Value) -> bool {
    let length = |range: std::ops::RangeInclusive<usize>| {
        value
            .as_str()
            .is_some_and(|text| range.contains(&text.encode_utf16().count()))
    };
    match key {
        "" | "assets" | "timestamps" => value
            .as_object()
            .is_some_and(|fields| fields.iter().all(|(key, value)| is_valid(key, value))),
        "details" | "state" | "large_text" | "small_text" => length(2..=128),
        "name" => length(1..=128),
        "large_image" | "small_image" => length(1..=256),
        "start" => value
            .as_u64()
            .is_some_and(|start| start > 1_000_000_000_000),
        "buttons" => value.as_array().is_some_and(|buttons| {
            matches!(buttons.len(), 1 | 2) && buttons.iter().all(|button| is_valid("", button))
        }),
        "label" => length(1..=32),
        "url" => length(1..=512),
        _ => false,
    }
}
