//! A server's state across its restarts. Calls go through it, so a running cell reaches the restarted server.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    task::coop::unconstrained,
    time::{Instant, timeout, timeout_at},
};

use super::{client::Client, error::RequestError, log::ServerLog};
use crate::{
    tool::{CallError, Effect, Reply},
    upstream::settings::{Endpoint, Exposure, ServerConfig},
};

/// How long after `tools/list_changed` cells wait for the new list.
const RELIST_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) enum State {
    Starting,
    Up(Arc<Client>),
    /// With the whole warning.
    Down(String),
}

/// How many `tools/list_changed` have come, and how many of them the catalog reflects.
#[derive(Clone, Copy, Default)]
pub(super) struct ListChanges {
    pub received: u64,
    pub handled: u64,
    pub wait_until: Option<Instant>,
}

pub(super) struct ServerHandle {
    pub config: ServerConfig,
    pub log: Arc<ServerLog>,
    pub state: watch::Sender<State>,
    pub list_changes: watch::Sender<ListChanges>,
    changes: watch::Sender<u64>,
    /// Held for each call, where calls run one at a time. It is fair, so they also keep their order.
    serial_lock: Option<Mutex<()>>,
}

impl ServerHandle {
    pub fn new(config: ServerConfig, changes: watch::Sender<u64>) -> Self {
        let serial = config.exposure == Exposure::Namespace && !config.supports_parallel_calls;
        Self {
            log: Arc::new(ServerLog::new(&config)),
            config,
            state: watch::Sender::new(State::Starting),
            list_changes: watch::Sender::default(),
            changes,
            serial_lock: serial.then(Mutex::default),
        }
    }

    pub fn set(&self, state: State) {
        self.state.send_replace(state);
        self.changes.send_modify(|count| *count += 1);
    }

    pub fn is_remote(&self) -> bool {
        matches!(self.config.endpoint, Endpoint::Http(_))
    }

    pub fn describe(&self, state: &str) -> String {
        let tail = self.log.tail();
        let output = if tail.is_empty() { tail } else { format!(" Its last output:\n{tail}") };
        format!("MCP server {:?} {state}{output}", self.config.name)
    }

    fn client(&self) -> Result<Arc<Client>, String> {
        match &*self.state.borrow() {
            State::Up(client) => Ok(client.clone()),
            State::Starting => Err(self.describe("is still starting. Its tools join the first cell after it is up.")),
            State::Down(warning) => Err(warning.clone()),
        }
    }

    pub fn warning(&self) -> Option<String> {
        self.client().err()
    }

    pub fn note_list_changed(&self) {
        self.list_changes.send_modify(|list_changes| {
            list_changes.received += 1;
            list_changes.wait_until.get_or_insert_with(|| Instant::now() + RELIST_TIMEOUT);
        });
    }

    /// Waits for the tool list that the server has announced, if any.
    pub async fn relisted(&self) {
        let ListChanges { received, wait_until, .. } = *self.list_changes.borrow();
        if let Some(deadline) = wait_until.filter(|_| self.warning().is_none()) {
            let mut list_changes = self.list_changes.subscribe();
            let _ = timeout_at(deadline, list_changes.wait_for(|list_changes| list_changes.handled >= received)).await;
        }
    }

    /// Runs the requests of a cell's call to `what` in order, and under the server's `timeoutMs`.
    pub async fn call<F>(&self, what: &str, work: impl FnOnce(Arc<Client>) -> F) -> Reply
    where
        F: Future<Output = Result<Reply, RequestError>>,
    {
        let _guard = match &self.serial_lock {
            // A spent task budget would put off joining the queue, and let a later call overtake.
            Some(lock) => Some(unconstrained(lock.lock()).await),
            None => None,
        };
        let client = match self.client() {
            Ok(client) => client,
            Err(warning) => return Reply::not_sent(CallError::tool(format!("{what} was not sent. {warning}"))),
        };
        // A call that finds the connection closed is never sent.
        let was_closed = client.router.is_closed();
        let work = work(client.clone());
        let outcome = match self.config.timeout {
            Some(limit) => timeout(limit, work).await.unwrap_or_else(|_| {
                Err(RequestError::Unanswered(format!("no reply within its timeoutMs of {} ms", limit.as_millis())))
            }),
            None => work.await,
        };
        let error = match outcome {
            Ok(reply) => return reply,
            Err(error) => error,
        };
        let effect = if was_closed { Effect::NotSent } else { error.effect() };
        if matches!(error, RequestError::Closed) && !self.is_remote() {
            let cause = self.cause_of_end(&client).await;
            return Reply::new(Err(CallError::tool(format!("{what} got no reply. {cause}"))), effect);
        }
        let mut reason = error.to_string();
        if self.is_remote() {
            client.router.health_check.notify_one();
            reason = self.log.redact(&reason);
        }
        let effects = if effect == Effect::Unknown { "; the call may have had effects" } else { "" };
        let message = format!("{what} failed on MCP server {:?}: {reason}{effects}", self.config.name);
        Reply::new(Err(CallError::tool(message)), effect)
    }

    /// Waits for a program whose connection has closed to be gone, which takes a bounded time.
    async fn cause_of_end(&self, client: &Arc<Client>) -> String {
        let mut state = self.state.subscribe();
        let _ = state.wait_for(|state| !matches!(state, State::Up(current) if Arc::ptr_eq(current, client))).await;
        self.warning().unwrap_or_else(|| self.describe("stopped, and has been restarted."))
    }
}
