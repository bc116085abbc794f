//! Workers that are each started as a program, for systems where a process that holds V8 cannot fork.

use std::{collections::VecDeque, io};

use rustix::process::Pid;
use tokio::{io::AsyncReadExt, net::UnixStream, process::Child, sync::Mutex, time::timeout};

use super::{
    READY_WORKERS, START_TIMEOUT, Unavailable, Worker,
    priority::Process,
    process::{EngineCommand, explain},
};
use crate::arguments::WORKER_ROLE;

pub(crate) struct SpawnedWorkers {
    command: EngineCommand,
    /// Oldest first.
    pending: Mutex<VecDeque<(UnixStream, Child)>>,
}

impl Process for Child {
    fn pid(&self) -> Option<Pid> {
        Pid::from_raw(self.id()?.cast_signed())
    }
}

impl SpawnedWorkers {
    pub fn new(command: EngineCommand) -> Self {
        Self { command, pending: Mutex::default() }
    }

    pub async fn take(&self) -> Result<Worker, Unavailable> {
        // The lock is not held while a worker starts, so the workers of a burst of cells start side by side.
        loop {
            let pending = self.pending.lock().await.pop_front();
            let is_new = pending.is_none();
            let (mut socket, mut process) = match pending {
                Some(pending) => pending,
                None => self.command.start(WORKER_ROLE).await?,
            };
            match greeting(&mut socket).await {
                Ok(()) => {
                    process.stderr = None;
                    return Ok(Worker::new(socket, process));
                }
                Err(error) if is_new => return Err(explain(&mut process, error).await),
                Err(error) => tracing::debug!(%error, "a worker was lost while it waited for a cell"),
            }
        }
    }

    pub async fn refill(&self) {
        let mut pending = self.pending.lock().await;
        while pending.len() < READY_WORKERS
            && let Ok(worker) = self.command.start(WORKER_ROLE).await
        {
            pending.push_back(worker);
        }
    }
}

/// A worker sends one byte when V8 is ready.
async fn greeting(socket: &mut UnixStream) -> io::Result<()> {
    timeout(START_TIMEOUT, socket.read_u8()).await??;
    Worker::check_alive(socket)
}
