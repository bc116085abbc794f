//! A server's state across its restarts. Calls go through it, so a running cell reaches the restarted server.

use std::{sync::Arc, time::Duration};

use tokio::{
    sync::{Mutex, Notify, watch},
    task::coop::unconstrained,
    time::{Instant, timeout, timeout_at},
};

use super::{failure::Failure, link::Link, log::ServerLog};
use crate::{
    tool::{CallError, Effect, Reply},
    upstream::settings::{Endpoint, Exposure, ServerConfig},
};

/// How long after `tools/list_changed` cells wait for the new list.
const RELIST_WAIT: Duration = Duration::from_secs(2);

pub(super) enum State {
    Starting,
    Up(Arc<Link>),
    /// With the whole warning.
    Down(String),
}

/// How many `tools/list_changed` have come, and how many of them the catalog reflects.
#[derive(Clone, Copy, Default)]
pub(super) struct Notices {
    pub received: u64,
    pub handled: u64,
    pub wait_until: Option<Instant>,
}

pub(super) struct Status {
    pub config: ServerConfig,
    pub log: Arc<ServerLog>,
    pub state: watch::Sender<State>,
    pub notices: watch::Sender<Notices>,
    /// Told when a call or a stream fails over HTTP, where nothing else shows that the server has gone.
    pub doubt: Arc<Notify>,
    changes: watch::Sender<u64>,
    /// Held for each call, where calls run one at a time. It is fair, so they also keep their order.
    turn: Option<Mutex<()>>,
}

impl Status {
    pub fn new(config: ServerConfig, changes: watch::Sender<u64>) -> Self {
        let serial = config.exposure == Exposure::Namespace && !config.supports_parallel_calls;
        Self {
            log: Arc::new(ServerLog::new(&config)),
            config,
            state: watch::Sender::new(State::Starting),
            notices: watch::Sender::default(),
            doubt: Arc::default(),
            changes,
            turn: serial.then(Mutex::default),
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

    fn link(&self) -> Result<Arc<Link>, String> {
        match &*self.state.borrow() {
            State::Up(link) => Ok(link.clone()),
            State::Starting => Err(self.describe("is still starting. Its tools join the first cell after it is up.")),
            State::Down(warning) => Err(warning.clone()),
        }
    }

    pub fn warning(&self) -> Option<String> {
        self.link().err()
    }

    pub fn note_list_changed(&self) {
        self.notices.send_modify(|notices| {
            notices.received += 1;
            notices.wait_until.get_or_insert_with(|| Instant::now() + RELIST_WAIT);
        });
    }

    /// Waits for the tool list that the server has announced, if any.
    pub async fn relisted(&self) {
        let Notices { received, wait_until, .. } = *self.notices.borrow();
        if let Some(deadline) = wait_until.filter(|_| self.warning().is_none()) {
            let mut notices = self.notices.subscribe();
            let _ = timeout_at(deadline, notices.wait_for(|notices| notices.handled >= received)).await;
        }
    }

    /// Runs the requests of a cell's call to `what` in their turn, and under the server's `timeoutMs`.
    pub async fn call<F>(&self, what: &str, work: impl FnOnce(Arc<Link>) -> F) -> Reply
    where
        F: Future<Output = Result<Reply, Failure>>,
    {
        let _turn = match &self.turn {
            // A spent task budget would put off joining the queue, and let a later call overtake.
            Some(turn) => Some(unconstrained(turn.lock()).await),
            None => None,
        };
        let link = match self.link() {
            Ok(link) => link,
            Err(warning) => return Reply::not_sent(CallError::tool(format!("{what} was not sent. {warning}"))),
        };
        // A call that finds the connection closed is never sent.
        let was_closed = link.is_closed();
        let work = work(link.clone());
        let outcome = match self.config.timeout {
            Some(limit) => timeout(limit, work).await.unwrap_or_else(|_| {
                Err(Failure::Unanswered(format!("no reply within its timeoutMs of {} ms", limit.as_millis())))
            }),
            None => work.await,
        };
        let failure = match outcome {
            Ok(reply) => return reply,
            Err(failure) => failure,
        };
        let effect = if was_closed { Effect::NotSent } else { failure.effect() };
        if matches!(failure, Failure::Closed) && !self.is_remote() {
            let cause = self.cause_of_end(&link).await;
            return Reply::new(Err(CallError::tool(format!("{what} got no reply. {cause}"))), effect);
        }
        let mut reason = failure.to_string();
        if self.is_remote() {
            self.doubt.notify_one();
            reason = self.log.redact(&reason);
        }
        let effects = if effect == Effect::Unknown { "; the call may have had effects" } else { "" };
        let message = format!("{what} failed on MCP server {:?}: {reason}{effects}", self.config.name);
        Reply::new(Err(CallError::tool(message)), effect)
    }

    /// Waits for a program whose connection has closed to be gone, which takes a bounded time.
    async fn cause_of_end(&self, link: &Arc<Link>) -> String {
        let mut state = self.state.subscribe();
        let _ = state.wait_for(|state| !matches!(state, State::Up(current) if Arc::ptr_eq(current, link))).await;
        self.warning().unwrap_or_else(|| self.describe("stopped, and has been restarted."))
    }
}
