//! The waiting-run store: the runs that `wait` can reach by id, and how the latest ones ended.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
    time::Duration,
};

use parking_lot::Mutex;
use tokio::{
    sync::mpsc,
    task::AbortHandle,
    time::{Instant, sleep_until},
};
use uuid::Uuid;

use super::{
    caller::Caller,
    dormant::{Dormant, DormantRuns},
    recent::RecentRuns,
};
use crate::{
    result::{CellResult, Failure, LastResult, Reason, Status, WaitReason},
    storage::{Claim, EndKind, Storage},
};
use codecell_tools::text::{json_bytes, prefix_within};

const MAX_REMEMBERED_BYTES: usize = 32 << 20;
/// Callers queue only while a run is being claimed or ended.
const MAX_QUEUED_CALLERS: usize = 4;

pub(super) type Callers = mpsc::Receiver<Caller>;

pub struct WaitingRuns {
    capacity: usize,
    state: Mutex<State>,
}

struct State {
    runs: HashMap<Uuid, Registered>,
    /// How many of those have been suspended.
    waiting: usize,
    dormant: DormantRuns,
    /// When the next of them is forgotten, and the task that does it.
    sweep: Option<(Instant, AbortHandle)>,
    next_recount: Instant,
    /// What `wait` answers for each.
    ended: RecentRuns<CellResult>,
}

struct Registered {
    token: String,
    callers: mpsc::Sender<Caller>,
    is_waiting: bool,
}

impl State {
    fn register(&mut self, id: Uuid, token: &str) -> Callers {
        let (callers, receiver) = mpsc::channel(MAX_QUEUED_CALLERS);
        self.runs.insert(id, Registered { token: token.to_owned(), callers, is_waiting: false });
        receiver
    }

    fn count_as_waiting(&mut self, id: Uuid) {
        if let Some(run) = self.runs.get_mut(&id).filter(|run| !run.is_waiting) {
            run.is_waiting = true;
            self.waiting += 1;
        }
    }
}

impl WaitingRuns {
    pub fn new(capacity: usize) -> Self {
        Self {
            capacity,
            state: Mutex::new(State {
                runs: HashMap::new(),
                waiting: 0,
                dormant: HashMap::new(),
                sweep: None,
                next_recount: Instant::now(),
                ended: RecentRuns::new(MAX_REMEMBERED_BYTES),
            }),
        }
    }

    /// From now on the run gets the callers of `wait`.
    pub(super) fn register(&self, id: Uuid, token: &str) -> Callers {
        self.state.lock().register(id, token)
    }

    /// Counts a registered run as waiting, from its first suspension to its end.
    pub(super) fn admit(&self, id: Uuid) -> Result<(), Failure> {
        let mut state = self.state.lock();
        if state.waiting + state.dormant.len() >= self.capacity {
            let error = format!(
                "This cell had to be suspended, but {} runs are waiting already, which is the limit (codeMode.maxWaitingRuns). \
                 It was stopped. Finish some of the others with wait, or let them expire.",
                self.capacity
            );
            return Err(Failure::new(Reason::TooManyWaitingRuns, error));
        }
        state.count_as_waiting(id);
        Ok(())
    }

    /// Hands the caller to its run, or answers it. If the run is not known here it is registered, and the caller comes back.
    pub(super) fn resume(&self, id: Uuid, token: &str, caller: Caller) -> Option<(Caller, Callers, Option<Dormant>)> {
        let mut state = self.state.lock();
        let (caller, answer) = match state.runs.get(&id) {
            Some(run) if run.token == token => (run.callers.try_send(caller).err()?.into_inner(), busy().into()),
            Some(_) => (caller, unknown(&id.to_string()).into()),
            None => match state.ended.get(id, token) {
                Some(answer) => (caller, answer.clone()),
                None => {
                    let callers = state.register(id, token);
                    state.count_as_waiting(id);
                    let is_own = state.dormant.get(&id).is_some_and(|run| run.client.token == token);
                    return Some((caller, callers, is_own.then(|| state.dormant.remove(&id)).flatten()));
                }
            },
        };
        caller.answer(answer);
        None
    }

    pub fn count(&self) -> usize {
        let state = self.state.lock();
        state.waiting + state.dormant.len()
    }

    pub(super) fn is_resident(&self, id: Uuid) -> bool {
        self.state.lock().runs.contains_key(&id)
    }

    /// From now on `wait` takes the run from storage.
    pub(super) fn make_dormant(self: &Arc<Self>, id: Uuid, run: Dormant) {
        let mut state = self.state.lock();
        state.waiting -= usize::from(state.runs.remove(&id).is_some_and(|run| run.is_waiting));
        self.sweep_by(&mut state, run.expires);
        state.dormant.insert(id, run);
    }

