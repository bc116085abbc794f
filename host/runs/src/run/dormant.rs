//! What a process keeps of a waiting run that it has left to storage.

use std::{collections::HashMap, sync::Arc};

use tokio::{sync::OwnedSemaphorePermit, time::Instant};
use uuid::Uuid;

use super::client::ClientContext;

/// It counts as waiting, and goes on with its client's store and tabs if this process resumes it.
pub(super) struct Dormant {
    /// Of the claim that was released.
    pub epoch: i64,
    pub client: Arc<ClientContext>,
    pub permits_to_wait: Vec<OwnedSemaphorePermit>,
    pub expires: Instant,
    pub quiet_waits: Option<u32>,
    /// For its next result.
    pub warnings: Vec<String>,
}

/// Boxed, since a table of 100,000 has room for twice as many.
pub(super) type DormantRuns = HashMap<Uuid, Box<Dormant>>;
