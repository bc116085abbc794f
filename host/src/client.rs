//! One agent's connection to the host: `exec`, `wait`, and what its cells leave for each other.

use std::sync::Arc;

use crate::{
    host::Host,
    result::{CellResult, Failure},
    run::{self, CallOptions, Caller},
    saved::{SavedResults, Store},
};

pub(crate) const MAX_SOURCE_BYTES: usize = 4 << 20;

pub(crate) struct Client {
    pub host: Arc<Host>,
    pub results: SavedResults,
    pub store: Store,
}

impl Client {
    pub fn new(host: Arc<Host>) -> Arc<Self> {
        Arc::new(Self { results: SavedResults::new(host.limits.data_allowance()), store: Store::default(), host })
    }

    /// Runs a cell until it ends or is suspended. Dropping the future cancels the run.
    pub async fn exec(self: &Arc<Self>, source: String, options: CallOptions) -> CellResult {
        if source.trim().is_empty() {
            return Failure::invalid_input("The cell is empty. Send JavaScript, such as `return 1 + 1;`.").into();
        }
        if source.len() > MAX_SOURCE_BYTES {
            let size = source.len();
            let advice = "Fetch large data with a tool rather than pasting it.";
            return Failure::invalid_input(format!(
                "The cell is {size} bytes, over the limit of {MAX_SOURCE_BYTES}. {advice}"
            ))
            .into();
        }
        let generation = self.host.generation().await;
        let worker = match generation.pool.take().await {
            Ok(worker) => worker,
            Err(unavailable) => return Failure::unavailable(unavailable.to_string()).into(),
        };
        let (caller, answer) = Caller::new(options);
        run::spawn(self.clone(), generation.clone(), worker, source, caller);
        let mut result = answer.await;
        result.warnings.extend_from_slice(&generation.warnings);
        result
    }

    /// Resumes a suspended run. Dropping the future cancels the run.
    pub async fn wait(&self, run_id: &str, options: CallOptions) -> CellResult {
        let (caller, answer) = Caller::new(options);
        match self.host.waiting.resume(run_id, caller) {
            Ok(()) => answer.await,
            Err(failure) => failure.into(),
        }
    }
}
