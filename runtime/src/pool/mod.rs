//! The host's side: a supply of workers, a few of which are kept ready.

pub(crate) mod process;
pub(crate) mod spawned;
mod worker;

use std::{path::PathBuf, time::Duration};

pub use self::worker::{Worker, WorkerError};
use self::{process::Recipe, spawned::SpawnedWorkers};
use crate::{protocol::Setup, system::ForkedWorkers};

pub(crate) const READY_WORKERS: usize = 3;

/// Covers the start of V8, on a machine that is short of everything.
pub(crate) const START_WAIT: Duration = Duration::from_secs(30);

/// How to start the engine.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    /// A program that calls [`crate::serve`] when its first argument is [`crate::ENGINE_ARGUMENT`].
    /// The default is the one that is running.
    pub program: Option<PathBuf>,
    pub workers: WorkerMode,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum WorkerMode {
    /// Each worker is a fork of a template that has V8 ready. On systems other than Linux this means `Spawn`.
    #[default]
    Fork,
    /// Each worker starts V8 for itself. On Linux it dies with the thread that ordered it.
    Spawn,
}

#[derive(Debug, thiserror::Error)]
#[error("The JavaScript engine could not start: {0}")]
pub struct Unavailable(String);

/// Hands out workers for one [`Setup`]. Dropping it harms none of them.
pub struct Pool(Supply);

enum Supply {
    Forked(Box<ForkedWorkers>),
    Spawned(SpawnedWorkers),
}

impl Pool {
    pub fn new(Launch { program, workers }: Launch, setup: &Setup) -> Self {
        let recipe = Recipe::new(program, setup);
        Self(match workers {
            WorkerMode::Fork => Supply::Forked(Box::new(ForkedWorkers::new(recipe))),
            WorkerMode::Spawn => Supply::Spawned(SpawnedWorkers::new(recipe)),
        })
    }

    /// A worker that has run no cell. Processes that died while they waited are replaced.
    pub async fn take(&self) -> Result<Worker, Unavailable> {
        match &self.0 {
            Supply::Forked(workers) => workers.take().await,
            Supply::Spawned(workers) => workers.take().await,
        }
    }

    /// Orders workers for the next cells. Called between cells, this keeps their start out of the way.
    /// A failure is met again, and reported, when a worker is needed.
    pub async fn restock(&self) {
        match &self.0 {
            Supply::Forked(workers) => workers.restock().await,
            Supply::Spawned(workers) => workers.restock().await,
        }
    }
}
