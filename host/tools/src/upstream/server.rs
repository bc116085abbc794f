//! The life of one server: one task starts it, publishes its state, restarts it, and ends it.

use std::{
    path::Path,
    sync::{Arc, Mutex},
    time::Duration,
};

use rmcp::{
    RoleClient, ServiceExt,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion, ServerCapabilities},
    service::ClientInitializeError,
    transport::Transport,
};
use tokio::{
    sync::watch,
    time::{Instant, sleep, timeout},
};
use tokio_util::sync::CancellationToken;

use super::{
    exchange::Exchange,
    failure::Failure,
    http,
    link::Link,
    process::{Pipes, Process},
    status::{State, Status},
    tools,
    transport::PipeTransport,
    watched::Watched,
};
use crate::{
    catalog::Source,
    tool::Json,
    upstream::settings::{Endpoint, Program, ServerConfig},
};

/// How long the pipes of a server that has gone are still read, for its last replies and its last words.
const DRAIN: Duration = Duration::from_millis(100);
const FIRST_BACK_OFF: Duration = Duration::from_millis(250);
const MAX_BACK_OFF: Duration = Duration::from_secs(30);
/// A server that was up this long starts over with the first back-off.
const STABLE: Duration = Duration::from_secs(10);
/// Keeps a server that announces changes without end from taking a core.
const RELIST_PAUSE: Duration = Duration::from_millis(100);

pub(super) struct Server {
    pub status: Arc<Status>,
    /// Apart from `status`, which the tools in it refer to.
    source: Mutex<Option<Source>>,
    up_since: Mutex<Option<Instant>>,
}

impl Server {
    pub fn new(config: ServerConfig, changes: watch::Sender<u64>) -> Self {
        Self { status: Arc::new(Status::new(config, changes)), source: Mutex::default(), up_since: Mutex::default() }
    }

    pub fn name(&self) -> &str {
        &self.status.config.name
    }

    pub fn source(&self) -> Option<Source> {
        self.source.lock().expect("no holder panics").clone()
    }

    pub fn warning(&self) -> Option<String> {
        self.status.warning()
    }

    pub fn is_settled(&self) -> bool {
        !matches!(*self.status.state.borrow(), State::Starting)
    }

    /// Waits until the server is up or has failed.
    pub async fn settled(&self) {
        let _ = self.status.state.subscribe().wait_for(|state| !matches!(state, State::Starting)).await;
    }

