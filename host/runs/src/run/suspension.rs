//! The callers' side of a run: answering `waiting`, and taking the next caller.

use std::time::Duration;

use tokio::time::Instant;

use super::{Next, Phase, Run, caller::Caller, deadline::Hold, questions::Asking, report, waiting};
use crate::{
    cell::Stop,
    journal,
    result::{CellResult, Question, Status, WaitReason},
};
use codecell_tools::text::prefix_within;

const MAX_QUOTED_QUESTION_BYTES: usize = 1000;

impl Run {
    /// The caller is answered `waiting`, or else with `status`, once the run is stored.
    pub(super) fn suspend(&mut self, status: Option<Status>) -> Result<(), Stop> {
        self.begin_waiting()?;
        self.phase = Phase::Storing(status.unwrap_or_else(|| report::waiting(self.id, self.machine.state())));
        self.machine.announce_held_calls();
        self.machine.suspend();
        Ok(())
    }

    /// The questions go to the client's user and not to its model, so the held calls stay unannounced.
    pub(super) fn suspend_to_ask(&mut self, questions: Vec<Question>) -> Result<(), Stop> {
        self.begin_waiting()?;
        self.phase = Phase::Asking(questions);
        self.machine.suspend();
        Ok(())
    }

    fn begin_waiting(&mut self) -> Result<(), Stop> {
        if self.permits_to_wait.is_none() {
            let permits: Result<_, _> = self.client.quotas.iter().map(|quota| quota.permit_to_wait()).collect();
            self.permits_to_wait = Some(permits.map_err(Stop::Refused)?);
            self.callers.get_or_insert_with(|| self.services.waiting.register(self.id, &self.client.token));
            self.services.waiting.admit(self.id).map_err(Stop::Refused)?;
        }
        self.questions.set_asking(Asking::Nobody);
        Ok(())
    }

    /// Storage is up to date. Output counts as received only now, so that a crash before this loses none.
    pub(super) fn report(&mut self) -> Result<Next, Stop> {
        let is_connected = self.caller.as_ref().is_some_and(Caller::is_connected);
        let has_output = self.turns.is_output_exact && (self.turns.budget.has_news() || !self.local.images.is_empty());
        let mut result = match std::mem::replace(&mut self.phase, Phase::Waiting) {
            Phase::Storing(status) if is_connected && has_output => {
                self.machine.report_output();
                self.phase = Phase::Reporting(status);
                return Ok(Next::Advance);
            }
            Phase::Reporting(status) if is_connected => self.with_output(status),
            Phase::Storing(status) | Phase::Reporting(status) => status.into(),
            Phase::Asking(questions) => {
                CellResult { questions, ..report::waiting(self.id, self.machine.state()).into() }
            }
            _ => unreachable!("only a run that is being suspended reports"),
        };
        let is_for_model = result.questions.is_empty();
        if is_connected && is_for_model {
            self.add_notes(&mut result);
            result.warnings.extend(self.client.take_notices());
            result.warnings.extend(self.pause().map(|cause| {
                let risk = if self.machine.stored_entries().is_none() {
                    " Until then it will not survive a restart."
                } else {
                    ""
                };
                waiting::paused(cause) + risk
            }));
            let has_news =
                !result.output.is_empty() || matches!(result.status, Status::Waiting { reason: WaitReason::Yield, .. });
            self.quiet_waits = Some(self.quiet_waits.filter(|_| !has_news).map_or(0, |count| count + 1));
        }
        if !self.caller.take().is_some_and(|caller| caller.answer(result)) {
            return Err(Stop::Cancelled);
        }
        self.is_known |= is_for_model;
        (self.expires, self.idle_since) = (Instant::now() + self.time_to_live(), Instant::now());
        // A journal that is not stored cannot make room.
        let bytes = self.machine.stored_entries().map_or(0, |_| self.machine.journal().bytes());
        self.worker_lease = None;
        self.worker_lease = Some(self.services.idle_workers.lease(self.id, bytes));
        let pool = self.generation().pool.clone();
        tokio::spawn(async move {
            pool.pause_after_answer().await;
            pool.refill().await;
        });
        Ok(Next::AwaitEvent)
    }

