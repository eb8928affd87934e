//! What public sinks see. No type here has room for a path, title, host, pid, argument or error text of a session.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::Stamp;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct PublicView {
    /// `None`: show nothing.
    pub card: Option<Card>,
    /// Goes up when the user hides more. What is showing must then go at once, ahead of any update interval.
    pub privacy_revision: u64,
    /// The config file as it was when the settings behind this view were read.
    pub config_stamp: Option<Stamp>,
}

/// Which Discord application a card belongs to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Application {
    #[default]
    Cli,
    Desktop,
}

/// Every text already fits Discord's limits.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Card {
    pub application: Application,
    /// Replaces the application's name on the top line.
    pub name: Option<String>,
    pub details: Option<String>,
    pub state: Option<String>,
    pub large_image: Option<Image>,
    pub small_image: Option<Image>,
    pub started_at: Option<Timestamp>,
    pub buttons: Vec<Button>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Image {
    /// An asset key or a URL.
    pub key: String,
    pub text: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Button {
    pub label: String,
    pub url: String,
}

/// How the card fares with the service that shows it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "state", rename_all = "snake_case")]
pub enum Delivery {
    Connecting,
    /// A card that is no longer wanted may still be showing.
    Clearing,
    Unreachable {
        reason: String,
    },
    Rejected {
        reason: String,
    },
    /// `card` is what was accepted, which lags the newest card by up to the update interval.
    Shown {
        at: Timestamp,
        card: Box<Card>,
    },
}
