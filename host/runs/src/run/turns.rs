//! The cell's side of a run: delivering replies, hearing the worker, and replacing one that is killed.

use std::time::Duration;

use codecell_runtime::protocol::{ClockReading, FromWorker, Turn};
use tokio::time::Instant;

use super::{
    Next, Phase, Run,
    deadline::{Awaited, Deadline},
    rebuild::{Rebuilt, WorkerEvent, WorkerSlot},
};
use crate::{
    cell::{Budget, Stop, to_worker},
    journal,
    machine::{ProtocolViolation, TurnReport},
    result::{Failure, Reason, Status},
};

/// A turn's readings are kept until it ends. An hour of busy waiting stays below this.
const MAX_READINGS: usize = journal::MAX_BYTES / size_of::<ClockReading>();

/// Replies queue behind a turn only while turns are this short, since each queued one holds the caller up.
const QUICK_TURN: Duration = Duration::from_millis(5);

/// After this many kills in a row, with no turn between them, the caller is answered `waiting`.
const KILLS_PER_CALLER: usize = 4;
/// After this many, it is the cell that gets its worker killed.
const MAX_KILLS: usize = 100;

pub(super) struct Turns {
    pub worker: WorkerSlot,
    pub budget: Budget,
    /// False if the budget lacks output, or has some that the next worker will give again.
    pub is_output_exact: bool,
    /// What the worker has read of the clock in its present turn.
    clock: Vec<ClockReading>,
    /// When that turn began, or the rebuild.
    began: Instant,
    /// How long its turns have taken, which a rebuild would take again.
    pub busy: Duration,
    was_quick: bool,
    kills: usize,
}

impl Turns {
    pub fn new(output_bytes: usize) -> Self {
        Self {
            worker: WorkerSlot::Empty,
            budget: Budget::new(output_bytes),
            is_output_exact: false,
            clock: Vec::new(),
            began: Instant::now(),
            busy: Duration::ZERO,
            was_quick: false,
            kills: 0,
        }
    }
}

impl Run {
    /// The worker has been through every turn of the journal. The caller's time counts from here.
    pub(super) fn attach(&mut self, worker: WorkerSlot) {
        let now = Instant::now();
        (self.turns.worker, self.turns.is_output_exact) = (worker, true);
        self.deadline = Deadline::new(self.services.limits.timeout, self.hold(), now);
        if self.machine.turns_in_progress() > 0 {
            self.begin_turn(now);
        }
    }

    fn begin_turn(&mut self, now: Instant) {
        self.turns.began = now;
        self.deadline.begin_turn(now);
    }

    pub(super) fn run_cell(&mut self) -> Result<Next, Stop> {
        match self.turns.worker {
            WorkerSlot::Empty if !self.machine.journal().is_whole() => return Err(Stop::WorkerKilled),
            WorkerSlot::Empty => {
                self.turns.began = Instant::now();
                self.turns.worker =
                    WorkerSlot::rebuild(&self.services, &self.generation(), self.machine.journal().clone());
                return Ok(Next::AwaitEvent);
            }
            WorkerSlot::Rebuilding(_) => return Ok(Next::AwaitEvent),
            WorkerSlot::Ready(_) => {}
        }
        let now = Instant::now();
        if self.machine.turns_in_progress() == 0 {
            self.questions.ask(&self.machine, &self.services.draining);
            let must_announce = !self.questions.can_ask() && self.machine.has_unannounced_call();
            if !self.questions.can_ask() && self.writer.is_none() && self.machine.awaits_a_person() {
                self.refuse_for_want_of_a_person();
                return Ok(Next::Advance);
            }
            // Calls of one turn are announced together, so those that are still being located come first.
            let has_passed = self.deadline.has_passed(now);
            let is_idle = !self.machine.has_replies() && !self.machine.is_locating();
            if (is_idle || has_passed) && !self.machine.has_yield() {
                let questions = self.questions.for_result(&self.machine);
                if !questions.is_empty() {
                    return self.suspend_to_ask(questions).map(|()| Next::Advance);
                }
            }
            if (must_announce && is_idle) || self.machine.has_yield() || has_passed {
                return self.suspend(None).map(|()| Next::Advance);
            }
            let awaited = if self.questions.is_open() { Awaited::Person } else { Awaited::Requests };
            if self.deliver() { self.begin_turn(now) } else { self.deadline.go_idle(awaited, now) }
        }
        while self.turns.was_quick
            && self.machine.turns_in_progress() > 0
            && !self.deadline.has_passed(now)
            && self.deliver()
        {}
        Ok(Next::AwaitEvent)
    }

    /// Returns whether there was a reply that the worker could be sent.
    fn deliver(&mut self) -> bool {
        let WorkerSlot::Ready(worker) = &mut self.turns.worker else { return false };
        self.machine.deliver().map(|(id, reply)| worker.send(&to_worker(id, &reply))).is_some()
    }

