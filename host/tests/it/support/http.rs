//! A loopback HTTP server that notes what it is sent.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};

use jiff::Timestamp;

use super::{Value, eventually};

#[derive(Clone, Debug)]
pub struct Received {
    /// The request's first line and its headers.
    pub head: String,
    pub json: Value,
    pub at: Timestamp,
}

pub struct Server {
    pub url: String,
    received: Arc<Mutex<Vec<Received>>>,
}

impl Server {
    /// The reply of a server that takes the request and says nothing.
    pub const SILENCE: &str = "";

    pub fn new() -> Self {
        Self::replying(&["200 OK"])
    }

    /// Each reply is a status, then any headers. The last one is repeated. `doctor`'s HEAD uses none, and is not noted.
    pub fn replying(replies: &[&str]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let server = Self {
            url: format!("http://{}", listener.local_addr().unwrap()),
            received: Arc::default(),
        };
        let received = server.received.clone();
        let replies: Vec<String> = replies.iter().map(|&reply| reply.into()).collect();
        std::thread::spawn(move || {
            let mut kept_waiting = Vec::new();
            for mut client in listener.incoming().flatten() {
                let Some(request) = read(&client) else {
                    continue;
                };
                let mut reply = "200 OK";
                if !request.head.starts_with("HEAD") {
                    let mut received = received.lock().unwrap();
                    reply = &replies[received.len().min(replies.len() - 1)];
                    received.push(request);
                }
                if reply == Self::SILENCE {
                    kept_waiting.push(client);
                } else {
                    write!(client, "HTTP/1.1 {reply}\r\nContent-Length: 0\r\n\r\n").ok();
                }
            }
        });
        server
    }

    pub fn received(&self) -> Vec<Received> {
        self.received.lock().unwrap().clone()
    }

    #[track_caller]
    pub fn await_count(&self, count: usize) -> Vec<Received> {
        eventually(|| self.received(), |received| received.len() >= count)
    }
}

fn read(client: &TcpStream) -> Option<Received> {
    let (mut input, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        input
            .read_line(&mut head)
            .ok()
            .filter(|&length| length > 0)?;
    }
    let length = head
        .lines()
        .find_map(|line| line.strip_prefix("content-length: "));
    let mut body = vec![0; length.map_or(0, |length| length.parse().unwrap())];
    input.read_exact(&mut body).ok()?;
    Some(Received {
        head,
        json: serde_json::from_slice(&body).unwrap_or_default(),
        at: Timestamp::now(),
    })
}
