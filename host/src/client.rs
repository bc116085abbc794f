//! One agent's connection to the host: `exec` and `wait`, each once the limits on running cells let it.

use std::sync::Arc;

use futures::FutureExt;

use crate::{host::Host, metrics::Metrics, traces::traced};
use codecell_runs::{
    admission::{ConcurrencyLimit, RunPermit},
    result::{CellResult, Failure},
    run::{self, Asking, CallOptions, ClientContext, RetryOf, RunServices},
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
        let call = |options| run::exec(&self.runs, &self.context, source, retry_of, options);
        traced("exec", None, options, |options| self.when_admitted(options, call)).await
    }

    /// Resumes a suspended run. Dropping the future cancels the run.
    pub async fn wait(&self, run_id: &str, options: CallOptions) -> CellResult {
        let call = |options| run::wait(&self.runs, &self.context, run_id, options);
        traced("wait", Some(run_id), options, |options| self.when_admitted(options, call)).await
    }

    /// Begins `call` once it may run, and not at all if it is refused.
    async fn when_admitted<Call>(&self, mut options: CallOptions, call: impl FnOnce(CallOptions) -> Call) -> CellResult
    where
        Call: Future<Output = Result<CellResult, Failure>>,
    {
        let timing = self.metrics.cell_began();
        let admitted = async {
            let mut permit = RunPermit::default();
            for quota in &self.context.quotas {
                permit.acquire(&quota.concurrency).await?;
            }
            permit.acquire(&self.concurrency).await?;
            let permit = Arc::new(permit);
            if let Asking::DuringCall(ask) = options.asking.clone() {
                let permit = Arc::downgrade(&permit);
                let ask = move |question| RunPermit::release_during(permit.clone(), ask(question)).boxed();
                options.asking = Asking::DuringCall(Arc::new(ask));
            }
            call(options).await
        };
        let result = admitted.await.unwrap_or_else(CellResult::from);
        if let Some(timing) = timing {
            timing.end(&result.status);
        }
        result
    }
}
