//! A run's task: one loop that feeds events to the [`Machine`], and carries out its commands.

mod answers;
mod caller;
mod calls;
mod client;
mod deadline;
mod dormant;
mod end;
mod extra_content;
pub mod forwarding;
mod history_updates;
mod idle_workers;
mod images;
mod local;
mod questions;
mod rebuild;
mod recent;
mod report;
mod residence;
mod retries;
mod server_questions;
mod services;
mod start;
mod suspension;
mod timers;
mod turns;
mod upgrade;
mod waiting;
mod writer;

use std::sync::Arc;

use futures::future::OptionFuture;
use tokio::time::{Instant, sleep_until};
use uuid::Uuid;

pub use self::{
    caller::CallOptions,
    client::ClientContext,
    idle_workers::{IdleWorkers, MAX_IDLE_WORKERS},
    questions::{Answers, Asker, Asking},
    services::{PictureReader, RunServices},
    start::{MAX_SOURCE_BYTES, RetryOf, exec, wait},
    waiting::WaitingRuns,
};
use self::{
    caller::Caller,
    calls::{Progress, ToolCalls},
    deadline::{Deadline, Hold},
    dormant::PermitsToWait,
    extra_content::ExtraContent,
    history_updates::HistoryUpdates,
    idle_workers::WorkerLease,
    local::LocalRequests,
    questions::Questions,
    rebuild::WorkerSlot,
    server_questions::{Asked, ServerQuestions},
    timers::Timers,
    turns::Turns,
    waiting::Callers,
    writer::{JournalWriter, StorageEvent},
};
use crate::{
    cell::Stop,
    generation::Generation,
    journal::now_ms,
    machine::{Command, Halt, Machine},
    result::{Failure, Question, Reason, Status},
    storage::Claim,
};
use codecell_runtime::protocol::{Method, Request};
use codecell_tools::tool::{Notice, Reply};

/// Where the run that a retry goes on from is kept.
#[derive(Clone, Copy)]
enum Predecessor {
    InMemory(Uuid),
    Stored(Claim),
}

enum Phase {
    /// A caller awaits a result, and the cell gets its replies.
    Running,
    /// The caller gets this once storage has the run.
    Storing(Status),
    /// And once storage knows that the output goes with it.
    Reporting(Status),
    /// The caller gets these once storage has the run. The output stays for a later result.
    Asking(Vec<Question>),
    /// Nothing is delivered until the next caller comes.
    Waiting,
    /// The cell has ended. Its calls in flight get until the deadline, so that few are cut off half done.
    Finishing(Stop),
}

enum Next {
    Advance,
    AwaitEvent,
}

struct Run {
    id: Uuid,
    /// When this process took the run on.
    started: Instant,
    services: Arc<RunServices>,
    client: Arc<ClientContext>,
    /// The catalog that it started with. A run from storage follows the latest, to reach a server that comes back.
    generation: Option<Arc<Generation>>,
    predecessor: Option<Predecessor>,

    machine: Machine,
    turns: Turns,
    calls: ToolCalls,
    local: LocalRequests,
    timers: Timers,
    /// Absent if runs are not durable.
    writer: Option<JournalWriter>,
    history: Option<HistoryUpdates>,

    phase: Phase,
    caller: Option<Caller>,
    deadline: Deadline,
    /// How many calls of `wait` in a row have had nothing new. Absent until `exec` has answered.
    quiet_waits: Option<u32>,
    questions: Questions,
    server_questions: ServerQuestions,
    extra_content: ExtraContent,
    /// Present once `wait` can reach the run.
    callers: Option<Callers>,
    /// Whether a client has been given its id.
    is_known: bool,
    /// Its part of its client's quotas, once it has been suspended.
    permits_to_wait: Option<PermitsToWait>,
    worker_lease: Option<WorkerLease>,
    /// While it waits.
    expires: Instant,
    /// When it was last answered `waiting`.
    idle_since: Instant,
    /// Its room is needed, or another host may do better.
    must_leave: bool,
    /// This host is closing, and others go on.
    is_handing_over: bool,
}

impl Run {
    fn new(
        id: Uuid,
        services: Arc<RunServices>,
        client: Arc<ClientContext>,
        machine: Machine,
        local: LocalRequests,
        writer: Option<JournalWriter>,
        caller: Caller,
    ) -> Self {
        let now = Instant::now();
        let mut run = Self {
            id,
            started: now,
            generation: None,
            predecessor: None,
            turns: Turns::new(machine.journal().head.limits.output_bytes),
            calls: ToolCalls::new(id, services.clone(), client.clone()),
            timers: Timers::default(),
            history: services.history.clone().map(|history| HistoryUpdates::new(history, &machine.journal().head)),
            phase: Phase::Running,
            deadline: Deadline::new(services.limits.timeout, Hold::default(), now),
            quiet_waits: None,
            questions: Questions::default(),
            server_questions: ServerQuestions::default(),
            extra_content: ExtraContent::default(),
            caller: Some(caller),
            callers: None,
            is_known: false,
            permits_to_wait: None,
            worker_lease: None,
            expires: now,
            idle_since: now,
            must_leave: false,
            is_handing_over: false,
            services,
            client,
            machine,
            local,
            writer,
        };
        run.hear_caller();
        run
    }

