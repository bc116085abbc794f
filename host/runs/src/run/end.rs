//! A run's final result, and what is kept of the run.

use std::time::Duration;

use futures::future::OptionFuture;
use serde_json::json;

use super::{
    Predecessor, Run,
    rebuild::WorkerSlot,
    report,
    start::retry_came_second,
    waiting::{self, Callers},
};
use crate::{
    cell::Stop,
    journal::now_ms,
    machine::{Halt, Survives, WriteOutcome},
    result::{CellResult, LastResult, Status},
    storage::{End, EndKind, STOPPED_RUN_TTL},
};

/// How long a caller waits for a database that is away: if it can call `wait`, and if it cannot.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const SHORT_PAUSE: Duration = Duration::from_secs(1);
const PICTURE_TIMEOUT: Duration = Duration::from_secs(3);

impl Run {
    pub(super) async fn end(mut self, stop: Stop) {
        self.calls.cancel_all();
        self.machine.stop_calls();
        self.permits_to_wait = None;
        let last_write = self.finish_write().await;
        let has_lost_claim =
            last_write.is_some_and(|outcome| self.machine.finish_write(outcome) == Err(Halt::ClaimLost));
        let has_returned = matches!(stop, Stop::Returned(_));
        let kept_stop = self.history.is_some().then(|| stop.clone());
        if self.services.keeps_pictures()
            && !matches!(stop, Stop::Returned(_) | Stop::Cancelled | Stop::Expired | Stop::ClaimLost)
        {
            self.picture_failure().await;
        }
        let finished = if has_lost_claim || matches!(stop, Stop::ClaimLost) { None } else { self.finish(stop).await };
        let (result, answer_to_wait) = match finished {
            Some((result, kind)) => {
                kept_stop.iter().for_each(|stop| self.end_history(stop, &result));
                let later = self.callers.is_some().then(|| match kind {
                    EndKind::Finished => {
                        waiting::finished(LastResult { json: json!(result), images: result.images.clone() })
                    }
                    _ => waiting::stopped(kind, result.clone()),
                });
                (result, later.map(|answer| (answer, Some(self.time_kept(kind)))))
            }
            // What became of the run is for storage to say.
            None => {
                self.services.retries.end(self.id, &self.client.token, None, Duration::ZERO);
                let result = match self.machine.stored_entries() {
                    Some(_) => self.status_of(Stop::ClaimLost).into(),
                    None => CellResult::from(retry_came_second()),
                };
                (result.clone(), Some((result, None)))
            }
        };
        self.log_end(&result.status);
        if let (Some(callers), Some((answer, ttl))) = (self.callers.take(), answer_to_wait) {
            self.services.waiting.remove(self.id, callers, answer, ttl);
        }
        if let Some(caller) = self.caller.take() {
            // A caller that has gone can still read the result of a run that it knew by id.
            caller.answer(result);
        }
        let pool = self.generation().pool.clone();
        // Any other worker may still be running, and is killed at once.
        let worker = has_returned.then(|| std::mem::replace(&mut self.turns.worker, WorkerSlot::Empty));
        drop(self);
        pool.pause_after_answer().await;
        drop(worker);
        pool.refill().await;
    }

    /// While the database is away another host may go on with the run, so its callers get no result but `waiting`.
    async fn finish_write(&mut self) -> Option<WriteOutcome> {
        let writer = self.writer.as_mut()?;
        let Some(database) = &self.services.shared else { return writer.finish_write().await };
        loop {
            let patience =
                if self.callers.is_some() { self.services.limits.timeout.min(LONGEST_PAUSE) } else { SHORT_PAUSE };
            let away = async { (database.until_away().await, tokio::time::sleep(patience).await).0 };
            tokio::select! {
                biased;
                outcome = writer.finish_write() => return outcome,
                Some(Some(caller)) = OptionFuture::from(self.callers.as_mut().map(Callers::recv)) => {
                    if let Some(earlier) = self.caller.replace(caller) {
                        earlier.answer(waiting::busy());
                    }
                }
                cause = away, if self.caller.is_some() => {
                    // No other host can know of this run. Its record is written once the database is back.
                    if self.callers.is_none() {
                        return Some(WriteOutcome::Written);
                    }
                    let result = CellResult { warnings: vec![waiting::paused(&cause)], ..waiting::still_waiting(self.id).into() };
                    if let Some(caller) = self.caller.take() {
                        caller.answer(result);
                    }
                }
            }
        }
    }

    /// Of the page that the cell last used.
    async fn picture_failure(&mut self) {
        let last = self
            .machine
            .state()
            .sent_calls
            .calls_of_this_run()
            .filter(|call| call.scope().is_some())
            .max_by_key(|call| call.order);
        let Some(taking) = last.and_then(|call| self.calls.picture(&self.generation(), call)) else { return };
        let picture = tokio::time::timeout(PICTURE_TIMEOUT, taking).await.ok().flatten();
        self.history.as_mut().zip(picture).into_iter().for_each(|(updates, picture)| updates.add_picture(0, picture));
    }

    fn time_kept(&self, kind: EndKind) -> Duration {
        if kind == EndKind::Finished { self.services.limits.waiting_ttl } else { STOPPED_RUN_TTL }
    }

