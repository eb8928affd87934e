//! The HTTP client. Its calls block, so async code makes them in `spawn_blocking`.

use std::io::Read;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use ureq::tls::TlsConfig;

use crate::files::MIB;

#[derive(Clone, Copy)]
pub struct Limits {
    pub mebibytes: u64,
    /// For the whole exchange, from looking up the host to the last byte.
    pub time: Duration,
}

/// The whole body of a successful reply.
pub fn get(url: &str, limits: Limits) -> Result<Vec<u8>> {
    let reply = client(limits.time).get(url).call()?;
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

// ring is deprecated for lacking post-quantum key exchange, but it needs no build tools.
#[allow(deprecated)]
pub fn client(timeout: Duration) -> ureq::Agent {
    let tls = cfg_select! {
        target_os = "linux" => { TlsConfig::builder().unversioned_rustls_crypto_provider(rustls::crypto::ring::default_provider().into()) }
        _ => { TlsConfig::builder().provider(ureq::tls::TlsProvider::NativeTls).root_certs(ureq::tls::RootCerts::PlatformVerifier) }
    };
    ureq::Agent::config_builder()
        .tls_config(tls.build())
        .timeout_global(Some(timeout))
        .build()
        .new_agent()
}