    /// Why the run's write cannot go on, while the database is away.
    fn pause(&self) -> Option<&str> {
        self.writer.as_ref()?.pause.as_deref()
    }

    fn generation(&self) -> Arc<Generation> {
        self.generation.clone().unwrap_or_else(|| self.services.tools.latest())
    }

    async fn run(mut self) {
        match self.event_loop().await {
            Ok(()) => self.leave(),
            Err(stop) => Box::pin(self.end(stop)).await,
        }
    }

    /// It awaits nothing but the next event, so calls go on while the run is stored or rebuilt.
    /// It returns when the run is to be left to storage.
    async fn event_loop(&mut self) -> Result<(), Stop> {
        let mut alarm = std::pin::pin!(sleep_until(self.deadline.alarm()));
        loop {
            self.advance()?;
            self.schedule_history_update();
            let leaving = self.time_to_leave();
            if leaving.is_some_and(|time| time <= Instant::now()) {
                if !self.must_stay() {
                    return Ok(());
                }
                self.give_up_worker();
                continue;
            }
            let due = [self.next_alarm(), leaving, self.history.as_ref().and_then(|updates| updates.due)]
                .into_iter()
                .flatten()
                .min();
            let may_hand_over = self.services.shared.is_some() && !self.is_handing_over;
            // Ringing early costs one more pass, which is less than a new timer for each turn.
            if let Some(due) = due.filter(|due| *due < alarm.deadline() || alarm.is_elapsed()) {
                alarm.as_mut().reset(due);
            }
            if let Some(activity) = self.caller.as_ref().and_then(|caller| caller.options.activity.as_ref()) {
                activity.send_replace(self.calls.running_tools());
            }
            let event = tokio::select! {
                biased;
                Some(()) = OptionFuture::from(self.caller.as_mut().map(Caller::cancelled)) => return Err(Stop::Cancelled),
                Some(Some(caller)) = OptionFuture::from(self.callers.as_mut().map(Callers::recv)) => Event::Caller(caller),
                Some(event) = OptionFuture::from(self.writer.as_mut().map(JournalWriter::next)) => Event::Storage(event),
                () = &mut alarm, if due.is_some() => Event::Alarm,
                id = self.timers.next() => Event::Timer(id),
                (id, progress) = self.calls.progress() => Event::Call(id, progress),
                (id, answer) = self.questions.next_answer() => Event::Answer(id, answer),
                event = self.turns.worker.next() => Event::Worker(event),
                Some(()) = OptionFuture::from(self.worker_lease.as_mut().map(WorkerLease::evicted)) => Event::Evicted,
                () = self.services.draining.cancelled(), if may_hand_over => Event::Draining,
            };
            self.machine.set_time(now_ms());
            self.handle(event)?;
        }
    }

    fn handle(&mut self, event: Event) -> Result<(), Stop> {
        match event {
            Event::Caller(caller) => self.accept_caller(caller),
            Event::Storage(StorageEvent::Written(outcome)) => self.machine.finish_write(outcome)?,
            Event::Storage(StorageEvent::Order(order)) => self.apply_order(order)?,
            Event::Alarm => self.handle_alarm()?,
            Event::Timer(id) => self.machine.fire_timer(id),
            Event::Call(id, Progress::Located(located)) => {
                self.machine.locate(id, located);
                self.leave_time_to_answer();
            }
            Event::Call(id, Progress::Notice(notice)) => self.take_notice(id, notice),
            Event::Call(id, Progress::Replied(mut reply)) => {
                let warnings = reply.observation.iter_mut().flat_map(|seen| std::mem::take(&mut seen.warnings));
                warnings.for_each(|warning| self.machine.warn(warning));
                let picture = reply.observation.as_mut().and_then(|seen| seen.picture.take());
                self.history
                    .as_mut()
                    .zip(picture)
                    .into_iter()
                    .for_each(|(updates, picture)| updates.add_picture(id, picture));
                self.server_questions.end_call(&mut self.machine, id);
                self.machine.answer(id, reply);
            }
            Event::Answer(id, answer) => self.accept_answer(&id, answer),
            Event::Worker(event) => self.handle_worker_event(event)?,
            Event::Evicted => {
                (self.must_leave, self.worker_lease) = (true, None);
                self.give_up_worker();
            }
            Event::Draining => self.is_handing_over = true,
            Event::Storage(StorageEvent::Paused) => {}
            Event::Storage(StorageEvent::Back) if matches!(self.phase, Phase::Waiting) => self.machine.suspend(),
            Event::Storage(StorageEvent::Back) => {}
        }
        Ok(())
    }