    /// Keeps the server running until `stop`, and returns when none of its processes is left.
    pub async fn run(&self, state_dir: &Path, stop: CancellationToken) {
        let mut back_off = FIRST_BACK_OFF;
        while !stop.is_cancelled() {
            self.status.log.clear();
            let reason = match &self.status.config.endpoint {
                Endpoint::Unusable(reason) => {
                    return self.report(&format!("failed to start: {reason}. Then restart codecell."));
                }
                Endpoint::Stdio(program) => self.run_program(program, &stop).await,
                Endpoint::Http(remote) => match stop.run_until_cancelled(http::run(self, remote, state_dir)).await {
                    Some(failure) => failure.reason().unwrap_or_else(|| "it ended the session".into()),
                    None => {
                        // rmcp ends the session from a task of its own.
                        sleep(DRAIN).await;
                        break;
                    }
                },
            };
            if stop.is_cancelled() {
                break;
            }
            let reason = if self.status.is_remote() { self.status.log.redact(&reason) } else { reason };
            let up_since = self.up_since.lock().expect("no holder panics").take();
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
        self.status.set(State::Down(self.status.describe("was shut down with codecell.")));
    }

    /// A failure that only repeats itself is no news.
    fn report(&self, state: &str) {
        let warning = self.status.describe(state);
        if self.warning().as_ref() != Some(&warning) {
            tracing::warn!("{warning}");
            self.status.set(State::Down(warning));
        }
    }

    /// Gives the reason why the program is no longer running.
    async fn run_program(&self, program: &Program, stop: &CancellationToken) -> String {
        let (mut process, Pipes { stdin, stdout, stderr }) = match Process::spawn(program) {
            Ok(spawned) => spawned,
            Err(reason) => return reason,
        };
        let log = self.status.log.clone();
        let (transport, writer) = PipeTransport::new(stdin, stdout, log.clone());
        let mut stderr_reader = tokio::spawn(async move { log.drain(stderr).await });
        // The processes that it started may keep the pipes open after the server itself has exited.
        let gone = async {
            tokio::select! {
                () = process.exited() => {}
                () = writer => {}
            }
            sleep(DRAIN).await;
        };
        let exchange = Some(transport.exchange.clone());
        let explain = |error: std::io::Error| Failure::Unsent(error.to_string());
        let failure = tokio::select! {
            failure = self.serve(transport, exchange, explain) => failure,
            () = gone => Failure::Closed,
            () = stop.cancelled() => Failure::Closed,
        };
        let exit = process.stop().await;
        let _ = timeout(DRAIN, &mut stderr_reader).await;
        stderr_reader.abort();
        match (failure.reason(), exit) {
            (Some(reason), _) => reason,
            (None, Some(status)) => format!("it exited ({status})"),
            (None, None) => "it closed its standard input or output".into(),
        }
    }

    /// Serves the connection until it ends. Dropping the future ends it too.
    pub async fn serve<T: Transport<RoleClient> + 'static>(
        &self,
        inner: T,
        exchange: Option<Arc<Exchange>>,
        explain: impl Fn(T::Error) -> Failure + Clone + Send + Sync + 'static,
    ) -> Failure {
        let transport = Watched { inner, explain, status: self.status.clone() };
        let identity = Implementation::new("codecell", env!("CARGO_PKG_VERSION"));
        let mut client = ClientConfig::new(ClientCapabilities::default(), identity);
        client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let service = match client.serve(transport).await {
            Ok(service) => service,
            Err(ClientInitializeError::ConnectionClosed(_)) => return Failure::Closed,
            Err(ClientInitializeError::JsonRpcError(error)) => return Failure::Other(error.message.into()),
            Err(ClientInitializeError::TransportError { error, .. }) => return Failure::Other(error.error.to_string()),
            Err(error) => return Failure::Other(error.to_string()),
        };
        let capabilities = service.peer().peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let link = Arc::new(Link::new(service.peer().clone(), exchange));
        tokio::select! {
            failure = self.follow_tools(&link, &capabilities) => failure,
            failure = link.lost(&self.status.doubt) => failure,
            _ = service.waiting() => Failure::Closed,
        }
    }

    /// Publishes the server's tools, and again whenever it says that they have changed.
    async fn follow_tools(&self, link: &Arc<Link>, capabilities: &ServerCapabilities) -> Failure {
        let mut notices = self.status.notices.subscribe();
        let mut published: Option<Vec<Json>> = None;
        loop {
            let received = notices.borrow().received;
            let is_same = |old: &[Json], new: &[Json]| old.iter().map(|t| t.get()).eq(new.iter().map(|t| t.get()));
            let is_idle = match tools::list(link, capabilities).await.map_err(Failure::reason) {
                Ok(listed) if published.as_ref().is_some_and(|old| is_same(old, &listed)) => true,
                Ok(listed) => {
                    let source = tools::source(&self.status, capabilities, &listed);
                    *self.source.lock().expect("no holder panics") = Some(source);
                    self.up_since.lock().expect("no holder panics").get_or_insert_with(Instant::now);
                    self.status.set(State::Up(link.clone()));
                    published = Some(listed);
                    false
                }
                Err(None) => return Failure::Closed,
                Err(Some(reason)) if published.is_none() => {
                    return Failure::Other(format!("its tools cannot be listed: {reason}"));
                }
                Err(Some(reason)) => {
                    let reason = self.status.log.redact(&reason);
                    tracing::warn!("MCP server {:?} keeps its earlier tools, as listing failed: {reason}", self.name());
                    true
                }
            };
            self.status.notices.send_modify(|notices| {
                notices.handled = received;
                notices.wait_until.take_if(|_| notices.received == received);
            });
            if is_idle {
                sleep(RELIST_PAUSE).await;
            }
            let _ = notices.wait_for(|notices| notices.received > received).await;
        }
    }
}
