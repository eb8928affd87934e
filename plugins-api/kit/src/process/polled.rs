//! Windows and macOS are polled, so exits need no event there.

use std::future::pending;

#[derive(Default)]
pub struct Exits {}

impl Exits {
    pub fn set(&mut self, _pids: impl IntoIterator<Item = u32>) {}

    pub async fn any(&mut self) {
        pending().await
    }
}
