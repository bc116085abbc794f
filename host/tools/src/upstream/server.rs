//! The life of one server: one task starts it, publishes its state, restarts it, and ends it.

use std::{path::Path, sync::Arc, time::Duration};

use parking_lot::Mutex;
use rmcp::model::ServerCapabilities;
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    client::Client,
    error::RequestError,
    handle::{ServerHandle, State},
    health,
    http::Http,
    pipe::Pipe,
    process::{Pipes, Process},
    router::Router,
    tools,
    transport::Transport,
};
use crate::{
    catalog::Source,
    tool::Json,
    upstream::settings::{Endpoint, Program, Remote, ServerConfig},
};

/// How long the pipes of a server that has gone are still read, for its last replies and its last output.
const DRAIN: Duration = Duration::from_millis(100);
/// How long shutdown waits for a server on HTTP to hear that its session is over.
const END_SESSION_TIMEOUT: Duration = Duration::from_millis(400);
const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);
/// A server that was up this long starts over with the first back-off.
const STABLE: Duration = Duration::from_secs(10);
/// Keeps a server that announces changes without end from taking a core.
const RELIST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Server {
    pub handle: Arc<ServerHandle>,
    /// Apart from `handle`, which the tools in it refer to.
    source: Mutex<Option<Source>>,
    up_since: Mutex<Option<Instant>>,
}

impl Server {
    pub fn new(config: ServerConfig, changes: watch::Sender<u64>) -> Self {
        Self {
            handle: Arc::new(ServerHandle::new(config, changes)),
            source: Mutex::default(),
            up_since: Mutex::default(),
        }
    }

    pub fn name(&self) -> &str {
        &self.handle.config.name
    }

    pub fn source(&self) -> Option<Source> {
        self.source.lock().clone()
    }

    pub fn warning(&self) -> Option<String> {
        self.handle.warning()
    }

    pub fn has_started(&self) -> bool {
        !matches!(*self.handle.state.borrow(), State::Starting)
    }

    /// Waits until the server is up or has failed.
    pub async fn started(&self) {
        let _ = self.handle.state.subscribe().wait_for(|state| !matches!(state, State::Starting)).await;
    }

    /// Keeps the server running until `stop`, and returns when none of its processes is left.
    pub async fn run(&self, state_dir: &Path, stop: CancellationToken) {
        let mut back_off = FIRST_BACK_OFF;
        while !stop.is_cancelled() {
            self.handle.log.clear();
            let reason = match &self.handle.config.endpoint {
                Endpoint::Unusable(reason) => {
                    return self.report(&format!("failed to start: {reason}. Then restart codecell."));
                }
                Endpoint::Stdio(program) => self.run_program(program, &stop).await,
                Endpoint::Http(remote) => self.run_remote(remote, state_dir, &stop).await,
            };
            if stop.is_cancelled() {
                break;
            }
            let reason = if self.handle.is_remote() { self.handle.log.redact(&reason) } else { reason };
            let up_since = self.up_since.lock().take();
            if up_since.is_some_and(|since| since.elapsed() >= STABLE) {
                back_off = FIRST_BACK_OFF;
            }
            self.report(&match self.source() {
                Some(_) => format!("has stopped: {reason}. It is down and restarting; try again shortly."),
                None => format!("failed to start: {reason}. codecell keeps trying; check its entry in mcpServers."),
            });
            stop.run_until_cancelled(sleep(back_off)).await;
            back_off = MAX_BACK_OFF.min(back_off * 2);
        }
        self.handle.set(State::Down(self.handle.describe("was shut down with codecell.")));
    }

    /// A failure that only repeats itself is no news.
    fn report(&self, state: &str) {
        let warning = self.handle.describe(state);
        if self.warning().as_ref() != Some(&warning) {
            tracing::warn!("{warning}");
            self.handle.set(State::Down(warning));
        }
    }

