//! Alerts as notifications on this system's desktop.

use anyhow::Result;
use async_trait::async_trait;
use plugins_api::{Alert, AlertSink, Check, Recipient, Retry, SinkPlugin, Undelivered};

inventory::submit! {
    SinkPlugin::alerts(
        "notifications",
        "Desktop notifications, once `notifications.enabled` is on",
        Recipient::Desktop(|| Box::new(Desktop)),
    )
}

struct Desktop;

#[async_trait(?Send)]
impl AlertSink for Desktop {
    async fn send(&self, alert: &Alert) -> Result<(), Undelivered> {
        let shown = show(&alert.title, &alert.body).await;
        shown.map_err(|error| Undelivered {
            reason: format!("cannot show a notification: {error:#}"),
            retry: Retry::Soon,
        })
    }

    async fn check(&self) -> Check {
        check_service()
    }
}

#[cfg(target_os = "macos")]
async fn show(title: &str, body: &str) -> Result<()> {
    use kit::program;

    // The texts are arguments, never part of the script.
    const SCRIPT: &str =
        "on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run";
    program::run("osascript", &["-e", SCRIPT, "--", title, body]).await?;
    Ok(())
}

#[cfg(not(target_os = "macos"))]
async fn show(title: &str, body: &str) -> Result<()> {
    use anyhow::anyhow;
    use kit::text;
    use notify_rust::Notification;
    use plugins_api::PROGRAM;
    use tokio::task::spawn_blocking;

    let body = if cfg!(windows) {
        body.into()
    } else {
        text::escape_markup(body)
    };
    let mut notification = Notification::new();
    notification.appname(PROGRAM).summary(title).body(&body);
    let show = move || match notification.show() {
        Ok(_) => Ok(()),
        Err(error) => Err(anyhow!("{error}")),
    };
    spawn_blocking(show).await?
}

#[cfg(target_os = "linux")]
fn check_service() -> Check {
    match notify_rust::get_server_information() {
        Ok(server) => Check::ok(format!("on, through {}", server.name)),
        Err(error) => Check::warning(
            format!("no notification service: {error}"),
            "run one, such as dunst or mako",
        ),
    }
}

/// `osascript` succeeds even when macOS shows nothing, so we cannot tell.
#[cfg(target_os = "macos")]
fn check_service() -> Check {
    Check::info(
        "on; if `notify-test` shows nothing, run `display notification \"test\"` once in Script Editor, and allow its notifications",
    )
}

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
fn check_service() -> Check {
    Check::ok("on")
}
