//! Which waiting runs keep their workers. The others are rebuilt from their journals when they are resumed.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use tokio::sync::oneshot;

/// Each holds two descriptors, and about a megabyte with the kernel's share.
pub(crate) const MAX_RESIDENT_RUNS: usize = 1024;

pub(crate) struct Residents {
    capacity: usize,
    /// In the order of arrival. Dropping a sender gives its run notice.
    runs: Mutex<(u64, BTreeMap<u64, oneshot::Sender<()>>)>,
}

/// A run's place, until it is dropped.
pub(super) struct Residence<'a> {
    residents: &'a Residents,
    number: u64,
    notice: oneshot::Receiver<()>,
}

impl Residents {
    pub fn new(capacity: usize) -> Self {
        Self { capacity, runs: Mutex::default() }
    }

    fn runs(&self) -> MutexGuard<'_, (u64, BTreeMap<u64, oneshot::Sender<()>>)> {
        self.runs.lock().expect("no panic under this lock")
    }

    /// Makes room, if need be, at the cost of the run that has waited longest.
    pub(super) fn admit(&self) -> Residence<'_> {
        let (sender, notice) = oneshot::channel();
        let (arrivals, runs) = &mut *self.runs();
        *arrivals += 1;
        runs.insert(*arrivals, sender);
        if runs.len() > self.capacity {
            runs.pop_first();
        }
        Residence { residents: self, number: *arrivals, notice }
    }
}

impl Residence<'_> {
    /// Ends, once, when the place has gone to another run.
    pub async fn lost(&mut self) {
        if self.notice.is_terminated() {
            return std::future::pending().await;
        }
        let _ = (&mut self.notice).await;
    }
}

impl Drop for Residence<'_> {
    fn drop(&mut self) {
        self.residents.runs().1.remove(&self.number);
    }
}
