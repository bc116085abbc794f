//! Which waiting runs keep their workers. The others are rebuilt from their journals when they are resumed.

use std::{collections::BTreeMap, sync::Arc};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Each holds two descriptors, and about a megabyte with the kernel's share.
pub const MAX_RESIDENT_RUNS: usize = 1024;

pub struct Residents {
    capacity: usize,
    /// In the order of arrival. Dropping a sender gives its run notice.
    runs: Mutex<(u64, BTreeMap<u64, oneshot::Sender<()>>)>,
}

/// A run's place, until it is dropped.
pub(super) struct Residence {
    residents: Arc<Residents>,
    number: u64,
    notice: oneshot::Receiver<()>,
}

impl Residents {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, runs: Mutex::default() }
    }

    /// Makes room, if need be, at the cost of the run that has waited longest.
    pub(super) fn admit(self: &Arc<Self>) -> Residence {
        let (sender, notice) = oneshot::channel();
        let (arrivals, runs) = &mut *self.runs.lock();
        *arrivals += 1;
        runs.insert(*arrivals, sender);
        if runs.len() > self.capacity {
            runs.pop_first();
        }
        Residence { residents: self.clone(), number: *arrivals, notice }
    }
}

impl Residence {
    /// Ends when the place has gone to another run.
    pub async fn lost(&mut self) {
        let _ = (&mut self.notice).await;
    }
}

impl Drop for Residence {
    fn drop(&mut self) {
        self.residents.runs.lock().1.remove(&self.number);
    }
}
