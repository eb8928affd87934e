//! The last 30 days, for the dashboard.

use anyhow::{Context as _, Result, ensure};
use plugins_api::{Context, Mode, Outcome, PROGRAM, Reach, UsageQuestion};

use super::background;
use crate::registry;
use crate::supervise::on_thread;

const ARGUMENTS: [&str; 3] = ["--json", "--by", "day,agent,project,model"];

/// What `usage` prints as JSON.
pub async fn count(context: Context, mode: Mode) -> Outcome {
    let output = match mode {
        Mode::Demo => on_thread("demo", async move || of_demo(&context).await).await,
        _ => of_this_machine(&context).await,
    };
    output
        .map(|json| String::from_utf8_lossy(&json).into_owned())
        .map_err(|error| kit::text::line(&format!("{error:#}")))
}

async fn of_this_machine(context: &Context) -> Result<Vec<u8>> {
    ensure!(
        context.config().usage.keep_history,
        "usage.keep_history is off, so only `{PROGRAM} usage` counts"
    );
    background::run_usage(&ARGUMENTS).await
}

/// The demo stands in for a whole machine, and answers as another host would.
async fn of_demo(context: &Context) -> Result<Vec<u8>> {
    let question = UsageQuestion {
        zone: String::new(),
        arguments: ARGUMENTS.map(String::from).into(),
    };
    let mut answers = Vec::new();
    for plugin in registry::sources_on(context, Reach::Demo) {
        answers.extend((plugin.create)(context)?.remote_usage(&question).await);
    }
    answers.pop().context("the demo has no history")?.output
}
