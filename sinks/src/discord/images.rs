//! Keeps image keys that the application lacks off the card, where phones would show a question mark.

use std::collections::HashSet;
use std::time::Duration;

use anyhow::Result;
use kit::http;
use plugins_api::config::is_url;
use plugins_api::{Card, Image};
use serde::Deserialize;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep_until};

const LIST_AGE: Duration = Duration::from_secs(300);
const LIST_LIMITS: http::Limits = http::Limits {
    mebibytes: 1,
    time: Duration::from_secs(5),
};

pub struct Images {
    /// `None` with the default applications and keys, which need no request.
    list_url: Option<String>,
    /// All keys are trusted until a request has succeeded.
    listed: Option<HashSet<String>>,
    /// Keys that Discord left out of its reply.
    dropped: HashSet<String>,
    request: Option<JoinHandle<Result<HashSet<String>>>>,
    next_request: Instant,
}

impl Images {
    pub fn new(list_url: Option<String>) -> Self {
        Self {
            list_url,
            listed: None,
            dropped: HashSet::new(),
            request: None,
            next_request: Instant::now(),
        }
    }

    pub fn connected(&mut self) {
        self.dropped.clear();
    }

    /// Without a valid large image, the small one takes its place.
    pub fn vet(&self, card: &Card) -> Card {
        let valid = |image: &Image| {
            is_url(&image.key)
                || !self.dropped.contains(&image.key)
                    && self
                        .listed
                        .as_ref()
                        .is_none_or(|keys| keys.contains(&image.key))
        };
        let mut images = [card.large_image.clone(), card.small_image.clone()]
            .into_iter()
            .flatten()
            .filter(valid);
        let large_image = images.next();
        let small_image = images.next().filter(|small| {
            large_image
                .as_ref()
                .is_some_and(|large| large.key != small.key)
        });
        Card {
            large_image,
            small_image,
            ..card.clone()
        }
    }

    /// Learns from the activity that Discord stored for a card.
    pub fn compare(&mut self, sent: &Card, stored: &Value) {
        let is_an_activity = stored.get("details").or(stored.get("state")).is_some();
        for (image, field) in [
            (&sent.large_image, "large_image"),
            (&sent.small_image, "small_image"),
        ] {
            self.dropped.extend(
                image
                    .iter()
                    .filter(|_| is_an_activity && stored["assets"][field].is_null())
                    .map(|image| image.key.clone()),
            );
        }
    }

    /// Returns when the application's asset list has been fetched anew. Cancel-safe.
    pub async fn refresh(&mut self) {
        let Some(url) = self.list_url.clone() else {
            return std::future::pending().await;
        };
        sleep_until(self.next_request).await;
        let result = self
            .request
            .get_or_insert_with(|| tokio::task::spawn_blocking(move || fetch(&url)))
            .await;
        (self.request, self.next_request) = (None, Instant::now() + LIST_AGE);
        if let Ok(Ok(keys)) = result {
            // A key that has been uploaded since gets another chance.
            self.dropped.retain(|key| {
                self.listed
                    .as_ref()
                    .is_none_or(|before| before.contains(key))
            });
            self.listed = Some(keys);
        }
    }
}

fn fetch(url: &str) -> Result<HashSet<String>> {
    #[derive(Deserialize)]
    struct Asset {
        name: String,
    }

    let assets: Vec<Asset> = serde_json::from_slice(&http::get(url, LIST_LIMITS)?)?;
    Ok(assets.into_iter().map(|asset| asset.name).collect())
}
