//! Which waiting runs keep their workers and their journals in memory. The others are rebuilt when they are resumed.

use std::sync::Arc;

use hashlink::LinkedHashMap;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use uuid::Uuid;

/// Each holds two descriptors, and about a megabyte with the kernel's share.
pub const MAX_IDLE_WORKERS: usize = 1024;
const MAX_JOURNAL_BYTES: usize = 128 << 20;

pub struct IdleWorkers {
    capacity: usize,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Oldest first, each with its journal's size. Dropping a sender tells its run to make room.
    runs: LinkedHashMap<Uuid, (oneshot::Sender<()>, usize)>,
    bytes: usize,
}

/// A waiting run's right to stay in memory.
pub(super) struct WorkerLease {
    workers: Arc<IdleWorkers>,
    run: Uuid,
    eviction: oneshot::Receiver<()>,
}

impl IdleWorkers {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, state: Mutex::default() }
    }

    /// Makes room, if need be, at the cost of the runs that have waited longest.
    pub(super) fn lease(self: &Arc<Self>, run: Uuid, bytes: usize) -> WorkerLease {
        let (sender, eviction) = oneshot::channel();
        let mut state = self.state.lock();
        state.bytes += bytes;
        state.bytes -= state.runs.insert(run, (sender, bytes)).map_or(0, |(_, bytes)| bytes);
        while state.runs.len() > self.capacity || state.bytes > MAX_JOURNAL_BYTES {
            state.bytes -= state.runs.pop_front().map_or(0, |(_, (_, bytes))| bytes);
        }
        WorkerLease { workers: self.clone(), run, eviction }
    }
}

impl WorkerLease {
    pub async fn evicted(&mut self) {
        let _ = (&mut self.eviction).await;
    }
}

impl Drop for WorkerLease {
    fn drop(&mut self) {
        let mut state = self.workers.state.lock();
        state.bytes -= state.runs.remove(&self.run).map_or(0, |(_, bytes)| bytes);
    }
}
