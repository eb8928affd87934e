//! Alerts to an ntfy topic. A message is cleared when its alert no longer stands.

use anyhow::Result;
use async_trait::async_trait;
use kit::http::{Method, Request, Url};
use plugins_api::config::Secret;
use plugins_api::{
    Alert, AlertSink, Check, PublicSettings, Recipient, Retry, SinkPlugin, Undelivered,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::endpoint::{self, Address};

const NAME: &str = "ntfy";
const USUAL_PRIORITY: u8 = 3;
/// The lowest that pops up on a phone.
const HIGH_PRIORITY: u8 = 4;

inventory::submit! {
    SinkPlugin::alerts(NAME, "Alerts to an ntfy topic, once `url` is set", Recipient::Away(create))
        .settings::<Settings>()
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The topic's address: `https://ntfy.sh/TOPIC`. Whoever knows it can read an open topic.
    url: Option<Topic>,
    /// An access token, for a protected topic.
    token: Option<Secret>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Address")]
#[schemars(with = "Address")]
struct Topic {
    /// A server can be below a path.
    server: Url,
    name: String,
}

impl TryFrom<Address> for Topic {
    type Error = &'static str;

    fn try_from(Address(mut server): Address) -> Result<Self, Self::Error> {
        let path = server.path().trim_end_matches('/').to_owned();
        let (parent, name) = path.rsplit_once('/').unwrap_or_default();
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || matches!(c, '-' | '_');
        if !(1..=64).contains(&name.len()) || !name.chars().all(is_allowed) {
            return Err(
                "expected an address that ends in a topic of up to 64 letters, digits, - and _",
            );
        }
        server.set_path(&format!("{parent}/"));
        Ok(Self {
            server,
            name: name.into(),
        })
    }
}

struct Ntfy {
    topic: Topic,
    token: Option<Secret>,
}

fn create(settings: &PublicSettings) -> Result<Option<Box<dyn AlertSink>>> {
    let Settings { url, token } = settings.section()?;
    Ok(url.map(|topic| Box::new(Ntfy { topic, token }) as _))
}

#[async_trait(?Send)]
impl AlertSink for Ntfy {
    async fn send(&self, alert: &Alert) -> Result<(), Undelivered> {
        let mut message = json!({
            "topic": self.topic.name,
            "sequence_id": alert.id,
            "priority": if alert.kind.needs_you() { HIGH_PRIORITY } else { USUAL_PRIORITY },
        });
        // The server would turn an empty message into the word "triggered".
        if alert.body.is_empty() {
            message["message"] = json!(alert.title);
        } else {
            message["title"] = json!(alert.title);
            message["message"] = json!(alert.body);
        }
        let request = Request {
            method: Method::POST,
            url: self.topic.server.clone(),
            token: self.token.clone(),
            json: Some(message),
        };
        endpoint::deliver(request, Retry::No).await
    }

    async fn clear(&self, id: &str) -> Result<(), Undelivered> {
        let Topic { server, name } = &self.topic;
        let mut url = server.clone();
        url.set_path(&format!("{}{name}/{id}/clear", server.path()));
        let request = Request {
            method: Method::PUT,
            url,
            token: self.token.clone(),
            json: None,
        };
        endpoint::deliver(request, Retry::No).await
    }

    async fn check(&self) -> Check {
        endpoint::check(NAME, &self.topic.server).await
    }
}
