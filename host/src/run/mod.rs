//! A run: one task that owns a cell's worker, from `exec` to the cell's end.

mod budget;
mod caller;
mod deadline;
mod dispatch;
mod images;
#[cfg(test)]
mod nonsense_tests;
mod requests;
mod stop;
mod waiting;

use std::sync::Arc;

use codecell_runtime::{
    Worker,
    protocol::{CellLimits, Ending, FromWorker, Method, Request, Start, ToWorker, Turn},
};
use tokio::{
    sync::oneshot,
    time::{Instant, sleep, sleep_until},
};
use tracing::Instrument;
use uuid::Uuid;

use self::{
    budget::Budget, deadline::Deadline, dispatch::Dispatcher, requests::Requests, stop::Stop, waiting::Departure,
};
pub(crate) use self::{
    caller::{CallOptions, Caller},
    waiting::WaitingRuns,
};
use crate::{
    client::Client,
    host::Generation,
    result::{CellResult, Status},
    text::json_bytes,
};

pub(crate) fn spawn(
    client: Arc<Client>,
    generation: Arc<Generation>,
    mut worker: Worker,
    source: String,
    caller: Caller,
) {
    let limits = client.host.limits;
    let cell_limits = CellLimits {
        max_in_flight: limits.max_pending_calls,
        output_bytes: limits.max_output_bytes,
        data_bytes: limits.data_allowance(),
    };
    worker.send(&ToWorker::Start(Start { source, seed: random_seed(), clock: Vec::new(), limits: cell_limits }));
    let run = Run {
        id: Uuid::new_v4(),
        requests: Requests::new(limits.data_allowance()),
        budget: Budget::new(limits.max_output_bytes),
        dispatcher: Dispatcher::new(client.clone(), generation),
        client,
        worker,
        is_busy: true,
        last_request: 0,
        has_dispatched: false,
    };
    let span = tracing::debug_span!("run", id = %run.id);
    tokio::spawn(run.live(caller).instrument(span));
}

fn random_seed() -> [u32; 4] {
    let bits = Uuid::new_v4().as_u128();
    [0, 32, 64, 96].map(|shift| (bits >> shift) as u32)
}

struct Run {
    id: Uuid,
    client: Arc<Client>,
    dispatcher: Dispatcher,
    worker: Worker,
    /// Whether it is the worker's turn.
    is_busy: bool,
    requests: Requests,
    last_request: u32,
    has_dispatched: bool,
    budget: Budget,
}

impl Run {
    async fn live(mut self, mut caller: Caller) {
        let (stop, caller) = loop {
            if let Err(stop) = self.advance(&mut caller).await {
                break (stop, Some(caller));
            }
            let next_caller = match self.client.host.waiting.suspend(self.id) {
                Ok(next_caller) => next_caller,
                Err(failure) => break (Stop::Refused(failure), Some(caller)),
            };
            if caller.answer.send(self.waiting_result()).is_err() {
                break (Stop::Cancelled, None);
            }
            self.dispatcher.generation.pool.restock().await;
            match self.idle(next_caller).await {
                Ok(next) => caller = next,
                Err(stop) => break (stop, None),
            }
        };
        self.end(stop, caller).await;
    }

    /// Runs the cell for one caller. `Ok` means that it is to be suspended.
    async fn advance(&mut self, caller: &mut Caller) -> Result<(), Stop> {
        let mut deadline = Deadline::new(self.client.host.limits.timeout, caller.options.await_results);
        let mut alarm = std::pin::pin!(sleep_until(deadline.alarm()));
        loop {
            if !self.is_busy {
                if self.requests.has_yield() || deadline.has_passed() {
                    return Ok(());
                }
                match self.requests.next_reply() {
                    Some(reply) => {
                        deadline.resume();
                        self.worker.send(&reply);
                        self.is_busy = true;
                    }
                    None => deadline.pause(),
                }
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
                () = &mut alarm => {
                    if !deadline.grant_grace() {
                        return Err(Stop::TimedOut);
                    }
                }
                () = self.requests.progress() => {}
                message = self.worker.receive() => match self.accept(message?)? {
                    None => {}
                    Some(Ending::Completed(value)) => return Err(Stop::Returned(value)),
                    Some(Ending::Failed(failure)) => {
                        self.finish_calls(caller, deadline.alarm()).await;
                        return Err(Stop::Failed(failure));
                    }
                },
            }
        }
    }

