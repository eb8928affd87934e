//! `notify-test`: a test through every alert sink that is set up.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::{Context as _, Result, bail, ensure};
use jiff::Timestamp;
use kit::system::{digest, print};
use kit::text;
use plugins_api::{Alert, AlertKind, Context, PROGRAM};
use tokio::sync::watch;
use tokio::time::timeout;

use crate::alerts::{Channel, LastFailure};
use crate::settings::Settings;
use crate::supervise::on_thread;

/// Longer than any sink's own limit.
const DEADLINE: Duration = Duration::from_secs(40);

pub async fn run(mut context: Context) -> Result<ExitCode> {
    let config = Settings::load(&context, None)?.config;
    let channels = Channel::all(&config);
    ensure!(
        !channels.is_empty(),
        "no alerts are set up: use `{PROGRAM} config set` to turn on notifications.enabled, or to set \
         plugins.ntfy.url, plugins.webhook.url or plugins.run.command"
    );
    context.config = watch::channel(config).1;
    let start = |channel: &Channel| {
        let (channel, context) = (*channel, context.clone());
        on_thread(channel.name, async move || test(channel, &context).await)
    };
    let tests: Vec<_> = channels.iter().map(start).collect();
    let mut code = ExitCode::SUCCESS;
    for (channel, test) in channels.iter().zip(tests) {
        let outcome = timeout(DEADLINE, test).await.context("no answer in time");
        match outcome.flatten() {
            Ok(()) => print(format!("{}: sent", channel.name))?,
            Err(error) => {
                let reason = text::line(&format!("{error:#}"));
                print(format!("{}: failed: {reason}", channel.name))?;
                code = ExitCode::FAILURE;
            }
        }
    }
    Ok(code)
}

async fn test(channel: Channel, context: &Context) -> Result<()> {
    let sink = channel
        .sink(&context.config())?
        .context("it is not set up")?;
    let now = Timestamp::now();
    let alert = Alert {
        id: digest(now.to_string().as_bytes()),
        kind: AlertKind::Test,
        agent: None,
        project: None,
        failure: None,
        at: Timestamp::from_second(now.as_second())?,
        title: format!("A test from {PROGRAM}"),
        body: "Alerts will reach you here.".into(),
    };
    let outcome = sink.send(&alert).await;
    LastFailure::of(context, channel.name).note(&outcome);
    outcome.or_else(|error| bail!(error.reason))
}
