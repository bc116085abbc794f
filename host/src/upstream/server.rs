//! The life of one server: one task starts it, publishes its state, and ends it.

use std::{
    sync::{Arc, Mutex},
    time::Duration,
};

use rmcp::{
    RoleClient, ServiceExt,
    model::{ClientCapabilities, ClientConfig, Implementation, ProtocolVersion},
    service::ClientInitializeError,
    transport::Transport,
};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

use super::{
    connection::{Connection, Failure},
    log::ServerLog,
    process::{Pipes, Process},
    tools,
    transport::PipeTransport,
};
use crate::{
    catalog::Source,
    config::{Endpoint, Program, ServerConfig},
};

/// How long the pipes of a server that has gone are still read, for its last replies and its last words.
const DRAIN: Duration = Duration::from_millis(100);

#[derive(Clone, PartialEq)]
enum State {
    Starting,
    Up,
    /// With the cause and the next step.
    Down(String),
}

pub(super) struct Status {
    pub config: ServerConfig,
    log: Arc<ServerLog>,
    state: watch::Sender<State>,
    changes: watch::Sender<u64>,
}

pub(super) struct Server {
    status: Arc<Status>,
    /// Apart from `status`, which the tools in it refer to.
    source: Mutex<Option<Source>>,
}

impl Status {
    fn set(&self, state: State) {
        self.state.send_replace(state);
        self.changes.send_modify(|count| *count += 1);
    }

    fn warning(&self) -> Option<String> {
        let state = match &*self.state.borrow() {
            State::Up => return None,
            State::Starting => "is still starting. Its tools join the first cell after it is up.".to_owned(),
            State::Down(cause) => cause.clone(),
        };
        let tail = self.log.tail();
        let output = if tail.is_empty() { tail } else { format!(" Its last output:\n{tail}") };
        Some(format!("MCP server {:?} {state}{output}", self.config.name))
    }

    /// Waits for a server whose connection has closed to be gone, which takes a bounded time.
    pub async fn cause_of_end(&self) -> String {
        let _ = self.state.subscribe().wait_for(|state| matches!(state, State::Down(_))).await;
        self.warning().unwrap_or_default()
    }
}

impl Server {
    pub fn new(config: ServerConfig, changes: watch::Sender<u64>) -> Self {
        let log = Arc::new(ServerLog::new(&config));
        let status = Status { config, log, state: watch::Sender::new(State::Starting), changes };
        Self { status: Arc::new(status), source: Mutex::default() }
    }

    pub fn source(&self) -> Option<Source> {
        self.source.lock().expect("no holder panics").clone()
    }

    pub fn warning(&self) -> Option<String> {
        self.status.warning()
    }

    /// Waits until the server is up or has failed.
    pub async fn settled(&self) {
        let _ = self.status.state.subscribe().wait_for(|state| *state != State::Starting).await;
    }

    /// Waits until none of the server's processes is left.
    pub async fn ended(&self) {
        self.status.cause_of_end().await;
    }

    pub async fn run(&self, stop: CancellationToken) {
        let cause = match &self.status.config.endpoint {
            Endpoint::Http => "is not supported: it has a \"url\", and only servers on stdio can be used. \
                               Give it a \"command\", or set \"disabled\": true."
                .to_owned(),
            Endpoint::Stdio(program) => {
                let reason = self.run_program(program, &stop).await;
                match self.source() {
                    _ if stop.is_cancelled() => "was shut down with codecell.".to_owned(),
                    Some(_) => format!("has stopped: {reason}. Restart codecell to start it again."),
                    None => format!("failed to start: {reason}. Check its entry in mcpServers, then restart codecell."),
                }
            }
        };
        self.status.set(State::Down(cause));
        if let Some(warning) = self.warning().filter(|_| !stop.is_cancelled()) {
            tracing::warn!("{warning}");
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
            tokio::time::sleep(DRAIN).await;
        };
        let failure = tokio::select! {
            failure = self.serve(transport) => failure,
            () = gone => Failure::Closed,
            () = stop.cancelled() => Failure::Closed,
        };
        let exit = process.stop().await;
        let _ = timeout(DRAIN, &mut stderr_reader).await;
        stderr_reader.abort();
        match (failure, exit) {
            (Failure::Other(reason), _) => reason,
            (Failure::Closed, Some(status)) => format!("it exited ({status})"),
            (Failure::Closed, None) => "it closed its standard input or output".into(),
        }
    }

    /// Serves the connection until it ends. Dropping the future ends it too.
    async fn serve(&self, transport: impl Transport<RoleClient> + 'static) -> Failure {
        let identity = Implementation::new("codecell", env!("CARGO_PKG_VERSION"));
        let mut client = ClientConfig::new(ClientCapabilities::default(), identity);
        client.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        let service = match client.serve(transport).await {
            Ok(service) => service,
            Err(ClientInitializeError::ConnectionClosed(_)) => return Failure::Closed,
            Err(ClientInitializeError::JsonRpcError(error)) => return Failure::Other(error.message.into()),
            Err(error) => return Failure::Other(error.to_string()),
        };
        let capabilities = service.peer().peer_info().map(|info| info.capabilities.clone()).unwrap_or_default();
        let connection = Arc::new(Connection::new(service.peer().clone(), self.status.clone()));
        match tools::discover(&self.status.config, &capabilities, connection).await {
            Ok(source) => *self.source.lock().expect("no holder panics") = Some(source),
            Err(Failure::Other(reason)) => return Failure::Other(format!("its tools cannot be listed: {reason}")),
            Err(closed) => return closed,
        }
        self.status.set(State::Up);
        let _ = service.waiting().await;
        Failure::Closed
    }
}
