//! Where `serve` and `ui` listen.

use std::{
    fs::File,
    net::{SocketAddr, ToSocketAddrs},
};

use tokio::net::TcpListener;

use super::Problem;
use crate::config::Config;
use codecell_browser::UiAddresses;

pub(super) fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse() {
        return Ok(([127, 0, 0, 1], port).into());
    }
    let found = text.to_socket_addrs().map_err(|error| format!("{error}. Write it as 127.0.0.1:7327"))?;
    found.min_by_key(SocketAddr::is_ipv6).ok_or_else(|| "that name has no address".into())
}

pub(super) async fn bind(address: SocketAddr) -> Result<TcpListener, Problem> {
    let refusal =
        |error| Problem::Failed(format!("cannot listen on {address}: {error}. Give another address with --listen."));
    TcpListener::bind(address).await.map_err(refusal)
}

/// codecell's browser refuses the page for as long as the files are open.
pub(super) fn keep_browser_out(config: &Config, port: u16) -> Result<Vec<File>, Problem> {
    UiAddresses::of(&config.state_dir).announce(port, &config.serve.allowed_hosts).map_err(|error| {
        Problem::Failed(format!(
            "cannot write in {}: {error}. Fix that, or set `stateDir`.",
            config.state_dir.display()
        ))
    })
}
