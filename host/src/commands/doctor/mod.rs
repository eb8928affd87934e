//! `doctor`: every plugin's checks, each with its fix.

mod redact;

use std::env::consts::{ARCH, OS};
use std::process::ExitCode;
use std::time::Duration;

use anstyle::AnsiColor;
use anyhow::Result;
use futures_util::future::join_all;
use kit::compat::CodexProgram;
use kit::label;
use kit::system::{inside_wsl, print};
use plugins_api::{
    Audience, Check, Context, Delivery, Level, PROGRAM, Problem, PublicSettings, Reach, Recipient,
    SinkPlugin, Snapshot,
};
use redact::Redactor;
use serde_json::{Value, json};

use super::observer::{DEADLINE, running_snapshot};
use super::{Format, paint, print_styled, service};
use crate::alerts::{Channel, LastFailure};
use crate::hub::Hub;
use crate::resolve::problem;
use crate::settings::{Settings, reference};
use crate::supervise::{Reading, on_thread};
use crate::{fetched_prices, registry};

const CHECK_TIME: Duration = Duration::from_secs(10);

pub async fn run(context: Context, format: Format) -> Result<ExitCode> {
    let (settings, of_config) = load(&context)?;
    let running = running_snapshot(&context).await;
    let mut hub = Hub::new(
        context,
        settings,
        &[Reach::Local, Reach::Remote],
        Reading::Once,
    );
    let sinks = registry::sinks()
        .into_iter()
        .filter(|plugin| hub.context().config().enables(plugin.info.name));
    let of_sinks = join_all(
        sinks
            .map(|plugin| check_sink(plugin, hub.context().clone()))
            .collect::<Vec<_>>(),
    );
    let of_sources = async {
        hub.settle(DEADLINE).await;
        hub.plugins().check_sources(CHECK_TIME).await
    };
    let (of_sources, of_sinks) = tokio::join!(of_sources, of_sinks);

    let own = [
        ("config", of_config),
        ("usage", accounting::store::set_aside_files(hub.context())),
        ("codex", vec![check_codex()]),
        ("prices", vec![fetched_prices::check(hub.context())]),
        ("instance", check_instance(running.as_deref())),
        (
            "service",
            Vec::from_iter(service::check(hub.context()).await),
        ),
    ];
    let mut rows = Vec::new();
    for (plugin, checks) in own.into_iter().chain(of_sources).chain(of_sinks) {
        rows.extend(checks.iter().map(|check| problem(plugin, check)));
    }
    for snapshot in [Some(hub.snapshot()), running].into_iter().flatten() {
        add_problems(&mut rows, &snapshot);
    }
    if format.json {
        let redactor = Redactor::new(hub.context());
        rows.iter_mut().for_each(|row| redactor.redact(row));
    }
    hub.stop().await;
    print_rows(&rows, format)
}

/// Each goes after the last row of its plugin, unless a row says the same.
fn add_problems(rows: &mut Vec<Problem>, snapshot: &Snapshot) {
    // An instance's copy of an alert sink's last failure can be older than the one that we have read.
    let is_current = |problem: &&Problem| !LastFailure::is_told_by(&problem.check);
    for problem in snapshot.problems.iter().filter(is_current) {
        if rows
            .iter()
            .all(|row| row.check.message != problem.check.message)
        {
            let last_of_plugin = rows.iter().rposition(|row| row.plugin == problem.plugin);
            rows.insert(
                last_of_plugin.map_or(rows.len(), |index| index + 1),
                problem.clone(),
            );
        }
    }
}

