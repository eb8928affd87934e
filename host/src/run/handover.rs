//! Carries a `pause` that could not be saved, and changes like it, from one instance to the next.

use std::pin::pin;
use std::time::Duration;

use kit::backoff::Backoff;
use kit::control::{Connection, Request};
use plugins_api::Context;
use plugins_api::config::Handover;
use tokio::time::{sleep, timeout};

const FIRST_ANSWER: Duration = Duration::from_secs(1);
const FIRST_RETRY: Duration = Duration::from_millis(20);
const LONGEST_RETRY: Duration = Duration::from_secs(10);

/// Waits for `lease`, and gives the last that its holders meanwhile said to their successor.
pub async fn inherit_during<T>(
    context: &Context,
    lease: impl Future<Output = T>,
) -> (T, Option<Handover>) {
    // Asked before anything can make the holder yield.
    let mut holder = Connection::open(context, &Request::WatchHandover).await;
    let mut handover = timeout(FIRST_ANSWER, hear(&mut holder))
        .await
        .ok()
        .flatten();
    let (mut lease, mut retry) = (pin!(lease), Backoff::new(FIRST_RETRY, LONGEST_RETRY));
    loop {
        let pause = if holder.is_none() {
            retry.next_pause()
        } else {
            LONGEST_RETRY
        };
        tokio::select! {
            biased;
            heard = hear(&mut holder), if holder.is_some() => {
                if heard.is_some() {
                    handover = heard;
                    retry.reset();
                }
            }
            lease = &mut lease => return (lease, handover),
            () = sleep(pause), if holder.is_none() => {
                holder = Connection::open(context, &Request::WatchHandover).await;
            }
        }
    }
}

/// Forgets a holder that has gone. Cancel-safe.
async fn hear(holder: &mut Option<Connection>) -> Option<Handover> {
    let heard = holder.as_mut()?.receive().await.ok();
    if heard.is_none() {
        *holder = None;
    }
    heard
}
