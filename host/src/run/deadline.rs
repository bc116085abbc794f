//! The time that one `exec` or `wait` may take.

use std::time::Duration;

use tokio::time::Instant;

/// How long after the deadline a cell may take to go idle. Without it, chance would decide whether a cell that
/// works briefly between its calls is suspended or killed.
const GRACE: Duration = Duration::from_millis(250);

/// The longest that `awaitResults`, or a question to a person, holds a call open.
const MAX_HOLD: Duration = Duration::from_secs(3600);

pub(super) struct Deadline {
    at: Instant,
    /// Whether time spent idle is always free.
    await_results: bool,
    held_until: Instant,
    paused_at: Option<Instant>,
    grace_until: Option<Instant>,
}

impl Deadline {
    pub fn new(timeout: Duration, await_results: bool) -> Self {
        let now = Instant::now();
        Self { at: now + timeout, await_results, held_until: now + MAX_HOLD, paused_at: None, grace_until: None }
    }

    /// The cell is idle.
    pub fn pause(&mut self, awaits_a_person: bool) {
        if self.await_results || awaits_a_person {
            self.paused_at.get_or_insert_with(Instant::now);
        } else {
            self.resume();
        }
    }

    pub fn resume(&mut self) {
        if let Some(paused_at) = self.paused_at.take() {
            self.at += paused_at.elapsed();
        }
    }

    pub fn has_passed(&self) -> bool {
        let now = Instant::now();
        self.paused_at.unwrap_or(now) >= self.at || now >= self.held_until
    }

    /// When to look again.
    pub fn alarm(&self) -> Instant {
        self.grace_until.or(self.paused_at.map(|_| self.held_until)).unwrap_or(self.at)
    }

    /// The alarm has rung. Returns false if the grace has been used up too.
    pub fn grant_grace(&mut self) -> bool {
        self.grace_until.replace(Instant::now() + GRACE).is_none()
    }
}
