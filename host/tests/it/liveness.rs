//! Whether a Codex session lives, where the holder of its lock is hard to see.

use crate::support::*;

const LIVENESS: &str = "/sessions/0/liveness";
const OWN_FOLDER: &str = if cfg!(windows) {
    r"C:\code\shop"
} else {
    "/code/shop"
};
const FOLDER_ACROSS_WSL: &str = if cfg!(windows) {
    "/code/shop"
} else {
    r"C:\code\shop"
};

fn session_in(home: &Home, folder: &str) -> Rollout {
    Rollout::with(&home.codex, 0, json!({"cwd": folder}))
}

#[test]
fn a_killed_codex_has_ended() {
    let home = Home::new();
    let holder = session_in(&home, OWN_FOLDER).hold_lock();
    let _running = home.start(&[]);
    // Wine's Restart Manager names no holder, so there the end is known only once no Codex runs.
    let is_wine = cfg!(windows) && std::env::var_os("WINEPREFIX").is_some();
    home.await_status(LIVENESS, if is_wine { "unknown" } else { "live" });
    drop(holder);
    home.await_status(LIVENESS, "ended");
}

#[test]
fn a_session_across_wsl_has_ended_only_once_its_lock_file_is_gone() {
    let home = Home::new();
    let rollout = session_in(&home, FOLDER_ACROSS_WSL);
    write(rollout.lock_path(), "");
    assert_eq!(home.get(LIVENESS), "unknown");
    std::fs::remove_file(rollout.lock_path()).unwrap();
    assert_eq!(home.get(LIVENESS), "ended");
}

#[cfg(unix)]
#[test]
fn a_session_that_goes_on_without_a_holder_in_sight_has_not_ended() {
    let home = Home::new();
    let mut rollout = session_in(&home, OWN_FOLDER);
    let holder = rollout.hold_lock();
    let _running = home.start(&[]);
    home.await_status(LIVENESS, "live");
    drop(holder);
    home.await_status(LIVENESS, "ended");
    rollout.start().run("make");
    let status = home.await_status(LIVENESS, "unknown");
    assert_eq!(status["card"]["details"], "Running make - shop (main)");
}