    fn take_notice(&mut self, id: u32, notice: Notice) {
        match notice {
            Notice::Question { form, answer, withdrawn } => {
                self.server_questions.add(&mut self.machine, id, Asked { form, answer, withdrawn });
                self.leave_time_to_answer();
            }
            Notice::Withdrawal => self.server_questions.drop_withdrawn(&mut self.machine, id),
            Notice::Warning(warning) => self.machine.warn(warning),
            Notice::ExtraContent { tool, blocks } => self.extra_content.add(tool, blocks),
            Notice::Task(task) => self.machine.note_task(id, task),
        }
    }

    fn serve(&mut self, request: Arc<Request>) {
        if let (Method::Search { limit }, Some(model)) = (&request.method, &self.services.tools.embeddings) {
            let limit = self.local.search_limit(*limit);
            return self.calls.search(self.generation(), model.clone(), request, limit);
        }
        let outcome = self.local.serve(&self.generation().catalog, &request);
        self.machine.answer(request.id, outcome.map_or_else(Reply::not_sent, Reply::done));
    }

    /// Does all that needs no further event.
    fn advance(&mut self) -> Result<(), Stop> {
        loop {
            self.run_commands();
            let next = match &self.phase {
                Phase::Running => self.run_cell()?,
                Phase::Storing(_) | Phase::Reporting(_) | Phase::Asking(_)
                    if self.machine.is_up_to_date() || self.pause().is_some() =>
                {
                    self.report()?
                }
                Phase::Finishing(stop) if !self.machine.has_active_calls() => return Err(stop.clone()),
                _ => Next::AwaitEvent,
            };
            if let Next::AwaitEvent = next {
                return Ok(());
            }
        }
    }

    fn run_commands(&mut self) {
        // The timers of one turn count from the same moment.
        let now = Instant::now();
        while let Some(command) = self.machine.next_command() {
            match command {
                Command::Check { request, tool } => {
                    let check = self.calls.check(&self.generation(), &request, &tool);
                    self.machine.admit(request.id, check);
                }
                Command::Locate { id, context } => self.calls.locate(id, context),
                Command::Send(call) => self.calls.send(call),
                Command::Close { id, decision } => {
                    let name = self.machine.state().request(id).map_or("", |open| open.name());
                    self.calls.close(id, name, decision);
                }
                Command::Resume { request, tool, task } => {
                    self.calls.resume(&self.generation(), &request, &tool, &task)
                }
                Command::Serve(request) => self.serve(request),
                Command::SetTimer { id, ms: 0 } => self.machine.fire_timer(id),
                Command::SetTimer { id, ms } => self.timers.set(id, now, ms),
                Command::ClearTimer(id) => self.timers.clear(id),
                Command::Write(write) => {
                    let expires_at = now_ms() + self.time_to_live().as_millis() as i64;
                    let writer = self.writer.as_mut().expect("only a durable run is written");
                    writer.start(write, &self.machine, expires_at);
                }
            }
        }
    }

    fn next_alarm(&self) -> Option<Instant> {
        match (&self.phase, &self.turns.worker) {
            (Phase::Running, WorkerSlot::Ready(_)) => Some(self.deadline.alarm()),
            (Phase::Running | Phase::Storing(_) | Phase::Reporting(_) | Phase::Asking(_), _) => None,
            (Phase::Waiting, _) => Some(self.expires),
            (Phase::Finishing(_), _) => Some(self.deadline.at()),
        }
    }

    fn handle_alarm(&mut self) -> Result<(), Stop> {
        let now = Instant::now();
        if self.history.as_ref().and_then(|updates| updates.due).is_some_and(|due| due <= now) {
            self.update_history();
        }
        match &self.phase {
            Phase::Running if self.deadline.is_turn_over_time(now) => Err(Stop::TimedOut),
            Phase::Waiting if now >= self.expires => Err(Stop::Expired),
            Phase::Finishing(stop) if now >= self.deadline.at() => Err(stop.clone()),
            _ => Ok(()),
        }
    }
}

enum Event {
    Caller(Caller),
    Storage(StorageEvent),
    Alarm,
    Timer(u32),
    Call(u32, Progress),
    Answer(String, serde_json::Value),
    Worker(rebuild::WorkerEvent),
    /// Another waiting run needs its room.
    Evicted,
    Draining,
}

impl From<Halt> for Stop {
    fn from(halt: Halt) -> Self {
        match halt {
            Halt::Cancelled => Self::Cancelled,
            Halt::ClaimLost => Self::ClaimLost,
            Halt::StorageFailed(cause) => {
                let error = format!("The run was stopped, so that none of its calls can be repeated: {cause}.");
                Self::Refused(Failure::new(Reason::StorageFailed, error))
            }
        }
    }
}
