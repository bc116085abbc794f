//! What a database of runs must do.

use std::sync::Arc;

use uuid::Uuid;

use crate::journal::{Entry, Head, Journal};

#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub(crate) struct StorageError(pub String);

pub(crate) type Result<T> = std::result::Result<T, StorageError>;

/// The part of a run's journal that is not stored yet.
pub(crate) struct Addition {
    pub id: Uuid,
    /// The name of the token that the run belongs to.
    pub token: String,
    /// Only in a run's first addition.
    pub head: Option<Arc<Head>>,
    pub position: usize,
    pub entries: Vec<Entry>,
    pub expires_at: i64,
}

/// How a run ended.
#[derive(Clone)]
pub(crate) enum End {
    /// The result, as JSON.
    Finished(String),
    Cancelled,
    Expired,
}

pub(crate) enum Claim {
    Granted(Journal),
    /// A process that is alive has the run.
    Held,
    Ended(End),
    /// The run went on after its journal could no longer be stored.
    Abandoned,
    Unknown,
}

pub(crate) struct Summary {
    pub id: Uuid,
    pub created_at: i64,
    pub expires_at: i64,
    pub is_held: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Wanted<'a> {
    Waiting,
    /// A run of this token's that can be retried.
    RetryBy(&'a str),
}

/// Each write is whole or absent.
pub(crate) trait Storage {
    /// With `sync`, it outlasts a loss of power. Returns false, and writes nothing, if the run has been cancelled.
    fn append(&mut self, addition: &Addition, sync: bool) -> Result<bool>;
    /// Keeps the journal only if `retryable`.
    fn finish(&mut self, addition: &Addition, end: &End, retryable: bool) -> Result<()>;
    /// Bars a run from being rebuilt. It must work when nothing more can be written.
    fn abandon(&mut self, id: Uuid) -> Result<()>;
    /// Takes over a waiting run whose process has ended.
    fn claim(&mut self, id: Uuid, token: &str) -> Result<Claim>;
    fn load(&mut self, id: Uuid, wanted: Wanted) -> Result<Option<Journal>>;
    fn waiting(&mut self) -> Result<Vec<Summary>>;
    /// Returns whether the run's process has yet to take note.
    fn cancel(&mut self, id: Uuid) -> Result<bool>;
    /// The runs of this process that another has cancelled.
    fn cancelled(&mut self) -> Result<Vec<Uuid>>;
    fn decide(&mut self, id: Uuid, requests: &[u32], approved: bool) -> Result<()>;
    /// Whether the run's process is alive, and has yet to take a verdict.
    fn owes_verdicts(&mut self, id: Uuid) -> Result<bool>;
    /// The runs of this process that have verdicts to take.
    fn decided(&mut self) -> Result<Vec<Uuid>>;
    fn take_verdicts(&mut self, id: Uuid) -> Result<Vec<(u32, bool)>>;
    fn expire(&mut self) -> Result<()>;
}
