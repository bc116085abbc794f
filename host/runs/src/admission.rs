//! How many cells run at once, how many queue behind them, and how much of either one client may take.
//!
//! A call passes its client's limit, its token's, and then the host's. Each is first come, first served, so a flood
//! queues at its own limit, and only its quota ever stands in front of anybody else.

use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

use crate::{
    limits::Limits,
    result::{Failure, Reason},
};

const QUEUED_PER_RUNNING: usize = 4;
const LEAST_QUEUE: usize = 32;

pub struct ConcurrencyLimit {
    /// Whose limits these are, for messages.
    holder: &'static str,
    max_running: usize,
    max_queued: usize,
    /// What to change for a higher limit, for messages.
    setting: &'static str,
    running: Arc<Semaphore>,
    /// For the calls that run, queue or await a person.
    admitted: Arc<Semaphore>,
}

/// The right to run under each of a call's limits, until it is dropped.
#[derive(Default)]
pub struct RunPermit {
    limits: Vec<(Arc<Semaphore>, OwnedSemaphorePermit)>,
    running: Mutex<Vec<OwnedSemaphorePermit>>,
}

impl RunPermit {
    pub async fn acquire(&mut self, limit: &ConcurrencyLimit) -> Result<(), Failure> {
        let admitted = limit.admitted.clone().try_acquire_owned().map_err(|_| limit.refusal())?;
        let running = limit.running.clone().acquire_owned().await.map_err(|_| limit.refusal())?;
        self.limits.push((limit.running.clone(), admitted));
        self.running.get_mut().push(running);
        Ok(())
    }

    /// Lets another cell run until `answer` has come, and then queues again.
    pub async fn release_during<T>(permit: Weak<Self>, answer: impl Future<Output = T>) -> T {
        let Some(limits) = permit.upgrade().map(|permit| permit.release()) else { return answer.await };
        let (answer, mut running) = (answer.await, Vec::new());
        for limit in limits {
            // A host that is closing lets the cell finish.
            running.extend(limit.acquire_owned().await);
        }
        if let Some(permit) = permit.upgrade() {
            *permit.running.lock() = running;
        }
        answer
    }

    fn release(&self) -> Vec<Arc<Semaphore>> {
        self.running.lock().clear();
        self.limits.iter().map(|(running, _)| running.clone()).collect()
    }
}

impl ConcurrencyLimit {
    pub fn of_host(limits: &Limits) -> Self {
        let running = limits.max_running_cells;
        Self::new("codecell", running, (running * QUEUED_PER_RUNNING).max(LEAST_QUEUE))
    }

    /// Runs no more cells than the limit on open files has room for. The others queue, so as many are admitted.
    pub fn lowered_to(self, running: usize, open_files: usize) -> Self {
        if running >= self.max_running {
            return self;
        }
        tracing::warn!(
            "the limit of {open_files} open files lets {running} cells run at once, not {}, so more will queue. Raise \
             it with `ulimit -n`, or LimitNOFILE in systemd",
            self.max_running
        );
        let lowered = Self::new(self.holder, running, self.max_running - running + self.max_queued);
        Self { setting: "codeMode.maxRunningCells, lowered to fit `ulimit -n`", ..lowered }
    }

    fn new(holder: &'static str, max_running: usize, max_queued: usize) -> Self {
        let (running, admitted) = (Semaphore::new(max_running), Semaphore::new(max_running + max_queued));
        Self {
            holder,
            max_running,
            max_queued,
            setting: "codeMode.maxRunningCells",
            running: running.into(),
            admitted: admitted.into(),
        }
    }

    fn refusal(&self) -> Failure {
        if self.running.is_closed() {
            return Failure::new(
                Reason::Closing,
                "Nothing ran, because codecell is closing. Send this call again once it is back.",
            );
        }
        let Self { holder, max_running, max_queued, setting, .. } = self;
        let error = format!(
            "Nothing ran, because {holder} is at its limit of {max_running} cells running and {max_queued} queued \
             ({setting}). Send this call again in a moment; a waiting run is as it was."
        );
        Failure::new(Reason::Overloaded, error)
    }

    pub fn running(&self) -> usize {
        self.max_running - self.running.available_permits()
    }

    pub fn is_closed(&self) -> bool {
        self.running.is_closed()
    }

    /// Refuses the queue and all later calls, and returns when the running ones have their results.
    pub async fn drain(&self) {
        self.running.close();
        // `admitted` is never closed.
        let _ = self.admitted.acquire_many((self.max_running + self.max_queued) as u32).await;
    }
}

/// The part of the host that one client or one token may take. Some is always left for the others.
pub struct Quota {
    pub concurrency: ConcurrencyLimit,
    max_waiting: usize,
    waiting: Arc<Semaphore>,
}

impl Quota {
    pub fn new(holder: &'static str, limits: &Limits, most_running: usize) -> Arc<Self> {
        let ConcurrencyLimit { max_running, max_queued, .. } = ConcurrencyLimit::of_host(limits);
        let concurrency =
            ConcurrencyLimit::new(holder, most_running.min(max_running - max_running / 4), max_queued / 2);
        let max_waiting = (limits.max_waiting_runs - limits.max_waiting_runs.div_ceil(8)).max(1);
        Arc::new(Self { concurrency, max_waiting, waiting: Arc::new(Semaphore::new(max_waiting)) })
    }

    /// A run holds this from its first suspension to its end.
    pub fn permit_to_wait(&self) -> Result<OwnedSemaphorePermit, Failure> {
        self.waiting.clone().try_acquire_owned().map_err(|_| {
            Failure::new(
                Reason::TooManyWaitingRuns,
                format!(
                    "This cell had to be suspended, but {} has {} runs waiting already, which is its share of \
                 codeMode.maxWaitingRuns. It was stopped. Finish some of the others with wait, or let them expire.",
                    self.concurrency.holder, self.max_waiting
                ),
            )
        })
    }
}
