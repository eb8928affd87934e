//! The HTTP client. Its calls block, so async code makes them in `spawn_blocking`.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use jiff::fmt::rfc2822;
use plugins_api::config::Secret;
use serde_json::Value;
use ureq::config::ConfigBuilder;
pub use ureq::http::{Method, StatusCode};
use ureq::tls::TlsConfig;
use ureq::typestate::AgentScope;
pub use url::Url;

use crate::files::MIB;

#[derive(Clone, Copy)]
pub struct Limits {
    pub mebibytes: u64,
    /// For the whole exchange, from looking up the host to the last byte.
    pub time: Duration,
}

/// The whole body of a successful reply.
pub fn get(url: &str, limits: Limits) -> Result<Vec<u8>> {
    let reply = client(limits.time).build().new_agent().get(url).call()?;
    let most_bytes = limits.mebibytes * MIB;
    let mut body = Vec::new();
    let mut reader = reply.into_body().into_reader().take(most_bytes + 1);
    reader
        .read_to_end(&mut body)
        .context("the reply was cut short")?;
    ensure!(
        body.len() as u64 <= most_bytes,
        "the reply is larger than {} MiB",
        limits.mebibytes
    );
    Ok(body)
}

/// A request to an address that is a secret.
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub token: Option<Secret>,
    pub json: Option<Value>,
}

pub struct Reply {
    pub status: StatusCode,
    /// How long a server that answers 429 wants to be left alone, if it says.
    pub retry_after: Option<Duration>,
}

/// Any status is a reply, and a redirect is not followed. No error holds the address.
pub fn send(request: &Request, time: Duration) -> Result<Reply> {
    let client = client(time).max_redirects(0).http_status_as_error(false);
    let mut head = ureq::http::Request::builder()
        .method(&request.method)
        .uri(request.url.as_str());
    if let Some(token) = &request.token {
        head = head.header("Authorization", format!("Bearer {}", token.reveal()));
    }
    if request.json.is_some() {
        head = head.header("Content-Type", "application/json");
    }
    let client = client.build().new_agent();
    let reply = match &request.json {
        Some(json) => client.run(head.body(json.to_string())?),
        None => client.run(head.body(())?),
    };
    let reply = reply.map_err(|error| without_address(error, time))?;
    let status = reply.status();
    let is_limited = status == StatusCode::TOO_MANY_REQUESTS;
    Ok(Reply {
        status,
        retry_after: is_limited.then(|| retry_after(reply)).flatten(),
    })
}

/// The header has seconds or a date. Discord's body has fractions of a second too.
fn retry_after(reply: ureq::http::Response<ureq::Body>) -> Option<Duration> {
    let (head, body) = reply.into_parts();
    let of_header = head.headers.get("Retry-After").and_then(|header| {
        let text = header.to_str().ok()?;
        let until = |date: jiff::ZonedDateTime| date.timestamp().duration_since(Timestamp::now());
        text.parse()
            .ok()
            .or_else(|| Some(until(rfc2822::parse(text).ok()?).as_secs_f64()))
    });
    let json = serde_json::from_reader::<_, Value>(body.into_reader().take(4096));
    let of_body = json.ok().and_then(|json| json["retry_after"].as_f64());
    of_header
        .into_iter()
        .chain(of_body)
        .filter_map(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .max()
}

/// The library's own words can quote the address or its host.
fn without_address(error: ureq::Error, time: Duration) -> anyhow::Error {
    use ureq::Error::{HostNotFound, Io, Protocol, Timeout};

    let words = error.to_string().to_lowercase();
    match error {
        Timeout(_) => anyhow!("no answer within {} s", time.as_secs()),
        _ if words.contains("certificate") => anyhow!("its certificate is not trusted"),
        _ if words.contains("lookup") => anyhow!("its host was not found"),
        HostNotFound => anyhow!("its host was not found"),
        Io(error) if error.raw_os_error().is_some() => anyhow!(error),
        Io(error) => anyhow!("{}", error.kind()),
        Protocol(_) => anyhow!("its answer is not HTTP"),
        _ => anyhow!("the connection failed"),
    }
}

// ring is deprecated for lacking post-quantum key exchange, but it needs no build tools.
#[allow(deprecated)]
fn client(timeout: Duration) -> ConfigBuilder<AgentScope> {
    let tls = cfg_select! {
        target_os = "linux" => { TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into()) }
        _ => { TlsConfig::builder().provider(ureq::tls::TlsProvider::NativeTls).root_certs(ureq::tls::RootCerts::PlatformVerifier) }
    };
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
}
