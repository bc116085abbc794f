//! Workers that are forks of a template: the host's side.

use std::{collections::VecDeque, io, sync::Arc};

use futures::FutureExt;
use rustix::process::Pid;
use tokio::{io::Interest, net::UnixStream, process::Child, sync::Mutex, time::timeout};

use super::{
    READY_WORKERS, START_TIMEOUT, Unavailable, Worker,
    priority::Process,
    process::{EngineCommand, explain, socket_pair},
};
use crate::{
    arguments::TEMPLATE_ROLE,
    linux::{
        descriptors::{receive_descriptor, send_descriptor},
        fork::ForkedProcess,
    },
};

pub(crate) struct ForkedWorkers {
    command: EngineCommand,
    ready: Mutex<Option<ReadyWorkers>>,
}

struct ReadyWorkers {
    template: Arc<Template>,
    /// Its greeting was read between cells, so that the next cell need not wait for that.
    next: Option<Worker>,
    /// The sockets of the other workers that have been requested, oldest first.
    pending: VecDeque<UnixStream>,
}

/// [`ReadyWorkers`] and each worker share this, so that a replaced template lives until its last worker has ended.
struct Template {
    control: UnixStream,
    process: Mutex<Child>,
}

impl Process for (ForkedProcess, Arc<Template>) {
    fn pid(&self) -> Option<Pid> {
        self.0.pid()
    }
}

impl ForkedWorkers {
    pub fn new(command: EngineCommand) -> Self {
        Self { command, ready: Mutex::default() }
    }

    pub async fn take(&self) -> Result<Worker, Unavailable> {
        let mut slot = self.ready.lock().await;
        if let Some(ready) = slot.as_mut() {
            // The ready workers may have been killed while they waited.
            for _ in 0..=READY_WORKERS {
                if let Ok(worker) = ready.take().await {
                    return Ok(worker);
                }
            }
            tracing::warn!("the template gives no workers, and is being replaced");
        }
        *slot = None;
        let ready = slot.insert(self.start().await?);
        match ready.take().await {
            Ok(worker) => Ok(worker),
            Err(error) => {
                let template = slot.take().expect("inserted above").template;
                Err(explain(&mut *template.process.lock().await, error).await)
            }
        }
    }

    pub async fn refill(&self) {
        let mut slot = self.ready.lock().await;
        if slot.is_none() {
            *slot = self.start().await.ok();
        }
        if let Some(ready) = slot.as_mut() {
            while ready.pending.len() + usize::from(ready.next.is_some()) < READY_WORKERS
                && ready.request_fork().await.is_ok()
            {}
            if ready.next.is_none() {
                ready.next = ready.accept_oldest().now_or_never().and_then(Result::ok);
            }
        }
    }

    async fn start(&self) -> Result<ReadyWorkers, Unavailable> {
        let (control, process) = self.command.start(TEMPLATE_ROLE).await?;
        let template = Arc::new(Template { control, process: Mutex::new(process) });
        Ok(ReadyWorkers { template, next: None, pending: VecDeque::new() })
    }
}

impl ReadyWorkers {
    /// Does not wait for the worker.
    async fn request_fork(&mut self) -> io::Result<()> {
        let (ours, theirs) = socket_pair()?;
        let control = &self.template.control;
        control.async_io(Interest::WRITABLE, || send_descriptor(control, &theirs)).await?;
        self.pending.push_back(ours);
        Ok(())
    }

    async fn take(&mut self) -> io::Result<Worker> {
        let worker = match self.next.take() {
            Some(worker) => worker,
            None => {
                timeout(START_TIMEOUT, self.accept_oldest()).await.inspect_err(|_| drop(self.pending.pop_front()))??
            }
        };
        worker.if_alive()
    }

    /// Waits for the oldest worker's greeting. Nothing is lost if the future is dropped.
    async fn accept_oldest(&mut self) -> io::Result<Worker> {
        if self.pending.is_empty() {
            self.request_fork().await?;
        }
        let socket = &self.pending[0];
        let greeting = socket.async_io(Interest::READABLE, || receive_descriptor(socket)).await;
        let socket = self.pending.pop_front().expect("one has been requested");
        let process = ForkedProcess { handle: greeting?.ok_or(io::ErrorKind::UnexpectedEof)? };
        Ok(Worker::new(socket, (process, self.template.clone())))
    }
}
