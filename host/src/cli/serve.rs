//! `codecell serve`.

use std::{
    io::Write,
    net::{SocketAddr, ToSocketAddrs},
    process::ExitCode,
};

use futures::FutureExt;
use tokio::net::TcpListener;

use super::{Problem, signalled};
use crate::{
    config::Config,
    host::Host,
    mcp::{Auth, serve_http},
};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// HOST:PORT, or a port on loopback; port 0 takes any free one. Off loopback, serve.tokens must have a token
    #[arg(long, value_name = "ADDRESS", default_value = "127.0.0.1:7327", value_parser = address)]
    listen: SocketAddr,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = text.to_socket_addrs().map_err(|error| format!("{error}. Write it as 127.0.0.1:7327"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "that name has no address".into())
}

pub(super) async fn run(Arguments { listen }: Arguments, config: Config) -> Result<ExitCode, Problem> {
    let settings = config.serve.clone();
    let auth = Auth::new(&settings, listen).map_err(Problem::WrongUse)?;
    let listener = TcpListener::bind(listen).await.map_err(|error| {
        Problem::Failed(format!("cannot listen on {listen}: {error}. Give another address with --listen."))
    })?;
    let bound = listener.local_addr()?;
    // Polled once, so that the handlers are in place before anybody is told to connect.
    let mut stop = Box::pin(signalled());
    if let Some(early) = stop.as_mut().now_or_never() {
        return early;
    }
    let host = Host::start(config, None)?;
    host.get_ready();
    // A closed stderr is no reason not to serve.
    let _ = std::io::stderr().write_all(format!("codecell: listening on http://{bound}/mcp\n").as_bytes());
    let outcome = tokio::select! {
        served = serve_http(host.clone(), listener, auth, &settings, stop) => {
            served.map(|()| ExitCode::SUCCESS).map_err(Problem::from)
        }
        second = async { signalled().await.and(signalled().await) } => second,
    };
    host.shutdown().await;
    outcome
}
