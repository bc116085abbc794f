//! Which waiting runs keep their workers. The others are rebuilt from their journals when they are resumed.

use std::sync::Arc;

use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::sync::oneshot;
use uuid::Uuid;

/// Each holds two descriptors, and about a megabyte with the kernel's share.
pub const MAX_IDLE_WORKERS: usize = 1024;

/// Dropping a sender tells its run to give its worker up.
pub struct IdleWorkers(Mutex<LruCache<Uuid, oneshot::Sender<()>>>);

/// A waiting run's right to keep its worker.
pub(super) struct WorkerLease {
    workers: Arc<IdleWorkers>,
    run: Uuid,
    eviction: oneshot::Receiver<()>,
}

impl IdleWorkers {
    pub fn new(capacity: usize) -> Self {
        Self(Mutex::new(LruCache::new(capacity)))
    }

    /// Makes room, if need be, at the cost of the run that has waited longest.
    pub(super) fn lease(self: &Arc<Self>, run: Uuid) -> WorkerLease {
        let (sender, eviction) = oneshot::channel();
        self.0.lock().insert(run, sender);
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
        self.workers.0.lock().remove(&self.run);
    }
}
