//! Carries out the machine's writes under the run's claim, and hears the orders that storage has for it.

use std::{ops::Range, sync::Arc};

use futures::{StreamExt, future::OptionFuture, stream::BoxStream};

use super::services::RunServices;
use crate::{
    machine::{Machine, Survives, Write, WriteOutcome},
    storage::{Batch, Claim, End, NewRun, Operation, Order, Postgres, Storage},
};

pub(super) enum StorageEvent {
    Written(WriteOutcome),
    Order(Order),
    /// The write in progress waits for the database.
    Paused,
    /// The database is back, and lacks the run.
    Back,
}

pub(super) struct JournalWriter {
    storage: Arc<dyn Storage>,
    shared: Option<Postgres>,
    /// Why the write in progress waits.
    pub pause: Option<String>,
    /// The run's first write failed because the database was away.
    missed_database: bool,
    claim: Claim,
    token: String,
    /// The stored run that this one retries.
    retry_of: Option<Claim>,
    in_progress: Option<Operation<WriteOutcome>>,
    orders: Option<BoxStream<'static, Order>>,
}

impl JournalWriter {
    /// Absent if runs are not durable.
    pub fn new(services: &RunServices, claim: Claim, token: String, retry_of: Option<Claim>) -> Option<Self> {
        let (storage, shared) = (services.storage.clone()?, services.shared.clone());
        Some(Self {
            storage,
            shared,
            pause: None,
            missed_database: false,
            claim,
            token,
            retry_of,
            in_progress: None,
            orders: None,
        })
    }

    pub fn release(self) -> Claim {
        self.storage.release(self.claim);
        self.claim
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
        let orders = OptionFuture::from(self.orders.as_mut().map(StreamExt::next));
        let may_pause = self.in_progress.is_some() && self.pause.is_none();
        let away = OptionFuture::from(self.shared.as_ref().filter(|_| may_pause).map(Postgres::until_away));
        let back = OptionFuture::from(self.shared.as_ref().filter(|_| self.missed_database).map(Postgres::until_back));
        tokio::select! {
            biased;
            Some(outcome) = finish(&mut self.in_progress) => {
                self.pause = None;
                self.missed_database = matches!(outcome, WriteOutcome::Failed(_)) && self.shared.as_ref().is_some_and(Postgres::is_away);
                StorageEvent::Written(outcome)
            }
            Some(Some(order)) = orders => StorageEvent::Order(order),
            Some(cause) = away => {
                self.pause = Some(cause);
                StorageEvent::Paused
            }
            Some(()) = back => {
                self.missed_database = false;
                StorageEvent::Back
            }
            else => std::future::pending().await,
        }
    }

    /// Waits for the write in progress, if there is one. Nothing is lost if the future is dropped.
    pub async fn finish_write(&mut self) -> Option<WriteOutcome> {
        finish(&mut self.in_progress).await
    }

    /// Begins the run's last write.
    pub fn start_end(&mut self, machine: &Machine, end: End, expires_at: i64, survives: Survives) {
        let all = machine.journal().entries().len();
        let entries = if end.is_retryable { machine.stored_entries().unwrap_or(0)..all } else { all..all };
        let batch = Batch { end: Some(end), ..self.batch(machine, entries, expires_at, survives) };
        self.in_progress = Some(self.storage.append(batch));
    }

    /// If this fails too, the stored journal still has every call that was sent.
    pub fn abandon(&self) -> Operation<WriteOutcome> {
        self.storage.abandon(self.claim)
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
