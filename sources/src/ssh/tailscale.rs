//! The online Linux and macOS peers of the user's tailnet.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use kit::program;
use serde_json::Value;

const PLACES: [&str; 4] = [
    "tailscale",
    "/usr/local/bin/tailscale",
    "/opt/homebrew/bin/tailscale",
    "/Applications/Tailscale.app/Contents/MacOS/Tailscale",
];
const MOST_PEERS: usize = 64;

pub async fn peers() -> Result<Vec<String>> {
    let mut status = program::quiet(
        PLACES
            .iter()
            .find_map(|place| which::which(place).ok())
            .context("tailscale is not installed")?,
    );
    // Without TERM, the macOS app opens its window instead of answering.
    status.args(["status", "--json"]).env("TERM", "dumb");
    let status: Value =
        serde_json::from_slice(&program::output(&mut status, Duration::from_secs(5)).await?)
            .context("tailscale's status")?;
    ensure!(
        status["BackendState"]
            .as_str()
            .is_none_or(|state| state == "Running"),
        "tailscale is not running"
    );
    let name = |node: &Value| {
        node["DNSName"]
            .as_str()?
            .split('.')
            .next()
            .filter(|name| !name.is_empty())
            .map(String::from)
    };
    let listed = &status["Peer"];
    let peers = listed.as_array().into_iter().flatten().chain(
        listed
            .as_object()
            .into_iter()
            .flat_map(|peers| peers.values()),
    );
    let online = peers
        .filter(|peer| peer["Online"] == true && (peer["OS"] == "linux" || peer["OS"] == "macOS"));
    Ok(online
        .filter_map(name)
        .filter(|peer| Some(peer) != name(&status["Self"]).as_ref())
        .take(MOST_PEERS)
        .collect())
}
