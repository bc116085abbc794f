//! A run as a state machine with no I/O: events in, journal entries and [`Command`]s out.
//!
//! Every decision about a call is made here. The loop in [`crate::run`] only carries the commands out.

mod calls;
mod in_flight;
mod plan;
mod sent_calls;
#[cfg(test)]
mod simulation;
mod state;
#[cfg(test)]
mod tests;
mod write_ahead;

use std::{
    collections::{HashSet, VecDeque},
    sync::Arc,
};

use codecell_runtime::protocol::{ClockReading, Method, Request};
use serde_json::value::RawValue;

use self::{calls::Calls, write_ahead::WriteAhead};
pub use self::{
    calls::{Check, PermittedCall, Verdict},
    plan::Admitted,
    sent_calls::{SentCalls, UNKNOWN_SCOPE},
    state::{HeldCall, OpenQuestion, QUESTION_BASE, RunState, Stage},
    write_ahead::{Durability, Halt, Survives, Write, WriteOutcome},
};
use crate::journal::{Entry, Journal};
use codecell_tools::{
    policy::Decision,
    tool::{CallContext, CallError, Effect, Reply, ToolId},
};

/// As in browsers. No run lives to see a longer timer ring.
const MAX_TIMER_MS: f64 = i32::MAX as f64;

/// Replies that are sent to a busy worker. So few, and so small, fit in its socket while it is not reading.
const MAX_QUEUED_TURNS: usize = 16;
const MAX_QUEUED_REPLY_BYTES: usize = 2048;

pub enum Command {
    /// Check a call's input and the policy, and answer with [`Machine::admit`].
    Check {
        request: Arc<Request>,
        tool: ToolId,
    },
    /// Ask the tool where the call would run, and answer with [`Machine::locate`].
    Locate {
        id: u32,
        context: CallContext,
    },
    /// Start the call, and answer with [`Machine::answer`].
    Send(PermittedCall),
    /// Follow a call that an earlier process started, and answer with [`Machine::answer`].
    Resume {
        request: Arc<Request>,
        tool: ToolId,
        task: Arc<str>,
    },
    /// The call has ended without being sent.
    Close {
        id: u32,
        decision: Decision,
    },
    /// Handle a request that is no tool call, and answer with [`Machine::answer`].
    Serve(Arc<Request>),
    /// Answer with [`Machine::fire_timer`] after this long, which for 0 is before the next command.
    SetTimer {
        id: u32,
        ms: u64,
    },
    ClearTimer(u32),
    /// Answer with [`Machine::finish_write`].
    Write(Write),
}

