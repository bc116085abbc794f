//! A run's worker, and bringing a new one to where the last one was.

use std::sync::Arc;

use codecell_runtime::{Worker, protocol::FromWorker};
use futures::future::BoxFuture;

use super::services::RunServices;
use crate::{
    cell::{Playback, Stop},
    generation::Generation,
    journal::Journal,
    result::{Failure, Reason},
};

/// A turn took at most `timeoutMs` when it first ran, but the machine may be busier now.
const PLAYBACK_TIMEOUT_FACTOR: u32 = 3;

#[expect(clippy::large_enum_variant, reason = "a run has one slot, which nearly always holds a worker")]
pub(super) enum WorkerSlot {
    Empty,
    Rebuilding(BoxFuture<'static, Rebuilt>),
    Ready(Worker),
}

pub(super) enum Rebuilt {
    Ready(Box<Playback>),
    /// No worker could be started, for this cause.
    Unavailable(String),
    Failed(Stop),
}

pub(super) enum WorkerEvent {
    Message(Result<FromWorker, Stop>),
    Rebuilt(Rebuilt),
}

impl WorkerSlot {
    /// Only turns matter to a playback, so the run's calls may add to the journal meanwhile.
    pub fn rebuild(services: &RunServices, generation: &Generation, journal: Journal) -> Self {
        let has_catalog = generation.setup == journal.head.setup;
        let pool: Arc<_> =
            if has_catalog { generation.pool.clone() } else { services.playback_pools.of(&journal.head.setup) };
        let turn_limit = services.limits.timeout * PLAYBACK_TIMEOUT_FACTOR;
        Self::Rebuilding(Box::pin(async move {
            let mut playback = match pool.take().await {
                Ok(worker) => Playback::start(worker, has_catalog, &journal, turn_limit),
                Err(error) => return Rebuilt::Unavailable(error.to_string()),
            };
            match (playback.play(journal.entries()).await, &playback.stop) {
                (_, Some(stop @ (Stop::WorkerKilled | Stop::WorkerFailed(_)))) => Rebuilt::Failed(stop.clone()),
                (Ok(()), _) => Rebuilt::Ready(Box::new(playback)),
                (Err(divergence), _) => {
                    let place = divergence.position.map(|(line, column)| format!("\n    at cell.js:{line}:{column}"));
                    let error = format!(
                        "The run had to be rebuilt, but the cell did not do as before, so it was stopped and sent \
                         nothing. Before: {}. Now: {}.{}",
                        divergence.recorded,
                        divergence.happened,
                        place.unwrap_or_default()
                    );
                    Rebuilt::Failed(Stop::Refused(Failure::new(Reason::RebuildDiverged, error)))
                }
            }
        }))
    }

    /// Nothing is lost if the future is dropped.
    pub async fn next(&mut self) -> WorkerEvent {
        match self {
            Self::Empty => std::future::pending().await,
            Self::Ready(worker) => WorkerEvent::Message(worker.receive().await.map_err(Stop::from)),
            Self::Rebuilding(rebuild) => {
                let rebuilt = rebuild.await;
                *self = Self::Empty;
                WorkerEvent::Rebuilt(rebuilt)
            }
        }
    }
}
