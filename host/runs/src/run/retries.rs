//! The runs that can be retried, of those that storage does not have.

use std::{
    collections::{HashMap, VecDeque},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

use crate::journal::{self, Record};

const MAX_KEPT_RUNS: usize = 1024;
const MAX_KEPT_BYTES: usize = 2 * journal::MAX_BYTES;

#[derive(Clone)]
pub(super) enum Kept {
    Record(Arc<Record>),
    /// That run knows all that this one did.
    RetriedBy(Uuid),
    InProgress,
}

#[derive(Default)]
pub struct Retries(Mutex<State>);

#[derive(Default)]
struct State {
    /// Oldest first.
    ended: VecDeque<Ended>,
    /// The token of each retry that has not ended.
    in_progress: HashMap<Uuid, String>,
}

struct Ended {
    id: Uuid,
    token: String,
    kept: Kept,
    bytes: usize,
    expires: Instant,
}

impl Retries {
    pub(super) fn get(&self, id: Uuid, token: &str) -> Option<Kept> {
        let state = self.0.lock();
        let ended = state.ended.iter().find(|run| run.id == id && run.token == token && run.expires >= Instant::now());
        let is_in_progress = state.in_progress.get(&id).is_some_and(|own| own == token);
        ended.map(|run| run.kept.clone()).or(is_in_progress.then_some(Kept::InProgress))
    }

    /// Returns false if another retry has come first.
    pub(super) fn succeed(&self, id: Uuid, successor: Uuid) -> bool {
        let State { ended, in_progress } = &mut *self.0.lock();
        let Some(run) = ended.iter_mut().find(|run| run.id == id && matches!(run.kept, Kept::Record(_))) else {
            return false;
        };
        (run.kept, run.bytes) = (Kept::RetriedBy(successor), 0);
        in_progress.insert(successor, run.token.clone());
        true
    }

    /// A run has ended. It has no record here if storage has it, or if it cannot be retried.
    pub(super) fn end(&self, id: Uuid, token: &str, record: Option<Record>, ttl: Duration) {
        let State { ended, in_progress } = &mut *self.0.lock();
        in_progress.remove(&id);
        let Some(record) = record else { return };
        let (bytes, now) = (record.bytes(), Instant::now());
        ended.retain(|run| run.expires >= now);
        ended.push_back(Ended {
            id,
            token: token.to_owned(),
            kept: Kept::Record(Arc::new(record)),
            bytes,
            expires: now + ttl,
        });
        while ended.len() > MAX_KEPT_RUNS || ended.iter().map(|run| run.bytes).sum::<usize>() > MAX_KEPT_BYTES {
            ended.pop_front();
        }
    }
}
