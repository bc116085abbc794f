//! A run: one task that owns a cell's worker, from `exec` to the cell's end.

mod approval;
mod budget;
mod caller;
mod calls;
mod deadline;
mod dispatch;
mod eager;
mod end;
mod images;
#[cfg(test)]
mod nonsense_tests;
mod rebuild;
mod requests;
mod resident;
mod stop;
mod waiting;

use std::{collections::VecDeque, sync::Arc};

use codecell_runtime::{
    Worker,
    protocol::{CellLimits, ClockReading, Ending, FromWorker, Method, Request, ToWorker, Turn},
};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until},
};
use tracing::Instrument;
use uuid::Uuid;

pub(crate) use self::{
    approval::Approver,
    budget::Budget,
    caller::{CallOptions, Caller},
    rebuild::resume,
    resident::{MAX_RESIDENT_RUNS, Residents},
    stop::Stop,
    waiting::WaitingRuns,
};
use self::{approval::Questions, deadline::Deadline, dispatch::Dispatcher, eager::Eager, requests::Requests};
use crate::{
    client::Client,
    durable::Keeper,
    host::{Generation, Host},
    journal::{self, Entry, Head, Journal, Retry, now_ms},
    result::{CellResult, Status, WaitReason},
};

/// A turn's readings are kept until it ends. An hour of busy waiting stays below this.
const MAX_READINGS: usize = journal::MAX_BYTES / size_of::<ClockReading>();

/// Replies that are sent to a busy worker. So few, and so small, fit in its socket while it is not reading.
const MAX_QUEUED_TURNS: usize = 16;

pub(crate) fn spawn(
    client: Arc<Client>,
    generation: Arc<Generation>,
    mut worker: Worker,
    source: String,
    retry: Option<Retry>,
    caller: Caller,
) {
    let limits = client.host.limits;
    let limits = CellLimits {
        max_in_flight: limits.max_pending_calls,
        output_bytes: limits.max_output_bytes,
        data_bytes: limits.data_allowance(),
    };
    let seed = retry.as_ref().map_or_else(random_seed, |retry| retry.past.seed);
    let head = Head { source, seed, setup: generation.setup.clone(), limits, retry: retry.map(Arc::new) };
    let journal = Journal::new(head, Vec::new());
    worker.send(&ToWorker::Start(journal.start()));
    let (id, host) = (Uuid::new_v4(), client.host.clone());
    let run = Run { worker: Some(worker), turns: [None].into(), ..Run::new(id, client, generation, journal) };
    spawn_task(&host, id, run.live(caller));
}

/// When the host closes, its runs stop where they are, and the stored ones stay stored.
fn spawn_task(host: &Host, id: Uuid, task: impl Future<Output = ()> + Send + 'static) {
    let closing = host.closing.clone();
    let task = async move {
        tokio::select! {
            biased;
            () = closing.cancelled() => {}
            () = task => {}
        }
    };
    tokio::spawn(task.instrument(tracing::info_span!("run", %id)));
}

fn random_seed() -> [u32; 4] {
    let bits = Uuid::new_v4().as_u128();
    [0, 32, 64, 96].map(|shift| (bits >> shift) as u32)
}

struct Run {
    id: Uuid,
    /// When this process took the run on.
    started: std::time::Instant,
    client: Arc<Client>,
    dispatcher: Dispatcher,
    /// A suspended run may lose its worker. The journal then makes another.
    worker: Option<Worker>,
    /// For each turn that the worker has yet to end, the reply that begins it.
    turns: VecDeque<Option<u32>>,
    /// What the worker has read of the clock in its present turn.
    clock: Vec<ClockReading>,
    requests: Requests,
    last_request: u32,
    has_dispatched: bool,
    budget: Budget,
    journal: Journal,
    keeper: Keeper,
    /// Its part of its client's shares, once it has been suspended.
    places_to_wait: Option<Vec<tokio::sync::OwnedSemaphorePermit>>,
}

/// The worker's next message, which never comes if there is no worker.
async fn receive(worker: &mut Option<Worker>) -> Result<FromWorker, Stop> {
    match worker {
        Some(worker) => Ok(worker.receive().await?),
        None => std::future::pending().await,
    }
}

impl Run {
    fn new(id: Uuid, client: Arc<Client>, generation: Arc<Generation>, journal: Journal) -> Self {
        let limits = journal.head.limits;
        Self {
            id,
            requests: Requests::new(limits.data_bytes),
            budget: Budget::new(limits.output_bytes),
            dispatcher: Dispatcher::new(id, client.clone(), generation, &journal.head),
            keeper: Keeper::new(
                client.host.database.clone(),
                id,
                client.identity.owner.clone(),
                client.host.limits.waiting_ttl,
            ),
            client,
            worker: None,
            started: std::time::Instant::now(),
            turns: VecDeque::new(),
            clock: Vec::new(),
            last_request: 0,
            has_dispatched: false,
            places_to_wait: None,
            journal,
        }
    }

