//! A server's state across its restarts. Calls go through it, so a running cell reaches the restarted server.

use std::{collections::HashMap, sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, watch},
    task::coop::unconstrained,
    time::{Instant, timeout, timeout_at},
};

use super::{client::Client, error::RequestError, listing::CallRules, log::ServerLog, task_ids::TaskIds};
use crate::{
    tool::{CallError, Effect, Reply},
    upstream::settings::{Endpoint, Exposure, ServerConfig},
};

/// How long after `tools/list_changed` cells wait for the new list.
const RELIST_TIMEOUT: Duration = Duration::from_secs(2);

pub(super) enum State {
    Starting,
    /// Its tools are known, and the next call starts it.
    Idle,
    /// A call has started it.
    Waking,
    Up(Arc<Client>),
    /// With the whole warning.
    Down(String),
}

impl State {
    fn is_usable(&self) -> bool {
        matches!(self, Self::Idle | Self::Waking | Self::Up(_))
    }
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
    /// By tool, from the latest listing.
    pub call_rules: parking_lot::Mutex<HashMap<String, Arc<CallRules>>>,
    pub task_ids: TaskIds,
    changes: watch::Sender<u64>,
    running_calls: watch::Sender<usize>,
    /// Keeps the order of the calls that wait for the server to start.
    start_queue: Mutex<()>,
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
            call_rules: Default::default(),
            task_ids: TaskIds::default(),
            changes,
            running_calls: watch::Sender::default(),
            start_queue: Mutex::default(),
            serial_lock: serial.then(Mutex::default),
        }
    }

    pub fn set(&self, state: State) {
        let is_usable = state.is_usable();
        // Cells see no difference between the usable states.
        if !(self.state.send_replace(state).is_usable() && is_usable) {
            self.note_change();
        }
    }

    pub fn note_change(&self) {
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

    pub fn client(&self) -> Option<Arc<Client>> {
        if let State::Up(client) = &*self.state.borrow() { Some(client.clone()) } else { None }
    }

    pub fn warning(&self) -> Option<String> {
        match &*self.state.borrow() {
            State::Idle | State::Waking | State::Up(_) => None,
            State::Starting => Some(self.describe("is still starting. Its tools join the first cell after it is up.")),
            State::Down(warning) => Some(warning.clone()),
        }
    }

    /// Starts a server that is idle, and waits until it is up or down, which takes a bounded time.
    async fn awake_client(&self) -> Result<Arc<Client>, String> {
        let _turn = unconstrained(self.start_queue.lock()).await;
        if let Some(client) = self.client() {
            return Ok(client);
        }
        self.state.send_if_modified(|state| {
            let is_idle = matches!(state, State::Idle);
            if is_idle {
                *state = State::Waking;
            }
            is_idle
        });
        let _ = self.state.subscribe().wait_for(|state| !matches!(state, State::Waking)).await;
        let late = || self.describe("is not up. Try again.");
        self.client().ok_or_else(|| self.warning().unwrap_or_else(late))
    }

    /// Ends once the server has had no call for its `idleSeconds`, with its state set to idle.
    pub async fn until_idle(&self) {
        let Some(limit) = self.config.idle_limit else { return std::future::pending().await };
        let _ = self.state.subscribe().wait_for(|state| matches!(state, State::Up(_))).await;
        let mut calls = self.running_calls.subscribe();
        loop {
            let _ = calls.wait_for(|count| *count == 0).await;
            if timeout(limit, calls.changed()).await.is_err() {
                // No call can begin while this is borrowed.
                let count = calls.borrow();
                if *count == 0 {
                    return self.set(State::Idle);
                }
            }
        }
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
        if let Some(deadline) = wait_until.filter(|_| self.client().is_some()) {
            let mut list_changes = self.list_changes.subscribe();
            let _ = timeout_at(deadline, list_changes.wait_for(|list_changes| list_changes.handled >= received)).await;
        }
    }

    /// Runs the requests of a cell's call to `what` in order, and under the server's `timeoutMs`.
    pub async fn call<F>(&self, what: &str, work: impl FnOnce(Arc<Client>) -> F) -> Reply
    where
        F: Future<Output = Result<Reply, RequestError>>,
    {
        let _running = self.config.idle_limit.map(|_| RunningCall::new(&self.running_calls));
        let _guard = match &self.serial_lock {
            // A spent task budget would put off joining the queue, and let a later call overtake.
            Some(lock) => Some(unconstrained(lock.lock()).await),
            None => None,
        };
        let client = match self.awake_client().await {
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

struct RunningCall<'a>(&'a watch::Sender<usize>);

impl<'a> RunningCall<'a> {
    fn new(count: &'a watch::Sender<usize>) -> Self {
        count.send_modify(|count| *count += 1);
        Self(count)
    }
}

impl Drop for RunningCall<'_> {
    fn drop(&mut self) {
        self.0.send_modify(|count| *count -= 1);
    }
}