    /// Takes in one message from the worker, which is not trusted to keep to the protocol.
    fn accept(&mut self, message: FromWorker) -> Result<Option<Ending>, Stop> {
        match message {
            FromWorker::OutOfMemory => return Err(Stop::OutOfMemory),
            FromWorker::Crashed(cause) => return Err(Stop::WorkerLost(cause)),
            _ if !self.is_busy => return Err(Stop::nonsense("it spoke out of turn")),
            FromWorker::Unconfined(layers) => self.client.host.missing_layers.report(layers),
            FromWorker::Clock(readings) => tracing::trace!(?readings, "the cell read the clock"),
            FromWorker::Output(item) => self.budget.push(&item).map_err(Stop::nonsense)?,
            FromWorker::Turn(Turn { cancelled, requests, ending }) => {
                self.is_busy = false;
                if !cancelled.into_iter().all(|id| self.requests.cancel_timer(id)) {
                    return Err(Stop::nonsense("it cleared a timer that it never set"));
                }
                self.dispatch(requests)?;
                if ending.is_none() && self.requests.len() == 0 {
                    return Err(Stop::nonsense("it waits for nothing"));
                }
                return Ok(ending);
            }
        }
        Ok(None)
    }

    fn dispatch(&mut self, requests: Vec<Request>) -> Result<(), Stop> {
        if self.requests.len() + requests.len() > self.client.host.limits.max_pending_calls {
            return Err(Stop::nonsense("it made too many requests at once"));
        }
        let now = Instant::now();
        for Request { id, method, payload } in requests {
            if id <= std::mem::replace(&mut self.last_request, id) {
                return Err(Stop::nonsense("it used a request's id again"));
            }
            self.has_dispatched |= !matches!(method, Method::Sleep { .. } | Method::ShowImage { .. });
            let name = requests::method_name(&method);
            let answer = self.dispatcher.dispatch(method, payload);
            self.requests.add(id, name, answer, now);
        }
        Ok(())
    }

    /// A cell has thrown. Its calls in flight get until the deadline, so that few are cut off half done.
    async fn finish_calls(&mut self, caller: &mut Caller, deadline: Instant) {
        while self.requests.has_calls() {
            tokio::select! {
                biased;
                () = caller.answer.closed() => return,
                () = self.requests.progress() => {}
                () = sleep_until(deadline) => return,
            }
        }
    }

    fn waiting_result(&mut self) -> CellResult {
        let (reason, pending_tool_calls) = self.requests.suspend();
        let status = Status::Waiting { run_id: self.id.to_string(), reason, pending_tool_calls };
        CellResult { output: self.budget.take_output(0), images: self.dispatcher.images.take(), ..status.into() }
    }

    /// Lets the requests go on, and delivers nothing, until somebody waits on the run.
    async fn idle(&mut self, mut next_caller: oneshot::Receiver<Caller>) -> Result<Caller, Stop> {
        let mut expiry = std::pin::pin!(sleep(self.client.host.limits.waiting_ttl));
        loop {
            tokio::select! {
                biased;
                caller = &mut next_caller => return caller.map_err(|_| Stop::Cancelled),
                () = &mut expiry => {
                    next_caller.close();
                    return next_caller.try_recv().map_err(|_| Stop::Expired);
                }
                () = self.requests.progress() => {}
                message = self.worker.receive() => drop(self.accept(message?)?),
            }
        }
    }

    async fn end(self, stop: Stop, caller: Option<Caller>) {
        let Self { id, client, dispatcher, worker, requests, mut budget, has_dispatched, .. } = self;
        let Dispatcher { generation, writes, mut images, .. } = dispatcher;
        drop(requests);
        let departure = match stop {
            Stop::Cancelled => Some(Departure::Cancelled),
            Stop::Expired => Some(Departure::Expired),
            _ => None,
        };
        let mut status = stop.into_status(&budget, &client.results, &client.host.limits);
        let mut warnings = Vec::new();
        let ending_bytes = match &mut status {
            Status::Failed(failure) => {
                failure.bridge_dispatch_started = has_dispatched;
                json_bytes(&failure.error)
            }
            Status::Completed { value } => {
                warnings.extend(client.store.commit(writes).err());
                json_bytes(value)
            }
            Status::Waiting { .. } => 0,
        };
        let result = CellResult { status, output: budget.take_output(ending_bytes), warnings, images: images.take() };
        client.host.waiting.remove(id, || departure.unwrap_or_else(|| Departure::Finished(result.clone())));
        if let Some(caller) = caller {
            // A caller that has gone can still read the result of a run that it knew by id.
            let _ = caller.answer.send(result);
        }
        // The answer goes out first: ending one process and ordering the next both take time.
        tokio::task::yield_now().await;
        drop(worker);
        generation.pool.restock().await;
    }
}
