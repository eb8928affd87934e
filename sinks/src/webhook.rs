//! Alerts to a webhook: as our own JSON, or as a message for Discord or Slack.

use anyhow::Result;
use async_trait::async_trait;
use kit::http::{Method, Request, Url};
use kit::text;
use plugins_api::{
    Alert, AlertSink, Check, PublicSettings, Recipient, Retry, SinkPlugin, Undelivered,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::endpoint::{self, Address};

const NAME: &str = "webhook";
/// Discord's flag for a message without link previews.
const SUPPRESS_EMBEDS: u8 = 4;

inventory::submit! {
    SinkPlugin::alerts(NAME, "Alerts to a webhook, once `url` is set", Recipient::Away(create))
        .settings::<Settings>()
}

#[derive(Deserialize, JsonSchema)]
struct Settings {
    /// The address that each alert is posted to.
    url: Option<Address>,
    /// What is posted. Without it, Discord's and Slack's addresses get their own format, and any other gets `json`.
    #[serde(default)]
    #[schemars(with = "Format")]
    format: Option<Format>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Format {
    Json,
    Discord,
    Slack,
}

impl Format {
    fn usual_for(url: &Url) -> Self {
        let host = url.host_str().unwrap_or_default();
        let is_at = |domain| host == domain || host.ends_with(&format!(".{domain}"));
        if is_at("discord.com") || is_at("discordapp.com") {
            Self::Discord
        } else if is_at("slack.com") {
            Self::Slack
        } else {
            Self::Json
        }
    }

    fn body(self, alert: &Alert) -> Value {
        match self {
            Self::Json => json!(alert),
            Self::Discord => json!({
                "content": escape_markdown(&line(alert)),
                "allowed_mentions": {"parse": []},
                "flags": SUPPRESS_EMBEDS,
            }),
            Self::Slack => json!({
                "text": text::escape_markup(&line(alert)),
                "mrkdwn": false,
                "unfurl_links": false,
            }),
        }
    }
}

struct Webhook {
    url: Url,
    format: Format,
}

fn create(settings: &PublicSettings) -> Result<Option<Box<dyn AlertSink>>> {
    let Settings { url, format } = settings.section()?;
    Ok(url.map(|Address(url)| {
        let format = format.unwrap_or_else(|| Format::usual_for(&url));
        Box::new(Webhook { url, format }) as _
    }))
}

#[async_trait(?Send)]
impl AlertSink for Webhook {
    async fn send(&self, alert: &Alert) -> Result<(), Undelivered> {
        let mut request = Request {
            method: Method::POST,
            url: self.url.clone(),
            token: None,
            json: Some(self.format.body(alert)),
        };
        if self.format != Format::Discord {
            return endpoint::deliver(request, Retry::No).await;
        }
        // Without this, Discord reports success for a message that it then drops.
        request.url.query_pairs_mut().append_pair("wait", "true");
        // Discord blocks those who go on posting to a deleted webhook.
        endpoint::deliver(request, Retry::Never).await
    }

    async fn check(&self) -> Check {
        endpoint::check(NAME, &self.url).await
    }
}

/// No name starts the line, where it could make a heading or a list. A zero-width space keeps `@everyone` from being
/// a mention in the services that copy Slack's format.
fn line(alert: &Alert) -> String {
    if alert.body.is_empty() {
        return alert.title.clone();
    }
    format!("{} · {}", alert.title, alert.body).replace('@', "@\u{200b}")
}

fn escape_markdown(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if r"\*_~`|<>[]".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_address_tells_the_format() {
        for (url, format) in [
            ("https://discord.com/api/webhooks/1/a", Format::Discord),
            (
                "https://ptb.discordapp.com/api/webhooks/1/a",
                Format::Discord,
            ),
            ("https://hooks.slack.com/services/a", Format::Slack),
            ("https://notdiscord.com/discord.com", Format::Json),
        ] {
            assert_eq!(Format::usual_for(&url.parse().unwrap()), format, "{url}");
        }
    }
}