    /// Makes the result, and keeps what a retry or a late `wait` needs. It gives nothing if the run's claim is lost.
    async fn finish(&mut self, stop: Stop) -> Option<(CellResult, EndKind)> {
        let (services, id) = (self.services.clone(), self.id);
        let recorded = match &services.recorder {
            Some(recorder) => {
                recorder.record(id, self.machine.journal(), &self.turns.budget, &stop, &services.limits).await
            }
            None => Ok(()),
        };
        let is_cut = matches!(&stop, Stop::Returned(value) if self.turns.budget.overflows_with(value.total_bytes));
        let kind = match stop {
            Stop::Cancelled => EndKind::Cancelled,
            Stop::Expired => EndKind::Expired,
            _ => EndKind::Finished,
        };
        let mut result = self.final_result(stop, kind);
        result.warnings.extend(recorded.inspect_err(|fault| tracing::warn!("{fault}")).err());

        let (sent_calls, has_failed) = (&self.machine.state().sent_calls, matches!(result.status, Status::Failed(_)));
        let is_whole = self.machine.journal().is_whole();
        result.retry = match kind {
            _ if !is_whole => None,
            EndKind::Finished if has_failed => {
                (sent_calls.count() > 0).then(|| report::retry_after_failure(id, Some(sent_calls)))
            }
            EndKind::Finished => is_cut.then(|| report::retry_after_cut(id)),
            _ => (self.is_known || sent_calls.has_own_effects())
                .then(|| report::retry_after_failure(id, Some(sent_calls))),
        };
        if kind == EndKind::Cancelled && !self.is_known && sent_calls.has_own_effects() {
            let advice = match result.retry {
                Some(_) => format!("To go on without repeating them, exec it with retryOf: \"{id}\""),
                None => "Check their effects".into(),
            };
            let notice = format!("An earlier cell was cancelled after it had made calls. {advice}.");
            tracing::info!("{notice}");
            self.client.notify(notice);
        }
        self.keep(&mut result, kind).await?;
        // Only now is it certain that no other process has gone on with the run.
        if matches!(result.status, Status::Completed { .. }) {
            result.warnings.extend(self.client.store.commit(std::mem::take(&mut self.local.writes)).err());
            result.warnings.extend(self.client.share_values().await.err());
        }
        Some((result, kind))
    }

    /// The record goes to storage if it can, and else stays in memory. A result that was only cut is not worth a write.
    async fn keep(&mut self, result: &mut CellResult, kind: EndKind) -> Option<()> {
        let (machine, ttl) = (&self.machine, self.time_kept(kind));
        let is_stored = machine.stored_entries().is_some();
        let stored_predecessor =
            if let Some(Predecessor::Stored(claim)) = self.predecessor { Some(claim.run) } else { None };
        // An earlier retryId leads here once this run has succeeded it.
        let is_successor = machine.journal().head.retry.is_some() && (is_stored || stored_predecessor.is_none());
        let is_wanted = machine.journal().is_whole() && (result.retry.is_some() || is_successor);
        let may_stay_in_memory = matches!(result.status, Status::Completed { .. })
            && self.services.shared.is_none()
            && (machine.journal().head.retry.is_none() || matches!(self.predecessor, Some(Predecessor::InMemory(_))));
        let is_retryable = is_wanted && !may_stay_in_memory && !machine.is_abandoned();
        let outcome = match self.writer.as_mut().filter(|_| is_stored || is_retryable) {
            Some(writer) => {
                let end = End { kind, result: json!(result).to_string(), is_retryable };
                // If any other end is lost with the power, the run is rebuilt, and still sends nothing twice.
                let survives = if kind == EndKind::Cancelled { Survives::PowerLoss } else { Survives::Crash };
                writer.start_end(machine, end, now_ms() + ttl.as_millis() as i64, survives);
                self.finish_write().await
            }
            None => None,
        };
        if is_stored && let (Some(WriteOutcome::Failed(_)), Some(writer)) = (&outcome, &mut self.writer) {
            let _ = writer.abandon().await;
        }
        let machine = &self.machine;
        let is_in_memory = match (outcome, stored_predecessor) {
            (Some(WriteOutcome::Written), _) => is_wanted && !is_retryable,
            (Some(WriteOutcome::ClaimLost), _) if is_stored => return None,
            // It has sent nothing, so the id that it retried still knows everything.
            (_, Some(predecessor)) if !is_stored => {
                result.retry.iter_mut().for_each(|offer| offer.retry_id = predecessor.to_string());
                false
            }
            _ => is_wanted,
        };
        let record = is_in_memory.then(|| machine.state().record(machine.journal()));
        self.services.retries.end(self.id, &self.client.token, record, ttl);
        Some(())
    }

    /// The value and the error's text hold the user's data, so they stay out of the log.
    fn log_end(&self, status: &Status) {
        let failure = if let Status::Failed(failure) = status { Some(failure) } else { None };
        tracing::info!(
            status = if failure.is_some() { "failed" } else { "completed" },
            code = failure.map(|failure| <&str>::from(failure.code)),
            reason = failure.map(|failure| failure.reason.as_ref()),
            calls = self.machine.state().sent_calls.count(),
            ms = self.started.elapsed().as_millis() as u64,
            "run ended"
        );
    }

    fn status_of(&self, stop: Stop) -> Status {
        let mut status = stop.into_status(&self.turns.budget, &self.client.results, &self.services.limits);
        if let Status::Failed(failure) = &mut status {
            failure.bridge_dispatch_started = self.machine.state().has_dispatched();
        }
        status
    }

    fn final_result(&mut self, stop: Stop, kind: EndKind) -> CellResult {
        let status = self.status_of(stop);
        let mut result = self.with_output(status);
        if matches!(&result.status, Status::Completed { value } if value.is_null()) && result.output.is_empty() {
            result.called = report::called(&self.machine.state().sent_calls);
        }
        self.add_notes(&mut result);
        if kind == EndKind::Finished {
            result.warnings.extend(self.client.take_notices());
        }
        result
    }
}
