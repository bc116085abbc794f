//! One agent's connection to the host: `exec` and `wait`, each once the limits on running cells let it.

use std::sync::Arc;

use futures::FutureExt;

use crate::{host::Host, metrics::Metrics, traces::traced};
use codecell_runs::{
    admission::{ConcurrencyLimit, RunPermit},
    result::{CellResult, Failure},
    run::{
        self, Asking, CallOptions, ClientContext, RetryOf, RunServices,
        forwarding::{self, Call, Request},
    },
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
        let client = Self::new(host, ClientContext::local(&host.limits));
        let own = Arc::downgrade(&client);
        Self::answer_other_hosts(host, move |_| own.upgrade());
        client
    }

    pub fn new(host: &Host, context: ClientContext) -> Arc<Self> {
        let (runs, concurrency, metrics) = (host.runs.clone(), host.concurrency.clone(), host.metrics.clone());
        Arc::new(Self { runs, concurrency, metrics, context: Arc::new(context) })
    }

    /// `of_token` gives the client that makes the calls which other hosts pass on.
    pub fn answer_other_hosts(host: &Host, of_token: impl Fn(&str) -> Option<Arc<Self>> + Send + Sync + 'static) {
        let Some(database) = &host.runs.shared else { return };
        database.receive_with(Box::new(move |text, disconnected| {
            let request = serde_json::from_str::<Request>(&text).ok();
            let found = request.and_then(|request| Some((of_token(&request.token)?, request.into_call(disconnected))));
            Box::pin(async move {
                let Some((client, (call, options))) = found else { return forwarding::write_answer(None) };
                forwarding::write_answer(Some(
                    client.context.with_shared_values(None, client.here(call, options)).await,
                ))
            })
        }));
    }

    /// Runs a cell until it ends or is suspended. Dropping the future cancels the run.
    pub async fn exec(&self, source: String, retry_of: Option<RetryOf>, options: CallOptions) -> CellResult {
        traced("exec", None, options, |options| self.anywhere(Call::Exec { source, retry_of }, options)).await
    }

    /// Resumes a suspended run. Dropping the future cancels the run.
    pub async fn wait(&self, run_id: &str, options: CallOptions) -> CellResult {
        traced("wait", Some(run_id), options, |options| self.anywhere(Call::Wait { run_id: run_id.into() }, options))
            .await
    }

    async fn anywhere(&self, call: Call, options: CallOptions) -> CellResult {
        let Some(database) = &self.runs.shared else { return self.here(call, options).await };
        let here = |call, options| self.here(call, options);
        Box::pin(forwarding::route((&self.runs, database), &self.context, (call, options), here)).await
    }

    async fn here(&self, call: Call, options: CallOptions) -> CellResult {
        let (runs, client) = (&self.runs, &self.context);
        let begin = |options| async move {
            match call {
                Call::Exec { source, retry_of } => run::exec(runs, client, source, retry_of, options).await,
                Call::Wait { run_id } => run::wait(runs, client, &run_id, options).await,
            }
        };
        self.when_admitted(options, begin).await
    }

    /// Begins `call` once it may run, and not at all if it is refused.
    async fn when_admitted<Begun>(
        &self,
        mut options: CallOptions,
        call: impl FnOnce(CallOptions) -> Begun,
    ) -> CellResult
    where
        Begun: Future<Output = Result<CellResult, Failure>>,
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