    pub(super) fn handle_worker_event(&mut self, event: WorkerEvent) -> Result<(), Stop> {
        match event {
            WorkerEvent::Message(Ok(message)) => self.accept(message),
            // A host with another release of V8 may do as before.
            WorkerEvent::Rebuilt(Rebuilt::Failed(Stop::Refused(mut failure)))
                if self.services.shared.is_some() && self.is_known =>
            {
                failure.error += "\nThe run is left for another host: call wait again, or ask the user to cancel it.";
                self.must_leave = true;
                self.suspend(Some(Status::Failed(failure)))
            }
            WorkerEvent::Message(Err(stop)) | WorkerEvent::Rebuilt(Rebuilt::Failed(stop)) => self.lose_worker(stop),
            WorkerEvent::Rebuilt(Rebuilt::Ready(playback)) => {
                (self.turns.budget, self.turns.busy) = (playback.budget, self.turns.began.elapsed());
                self.attach(WorkerSlot::Ready(playback.worker));
                self.phase = playback.stop.map_or(Phase::Running, Phase::Finishing);
                Ok(())
            }
            WorkerEvent::Rebuilt(Rebuilt::Unavailable(cause)) => {
                let error = format!("The run is still waiting, so call wait again later. {cause}");
                self.must_leave = self.services.shared.is_some();
                // A caller of `exec` needs the run's id, which only a `waiting` result has.
                if !self.is_known {
                    self.machine.warn(error);
                    return self.suspend(None);
                }
                self.suspend(Some(Status::Failed(Failure::new(Reason::EngineUnavailable, error))))
            }
        }
    }

    /// Takes in one message from the worker, which is not trusted to keep to the protocol.
    fn accept(&mut self, message: FromWorker) -> Result<(), Stop> {
        match message {
            FromWorker::OutOfMemory => return self.lose_worker(Stop::OutOfMemory),
            FromWorker::Crashed(cause) => return self.lose_worker(Stop::WorkerFailed(cause)),
            _ if self.machine.turns_in_progress() == 0 => return Err(Stop::protocol_violation("it spoke out of turn")),
            FromWorker::Unconfined(layers) => self.services.missing_layers.report(layers),
            FromWorker::Clock(_) if self.turns.clock.len() > MAX_READINGS => {}
            FromWorker::Clock(readings) => self.turns.clock.extend(readings),
            FromWorker::Output(item) => self.turns.budget.push(&item).map_err(Stop::protocol_violation)?,
            FromWorker::Turn(turn) => return self.end_turn(turn),
        }
        Ok(())
    }

    fn end_turn(&mut self, Turn { cancelled, requests, ending }: Turn) -> Result<(), Stop> {
        let clock = std::mem::take(&mut self.turns.clock);
        (self.machine.end_turn(TurnReport { clock, cancelled, requests, has_ended: ending.is_some() }))
            .map_err(|ProtocolViolation(what)| Stop::protocol_violation(what))?;
        let now = Instant::now();
        (self.turns.kills, self.turns.was_quick) = (0, now - self.turns.began < QUICK_TURN);
        self.turns.busy += now - self.turns.began;
        if let Some(ending) = ending {
            self.phase = Phase::Finishing(ending.into());
        } else if self.machine.turns_in_progress() == 0 {
            self.deadline.go_idle(Awaited::Requests, now);
        } else if self.deadline.is_overdue(now) && self.has_room_to_rebuild() {
            // Queued replies cannot be taken back from this worker, but the next one has not had them.
            self.drop_worker();
            self.turns.is_output_exact = true;
            self.suspend(None)?;
        } else {
            self.begin_turn(now);
        }
        Ok(())
    }

    fn has_room_to_rebuild(&self) -> bool {
        let awaits_tools = self.machine.has_active_calls() || self.machine.state().held_calls().next().is_some();
        self.machine.journal().has_room_for_replies(awaits_tools)
    }

    fn drop_worker(&mut self) {
        self.turns.is_output_exact &= self.machine.turns_in_progress() == 0;
        (self.turns.worker, self.worker_lease) = (WorkerSlot::Empty, None);
        self.turns.clock.clear();
        self.machine.reset_turns();
    }

    pub(super) fn can_give_up_worker(&self) -> bool {
        matches!(self.turns.worker, WorkerSlot::Ready(_)) && self.has_room_to_rebuild()
    }

    /// Its lease stays, for its journal.
    pub(super) fn give_up_worker(&mut self) {
        let lease = self.worker_lease.take();
        if self.can_give_up_worker() {
            self.drop_worker();
        }
        self.worker_lease = lease;
    }

    fn lose_worker(&mut self, cause: Stop) -> Result<(), Stop> {
        let is_whole = self.machine.journal().is_whole();
        match (&self.phase, &cause) {
            (Phase::Finishing(_), _) => self.turns.worker = WorkerSlot::Empty,
            (Phase::Running, Stop::WorkerKilled) if is_whole && self.turns.kills < MAX_KILLS => {
                tracing::warn!("the cell's worker was killed, so the run is being rebuilt");
                self.drop_worker();
                self.turns.kills += 1;
                if self.turns.kills.is_multiple_of(KILLS_PER_CALLER) {
                    self.machine.warn("The cell's engine keeps being killed. The run is kept, so call wait.".into());
                    self.suspend(None)?;
                }
            }
            // An idle cell has done nothing to its worker.
            (Phase::Storing(_) | Phase::Reporting(_) | Phase::Asking(_) | Phase::Waiting, _) if is_whole => {
                self.drop_worker()
            }
            _ => return Err(cause),
        }
        Ok(())
    }
}
