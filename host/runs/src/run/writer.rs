//! Carries out the machine's writes under the run's claim, and hears the orders that storage has for it.

use std::{ops::Range, sync::Arc};

use futures::{StreamExt, stream::BoxStream};

use crate::{
    machine::{Machine, Survives, Write, WriteOutcome},
    storage::{Batch, Claim, End, NewRun, Operation, Order, Storage},
};

pub(super) enum StorageEvent {
    Written(WriteOutcome),
    Order(Order),
}

pub(super) struct JournalWriter {
    storage: Arc<dyn Storage>,
    claim: Claim,
    token: String,
    /// The stored run that this one retries.
    retry_of: Option<Claim>,
    in_progress: Option<Operation<WriteOutcome>>,
    orders: Option<BoxStream<'static, Order>>,
}

impl JournalWriter {
    pub fn new(storage: Arc<dyn Storage>, claim: Claim, token: String, retry_of: Option<Claim>) -> Self {
        Self { storage, claim, token, retry_of, in_progress: None, orders: None }
    }

    pub fn subscribe(&mut self) {
        self.orders.get_or_insert_with(|| self.storage.subscribe(self.claim.run));
    }

    pub fn start(&mut self, write: Write, machine: &Machine, expires_at: i64) {
        self.subscribe();
        self.in_progress = Some(match write {
            Write::Append { entries, survives } => {
                self.storage.append(self.batch(machine, entries, expires_at, survives))
            }
            Write::Abandon => self.storage.abandon(self.claim),
        });
    }

    fn batch(&self, machine: &Machine, entries: Range<usize>, expires_at: i64, survives: Survives) -> Batch {
        let journal = machine.journal();
        let new = || NewRun { token: self.token.clone(), head: journal.head.clone(), retry_of: self.retry_of };
        Batch {
            claim: self.claim,
            new: machine.stored_entries().is_none().then(new),
            position: entries.start,
            entries: journal.entries()[entries].to_vec(),
            expires_at,
            calls: machine.state().sent_calls.count(),
            awaits_a_person: machine.awaits_a_person(),
            survives,
            end: None,
        }
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> StorageEvent {
        let orders = futures::future::OptionFuture::from(self.orders.as_mut().map(StreamExt::next));
        tokio::select! {
            biased;
            Some(outcome) = finish(&mut self.in_progress) => StorageEvent::Written(outcome),
            Some(Some(order)) = orders => StorageEvent::Order(order),
            else => std::future::pending().await,
        }
    }

    /// Waits for the write in progress, if there is one.
    pub async fn finish_write(&mut self) -> Option<WriteOutcome> {
        finish(&mut self.in_progress).await
    }

    /// The run's last write.
    pub async fn end(&mut self, machine: &Machine, end: End, expires_at: i64, survives: Survives) -> WriteOutcome {
        let all = machine.journal().entries().len();
        let entries = if end.is_retryable { machine.stored_entries().unwrap_or(0)..all } else { all..all };
        let batch = Batch { end: Some(end), ..self.batch(machine, entries, expires_at, survives) };
        self.in_progress = Some(self.storage.append(batch));
        let outcome = self.finish_write().await.expect("a write was started");
        if let (WriteOutcome::Failed(_), Some(_)) = (&outcome, machine.stored_entries()) {
            // If this fails too, the stored journal still has every call that was sent.
            let _ = self.storage.abandon(self.claim).await;
        }
        outcome
    }
}

async fn finish(write: &mut Option<Operation<WriteOutcome>>) -> Option<WriteOutcome> {
    let outcome = write.as_mut()?.await;
    *write = None;
    Some(outcome.unwrap_or_else(|error| {
        tracing::warn!("this run cannot be stored: {error}");
        WriteOutcome::Failed(error.to_string())
    }))
}
