//! Keeps one run's stored journal level with the one in memory.

use std::{sync::Arc, time::Duration};

use tokio::sync::Notify;
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use super::{Database, End, storage::Addition};
use crate::{
    journal::{Entry, Journal, now_ms},
    result::Failure,
    run::Stop,
};

pub(crate) struct Keeper {
    /// Absent if runs are not durable.
    database: Option<Arc<Database>>,
    id: Uuid,
    token: String,
    decided: Arc<Notify>,
    ttl: Duration,
    /// How many entries the database has, once it has the run.
    stored: Option<usize>,
    is_abandoned: bool,
    /// Fires if another process cancels the run.
    pub cancelled: CancellationToken,
    /// For the run's next result.
    pub warning: Option<String>,
}

impl Keeper {
    pub fn new(database: Option<Arc<Database>>, id: Uuid, token: String, ttl: Duration) -> Self {
        let cancelled = CancellationToken::new();
        Self {
            database,
            id,
            token,
            decided: Arc::default(),
            ttl,
            stored: None,
            is_abandoned: false,
            cancelled,
            warning: None,
        }
    }

    /// The database has the run, and this many of its entries.
    pub fn has_stored(&mut self, entries: usize) {
        if let (None, Some(database)) = (self.stored.replace(entries), &self.database) {
            let listener = (self.cancelled.clone(), self.decided.clone());
            database.listeners.lock().expect("no panic under this lock").insert(self.id, listener);
        }
    }

    pub async fn verdicts_arrived(&self) {
        self.decided.notified().await;
    }

    /// Each request that a person has answered, and whether they approved. A verdict that is lost is asked for again.
    pub async fn take_verdicts(&self) -> Vec<(u32, bool)> {
        let (Some(database), id) = (&self.database, self.id) else { return Vec::new() };
        let verdicts = database.write(move |storage| storage.take_verdicts(id)).await;
        verdicts.inspect_err(|error| tracing::warn!("approvals cannot be read: {error}")).unwrap_or_default()
    }

    /// For a run that is being suspended.
    pub async fn store(&mut self, journal: &Journal) -> Result<(), Stop> {
        self.append(journal, true).await
    }

    /// Stores what a rebuild must not miss, if the run is stored: that a call is going out, or that one has ended.
    pub async fn keep_up(&mut self, journal: &Journal, a_call_ended: bool) -> Result<(), Stop> {
        let Some(stored) = self.stored.filter(|_| !self.is_abandoned) else { return Ok(()) };
        let fresh = journal.entries().get(stored..).unwrap_or_default();
        let sends = fresh.iter().any(|entry| matches!(entry, Entry::Sent { .. }));
        if sends || a_call_ended || !journal.is_whole() { self.append(journal, sends).await } else { Ok(()) }
    }

    async fn append(&mut self, journal: &Journal, sync: bool) -> Result<(), Stop> {
        let Some(database) = self.database.clone().filter(|_| !self.is_abandoned) else { return Ok(()) };
        if !journal.is_whole() {
            return self.abandon(&database).await;
        }
        let addition = self.addition(journal);
        match database.write(move |storage| storage.append(&addition, sync)).await {
            Ok(true) => {
                self.has_stored(journal.entries().len());
                Ok(())
            }
            Ok(false) => Err(Stop::Cancelled),
            Err(error) => {
                tracing::warn!("this run goes on in memory only: {error}");
                self.warning = Some(format!(
                    "This run goes on, but will not survive a restart of codecell, because {error}. \
                     Check the disk and `stateDir`."
                ));
                self.abandon(&database).await
            }
        }
    }

    /// A stored journal that lags behind its run would send calls again if it were rebuilt.
    async fn abandon(&mut self, database: &Database) -> Result<(), Stop> {
        if self.stored.is_none() {
            return Ok(());
        }
        let id = self.id;
        self.is_abandoned = true;
        database.write(move |storage| storage.abandon(id)).await.map_err(|error| {
            Stop::Refused(Failure::unavailable(format!(
                "The run was stopped, so that a restart cannot repeat its calls: {error}. Check the disk and `stateDir`."
            )))
        })
    }

    /// Returns whether the database now has the run for a retry, which `retryable` asks for.
    pub async fn finish(&mut self, journal: &Journal, end: impl FnOnce() -> End, retryable: bool) -> bool {
        let retryable = retryable && !self.is_abandoned;
        let Some(database) = self.database.clone().filter(|_| retryable || self.stored.is_some()) else { return false };
        let (addition, end) = (if retryable { self.addition(journal) } else { self.empty_addition() }, end());
        let Err(error) = database.write(move |storage| storage.finish(&addition, &end, retryable)).await else {
            return retryable;
        };
        tracing::warn!("the end of this run is known in memory only: {error}");
        // Nothing is left to stop, and the fault has been reported.
        let _ = self.abandon(&database).await;
        false
    }

    fn addition(&self, journal: &Journal) -> Addition {
        let position = self.stored.unwrap_or(0);
        let head = self.stored.is_none().then(|| journal.head.clone());
        Addition { head, position, entries: journal.entries()[position..].to_vec(), ..self.empty_addition() }
    }

    fn empty_addition(&self) -> Addition {
        let expires_at = now_ms() + self.ttl.as_millis() as i64;
        Addition { id: self.id, token: self.token.clone(), head: None, position: 0, entries: Vec::new(), expires_at }
    }
}

impl Drop for Keeper {
    fn drop(&mut self) {
        if let (Some(_), Some(database)) = (self.stored, &self.database) {
            database.listeners.lock().expect("no panic under this lock").remove(&self.id);
        }
    }
}