fn print_rows(rows: &[Problem], format: Format) -> Result<ExitCode> {
    let failed = rows.iter().filter(|row| row.check.failed()).count() as u64;
    if format.json {
        let report = json!({
            "version": env!("CARGO_PKG_VERSION"),
            "system": {"os": OS, "arch": ARCH, "wsl": inside_wsl()},
            "healthy": failed == 0,
            "checks": rows,
            "plugins": plugin_list(),
        });
        print(format!("{report:#}"))?;
    } else {
        let verdict = if failed == 0 {
            "All is well.".into()
        } else {
            label::count(failed, "problem") + " found."
        };
        print_styled(&(rows.iter().map(row).collect::<String>() + "\n" + &verdict))?;
    }
    Ok(if failed == 0 {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn plugin_list() -> Vec<Value> {
    let sources = registry::sources()
        .into_iter()
        .map(|plugin| json!({"name": plugin.info.name, "kind": "source"}));
    let sinks = registry::sinks().into_iter().map(|plugin| {
        let kind = match plugin.audience {
            Audience::Public(_) | Audience::Alerts(Recipient::Away(_)) => "public sink",
            Audience::Local(_) | Audience::Alerts(Recipient::Desktop(_)) => "local sink",
        };
        json!({"name": plugin.info.name, "kind": kind})
    });
    sources.chain(sinks).collect()
}

fn row(Problem { plugin, check }: &Problem) -> String {
    let (word, colour) = match check.level {
        Level::Ok => ("ok", AnsiColor::Green),
        Level::Info => ("info", AnsiColor::Blue),
        Level::Warning => ("warning", AnsiColor::Yellow),
        Level::Fault => ("fault", AnsiColor::Red),
    };
    let fix = check
        .fix
        .as_ref()
        .map(|fix| format!("{:25}fix: {fix}\n", ""))
        .unwrap_or_default();
    format!(
        "{} {plugin:<16} {}\n{fix}",
        paint(colour.on_default(), format!("{word:<7}")),
        check.message
    )
}

/// The other checks go on with the defaults if the file is broken.
fn load(context: &Context) -> Result<(Settings, Vec<Check>)> {
    let path = context.config_path();
    let settings = match Settings::load(context, None) {
        Ok(settings) => settings,
        Err(error) => {
            let fault = Check::fault(
                format!("{error:#}"),
                "correct it; nothing is published until then",
            );
            return Ok((Settings::defaults(context, None)?, vec![fault]));
        }
    };
    let mut checks = vec![Check::ok(if path.exists() {
        path.display().to_string()
    } else {
        "no file, so the defaults apply".into()
    })];
    let unknown = reference::unknown_keys(
        &reference::schema(),
        settings.origin.content.as_deref().unwrap_or(&json!({})),
    );
    let ignored = unknown.iter().filter(|key| !key.starts_with("privacy."));
    checks
        .extend(ignored.map(|key| Check::info(format!("{key} is not a setting, and is ignored"))));
    checks.extend(
        (!settings.config.presence_enabled)
            .then(|| Check::info(format!("publishing is paused until `{PROGRAM} resume`"))),
    );
    Ok((settings, checks))
}

fn check_codex() -> Check {
    match CodexProgram::find() {
        Ok(codex) => Check::ok(codex.script.unwrap_or(codex.program).display().to_string()),
        Err(error) => Check::info(format!("{error}; only the wrapper and `audit` need it")),
    }
}

fn check_instance(running: Option<&Snapshot>) -> Vec<Check> {
    let Some((snapshot, running)) =
        running.and_then(|snapshot| snapshot.running.map(|running| (snapshot, running)))
    else {
        return vec![Check::info(format!(
            "not running; start `{PROGRAM}`, or run `{PROGRAM} service install`"
        ))];
    };
    let delivery = match &snapshot.discord {
        Some(Delivery::Rejected { reason }) => Some(Check::fault(
            format!("the card was rejected: {reason}"),
            "check the `display` and `discord` settings",
        )),
        Some(Delivery::Unreachable { reason }) => Some(Check::warning(
            format!("the card is not delivered: {reason}"),
            "it is retried by itself; see the rows below",
        )),
        _ => None,
    };
    [Check::ok(format!("running (pid {})", running.pid))]
        .into_iter()
        .chain(delivery)
        .collect()
}

async fn check_alerts(channel: Channel, context: &Context) -> Result<Vec<Check>> {
    let Some(sink) = channel.sink(&context.config())? else {
        return Ok(match channel.recipient {
            Recipient::Desktop(_) => vec![Check::info(
                "off; `config set notifications.enabled true` turns them on",
            )],
            Recipient::Away(_) => Vec::new(),
        });
    };
    let present = sink.check().await;
    let earlier = LastFailure::of(context, channel.name).check();
    let worse = earlier.filter(|earlier| earlier.level > present.level);
    Ok(vec![worse.unwrap_or(present)])
}

/// Begins at once, on a thread of its own.
fn check_sink(
    plugin: &'static SinkPlugin,
    context: Context,
) -> impl Future<Output = (&'static str, Vec<Check>)> {
    let name = plugin.info.name;
    let checks = on_thread(name, async move || {
        Ok(match plugin.audience {
            Audience::Public(create) => {
                create(&PublicSettings::new(&context.config(), name))?
                    .check()
                    .await
            }
            Audience::Local(create) => create(&context)?.check().await,
            Audience::Alerts(recipient) => {
                check_alerts(Channel { name, recipient }, &context).await?
            }
        })
    });
    async move {
        let checks = tokio::time::timeout(CHECK_TIME, checks)
            .await
            .unwrap_or_else(|_| Err(anyhow::anyhow!("its checks did not finish")));
        (
            name,
            checks.unwrap_or_else(|error| {
                vec![Check::fault(
                    format!("{error:#}"),
                    format!("check plugins.{name} in the config"),
                )]
            }),
        )
    }
}