    pub(super) fn with_output(&mut self, status: Status) -> CellResult {
        let mut output = self.turns.budget.take_output(status.ending_bytes());
        CellResult { images: self.local.images.take(&mut output), output, ..status.into() }
    }

    pub(super) fn add_notes(&mut self, result: &mut CellResult) {
        let (journal, id) = (self.machine.journal(), self.id);
        result.reused_calls = journal.head.retry.is_some().then(|| self.machine.state().sent_calls.reused_count());
        if self.machine.state().sent_calls.has_read_unwrapped() {
            result.mark_external(self.services.defuse);
        }
        if !journal.is_whole() && !matches!(result.status, Status::Completed { .. }) {
            result.warnings.push(format!(
                "This run's requests and replies have passed {} MiB, so it can no longer be retried or rebuilt.",
                journal::MAX_BYTES >> 20
            ));
        }
        result.warnings.extend(self.machine.take_warnings());
        result.warnings.extend(self.extra_content.take_warning(&self.client.results));
        let Status::Waiting { reason: WaitReason::Approval, .. } = result.status else { return };
        if let Some((_, question)) = self.machine.state().questions().next() {
            result.warnings.push(format!(
                "A call waits for a person to answer a question. Ask the user to read `codecell runs show {id}`, and \
                 to answer with `codecell runs approve {id} --answer JSON` or `codecell runs deny {id}`. Then call \
                 wait. {}",
                prefix_within(question.message(), MAX_QUOTED_QUESTION_BYTES)
            ));
        }
        if self.machine.state().held_calls().next().is_some() || self.machine.state().questions().next().is_none() {
            result.warnings.push(format!(
                "A call needs a person's approval. Ask the user to read `codecell runs show {id}`, and to answer with \
                 `codecell runs approve {id}` or `codecell runs deny {id}`. Then call wait."
            ));
        }
    }

    /// How long the run is kept from now, if nobody waits on it.
    pub(super) fn time_to_live(&self) -> Duration {
        match self.expires.checked_duration_since(Instant::now()) {
            Some(left) if matches!(self.phase, Phase::Waiting) => left,
            _ if self.machine.awaits_a_person() => self.services.approval_ttl,
            _ => self.services.limits.waiting_ttl,
        }
    }

    /// A caller whose connection has dropped gives way to the next.
    pub(super) fn accept_caller(&mut self, caller: Caller) {
        if self.caller.as_ref().is_some_and(Caller::is_connected) {
            caller.answer(waiting::busy());
            return;
        }
        if let Some(replaced) = self.caller.replace(caller) {
            replaced.answer(waiting::busy());
        }
        if let Phase::Waiting | Phase::Running | Phase::Asking(_) = self.phase {
            self.deadline.restart(self.hold(), Instant::now());
            (self.phase, self.worker_lease, self.must_leave) = (Phase::Running, None, false);
        }
        self.hear_caller();
    }

    /// Takes in how the caller reaches a person, and the answers that it has brought.
    pub(super) fn hear_caller(&mut self) {
        let Some(options) = self.caller.as_mut().map(|caller| &mut caller.options) else { return };
        self.questions.set_asking(std::mem::take(&mut options.asking));
        self.calls.trace = options.trace.clone();
        for (id, answer) in std::mem::take(&mut options.answers) {
            self.accept_answer(&id, answer);
        }
    }

    pub(super) fn hold(&self) -> Hold {
        self.caller.as_ref().map_or_else(Hold::default, |Caller { options, .. }| Hold {
            await_results: options.await_results,
            quiet_waits: self.quiet_waits.unwrap_or(0),
            answer_by: options.answer_by,
        })
    }
}
