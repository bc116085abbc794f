//! The host's hold on a template, and on the workers that it has ordered from it.

use std::{collections::VecDeque, io, sync::Arc};

use futures::FutureExt;
use tokio::{io::Interest, net::UnixStream, process::Child, sync::Mutex, time::timeout};

use super::{
    descriptors::{receive_descriptor, send_descriptor},
    fork::ForkedProcess,
};
use crate::{
    pool::{
        READY_WORKERS, START_WAIT, Unavailable, Worker,
        process::{Recipe, explain, socket_pair},
    },
    worker::TEMPLATE_ROLE,
};

pub(crate) struct ForkedWorkers {
    recipe: Recipe,
    stock: Mutex<Option<Stock>>,
}

struct Stock {
    template: Arc<Template>,
    /// Taken up between cells, so that the next one need not wait for that.
    next: Option<Worker>,
    /// The sockets of the other workers that have been ordered, oldest first.
    ordered: VecDeque<UnixStream>,
}

/// The stock and each worker share this, so that a replaced template lives until its last worker has ended.
struct Template {
    control: UnixStream,
    process: Mutex<Child>,
}

impl ForkedWorkers {
    pub fn new(recipe: Recipe) -> Self {
        Self { recipe, stock: Mutex::default() }
    }

    pub async fn take(&self) -> Result<Worker, Unavailable> {
        let mut slot = self.stock.lock().await;
        if let Some(stock) = slot.as_mut() {
            // The workers in stock may have been killed while they waited.
            for _ in 0..=READY_WORKERS {
                if let Ok(worker) = stock.take().await {
                    return Ok(worker);
                }
            }
            tracing::warn!("the template gives no workers, and is being replaced");
        }
        *slot = None;
        let stock = slot.insert(self.start().await?);
        match stock.take().await {
            Ok(worker) => Ok(worker),
            Err(error) => {
                let template = slot.take().expect("inserted above").template;
                Err(explain(&mut *template.process.lock().await, error).await)
            }
        }
    }

    pub async fn restock(&self) {
        let mut slot = self.stock.lock().await;
        if slot.is_none() {
            *slot = self.start().await.ok();
        }
        if let Some(stock) = slot.as_mut() {
            while stock.ordered.len() + usize::from(stock.next.is_some()) < READY_WORKERS && stock.order().await.is_ok()
            {
            }
            if stock.next.is_none() {
                stock.next = stock.take_up().now_or_never().and_then(Result::ok);
            }
        }
    }

    async fn start(&self) -> Result<Stock, Unavailable> {
        let (control, process) = self.recipe.start(TEMPLATE_ROLE).await?;
        let template = Arc::new(Template { control, process: Mutex::new(process) });
        Ok(Stock { template, next: None, ordered: VecDeque::new() })
    }
}

impl Stock {
    /// Does not wait for the worker.
    async fn order(&mut self) -> io::Result<()> {
        let (ours, theirs) = socket_pair()?;
        let control = &self.template.control;
        control.async_io(Interest::WRITABLE, || send_descriptor(control, &theirs)).await?;
        self.ordered.push_back(ours);
        Ok(())
    }

    async fn take(&mut self) -> io::Result<Worker> {
        let worker = match self.next.take() {
            Some(worker) => worker,
            None => timeout(START_WAIT, self.take_up()).await.inspect_err(|_| drop(self.ordered.pop_front()))??,
        };
        worker.if_alive()
    }

    /// Waits for the oldest worker's greeting. Nothing is lost if the future is dropped.
    async fn take_up(&mut self) -> io::Result<Worker> {
        if self.ordered.is_empty() {
            self.order().await?;
        }
        let socket = &self.ordered[0];
        let greeting = socket.async_io(Interest::READABLE, || receive_descriptor(socket)).await;
        let socket = self.ordered.pop_front().expect("one has been ordered");
        let process = ForkedProcess::new(greeting?.ok_or(io::ErrorKind::UnexpectedEof)?);
        Worker::new(socket, (process, self.template.clone()))
    }
}
