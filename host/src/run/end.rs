//! A run's final result, and what is kept of the run.

use super::{Caller, Run, Stop, requests::Requests, waiting::Departure};
use crate::{
    durable::End,
    journal,
    result::{CellResult, LastResult, Status},
};

impl Run {
    pub(super) async fn end(mut self, stop: Stop, caller: Option<Caller>) {
        self.journal_arrivals();
        self.requests = Requests::new(0);
        self.places_to_wait = None;
        let (client, id) = (self.client.clone(), self.id);
        let host = &client.host;
        let recording = match &host.recorder {
            Some(recorder) => recorder.record(id, &self.journal, &self.budget, &stop, &host.limits).await,
            None => Ok(()),
        };
        let is_cut = matches!(&stop, Stop::Returned(value) if self.budget.overflows_with(value.total_bytes));
        let departure = match stop {
            Stop::Cancelled => Some((Departure::Cancelled, End::Cancelled)),
            Stop::Expired => Some((Departure::Expired, End::Expired)),
            _ => None,
        };
        let mut result = self.final_result(stop);
        result.warnings.extend(recording.inspect_err(|fault| tracing::warn!("{fault}")).err());

        self.log_end(&result.status);

        let has_failed = matches!(result.status, Status::Failed(_)) && departure.is_none();
        let past = (self.journal.is_whole() && (has_failed || is_cut)).then(|| self.journal.past());
        let past = past.filter(|past| is_cut || !past.calls.is_empty());
        result.retry = past.as_ref().map(|past| journal::offer(id.to_string(), has_failed.then_some(&past.calls)));

        let (departure, end) = departure.unzip();
        let finished = || End::Finished(serde_json::json!(result).to_string());
        let for_retry = has_failed && past.is_some();
        let is_stored = self.keeper.finish(&self.journal, || end.unwrap_or_else(finished), for_retry).await;
        if let Some(past) = past.filter(|_| !is_stored) {
            host.retries.keep(id, &client.identity.owner, past);
        }
        let last = || LastResult { json: serde_json::json!(result), images: result.images.clone() };
        host.waiting.remove(id, || departure.unwrap_or_else(|| Departure::Finished(last())));
        if let Some(caller) = caller {
            // A caller that has gone can still read the result of a run that it knew by id.
            let _ = caller.answer.send(result);
        }
        // The answer goes out first: ending one process and starting the next would each take a core from it.
        let (worker, pool) = (self.worker.take(), self.dispatcher.generation.pool.clone());
        drop((self, client));
        tokio::task::yield_now().await;
        drop(worker);
        pool.restock().await;
    }

    /// The value and the error's text hold the user's data, so they stay out of the log.
    fn log_end(&self, status: &Status) {
        let code = if let Status::Failed(failure) = status { Some(failure.code) } else { None };
        tracing::info!(
            status = if code.is_some() { "failed" } else { "completed" },
            code = code.map(|code| serde_json::json!(code)).as_ref().and_then(|code| code.as_str()),
            calls = self.journal.calls().len(),
            ms = self.started.elapsed().as_millis() as u64,
            "run ended"
        );
    }

    fn final_result(&mut self, stop: Stop) -> CellResult {
        let mut status = stop.into_status(&self.budget, &self.client.results, &self.client.host.limits);
        let mut warning = None;
        match &mut status {
            Status::Failed(failure) => failure.bridge_dispatch_started = self.has_dispatched,
            _ => warning = self.client.store.commit(std::mem::take(&mut self.dispatcher.writes)).err(),
        }
        let ending_bytes = status.ending_bytes();
        let mut result = self.result(status, ending_bytes);
        result.warnings.extend(warning);
        result
    }
}
