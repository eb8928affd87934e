//! A clock that is set back, output that nobody reads, and other unkind surroundings.

use crate::support::*;

#[test]
fn a_session_that_goes_on_after_the_clock_is_set_back_keeps_the_card() {
    let home = Home::new();
    Rollout::with(&home.codex, 60, json!({"cwd": "/code/idle"})).finish();
    let mut busy = Rollout::with(&home.codex, -7200, json!({"cwd": "/code/busy"}));
    busy.age = 0;
    busy.start().run("make");
    assert_eq!(home.get("/card/details"), "Running make - busy (main)");
}