    fn sweep_by(self: &Arc<Self>, state: &mut State, due: Instant) {
        if state.sweep.as_ref().is_some_and(|(next, _)| *next <= due) {
            return;
        }
        let this = Arc::downgrade(self);
        let task = tokio::spawn(async move {
            sleep_until(due).await;
            let Some(this) = this.upgrade() else { return };
            let (mut state, now) = (this.state.lock(), Instant::now());
            state.dormant.retain(|_, run| run.expires > now);
            state.sweep = None;
            if let Some(earliest) = state.dormant.values().map(|run| run.expires).min() {
                this.sweep_by(&mut state, earliest.max(now + Duration::from_secs(1)));
            }
        });
        state.sweep.replace((due, task.abort_handle())).into_iter().for_each(|(_, earlier)| earlier.abort());
    }

    /// Near the limit, forgets the dormant runs that another process has resumed or cancelled.
    pub(super) async fn recount(&self, storage: &dyn Storage) {
        let began = Instant::now();
        let known: Vec<_> = {
            let mut state = self.state.lock();
            if state.dormant.is_empty()
                || (state.waiting + state.dormant.len() + 1) * 4 <= self.capacity * 3
                || began < state.next_recount
            {
                return;
            }
            state.next_recount = began + Duration::from_secs(60);
            state.dormant.iter().map(|(&run, dormant)| Claim { run, epoch: dormant.epoch }).collect()
        };
        for batch in known.chunks(Claim::BATCH) {
            let Ok(waiting) = storage.waiting_claims(batch).await.map(HashSet::<_>::from_iter) else { break };
            let mut state = self.state.lock();
            for gone in batch.iter().filter(|claim| !waiting.contains(claim)) {
                if state.dormant.get(&gone.run).is_some_and(|run| run.epoch == gone.epoch) {
                    state.dormant.remove(&gone.run);
                }
            }
        }
        // It takes a twentieth of the time at most.
        self.state.lock().next_recount = began + began.elapsed() * 20;
    }

    /// Takes a run out, and gives `answer` to the callers that had queued. With a `ttl`, later ones get it too.
    pub(super) fn remove(&self, id: Uuid, mut callers: Callers, answer: CellResult, ttl: Option<Duration>) {
        let mut state = self.state.lock();
        let Some(Registered { token, is_waiting, .. }) = state.runs.remove(&id) else { return };
        state.waiting -= usize::from(is_waiting);
        while let Ok(caller) = callers.try_recv() {
            caller.answer(answer.clone());
        }
        let Some(ttl) = ttl else { return };
        let bytes = json_bytes(&answer) + answer.all_images().iter().map(|image| image.data.len()).sum::<usize>();
        state.ended.insert(id, &token, answer, bytes, ttl);
    }
}

pub(super) fn unknown(run_id: &str) -> Failure {
    let error = format!(
        "Unknown runId \"{}\". Pass the runId of a `waiting` result unchanged, or start a new cell with exec.",
        prefix_within(run_id, 80)
    );
    Failure::new(Reason::UnknownRun, error)
}

/// For a run whose requests are not known here.
pub(super) fn still_waiting(run: Uuid) -> Status {
    Status::Waiting { run_id: run.to_string(), reason: WaitReason::PendingTools, pending_tool_calls: Vec::new() }
}

pub(super) fn paused(cause: &str) -> String {
    format!("This run is paused, because the database is away ({cause}). It goes on once that is back, so call wait.")
}

pub(super) fn busy() -> Failure {
    Failure::new(Reason::RunBusy, "Another wait on this run is in progress, and will get its result.")
}

/// What `wait` answers for a run that has finished.
pub(super) fn finished(result: LastResult) -> CellResult {
    let error = "This run has finished, so there is nothing to wait for. Its result is in lastResult.";
    Failure { last_result: Some(Box::new(result)), ..Failure::new(Reason::RunFinished, error) }.into()
}

/// What `wait` answers for a run that was cancelled or has expired. `left` has its output, and its offer of a retry.
pub(super) fn stopped(kind: EndKind, left: CellResult) -> CellResult {
    let (reason, cause) = match kind {
        EndKind::Expired => (
            Reason::RunExpired,
            "expired: nobody waited on it in time (codeMode.snapshotTtlSeconds, or policy.approvalTtlSeconds if it \
             awaited approval)",
        ),
        _ => (Reason::RunCancelled, "was cancelled"),
    };
    let advice = match &left.retry {
        Some(_) => "To go on without repeating its calls, exec the cell again with retryOf: this retryId",
        None => "Calls that it had made may have taken effect; check them before you exec it again",
    };
    let mut failure = Failure::new(reason, format!("This run {cause}. {advice}."));
    failure.bridge_dispatch_started = left.retry.as_ref().is_none_or(|offer| !offer.calls.is_empty());
    CellResult { status: Status::Failed(failure), ..left }
}