    async fn live(mut self, mut caller: Caller) {
        let (stop, caller) = loop {
            let (result, next_caller) = match self.serve(&mut caller).await {
                Ok(suspended) => suspended,
                Err(stop) => break (stop, Some(caller)),
            };
            if caller.answer.send(result).is_err() {
                break (Stop::Cancelled, None);
            }
            self.dispatcher.generation.pool.restock().await;
            match self.idle(next_caller).await {
                Ok(next) => caller = next,
                Err(stop) => break (stop, None),
            }
        };
        Box::pin(self.end(stop, caller)).await;
    }

    /// Runs the cell for one caller, and suspends it unless it stops.
    async fn serve(&mut self, caller: &mut Caller) -> Result<(CellResult, oneshot::Receiver<Caller>), Stop> {
        if self.worker.is_none() {
            Box::pin(self.revive(caller)).await?;
        }
        self.advance(caller).await?;
        if self.places_to_wait.is_none() {
            let places: Result<_, _> = self.client.shares().iter().map(|share| share.place_to_wait()).collect();
            self.places_to_wait = Some(places.map_err(Stop::Refused)?);
        }
        let next_caller = self.next_caller()?;
        let (reason, pending_tool_calls) = self.requests.suspend();
        self.journal_arrivals();
        self.journal.push(Entry::Reported);
        self.keeper.store(&self.journal).await?;
        let status = Status::Waiting { run_id: self.id.to_string(), reason, pending_tool_calls };
        let mut result = self.result(status, 0);
        if reason == WaitReason::Approval {
            let id = self.id;
            result.warnings.push(format!(
                "A call needs a person's approval. Ask the user to read `codecell runs show {id}`, and to answer with \
                 `codecell runs approve {id}` or `codecell runs deny {id}`. Then call wait."
            ));
        }
        Ok((result, next_caller))
    }

    fn next_caller(&self) -> Result<oneshot::Receiver<Caller>, Stop> {
        self.client.host.waiting.suspend(self.id, &self.client.identity.owner).map_err(Stop::Refused)
    }

    /// `Ok` means that the cell is to be suspended.
    async fn advance(&mut self, caller: &mut Caller) -> Result<(), Stop> {
        let mut deadline = Deadline::new(self.client.host.limits.timeout, caller.options.await_results);
        let mut alarm = std::pin::pin!(sleep_until(deadline.alarm()));
        let mut cancelled = std::pin::pin!(self.keeper.cancelled.clone().cancelled_owned());
        let mut questions = Questions::new(caller.options.approver.clone());
        let mut eager = Eager::default();
        loop {
            if self.turns.is_empty() {
                let must_announce = self.seek_approval(&mut questions).await? && !self.requests.has_replies();
                if must_announce || self.requests.has_yield() || deadline.has_passed() {
                    return Ok(());
                }
                if self.deliver() { deadline.resume() } else { deadline.pause(questions.is_open()) }
            }
            while self.turns.len() < MAX_QUEUED_TURNS && self.requests.next_can_queue() && !deadline.has_passed() {
                self.deliver();
            }
            if alarm.deadline() != deadline.alarm() {
                alarm.as_mut().reset(deadline.alarm());
            }
            if let Some(activity) = &caller.options.activity {
                activity.send_replace(self.requests.running_tools());
            }
            tokio::select! {
                biased;
                () = caller.answer.closed() => return Err(Stop::Cancelled),
                () = &mut cancelled => return Err(Stop::Cancelled),
                () = &mut alarm => {
                    if !deadline.grant_grace() {
                        return Err(Stop::TimedOut);
                    }
                }
                a_call_ended = self.requests.progress() => self.catch_up(a_call_ended).await?,
                () = self.keeper.verdicts_arrived() => self.take_verdicts().await?,
                (id, answer) = questions.answer() => {
                    if let Some(approved) = answer {
                        self.decide(id, approved).await?;
                    }
                }
                message = receive(&mut self.worker) => {
                    let ending = self.accept(message?)?;
                    self.catch_up(false).await?;
                    if let Some(ending) = ending {
                        self.finish_calls(caller, deadline.alarm()).await?;
                        return Err(ending.into());
                    }
                }
                () = eager.stay_awake(self.has_dispatched && self.client.host.gate.running() == 1) => {}
            }
        }
    }

    /// Returns whether there was a reply.
    fn deliver(&mut self) -> bool {
        let (Some((id, outcome)), Some(worker)) = (self.requests.next_reply(), &mut self.worker) else { return false };
        worker.send(&journal::reply(id, outcome));
        self.turns.push_back(Some(id));
        true
    }

    /// Calls go out only when `requests` is polled, so this comes between their dispatch and their sending.
    async fn catch_up(&mut self, a_call_ended: bool) -> Result<(), Stop> {
        self.journal_arrivals();
        self.keeper.keep_up(&self.journal, a_call_ended).await
    }

