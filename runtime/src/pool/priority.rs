//! Lowers the priority of a worker whose turn runs long while other cells want the processors.
//!
//! A turn that ends before the first look makes no system call here. Without privileges a priority cannot be raised
//! again, so a cell that has codecell to itself is left alone: it would only lose to the machine's other programs.

use std::{
    io,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use rustix::process::{Pid, getpriority_process, setpriority_process};
use tokio::time::Instant;

use crate::system;

/// Between two looks at a turn, and the processor time that it may take after the first.
const INTERVAL: Duration = Duration::from_millis(25);
/// About a tenth of the processor time that a quick cell gets.
const NICENESS: i32 = 10;

/// Of all workers.
static TURNS_SENT: AtomicU64 = AtomicU64::new(0);

/// A worker's process. Dropping it kills the process.
pub(crate) trait Process: Send + Sync {
    /// None once it has ended.
    fn pid(&self) -> Option<Pid>;
}

#[derive(Default)]
pub(super) struct Priority {
    unfinished_turns: usize,
    /// `TURNS_SENT` as it would be if no other worker had been sent a turn since this one was idle.
    turns_sent: u64,
    next_look: Option<Instant>,
    /// The processor time at this turn's first look.
    first_look: Option<Duration>,
    is_lowered: bool,
}

impl Priority {
    pub fn turn_sent(&mut self) {
        let before = TURNS_SENT.fetch_add(1, Ordering::Relaxed);
        if self.unfinished_turns == 0 {
            (self.turns_sent, self.next_look) = (before, Some(Instant::now() + INTERVAL));
        }
        self.turns_sent += 1;
        self.unfinished_turns += 1;
    }

    pub fn turn_ended(&mut self) {
        self.unfinished_turns = self.unfinished_turns.saturating_sub(1);
        (self.first_look, self.next_look) = (None, (self.unfinished_turns > 0).then(|| Instant::now() + INTERVAL));
    }

    /// Looks at the turn if that is due, and gives the time to call again.
    pub fn watch(&mut self, process: &dyn Process) -> Option<Instant> {
        let (due, now) = (self.next_look.filter(|_| !self.is_lowered)?, Instant::now());
        if now >= due {
            self.next_look = Some(now + INTERVAL);
            if TURNS_SENT.load(Ordering::Relaxed) != self.turns_sent
                && let Some(pid) = process.pid()
            {
                self.look(pid);
            }
        }
        self.next_look
    }

    fn look(&mut self, pid: Pid) {
        // On a busy machine a quick turn also takes long, so where the system tells processor time, that counts.
        if system::processor_time(pid).is_some_and(|used| used < *self.first_look.get_or_insert(used) + INTERVAL) {
            return;
        }
        self.is_lowered = true;
        if let Err(error) = lower(pid) {
            tracing::debug!(%error, "a busy worker keeps its priority");
        }
    }
}

fn lower(pid: Pid) -> io::Result<()> {
    Ok(setpriority_process(Some(pid), getpriority_process(Some(pid))? + NICENESS)?)
}
