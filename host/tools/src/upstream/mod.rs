//! The MCP servers whose tools a cell calls. Connections outlive cells, and one server never holds up another.

mod client;
mod connection;
mod error;
mod handle;
mod handshake;
mod header_parameters;
mod health;
mod http;
mod known_tools;
mod large_integers;
mod listing;
mod log;
mod message;
pub mod oauth;
mod open_requests;
mod pending;
mod pipe;
mod process;
mod questions;
mod result;
mod router;
mod secrets;
mod server;
mod settings;
mod task;
mod task_ids;
mod tasks;
#[cfg(test)]
mod tests;
mod tools;
mod transport;

use std::{path::Path, sync::Arc, time::Duration};

use futures::future::join_all;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};
use tokio_util::sync::CancellationToken;

use crate::catalog::Source;
use handle::State;
pub use handshake::check_version;
pub use questions::check_answer;
use server::Server;
pub use settings::{ANCESTORS_VARIABLE, Endpoint, Exposure, OAuthSettings, Program, Remote, ServerConfig, ToolRules};

/// How long after launch cells wait for servers on their first start.
const START_TIMEOUT: Duration = Duration::from_secs(10);

/// Dropping it ends the servers, without waiting for them.
pub struct Upstreams {
    servers: Vec<Arc<Server>>,
    changes: watch::Sender<u64>,
    start_deadline: Instant,
    stop: CancellationToken,
    /// Each server's task holds a receiver until it ends.
    running: watch::Sender<()>,
}

impl Upstreams {
    /// Starts the servers side by side on the current tokio runtime, and returns at once.
    pub fn start(configs: &[ServerConfig], state_dir: &Path, remembers_tools: bool) -> Self {
        let changes = watch::Sender::new(0);
        let stop = CancellationToken::new();
        let new = |config: &ServerConfig| Server::new(config.clone(), changes.clone(), state_dir, remembers_tools);
        let servers: Vec<_> = configs.iter().map(new).map(Arc::new).collect();
        let start_deadline = Instant::now() + START_TIMEOUT;
        let running = watch::Sender::new(());
        for server in &servers {
            tokio::spawn(log_if_late(server.clone(), start_deadline));
            let (server, stop) = (server.clone(), stop.clone());
            let running = running.subscribe();
            tokio::spawn(async move {
                server.run(stop).await;
                drop(running);
            });
        }
        Self { servers, changes, start_deadline, stop, running }
    }

    /// As the configuration has them.
    pub fn names(&self) -> Vec<&str> {
        self.servers.iter().map(|server| server.name()).collect()
    }

    /// Waits until every server is up or has failed, or until ten seconds after launch; then for announced tools.
    pub async fn ready(&self) {
        if Instant::now() < self.start_deadline {
            let _ = timeout_at(self.start_deadline, join_all(self.servers.iter().map(|server| server.started()))).await;
        }
        for server in &self.servers {
            if server.retry_if_signed_in() {
                let _ = timeout_at(Instant::now() + START_TIMEOUT, server.started()).await;
            }
            server.handle.relisted().await;
        }
    }

    /// Whether every server is up or has failed, or the time to wait for them is over.
    pub fn have_started(&self) -> bool {
        Instant::now() >= self.start_deadline || self.servers.iter().all(|server| server.has_started())
    }

    /// [`Self::sources`], with the other servers in their places.
    pub fn configured_sources(&self) -> Vec<Source> {
        let source = |server: &Arc<Server>| {
            // Read first: a server that has no source after this was not up before it.
            let state = server.warning().unwrap_or_default();
            let is_global = server.handle.config.exposure == Exposure::Global;
            server.source().unwrap_or_else(|| Source::Unlisted { server: server.name().into(), is_global, state })
        };
        self.servers.iter().map(source).collect()
    }

    /// The servers that have come up, in the order of the configuration. One that has since died stays, so that its
    /// callable names never pass to another server's tools, and a call to it says what happened.
    pub fn sources(&self) -> Vec<Source> {
        self.servers.iter().filter_map(|server| server.source()).collect()
    }

    /// Counts the changes of any server's state.
    pub fn changes(&self) -> watch::Receiver<u64> {
        self.changes.subscribe()
    }

    /// For each server that is not up: its name, its state, the next step and its last output.
    pub fn warnings(&self) -> Vec<String> {
        self.servers.iter().filter_map(|server| server.warning()).collect()
    }

    /// Each server's name, its state in a word, and its warning.
    pub fn states(&self) -> Vec<(&str, &'static str, Option<String>)> {
        let word = |server: &Server| match *server.handle.state.borrow() {
            State::Starting | State::Waking => "starting",
            State::Idle => "idle",
            State::Up(_) => "up",
            State::Down(_) => "down",
        };
        self.servers.iter().map(|server| (server.name(), word(server), server.warning())).collect()
    }

    /// Ends every server, in about half a second at worst.
    pub async fn shutdown(&self) {
        self.stop.cancel();
        self.running.closed().await;
    }
}

async fn log_if_late(server: Arc<Server>, deadline: Instant) {
    if timeout_at(deadline, server.started()).await.is_err()
        && let Some(warning) = server.warning()
    {
        tracing::warn!("{warning}");
    }
}

impl Drop for Upstreams {
    fn drop(&mut self) {
        self.stop.cancel();
    }
}
