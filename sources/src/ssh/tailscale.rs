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
    let installed = PLACES.iter().find_map(|place| which::which(place).ok());
    let mut command = program::quiet(installed.context("tailscale is not installed")?);
    // Without TERM, the macOS app opens its window instead of answering.
    command.args(["status", "--json"]).env("TERM", "dumb");
    let output = program::output(&mut command, Duration::from_secs(5)).await?;
    let status: Value = serde_json::from_slice(&output).context("tailscale's status")?;
    let state = status["BackendState"].as_str();
    ensure!(
        matches!(state, None | Some("Running")),
        "tailscale is not running"
    );
    let peers: Vec<&Value> = match &status["Peer"] {
        Value::Array(peers) => peers.iter().collect(),
        Value::Object(peers) => peers.values().collect(),
        _ => Vec::new(),
    };
    let own_name = short_name(&status["Self"]);
    Ok(peers
        .into_iter()
        .filter(|peer| peer["Online"] == true && (peer["OS"] == "linux" || peer["OS"] == "macOS"))
        .filter_map(short_name)
        .filter(|name| Some(*name) != own_name)
        .take(MOST_PEERS)
        .map(String::from)
        .collect())
}

fn short_name(node: &Value) -> Option<&str> {
    let name = node["DNSName"].as_str()?.split('.').next()?;
    (!name.is_empty()).then_some(name)
}