/// The worker is not trusted to keep to the protocol.
#[derive(Debug, PartialEq)]
pub struct ProtocolViolation(pub &'static str);

/// What a worker reported at the end of a turn.
pub struct TurnReport {
    pub clock: Vec<ClockReading>,
    pub cancelled: Vec<u32>,
    pub requests: Vec<Request>,
    pub has_ended: bool,
}

pub struct Machine {
    journal: Journal,
    state: RunState,
    write_ahead: WriteAhead,
    commands: VecDeque<Command>,
    calls: Calls,
    /// For each turn that the worker has yet to end, the reply that begins it.
    turns: VecDeque<Option<u32>>,
    /// The held calls and the questions that a `waiting` result of this process has told of.
    announced: HashSet<u32>,
    warnings: Vec<String>,
    /// Milliseconds since the epoch.
    now: i64,
}

impl Machine {
    /// For a journal with no entries, whose worker has been given the source.
    pub fn start(journal: Journal, durability: Durability, now: i64) -> Self {
        Self {
            state: RunState::new(&journal.head),
            write_ahead: WriteAhead::new(durability, journal.entries().len()),
            journal,
            commands: VecDeque::new(),
            calls: Calls::default(),
            turns: [None].into(),
            announced: HashSet::new(),
            warnings: Vec::new(),
            now,
        }
    }

    /// For a stored journal whose process has ended. `inspect` sees each entry, with the state before it.
    pub fn recover(journal: Journal, now: i64, mut inspect: impl FnMut(&RunState, &Entry)) -> Self {
        let mut machine = Self::start(journal, Durability::Stored, now);
        for entry in machine.journal.entries() {
            inspect(&machine.state, entry);
            machine.state.apply(entry);
        }
        machine.reset_turns();
        let mut open: Vec<_> = (machine.state.requests())
            .filter(|open| !matches!(open.stage, Stage::Answered(_)))
            .map(|open| (open.request.clone(), open.made_at, matches!(open.stage, Stage::Sent { .. })))
            .collect();
        // Timers that are overdue ring as they are set, so they come last, in the order in which they fell due.
        open.sort_by_key(|(request, made_at, _)| match request.method {
            Method::Sleep { ms } => Some(made_at.saturating_add(ms as i64)),
            _ => None,
        });
        for (request, made_at, was_sent) in open {
            match &request.method {
                Method::Call { .. } if let Some(resume) = machine.resumption(request.id) => {
                    machine.commands.push_back(resume);
                }
                Method::Call { tool } if was_sent => {
                    let message = format!(
                        "{tool} was sent, but codecell ended before it answered. Check whether it took effect."
                    );
                    machine.answer(request.id, Reply::new(Err(CallError::effect_unknown(message)), Effect::Unknown));
                }
                _ => machine.begin(request, made_at),
            }
        }
        machine
    }

    pub fn journal(&self) -> &Journal {
        &self.journal
    }

    pub fn state(&self) -> &RunState {
        &self.state
    }

    pub fn set_time(&mut self, now: i64) {
        self.now = now;
    }

    /// Call this until it gives nothing, after each event.
    pub fn next_command(&mut self) -> Option<Command> {
        (self.commands.pop_front())
            .or_else(|| self.next_send().map(Command::Send))
            .or_else(|| self.write_ahead.next_write(self.journal.entries().len()).map(Command::Write))
    }

    fn record(&mut self, entry: Entry) {
        self.state.apply(&entry);
        self.journal.push(entry);
        if !self.journal.is_whole() {
            self.write_ahead.overflow();
            self.state.sent_calls.forget_own_calls();
        }
    }

    fn begin(&mut self, request: Arc<Request>, made_at: i64) {
        let id = request.id;
        match request.method {
            Method::Call { .. } => self.check(request),
            Method::Sleep { ms } => {
                let ms = (ms.min(MAX_TIMER_MS) as u64).saturating_sub((self.now - made_at).max(0) as u64);
                self.commands.push_back(Command::SetTimer { id, ms });
            }
            Method::Yield => {}
            _ => self.commands.push_back(Command::Serve(request)),
        }
    }

    /// How many turns the worker has yet to end.
    pub fn turns_in_progress(&self) -> usize {
        self.turns.len()
    }

    /// The worker is gone. The next one is played back to the last turn that ended.
    pub fn reset_turns(&mut self) {
        self.turns = if self.state.has_begun() { [].into() } else { [None].into() };
    }

    fn undelivered(&self) -> impl Iterator<Item = (u32, &Arc<Reply>)> {
        self.state.replies().skip(self.turns.iter().flatten().count())
    }

    pub fn has_replies(&self) -> bool {
        self.undelivered().next().is_some()
    }

    /// The next reply for the worker. A busy one gets only small replies, and no timer's, which it may be clearing.
    pub fn deliver(&mut self) -> Option<(u32, Arc<Reply>)> {
        let (id, reply) = self.undelivered().next()?;
        let can_queue = || {
            let is_small = reply.bytes() <= MAX_QUEUED_REPLY_BYTES;
            self.turns.len() < MAX_QUEUED_TURNS && is_small && !self.is_timer(id) && !self.has_yield()
        };
        let reply = (self.turns.is_empty() || can_queue()).then(|| reply.clone())?;
        self.turns.push_back(Some(id));
        Some((id, reply))
    }

    fn is_timer(&self, id: u32) -> bool {
        self.state.request(id).is_some_and(|open| matches!(open.request.method, Method::Sleep { .. }))
    }

    pub fn end_turn(&mut self, report: TurnReport) -> Result<(), ProtocolViolation> {
        let TurnReport { clock, cancelled, requests, has_ended } = report;
        let delivered = *self.turns.front().ok_or(ProtocolViolation("it spoke out of turn"))?;
        let mut closed: HashSet<_> = delivered.into_iter().collect();
        if !cancelled.iter().all(|id| self.is_timer(*id) && closed.insert(*id)) {
            return Err(ProtocolViolation("it cleared a timer that it never set"));
        }
        let open = self.state.requests().len() - closed.len() + requests.len();
        if open > self.journal.head.limits.max_in_flight {
            return Err(ProtocolViolation("it made too many requests at once"));
        }
        let ids = std::iter::once(self.state.last_request()).chain(requests.iter().map(|request| request.id));
        if !ids.chain([QUESTION_BASE]).is_sorted_by(|earlier, later| earlier < later) {
            return Err(ProtocolViolation("it used a request's id again"));
        }
        if open == 0 && !has_ended {
            return Err(ProtocolViolation("it waits for nothing"));
        }
        self.turns.pop_front();
        self.commands.extend(cancelled.iter().copied().map(Command::ClearTimer));
        let requests: Vec<_> = requests.into_iter().map(Arc::new).collect();
        self.record(Entry::Turn { delivered, clock, cancelled, requests: requests.clone(), at: self.now });
        requests.into_iter().for_each(|request| self.begin(request, self.now));
        Ok(())
    }

    pub fn fire_timer(&mut self, id: u32) {
        self.answer(id, Reply::done(RawValue::NULL.to_owned()));
    }

    pub fn answer(&mut self, id: u32, mut reply: Reply) {
        let waiting: usize = self.undelivered().map(|(_, reply)| reply.bytes()).sum();
        let (bytes, allowance) = (reply.bytes(), self.journal.head.limits.data_bytes);
        // A timer's or a yield's empty reply always fits.
        if waiting + bytes > allowance && bytes > RawValue::NULL.get().len() {
            reply.outcome = Err(CallError::tool(format!(
                "The call ran, but its reply of {bytes} bytes was dropped: a cell's unread replies may total {allowance} \
                 bytes, and {waiting} were waiting. Ask for less, or make large calls one at a time."
            )));
        }
        self.accept_reply(id, Arc::new(reply));
    }

    fn accept_reply(&mut self, id: u32, reply: Arc<Reply>) {
        let ends_call = match self.state.request(id).map(|open| &open.stage) {
            None | Some(Stage::Answered(_)) => return,
            Some(Stage::Pending) => false,
            Some(Stage::Held(_) | Stage::Sent { .. }) => true,
        };
        self.settle_question(id);
        self.record(Entry::Answered { id, reply, at: self.now });
        if ends_call {
            self.write_ahead.require(self.journal.entries().len(), Survives::Crash);
        }
    }

    fn yields(&self) -> impl Iterator<Item = u32> {
        let pending = self.state.requests().filter(|open| matches!(open.stage, Stage::Pending));
        pending.filter(|open| open.request.method == Method::Yield).map(|open| open.request.id)
    }

    pub fn has_yield(&self) -> bool {
        self.yields().next().is_some()
    }

    /// The requests that await approval, and the keys of the open questions.
    fn awaiting_a_person(&self) -> impl Iterator<Item = u32> {
        self.awaiting_approval().map(|(id, _)| id).chain(self.state.questions().map(|(_, question)| question.key()))
    }

    pub fn awaits_a_person(&self) -> bool {
        self.awaiting_a_person().next().is_some()
    }

    /// Whether a call awaits a person, and the client has not been told.
    pub fn has_unannounced_call(&self) -> bool {
        self.awaiting_a_person().any(|key| !self.announced.contains(&key))
    }

    /// A `waiting` result is about to tell of them.
    pub fn announce_held_calls(&mut self) {
        self.announced = self.awaiting_a_person().collect();
    }

    /// Answers the yields, whose replies the next `wait` delivers, and has the run stored.
    pub fn suspend(&mut self) {
        Vec::from_iter(self.yields()).into_iter().for_each(|id| self.fire_timer(id));
        self.record(Entry::Suspended);
        self.write_ahead.begin_storing();
        self.write_ahead.require(self.journal.entries().len(), Survives::PowerLoss);
    }

    /// A result is about to carry the output so far.
    pub fn report_output(&mut self) {
        self.record(Entry::Reported);
        self.write_ahead.require(self.journal.entries().len(), Survives::Crash);
    }

    /// Whether a result may go out: storage has all that it must, or never will.
    pub fn is_up_to_date(&self) -> bool {
        self.write_ahead.is_up_to_date()
    }

    pub fn finish_write(&mut self, outcome: WriteOutcome) -> Result<(), Halt> {
        if let WriteOutcome::Failed(cause) = &outcome {
            self.warn(format!("This run will not survive a restart of codecell, because {cause}."));
        }
        self.write_ahead.finish_write(outcome).inspect_err(|_| self.warnings.clear())
    }

    /// How many entries storage has, if it has the run.
    pub fn stored_entries(&self) -> Option<usize> {
        self.write_ahead.stored()
    }

    /// Whether the stored journal has been given up, and lags behind the run.
    pub fn is_abandoned(&self) -> bool {
        self.write_ahead.is_abandoned()
    }

    /// For the run's next result, which has room for a few.
    pub fn warn(&mut self, warning: String) {
        const MAX_WARNINGS: usize = 10;
        match self.warnings.len() {
            _ if self.warnings.contains(&warning) => {}
            ..MAX_WARNINGS => self.warnings.push(warning),
            MAX_WARNINGS => self.warnings.push("More warnings of these kinds are left out.".into()),
            _ => {}
        }
    }

    pub fn take_warnings(&mut self) -> Vec<String> {
        std::mem::take(&mut self.warnings)
    }
}
