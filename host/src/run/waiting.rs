//! The waiting-run store: the suspended runs by id, and how the latest ones ended.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Mutex, MutexGuard},
    time::Duration,
};

use tokio::{sync::oneshot, time::Instant};
use uuid::Uuid;

use super::Caller;
use crate::{
    result::{Failure, LastResult},
    text::json_bytes,
};

const MAX_REMEMBERED_RUNS: usize = 1024;
const MAX_REMEMBERED_BYTES: usize = 32 << 20;

/// How a run left the store.
#[derive(Clone)]
pub(super) enum Departure {
    Finished(LastResult),
    Cancelled,
    Expired,
}

pub(crate) struct WaitingRuns {
    capacity: usize,
    ttl: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    runs: HashMap<Uuid, Place>,
    departed: VecDeque<Departed>,
    departed_bytes: usize,
}

struct Place {
    owner: String,
    /// Absent while the run is being waited on.
    next_caller: Option<oneshot::Sender<Caller>>,
}

struct Departed {
    id: Uuid,
    owner: String,
    departure: Departure,
    at: Instant,
    bytes: usize,
}

impl WaitingRuns {
    pub fn new(capacity: usize, ttl: Duration) -> Self {
        Self { capacity, ttl, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().expect("no panic under this lock")
    }

    /// Stores a run. It receives the next caller of `wait`.
    pub(super) fn suspend(&self, id: Uuid, owner: &str) -> Result<oneshot::Receiver<Caller>, Failure> {
        let mut state = self.state();
        if state.runs.len() >= self.capacity && !state.runs.contains_key(&id) {
            return Err(Failure::invalid_input(format!(
                "This cell had to be suspended, but {} runs are waiting already, which is the limit (codeMode.maxWaitingRuns). \
                 It was stopped. Finish some of the others with wait, or let them expire.",
                self.capacity
            )));
        }
        let (sender, receiver) = oneshot::channel();
        state.runs.insert(id, Place { owner: owner.to_owned(), next_caller: Some(sender) });
        Ok(receiver)
    }

    /// Hands the run its next caller. If the run is not known here, its place is reserved, and the caller comes back.
    pub(super) fn resume(&self, id: Uuid, owner: &str, caller: Caller) -> Result<Option<Caller>, Failure> {
        let mut state = self.state();
        let anothers = || super::rebuild::unknown(&id.to_string());
        match state.runs.get_mut(&id) {
            Some(place) if place.owner != owner => Err(anothers()),
            Some(place) => match place.next_caller.take() {
                Some(run) => run.send(caller).map(|()| None).map_err(|_| self.explain(Departure::Expired)),
                None => {
                    Err(Failure::invalid_input("Another wait on this run is in progress, and will get its result."))
                }
            },
            None => match state.departed.iter().find(|departed| departed.id == id) {
                Some(departed) if departed.owner != owner => Err(anothers()),
                Some(departed) => Err(self.explain(departed.departure.clone())),
                None => {
                    state.runs.insert(id, Place { owner: owner.to_owned(), next_caller: None });
                    Ok(Some(caller))
                }
            },
        }
    }

    pub fn count(&self) -> usize {
        self.state().runs.len()
    }

    /// Gives up a place that was reserved.
    pub(super) fn release(&self, id: Uuid) {
        self.state().runs.remove(&id);
    }

    pub(super) fn explain(&self, departure: Departure) -> Failure {
        match departure {
            Departure::Finished(result) => Failure {
                last_result: Some(Box::new(result)),
                ..Failure::invalid_input(
                    "This run has finished, so there is nothing to wait for. Its result is in lastResult.",
                )
            },
            Departure::Cancelled => Failure::invalid_input(
                "This run was cancelled. Calls that it had made may have taken effect; check them before you exec it again.",
            ),
            Departure::Expired => Failure::invalid_input(format!(
                "This run expired: nobody waited on it for {} s (codeMode.snapshotTtlSeconds). \
                 Calls that it had made may have taken effect; check them before you exec it again.",
                self.ttl.as_secs()
            )),
        }
    }

    /// Takes a run out. `departure` is called only if it was ever suspended, since nobody else knows its id.
    pub(super) fn remove(&self, id: Uuid, departure: impl FnOnce() -> Departure) {
        let mut state = self.state();
        let Some(Place { owner, .. }) = state.runs.remove(&id) else { return };
        let departure = departure();
        let bytes = match &departure {
            Departure::Finished(result) => {
                json_bytes(result) + result.images.iter().map(|image| image.data.len()).sum::<usize>()
            }
            _ => 0,
        };
        state.departed.push_back(Departed { id, owner, departure, at: Instant::now(), bytes });
        state.departed_bytes += bytes;
        while state.departed.len() > MAX_REMEMBERED_RUNS
            || state.departed_bytes > MAX_REMEMBERED_BYTES
            || state.departed.front().is_some_and(|oldest| oldest.at.elapsed() > self.ttl)
        {
            state.departed_bytes -= state.departed.pop_front().map_or(0, |oldest| oldest.bytes);
        }
    }
}
