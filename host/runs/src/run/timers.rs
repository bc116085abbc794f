//! A cell's timers.

use std::{collections::BTreeSet, time::Duration};

use tokio::time::{Instant, sleep_until};

/// Timers that are due together ring in the order of their ids.
#[derive(Default)]
pub(super) struct Timers(BTreeSet<(Instant, u32)>);

impl Timers {
    pub fn set(&mut self, id: u32, now: Instant, ms: u64) {
        self.0.insert((now + Duration::from_millis(ms), id));
    }

    pub fn clear(&mut self, id: u32) {
        self.0.retain(|&(_, timer)| timer != id);
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> u32 {
        let Some(&(due, id)) = self.0.first() else { return std::future::pending().await };
        sleep_until(due).await;
        self.0.pop_first();
        id
    }
}
