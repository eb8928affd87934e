//! Several dashboards at once.

use crate::dashboard::Terminal;
use crate::support::*;

fn await_publisher(home: &Home, terminal: &Terminal) {
    home.await_status("/running/pid", terminal.child.process_id().unwrap());
}

#[test]
fn an_older_dashboard_stays_as_a_view_and_publishes_again_when_it_is_alone() {
    let home = Home::new();
    let discord = Discord::new(&home);
    let mut rollout = Rollout::new(&home, "shop");
    let mut older = Terminal::open(&home, &[]);
    await_publisher(&home, &older);
    let mut newer = Terminal::open(&home, &[]);
    await_publisher(&home, &newer);

    rollout.respond().run("make");
    older.shows("Running make").shows("Discord: shown");
    older.press("m");
    newer.shows("Discord: paused").press("m");
    older.shows("Discord: shown");

    newer.press("q");
    await_publisher(&home, &older);
    rollout.run("cargo test");
    older.shows("Running cargo test");
    discord.await_details("Running cargo test - shop (main)");
}
