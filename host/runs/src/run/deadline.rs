//! The time that one `exec` or `wait` may take, and that one turn of the cell may.

use std::time::Duration;

use tokio::time::Instant;

/// Added to a turn's time. It counts from when the host notices, so that a busy host kills no cell that has finished.
const GRACE: Duration = Duration::from_millis(250);

/// The longest that `awaitResults`, or a question to a person, holds a call open.
const MAX_HOLD: Duration = Duration::from_secs(3600);

pub(super) struct Deadline {
    timeout: Duration,
    /// No reply is delivered after this.
    at: Instant,
    /// Whether time spent idle is always free.
    await_results: bool,
    held_until: Instant,
    cell: Cell,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Awaited {
    Requests,
    Person,
}

#[derive(Clone, Copy)]
enum Cell {
    /// Its time goes on.
    Idle,
    Paused {
        since: Instant,
    },
    /// A turn gets all of `timeout`, however late it began, so that chance never decides between `waiting` and `timeout`.
    Busy {
        until: Instant,
        is_in_grace: bool,
    },
}

impl Deadline {
    pub fn new(timeout: Duration, await_results: bool, now: Instant) -> Self {
        Self { timeout, at: now + timeout, await_results, held_until: now + MAX_HOLD, cell: Cell::Idle }
    }

    /// For a new caller. A turn in progress gains no time.
    pub fn restart(&mut self, await_results: bool, now: Instant) {
        let cell = if let Cell::Busy { .. } = self.cell { self.cell } else { Cell::Idle };
        *self = Self { cell, ..Self::new(self.timeout, await_results, now) };
    }

    pub fn begin_turn(&mut self, now: Instant) {
        self.unpause(now);
        self.cell = Cell::Busy { until: now + self.timeout, is_in_grace: false };
    }

    pub fn go_idle(&mut self, awaited: Awaited, now: Instant) {
        self.unpause(now);
        self.cell =
            if self.await_results || awaited == Awaited::Person { Cell::Paused { since: now } } else { Cell::Idle };
    }

    fn unpause(&mut self, now: Instant) {
        if let Cell::Paused { since } = self.cell {
            self.at += now - since;
        }
    }

    pub fn has_passed(&self, now: Instant) -> bool {
        let charged_until = if let Cell::Paused { since } = self.cell { since } else { now };
        charged_until >= self.at || now >= self.held_until
    }

    /// Whether the caller has waited too long for any further turn.
    pub fn is_overdue(&self, now: Instant) -> bool {
        now >= self.at + GRACE
    }

    pub fn at(&self) -> Instant {
        self.at
    }

    /// When to look again.
    pub fn alarm(&self) -> Instant {
        match self.cell {
            Cell::Idle => self.at.min(self.held_until),
            Cell::Paused { .. } => self.held_until,
            Cell::Busy { until, .. } => until,
        }
    }

    /// Call this when an alarm rings. Returns whether the cell must be killed.
    pub fn is_turn_over_time(&mut self, now: Instant) -> bool {
        match self.cell {
            Cell::Busy { until, is_in_grace } if now >= until => {
                self.cell = Cell::Busy { until: now + GRACE, is_in_grace: true };
                is_in_grace
            }
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn a_turn_that_begins_just_before_the_deadline_has_all_of_the_timeout() {
        let start = Instant::now();
        let mut deadline = Deadline::new(10 * SECOND, false, start);
        deadline.begin_turn(start + 9 * SECOND);
        assert!(deadline.has_passed(start + 18 * SECOND) && !deadline.is_turn_over_time(start + 18 * SECOND));
        assert_eq!(deadline.alarm(), start + 19 * SECOND);
        assert!(!deadline.is_turn_over_time(start + 19 * SECOND));
        deadline.restart(false, start + 19 * SECOND);
        assert!(deadline.is_turn_over_time(start + 19 * SECOND + GRACE));
    }

    #[test]
    fn idle_time_is_free_only_with_await_results_or_a_question() {
        for (await_results, awaited, is_free) in
            [(false, Awaited::Requests, false), (true, Awaited::Requests, true), (false, Awaited::Person, true)]
        {
            let start = Instant::now();
            let mut deadline = Deadline::new(10 * SECOND, await_results, start);
            deadline.go_idle(awaited, start + SECOND);
            deadline.begin_turn(start + 60 * SECOND);
            assert_eq!(deadline.has_passed(start + 68 * SECOND), !is_free);
            assert!(deadline.has_passed(start + 69 * SECOND));
        }
    }
}
