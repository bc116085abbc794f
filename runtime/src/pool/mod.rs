//! The host's side: starts workers, and keeps a few ready.

#[cfg(target_os = "linux")]
mod forked;
mod priority;
mod process;
mod spawned;
mod worker;

use std::{path::PathBuf, time::Duration};

use tokio::{sync::Notify, time::timeout};

pub use self::worker::{Worker, WorkerError};
use self::{process::EngineCommand, spawned::SpawnedWorkers};
use crate::protocol::Setup;

const READY_WORKERS: usize = 3;

/// Long enough for a client on this machine to read its answer.
const PAUSE_AFTER_ANSWER: Duration = Duration::from_millis(3);

/// Long enough for V8 to start on an overloaded machine.
const START_TIMEOUT: Duration = Duration::from_secs(30);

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
pub struct Pool {
    workers: Workers,
    taken: Notify,
}

enum Workers {
    #[cfg(target_os = "linux")]
    Forked(Box<forked::ForkedWorkers>),
    Spawned(SpawnedWorkers),
}

impl Pool {
    pub fn new(Launch { program, workers }: Launch, setup: &Setup) -> Self {
        let command = EngineCommand::new(program, setup);
        let workers = match workers {
            #[cfg(target_os = "linux")]
            WorkerMode::Fork => Workers::Forked(Box::new(forked::ForkedWorkers::new(command))),
            _ => Workers::Spawned(SpawnedWorkers::new(command)),
        };
        Self { workers, taken: Notify::new() }
    }

    /// A worker that has run no cell. Processes that died while they waited are replaced.
    pub async fn take(&self) -> Result<Worker, Unavailable> {
        self.taken.notify_waiters();
        match &self.workers {
            #[cfg(target_os = "linux")]
            Workers::Forked(workers) => workers.take().await,
            Workers::Spawned(workers) => workers.take().await,
        }
    }

    /// Await this between a cell's answer and ending or starting workers, which would keep the client from a core.
    /// It returns early when a worker is wanted.
    pub async fn pause_after_answer(&self) {
        let _ = timeout(PAUSE_AFTER_ANSWER, self.taken.notified()).await;
    }

    /// Starts workers for the next cells. Called between cells, this keeps their start out of the way.
    /// A failure is met again, and reported, when a worker is needed.
    pub async fn refill(&self) {
        match &self.workers {
            #[cfg(target_os = "linux")]
            Workers::Forked(workers) => workers.refill().await,
            Workers::Spawned(workers) => workers.refill().await,
        }
    }
}
