//! One agent's connection to the host: `exec`, `wait`, and what its cells leave for each other.

use std::sync::{Arc, OnceLock};

use codecell_browser::Browser;
use futures::future::BoxFuture;
use uuid::Uuid;

use crate::{
    admission::Share,
    browser_tool::OWN_BROWSER,
    durable::Wanted,
    host::Host,
    journal::{Past, Retry},
    result::{CellResult, Failure},
    run::{self, CallOptions, Caller},
    saved::{SavedResults, Store},
    text::prefix_within,
    tool::Outcome,
};

pub(crate) const MAX_SOURCE_BYTES: usize = 4 << 20;

pub(crate) struct Identity {
    /// The client, as logs name it.
    pub name: String,
    /// The name of its token, to which its runs belong. It is empty for all callers that have none.
    pub owner: String,
}

pub(crate) struct Client {
    pub host: Arc<Host>,
    pub identity: Identity,
    pub results: SavedResults,
    pub store: Store,
    /// Set for a client that is kept apart, and filled on first use.
    browser: Option<OnceLock<Arc<Browser>>>,
    /// What it may take of a host that has other clients.
    pub shares: OnceLock<Vec<Arc<Share>>>,
}

impl Client {
    pub fn new(host: Arc<Host>) -> Arc<Self> {
        Self::of(host, Identity { name: "local".into(), owner: String::new() })
    }

    pub fn of(host: Arc<Host>, identity: Identity) -> Arc<Self> {
        Self::with_browser(host, identity, None)
    }

    /// As `of`, with tabs and cookies of its own, which last as long as it does.
    pub fn apart(host: Arc<Host>, identity: Identity) -> Arc<Self> {
        Self::with_browser(host, identity, Some(OnceLock::new()))
    }

    fn with_browser(host: Arc<Host>, identity: Identity, browser: Option<OnceLock<Arc<Browser>>>) -> Arc<Self> {
        let results = SavedResults::new(host.limits.data_allowance());
        Arc::new(Self { results, store: Store::default(), shares: OnceLock::new(), host, identity, browser })
    }

    pub fn own_browser(&self) -> Option<&Arc<Browser>> {
        let (own, shared) = self.browser.as_ref().zip(self.host.browser.as_ref())?;
        Some(own.get_or_init(|| shared.apart().into()))
    }

    /// Makes a call of the built-in browser on this client's behalf.
    pub fn in_own_browser(&self, call: BoxFuture<'static, Outcome>) -> BoxFuture<'static, Outcome> {
        match self.own_browser() {
            Some(own) => Box::pin(OWN_BROWSER.scope(own.clone(), call)),
            None => call,
        }
    }

    /// Runs a cell until it ends or is suspended. Dropping the future cancels the run.
    pub async fn exec(self: &Arc<Self>, source: String, options: CallOptions) -> CellResult {
        self.in_turn(|| self.start(source, None, options)).await
    }

    /// As `exec`, but calls that the run `retry_id` has made are not sent again, other than those in `rerun`.
    pub async fn retry(
        self: &Arc<Self>,
        source: String,
        retry_id: &str,
        rerun: Vec<usize>,
        options: CallOptions,
    ) -> CellResult {
        let past = match self.past(retry_id).await {
            Ok(past) => past,
            Err(failure) => return failure.into(),
        };
        let count = past.calls.len();
        if let Some(n) = rerun.iter().find(|n| !(1..=count).contains(n)) {
            let complaint = format!("`rerun` has {n}, but that run made {count} calls. Give the `n` of its `calls`.");
            return Failure::invalid_input(complaint).into();
        }
        self.in_turn(|| self.start(source, Some(Retry { past, rerun }), options)).await
    }

    async fn past(&self, retry_id: &str) -> Result<Arc<Past>, Failure> {
        let unknown = || {
            Failure::invalid_input(format!(
                "Unknown retryOf \"{}\", so nothing ran. Pass a result's retryId, within {} s. Without retryOf, every \
                 call is sent again.",
                prefix_within(retry_id, 80),
                self.host.limits.waiting_ttl.as_secs()
            ))
        };
        let id = Uuid::try_parse(retry_id.trim()).map_err(|_| unknown())?;
        let owner = self.identity.owner.clone();
        if let Some(past) = self.host.retries.get(id, &owner) {
            return Ok(past);
        }
        let stored = self
            .host
            .database
            .as_ref()
            .ok_or_else(unknown)?
            .read(move |storage| storage.load(id, Wanted::RetryBy(&owner)))
            .await;
        let stored =
            stored.map_err(|error| Failure::unavailable(format!("Nothing ran, because {error}. Mend `stateDir`.")))?;
        stored.flatten().map(|journal| Arc::new(journal.past())).ok_or_else(unknown)
    }

    pub fn shares(&self) -> &[Arc<Share>] {
        self.shares.get().map_or(&[], Vec::as_slice)
    }

    /// Begins `call` once it may run, and not at all if it is refused.
    async fn in_turn<Call: Future<Output = CellResult>>(&self, call: impl FnOnce() -> Call) -> CellResult {
        let timing = self.host.metrics.cell_began();
        let admitted = async {
            let mut slots = Vec::new();
            for share in self.shares() {
                slots.push(share.gate.enter().await?);
            }
            let _slot = self.host.gate.enter().await?;
            Ok::<_, Failure>(call().await)
        };
        let result = admitted.await.unwrap_or_else(CellResult::from);
        if let Some(timing) = timing {
            timing.end(&result.status);
        }
        result
    }

    async fn start(self: &Arc<Self>, source: String, retry: Option<Retry>, options: CallOptions) -> CellResult {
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
        run::spawn(self.clone(), generation.clone(), worker, source, retry, caller);
        let mut result = answer.await;
        result.warnings.extend_from_slice(&generation.warnings);
        result
    }

    /// Resumes a suspended run. Dropping the future cancels the run.
    pub async fn wait(self: &Arc<Self>, run_id: &str, options: CallOptions) -> CellResult {
        self.in_turn(|| self.resume(run_id, options)).await
    }

    async fn resume(self: &Arc<Self>, run_id: &str, options: CallOptions) -> CellResult {
        let (caller, answer) = Caller::new(options);
        match run::resume(self, run_id, caller) {
            Ok(()) => answer.await,
            Err(failure) => failure.into(),
        }
    }
}