    fn journal_arrivals(&mut self) {
        for (id, outcome) in self.requests.take_arrivals() {
            self.journal.push(Entry::Answered { id, outcome, at: now_ms() });
        }
    }

    /// Takes in one message from the worker, which is not trusted to keep to the protocol.
    fn accept(&mut self, message: FromWorker) -> Result<Option<Ending>, Stop> {
        match message {
            FromWorker::OutOfMemory => return Err(Stop::OutOfMemory),
            FromWorker::Crashed(cause) => return Err(Stop::WorkerLost(cause)),
            _ if self.turns.is_empty() => return Err(Stop::nonsense("it spoke out of turn")),
            FromWorker::Unconfined(layers) => self.client.host.missing_layers.report(layers),
            FromWorker::Clock(_) if self.clock.len() > MAX_READINGS => {}
            FromWorker::Clock(readings) => self.clock.extend(readings),
            FromWorker::Output(item) => self.budget.push(&item).map_err(Stop::nonsense)?,
            FromWorker::Turn(Turn { cancelled, requests, ending }) => {
                let delivered = self.turns.pop_front().flatten();
                if !cancelled.iter().all(|id| self.requests.cancel_timer(*id)) {
                    return Err(Stop::nonsense("it cleared a timer that it never set"));
                }
                if self.requests.len() + requests.len() > self.journal.head.limits.max_in_flight {
                    return Err(Stop::nonsense("it made too many requests at once"));
                }
                let (clock, at) = (std::mem::take(&mut self.clock), now_ms());
                self.journal.push(Entry::Turn { delivered, clock, cancelled, requests: requests.clone(), at });
                let now = Instant::now();
                for request in &requests {
                    self.count(request)?;
                    let answer = self.dispatcher.dispatch(request, &mut self.journal);
                    self.requests.add(request.id, requests::method_name(&request.method), answer, now);
                }
                if ending.is_none() && self.requests.len() == 0 && self.turns.is_empty() {
                    return Err(Stop::nonsense("it waits for nothing"));
                }
                return Ok(ending);
            }
        }
        Ok(None)
    }

    fn count(&mut self, request: &Request) -> Result<(), Stop> {
        self.has_dispatched |= !matches!(request.method, Method::Sleep { .. } | Method::ShowImage { .. });
        let is_new = request.id > std::mem::replace(&mut self.last_request, request.id);
        if is_new { Ok(()) } else { Err(Stop::nonsense("it used a request's id again")) }
    }

    /// A cell has thrown. Its calls in flight get until the deadline, so that few are cut off half done.
    async fn finish_calls(&mut self, caller: &mut Caller, deadline: Instant) -> Result<(), Stop> {
        while self.requests.has_calls() {
            tokio::select! {
                biased;
                () = caller.answer.closed() => break,
                a_call_ended = self.requests.progress() => self.catch_up(a_call_ended).await?,
                () = sleep_until(deadline) => break,
            }
        }
        Ok(())
    }

    /// Lets the requests go on, and delivers nothing, until somebody waits on the run.
    async fn idle(&mut self, mut next_caller: oneshot::Receiver<Caller>) -> Result<Caller, Stop> {
        let mut expiry = std::pin::pin!(sleep(self.client.host.limits.waiting_ttl));
        let mut cancelled = std::pin::pin!(self.keeper.cancelled.clone().cancelled_owned());
        let host = self.client.host.clone();
        let mut residence = host.residents.admit();
        loop {
            tokio::select! {
                biased;
                caller = &mut next_caller => return caller.map_err(|_| Stop::Cancelled),
                () = &mut cancelled => return Err(Stop::Cancelled),
                () = &mut expiry => {
                    next_caller.close();
                    return next_caller.try_recv().map_err(|_| Stop::Expired);
                }
                a_call_ended = self.requests.progress() => self.catch_up(a_call_ended).await?,
                () = self.keeper.verdicts_arrived() => self.take_verdicts().await?,
                () = residence.lost() => {
                    if self.journal.has_room_for_replies(self.requests.has_calls() || !self.requests.held.is_empty()) {
                        self.worker = None;
                    }
                }
                message = receive(&mut self.worker) => match message {
                    Err(_) if self.journal.is_whole() => self.worker = None,
                    message => drop(self.accept(message?)?),
                },
            }
        }
    }

    /// `ending_bytes` is the size of the value or error in `status`.
    fn result(&mut self, status: Status, ending_bytes: usize) -> CellResult {
        let mut warnings = Vec::from_iter(self.keeper.warning.take());
        if !self.journal.is_whole() && !matches!(status, Status::Completed { .. }) {
            warnings.push(format!(
                "This run's requests and replies have passed {} MiB, so it can no longer be retried or rebuilt.",
                journal::MAX_BYTES >> 20
            ));
        }
        CellResult {
            output: self.budget.take_output(ending_bytes),
            images: self.dispatcher.images.take(),
            reused_calls: self.journal.head.retry.is_some().then_some(self.dispatcher.reuse.reused_calls),
            warnings,
            ..status.into()
        }
    }
}
