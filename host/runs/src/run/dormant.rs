//! What a process keeps of a waiting run that it has left to storage.

use std::{collections::HashMap, sync::Arc};

use smallvec::SmallVec;
use tokio::{sync::OwnedSemaphorePermit, time::Instant};
use uuid::Uuid;

use super::client::ClientContext;

/// A run's part of its client's quota and its token's.
pub(super) type PermitsToWait = SmallVec<[OwnedSemaphorePermit; 2]>;

/// It counts as waiting, and goes on with its client's store and tabs if this process resumes it.
///
/// It usually owns nothing on the heap. A small block for each run would keep the freed memory around it from being
/// used again, which costs five times as much.
pub(super) struct Dormant {
    /// Of the claim that was released.
    pub epoch: i64,
    pub client: Arc<ClientContext>,
    pub permits_to_wait: PermitsToWait,
    pub expires: Instant,
    pub quiet_waits: Option<u32>,
    /// For its next result.
    pub warnings: Box<[String]>,
}

pub(super) type DormantRuns = HashMap<Uuid, Dormant>;
