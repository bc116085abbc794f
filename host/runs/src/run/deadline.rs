//! The time that one `exec` or `wait` may take, and that one turn of the cell may.

use std::time::Duration;

use tokio::time::Instant;

/// Added to a turn's time. It counts from when the host notices, so that a busy host kills no cell that has finished.
const GRACE: Duration = Duration::from_millis(250);

/// The longest that `awaitResults`, or a question to a person, holds a call open.
const MAX_HOLD: Duration = Duration::from_secs(3600);

/// How far a quiet `wait` grows for a caller whose timeout is not known. The official SDKs give up after a minute.
const MAX_QUIET_HOLD: Duration = Duration::from_secs(45);

/// What decides how long a call stays open while its cell is idle.
#[derive(Clone, Copy, Default)]
pub(super) struct Hold {
    pub await_results: bool,
    /// Each doubles the time.
    pub quiet_waits: u32,
    pub answer_by: Option<Instant>,
}

pub(super) struct Deadline {
    timeout: Duration,
    /// No reply is delivered after this.
    at: Instant,
    /// Whether time spent awaiting requests moves `at`.
    is_idle_time_free: bool,
    /// Only time spent awaiting a person moves this.
    held_until: Instant,
    /// Nothing moves this.
    latest: Instant,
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
        awaited: Awaited,
    },
    /// A turn gets all of `timeout`, however late it began, so that chance never decides between `waiting` and `timeout`.
    Busy {
        until: Instant,
        is_in_grace: bool,
    },
}

impl Deadline {
    pub fn new(timeout: Duration, Hold { await_results, quiet_waits, answer_by }: Hold, now: Instant) -> Self {
        let longest = if answer_by.is_some() { MAX_HOLD } else { MAX_QUIET_HOLD };
        let grown = timeout.saturating_mul(2_u32.saturating_pow(quiet_waits)).min(longest);
        let has_grown = !await_results && grown > timeout;
        Self {
            timeout,
            at: now + timeout,
            is_idle_time_free: await_results || has_grown,
            held_until: now + if has_grown { grown } else { MAX_HOLD },
            latest: answer_by.unwrap_or(now + MAX_HOLD).min(now + MAX_HOLD),
            cell: Cell::Idle,
        }
    }

    /// For a new caller. A turn in progress gains no time.
    pub fn restart(&mut self, hold: Hold, now: Instant) {
        let cell = if let Cell::Busy { .. } = self.cell { self.cell } else { Cell::Idle };
        *self = Self { cell, ..Self::new(self.timeout, hold, now) };
    }

    pub fn begin_turn(&mut self, now: Instant) {
        self.unpause(now);
        self.cell = Cell::Busy { until: now + self.timeout, is_in_grace: false };
    }

    pub fn go_idle(&mut self, awaited: Awaited, now: Instant) {
        self.unpause(now);
        let is_free = self.is_idle_time_free || awaited == Awaited::Person;
        self.cell = if is_free { Cell::Paused { since: now, awaited } } else { Cell::Idle };
    }

    fn unpause(&mut self, now: Instant) {
        if let Cell::Paused { since, awaited } = self.cell {
            self.at += now - since;
            if awaited == Awaited::Person {
                self.held_until += now - since;
            }
        }
    }

    fn end_of_hold(&self) -> Instant {
        match self.cell {
            Cell::Paused { awaited: Awaited::Person, .. } => self.latest,
            _ => self.held_until.min(self.latest),
        }
    }

    pub fn has_passed(&self, now: Instant) -> bool {
        let charged_until = if let Cell::Paused { since, .. } = self.cell { since } else { now };
        charged_until >= self.at || now >= self.end_of_hold()
    }

    /// Whether the caller has waited too long for any further turn.
    pub fn is_overdue(&self, now: Instant) -> bool {
        now >= self.at() + GRACE
    }

    pub fn at(&self) -> Instant {
        self.at.min(self.latest)
    }

    /// When to look again.
    pub fn alarm(&self) -> Instant {
        match self.cell {
            Cell::Idle => self.at.min(self.end_of_hold()),
            Cell::Paused { .. } => self.end_of_hold(),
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
        let mut deadline = Deadline::new(10 * SECOND, Hold::default(), start);
        deadline.begin_turn(start + 9 * SECOND);
        assert!(deadline.has_passed(start + 18 * SECOND) && !deadline.is_turn_over_time(start + 18 * SECOND));
        assert_eq!(deadline.alarm(), start + 19 * SECOND);
        assert!(!deadline.is_turn_over_time(start + 19 * SECOND));
        deadline.restart(Hold::default(), start + 19 * SECOND);
        assert!(deadline.is_turn_over_time(start + 19 * SECOND + GRACE));
    }

    #[test]
    fn idle_time_is_free_only_with_await_results_or_a_question() {
        for (await_results, awaited, is_free) in
            [(false, Awaited::Requests, false), (true, Awaited::Requests, true), (false, Awaited::Person, true)]
        {
            let start = Instant::now();
            let mut deadline = Deadline::new(10 * SECOND, Hold { await_results, ..Hold::default() }, start);
            deadline.go_idle(awaited, start + SECOND);
            deadline.begin_turn(start + 60 * SECOND);
            assert_eq!(deadline.has_passed(start + 68 * SECOND), !is_free);
            assert!(deadline.has_passed(start + 69 * SECOND));
        }
    }

    #[test]
    fn a_quiet_wait_is_held_twice_as_long_within_what_the_caller_bears() {
        let start = Instant::now();
        let held = |await_results, quiet_waits, seconds: Option<u32>| {
            let hold = Hold { await_results, quiet_waits, answer_by: seconds.map(|count| start + count * SECOND) };
            let mut deadline = Deadline::new(10 * SECOND, hold, start);
            deadline.go_idle(Awaited::Requests, start);
            (deadline.alarm() - start).as_secs()
        };
        assert_eq!([0, 1, 2, 3, 99].map(|count| held(false, count, None)), [10, 20, 40, 45, 45]);
        assert_eq!([0, 3, 99].map(|count| held(false, count, Some(585))), [10, 80, 585]);
        assert_eq!([held(true, 1, None), held(true, 0, Some(45)), held(false, 0, Some(4))], [3600, 45, 4]);
    }

    #[test]
    fn a_longer_wait_gives_javascript_no_more_time_and_cuts_no_question_short() {
        let (start, hold) = (Instant::now(), Hold { quiet_waits: 2, ..Hold::default() });
        let mut deadline = Deadline::new(10 * SECOND, hold, start);
        deadline.go_idle(Awaited::Person, start);
        assert!(!deadline.has_passed(start + 100 * SECOND));
        deadline.begin_turn(start + 100 * SECOND);
        assert!(!deadline.has_passed(start + 109 * SECOND) && deadline.has_passed(start + 110 * SECOND));
    }
}
