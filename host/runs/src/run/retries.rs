//! The runs that can be retried, of those that storage does not have.

use std::{collections::HashMap, sync::Arc, time::Duration};

use parking_lot::Mutex;
use uuid::Uuid;

use super::recent::RecentRuns;
use crate::journal::{self, Record};

const MAX_KEPT_BYTES: usize = 2 * journal::MAX_BYTES;

#[derive(Clone)]
pub(super) enum RetryState {
    Record(Arc<Record>),
    /// That run knows all that this one did.
    RetriedBy(Uuid),
    InProgress,
}

pub struct Retries(Mutex<State>);

struct State {
    ended: RecentRuns<RetryState>,
    /// The token of each retry that has not ended.
    in_progress: HashMap<Uuid, String>,
}

impl Default for Retries {
    fn default() -> Self {
        Self(Mutex::new(State { ended: RecentRuns::new(MAX_KEPT_BYTES), in_progress: HashMap::new() }))
    }
}

impl Retries {
    pub(super) fn get(&self, id: Uuid, token: &str) -> Option<RetryState> {
        let state = self.0.lock();
        let is_in_progress = state.in_progress.get(&id).is_some_and(|own| own == token);
        state.ended.get(id, token).cloned().or(is_in_progress.then_some(RetryState::InProgress))
    }

    /// Returns false if another retry has come first.
    pub(super) fn succeed(&self, id: Uuid, token: &str, successor: Uuid) -> bool {
        let mut state = self.0.lock();
        let Some(RetryState::Record(_)) = state.ended.get(id, token) else { return false };
        state.ended.shrink(id, RetryState::RetriedBy(successor));
        state.in_progress.insert(successor, token.to_owned());
        true
    }

    /// A run has ended. It has no record here if storage has it, or if it cannot be retried.
    pub(super) fn end(&self, id: Uuid, token: &str, record: Option<Record>, ttl: Duration) {
        let mut state = self.0.lock();
        state.in_progress.remove(&id);
        if let Some(record) = record {
            let bytes = record.bytes();
            state.ended.insert(id, token, RetryState::Record(Arc::new(record)), bytes, ttl);
        }
    }
}
