//! One agent's connection to the host: `exec` and `wait`, each once the limits on running cells let it.

use std::sync::Arc;

use crate::{host::Host, metrics::Metrics};
use codecell_runs::{
    admission::ConcurrencyLimit,
    result::{CellResult, Failure},
    run::{self, CallOptions, ClientContext, RetryOf, RunServices},
};

pub(crate) struct Client {
    runs: Arc<RunServices>,
    concurrency: Arc<ConcurrencyLimit>,
    metrics: Arc<Metrics>,
    context: Arc<ClientContext>,
}

impl Client {
    /// The only client of its host.
    pub fn local(host: &Host) -> Arc<Self> {
        Self::new(host, ClientContext::local(&host.limits))
    }

    pub fn new(host: &Host, context: ClientContext) -> Arc<Self> {
        let (runs, concurrency, metrics) = (host.runs.clone(), host.concurrency.clone(), host.metrics.clone());
        Arc::new(Self { runs, concurrency, metrics, context: Arc::new(context) })
    }

    /// Runs a cell until it ends or is suspended. Dropping the future cancels the run.
    pub async fn exec(&self, source: String, retry_of: Option<RetryOf>, options: CallOptions) -> CellResult {
        self.when_admitted(run::exec(&self.runs, &self.context, source, retry_of, options)).await
    }

    /// Resumes a suspended run. Dropping the future cancels the run.
    pub async fn wait(&self, run_id: &str, options: CallOptions) -> CellResult {
        self.when_admitted(run::wait(&self.runs, &self.context, run_id, options)).await
    }

    /// Begins `call` once it may run, and not at all if it is refused.
    async fn when_admitted(&self, call: impl Future<Output = Result<CellResult, Failure>>) -> CellResult {
        let timing = self.metrics.cell_began();
        let admitted = async {
            let mut permits = Vec::new();
            for quota in &self.context.quotas {
                permits.push(quota.concurrency.enter().await?);
            }
            let _permit = self.concurrency.enter().await?;
            call.await
        };
        let result = admitted.await.unwrap_or_else(CellResult::from);
        if let Some(timing) = timing {
            timing.end(&result.status);
        }
        result
    }
}
