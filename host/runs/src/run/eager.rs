//! Keeps the host awake between the quick calls of a lone cell: waking a core costs more than such a call.

use std::time::{Duration, Instant};

const POLL_FOR: Duration = Duration::from_micros(300);

#[derive(Default)]
pub(super) struct Eager {
    last_wait: Option<Instant>,
}

impl Eager {
    /// Call it once for each wait. The future polls for a moment if the last wait was as short, and never ends.
    pub fn stay_awake(&mut self, is_wanted: bool) -> impl Future<Output = ()> + use<> {
        let start = Instant::now();
        let was_quick = self.last_wait.replace(start).is_some_and(|last| start - last < POLL_FOR);
        async move {
            while is_wanted && was_quick && start.elapsed() < POLL_FOR {
                tokio::task::yield_now().await;
                std::thread::yield_now();
            }
            std::future::pending().await
        }
    }
}