    /// Gives the reason why the program is no longer running.
    async fn run_program(&self, program: &Program, stop: &CancellationToken) -> String {
        let (mut process, Pipes { stdin, stdout, stderr }) = match Process::spawn(program) {
            Ok(spawned) => spawned,
            Err(reason) => return reason,
        };
        let log = self.handle.log.clone();
        let (pipe, writer) = Pipe::new(stdin);
        let router = self.router();
        let client = Client::new(router.clone(), Transport::Pipe(pipe.clone()));
        let mut stderr_reader = tokio::spawn(async move { log.drain(stderr).await });
        // The processes that it started may keep the pipes open after the server itself has exited.
        let gone = async {
            tokio::select! {
                () = process.exited() => {}
                () = writer => {}
            }
            sleep(DRAIN).await;
        };
        // `serve` ends next, once it has seen the last replies.
        let reader = async {
            pipe.read(stdout, &router).await;
            router.close();
            std::future::pending().await
        };
        let error = tokio::select! {
            error = self.serve(&client) => error,
            error = reader => error,
            () = gone => RequestError::Closed,
            () = stop.cancelled() => RequestError::Closed,
        };
        router.close();
        let exit = process.stop().await;
        let _ = timeout(DRAIN, &mut stderr_reader).await;
        stderr_reader.abort();
        match (error.reason(), exit) {
            (Some(reason), _) => reason,
            (None, Some(status)) => format!("it exited ({status})"),
            (None, None) => "it closed its standard input or output".into(),
        }
    }

    /// Gives the reason why the connection has ended.
    async fn run_remote(&self, remote: &Remote, state_dir: &Path, stop: &CancellationToken) -> String {
        let router = self.router();
        let http = match stop.run_until_cancelled(Http::new(self.name(), remote, state_dir, router.clone())).await {
            Some(Ok(http)) => http,
            Some(Err(reason)) => return reason,
            None => return "codecell is shutting down".into(),
        };
        let client = Client::new(router.clone(), Transport::Http(http.clone()));
        let error = tokio::select! {
            error = self.serve(&client) => error,
            never = http.listen() => match never {},
            () = stop.cancelled() => RequestError::Closed,
        };
        router.close();
        let ending = tokio::spawn(http.end_session());
        if stop.is_cancelled() {
            let _ = timeout(END_SESSION_TIMEOUT, ending).await;
        }
        error.reason().unwrap_or_else(|| "it ended the session".into())
    }

    fn router(&self) -> Arc<Router> {
        // Weak, because the handle holds the client while the server is up.
        let handle = Arc::downgrade(&self.handle);
        Router::new(self.handle.log.clone(), move || {
            if let Some(handle) = handle.upgrade() {
                handle.note_list_changed();
            }
        })
    }

    /// Serves the connection until it ends.
    async fn serve(&self, client: &Arc<Client>) -> RequestError {
        let capabilities = match client.initialize().await {
            Ok(capabilities) => capabilities,
            Err(error) => return error,
        };
        tokio::select! {
            biased;
            error = self.follow_tools(client, &capabilities) => error,
            error = health::until_lost(client, &capabilities) => error,
            () = client.router.closed() => RequestError::Closed,
        }
    }

    /// Publishes the server's tools, and again whenever it says that they have changed.
    async fn follow_tools(&self, client: &Arc<Client>, capabilities: &ServerCapabilities) -> RequestError {
        let mut list_changes = self.handle.list_changes.subscribe();
        let mut published: Option<Vec<Json>> = None;
        loop {
            let received = list_changes.borrow().received;
            let is_same = |old: &[Json], new: &[Json]| old.iter().map(|t| t.get()).eq(new.iter().map(|t| t.get()));
            let is_idle = match tools::list(client, capabilities).await.map_err(RequestError::reason) {
                Ok(listed) if published.as_ref().is_some_and(|old| is_same(old, &listed)) => true,
                Ok(listed) => {
                    let source = tools::source(&self.handle, capabilities, &listed);
                    *self.source.lock() = Some(source);
                    self.up_since.lock().get_or_insert_with(Instant::now);
                    self.handle.set(State::Up(client.clone()));
                    published = Some(listed);
                    false
                }
                Err(None) => return RequestError::Closed,
                Err(Some(reason)) if published.is_none() => {
                    return RequestError::Other(format!("its tools cannot be listed: {reason}"));
                }
                Err(Some(reason)) => {
                    let reason = self.handle.log.redact(&reason);
                    tracing::warn!("MCP server {:?} keeps its earlier tools, as listing failed: {reason}", self.name());
                    true
                }
            };
            self.handle.list_changes.send_modify(|list_changes| {
                list_changes.handled = received;
                list_changes.wait_until.take_if(|_| list_changes.received == received);
            });
            if is_idle {
                sleep(RELIST_PAUSE).await;
            }
            let _ = list_changes.wait_for(|list_changes| list_changes.received > received).await;
        }
    }
}
