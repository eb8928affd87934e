//! What the alert sinks that speak HTTP share: the secret address, and what each answer means.

use std::time::Duration;

use anyhow::Result;
use kit::http::{self, Method, Reply, Request, StatusCode, Url};
use plugins_api::config::Secret;
use plugins_api::{Check, Retry, Undelivered};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::spawn_blocking;

const SEND_TIME: Duration = Duration::from_secs(10);
const CHECK_TIME: Duration = Duration::from_secs(5);
/// ntfy's 429 names no time. It allows one more request every five seconds.
const USUAL_RETRY_AFTER: Duration = Duration::from_secs(5);

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "Secret")]
#[schemars(with = "Secret")]
pub struct Address(pub Url);

impl TryFrom<Secret> for Address {
    type Error = &'static str;

    fn try_from(text: Secret) -> Result<Self, Self::Error> {
        let url = Url::parse(text.reveal()).ok();
        url.filter(|url| matches!(url.scheme(), "http" | "https"))
            .map(Self)
            .ok_or("expected an address that starts with https:// or http://")
    }
}

async fn exchange(request: Request, time: Duration) -> Result<Reply> {
    spawn_blocking(move || http::send(&request, time)).await?
}

/// `if_missing` is what follows from a 404.
pub async fn deliver(request: Request, if_missing: Retry) -> Result<(), Undelivered> {
    let reply = exchange(request, SEND_TIME)
        .await
        .map_err(|error| Undelivered {
            reason: format!("the server cannot be reached: {error}"),
            retry: Retry::Soon,
        })?;
    let status = reply.status;
    let retry = match status {
        _ if status.is_success() => return Ok(()),
        StatusCode::TOO_MANY_REQUESTS => {
            Retry::After(reply.retry_after.unwrap_or(USUAL_RETRY_AFTER))
        }
        StatusCode::NOT_FOUND => if_missing,
        StatusCode::REQUEST_TIMEOUT => Retry::Soon,
        _ if status.is_server_error() => Retry::Soon,
        _ => Retry::No,
    };
    let mut reason = format!("the server answered {status}");
    if status.is_redirection() {
        reason += ", and redirects are not followed";
    }
    Err(Undelivered { reason, retry })
}

/// Asks for the server's front page, so that nothing is posted and no secret is sent.
pub async fn check(sink: &str, address: &Url) -> Check {
    let asked = async {
        let request = Request {
            method: Method::HEAD,
            url: address.origin().ascii_serialization().parse()?,
            token: None,
            json: None,
        };
        exchange(request, CHECK_TIME).await
    };
    match asked.await {
        Ok(_) => Check::ok("on, and its server answers; `notify-test` sends a test"),
        Err(error) => Check::warning(
            format!("the server cannot be reached: {error}"),
            format!("check plugins.{sink}.url and your network"),
        ),
    }
}
