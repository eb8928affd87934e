//! The page behind `?`.

use kit::text;
use plugins_api::Snapshot;

use super::pager::detail;
use super::{Dialog, Pager, TextKind};

const KEYS: [[&str; 2]; 23] = [
    ["1 2 3", "Sessions, Usage, Discord"],
    [
        "↑ ↓ j k",
        "select; also PgUp, PgDn, Home, End and the mouse",
    ],
    ["← →", "the other pane of this tab"],
    ["Tab", "the next session that needs you"],
    ["/", "filter the sessions; Esc shows all again"],
    ["", ""],
    ["Enter", "bring the session's terminal to the front"],
    ["a", "read and answer a request"],
    ["d", "mark a done or failed session as seen"],
    ["s", "steer: add a message to a running Codex turn"],
    ["x", "interrupt a running Codex turn"],
    ["h", "hide this project from Discord, or show it again"],
    ["", ""],
    ["t r", "in Usage: chart tokens or cost; count again"],
    ["Space", "in Discord: change a switch or a folder rule"],
    ["v", "privacy mode: the card says only \"Using Codex\""],
    ["m", "pause or resume publishing"],
    ["n", "notifications and the bell, on or off"],
    ["p", "choose the plan on the card"],
    ["q", "quit; also Ctrl+C"],
    ["", ""],
    [
        "marks",
        "! approval  ? question  ✗ failed  ✓ done  ● working",
    ],
    [
        "figures",
        "CTX is the context left; ≥ marks a cost that lacks something",
    ],
];

/// Problems come first, since a notice on the screen sends the user here.
pub fn help(snapshot: &Snapshot) -> Dialog {
    let mut body = Vec::new();
    for problem in &snapshot.problems {
        body.push(detail(&problem.plugin, &problem.check.message));
        if let Some(fix) = &problem.check.fix {
            body.push(detail("", format!("fix: {}", text::line(fix))));
        }
    }
    if body.is_empty() {
        body.push(detail("plugins", "all healthy"));
    }
    body.push(detail("", ""));
    body.extend(KEYS.map(|[key, does]| detail(key, does)));
    let roots = snapshot.roots.iter();
    body.extend(roots.map(|root| detail("watching", &root.path)));
    Dialog::Help(Pager::new(body, TextKind::Prose))
}
