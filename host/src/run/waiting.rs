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
    result::{CellResult, Failure},
    text::{json_bytes, prefix_within},
};

const MAX_REMEMBERED_RUNS: usize = 1024;
const MAX_REMEMBERED_BYTES: usize = 32 << 20;

/// How a run left the store.
pub(super) enum Departure {
    Finished(CellResult),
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
    /// A run that is being waited on has no sender, and keeps its place.
    runs: HashMap<Uuid, Option<oneshot::Sender<Caller>>>,
    departed: VecDeque<Departed>,
    departed_bytes: usize,
}

struct Departed {
    id: Uuid,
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
    pub(super) fn suspend(&self, id: Uuid) -> Result<oneshot::Receiver<Caller>, Failure> {
        let mut state = self.state();
        if state.runs.len() >= self.capacity && !state.runs.contains_key(&id) {
            return Err(Failure::invalid_input(format!(
                "This cell had to be suspended, but {} runs are waiting already, which is the limit (codeMode.maxWaitingRuns). \
                 It was stopped. Finish some of the others with wait, or let them expire.",
                self.capacity
            )));
        }
        let (sender, receiver) = oneshot::channel();
        state.runs.insert(id, Some(sender));
        Ok(receiver)
    }

    pub fn resume(&self, run_id: &str, caller: Caller) -> Result<(), Failure> {
        let id = Uuid::try_parse(run_id.trim()).unwrap_or_default();
        let mut state = self.state();
        match state.runs.get_mut(&id).map(Option::take) {
            Some(Some(run)) => run.send(caller).map_err(|_| self.expired()),
            Some(None) => {
                Err(Failure::invalid_input("Another wait on this run is in progress, and will get its result."))
            }
            None => Err(self.explain_absence(&state, id, run_id)),
        }
    }

    fn explain_absence(&self, state: &State, id: Uuid, run_id: &str) -> Failure {
        match state.departed.iter().find(|departed| departed.id == id).map(|departed| &departed.departure) {
            Some(Departure::Finished(result)) => Failure {
                last_result: Some(Box::new(result.clone())),
                ..Failure::invalid_input(
                    "This run has finished, so there is nothing to wait for. Its result is in lastResult.",
                )
            },
            Some(Departure::Cancelled) => Failure::invalid_input(
                "This run was cancelled. Calls that it had made may have taken effect; check them before you exec it again.",
            ),
            Some(Departure::Expired) => self.expired(),
            None => Failure::invalid_input(format!(
                "Unknown runId \"{}\". Pass the runId of a `waiting` result unchanged, or start a new cell with exec.",
                prefix_within(run_id, 80)
            )),
        }
    }

    fn expired(&self) -> Failure {
        Failure::invalid_input(format!(
            "This run expired: nobody waited on it for {} s (codeMode.snapshotTtlSeconds). \
             Calls that it had made may have taken effect; check them before you exec it again.",
            self.ttl.as_secs()
        ))
    }

    /// Takes a run out. `departure` is called only if it was ever suspended, since nobody else knows its id.
    pub(super) fn remove(&self, id: Uuid, departure: impl FnOnce() -> Departure) {
        let mut state = self.state();
        if state.runs.remove(&id).is_none() {
            return;
        }
        let departure = departure();
        let bytes = match &departure {
            Departure::Finished(result) => {
                json_bytes(result) + result.images.iter().map(|image| image.data.len()).sum::<usize>()
            }
            _ => 0,
        };
        state.departed.push_back(Departed { id, departure, at: Instant::now(), bytes });
        state.departed_bytes += bytes;
        while state.departed.len() > MAX_REMEMBERED_RUNS
            || state.departed_bytes > MAX_REMEMBERED_BYTES
            || state.departed.front().is_some_and(|oldest| oldest.at.elapsed() > self.ttl)
        {
            state.departed_bytes -= state.departed.pop_front().map_or(0, |oldest| oldest.bytes);
        }
    }
}
