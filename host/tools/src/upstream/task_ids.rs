//! Notices when a server gives a task's id to another call, as one that counts from 1 does after a restart.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

/// Past this, the ids of tasks that have ended are forgotten.
const MAX_IDS: usize = 10_000;

/// The session's id, if there is one, and the task's.
pub(super) type Key = (Option<String>, String);
/// Cancelled when a later call gets the id.
pub(super) type Reused = Arc<CancellationToken>;

#[derive(Default)]
pub(super) struct TaskIds(Mutex<HashMap<Key, Weak<CancellationToken>>>);

impl TaskIds {
    /// For a task that the server has just made.
    pub fn take_over(&self, key: Key) -> Reused {
        let (mut ids, reused) = (self.0.lock(), Reused::default());
        if ids.len() >= MAX_IDS {
            ids.retain(|_, holder| holder.strong_count() > 0);
        }
        if let Some(earlier) = ids.insert(key, Arc::downgrade(&reused)).and_then(|holder| holder.upgrade()) {
            earlier.cancel();
        }
        reused
    }

    /// For a task of an earlier process. Gives nothing if a call of this one has had the id.
    pub fn take_if_free(&self, key: Key) -> Option<Reused> {
        let (mut ids, reused) = (self.0.lock(), Reused::default());
        (!ids.contains_key(&key)).then(|| {
            ids.insert(key, Arc::downgrade(&reused));
            reused
        })
    }
}
