//! The host's side: a template, and a few workers forked from it ahead of time.

mod template;
mod worker;

use std::{collections::VecDeque, path::PathBuf, sync::Arc};

use tokio::{net::UnixStream, sync::Mutex};

use self::template::Template;
pub use self::worker::{Worker, WorkerError};
use crate::{frames, protocol::Setup};

const READY_WORKERS: usize = 2;

/// How to start the engine.
#[derive(Debug, Clone)]
pub struct Launch {
    /// A program that calls [`crate::serve`] when its first argument is [`crate::ENGINE_ARGUMENT`].
    pub program: PathBuf,
}

#[derive(Debug, thiserror::Error)]
#[error("The JavaScript engine could not start: {0}")]
pub struct Unavailable(String);

/// Hands out workers for one [`Setup`]. Dropping it harms none of them.
pub struct Pool {
    launch: Launch,
    setup: Vec<u8>,
    stock: Mutex<Option<Stock>>,
}

struct Stock {
    template: Arc<Template>,
    /// The sockets of the workers that have been ordered, oldest first.
    ordered: VecDeque<UnixStream>,
}

impl Pool {
    pub fn new(launch: Launch, setup: &Setup) -> Self {
        Self { launch, setup: frames::encoded(setup), stock: Mutex::default() }
    }

    /// A worker that has run no cell. A template that has died is replaced.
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
                Err(template.explain(error).await)
            }
        }
    }

    /// Orders workers for the next cells. Called between cells, this keeps the start and the forks out of their way.
    pub async fn restock(&self) {
        // A failure is met again, and reported, when a worker is needed.
        let mut slot = self.stock.lock().await;
        if slot.is_none() {
            *slot = self.start().await.ok();
        }
        if let Some(stock) = slot.as_mut() {
            while stock.ordered.len() < READY_WORKERS && stock.order().await.is_ok() {}
        }
    }

    async fn start(&self) -> Result<Stock, Unavailable> {
        let template = Arc::new(Template::start(&self.launch, &self.setup).await?);
        Ok(Stock { template, ordered: VecDeque::new() })
    }
}

impl Stock {
    async fn order(&mut self) -> std::io::Result<()> {
        self.ordered.push_back(self.template.fork().await?);
        Ok(())
    }

    async fn take(&mut self) -> std::io::Result<Worker> {
        if self.ordered.is_empty() {
            self.order().await?;
        }
        let socket = self.ordered.pop_front().expect("one has been ordered");
        Worker::forked(socket, self.template.clone()).await
    }
}
