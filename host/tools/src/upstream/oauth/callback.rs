//! The loopback address to which the user's browser brings the authorization server's answer.

use std::{
    net::{Ipv4Addr, Ipv6Addr},
    time::Duration,
};

use axum::{Router, extract::Query, http::StatusCode, routing::get};
use serde::Deserialize;
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::sync::CancellationToken;
use url::{Host, Url};

/// How long the browser has to take its page.
const PAGE_TIMEOUT: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
pub(super) struct AuthorizationResponse {
    state: Option<String>,
    pub code: Option<String>,
    pub iss: Option<String>,
    pub error: Option<String>,
    pub error_description: Option<String>,
}

pub(super) fn usual_address(port: u16) -> String {
    format!("http://127.0.0.1:{port}/callback")
}

pub(super) fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

pub(super) struct Listeners {
    pub port: u16,
    sockets: Vec<TcpListener>,
}

impl Listeners {
    pub async fn bind(port: u16) -> Result<Self, String> {
        let explain = |error| format!("cannot listen on port {port}: {error}. Free it, or give another with --port");
        let first = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(explain)?;
        let port = first.local_addr().map_err(explain)?.port();
        // `localhost` may mean either, and a machine may have no IPv6.
        let second = TcpListener::bind((Ipv6Addr::LOCALHOST, port)).await.ok();
        Ok(Self { port, sockets: [first].into_iter().chain(second).collect() })
    }
}

/// Waits for the answer that carries `state`. Any other request, as from the tab of an earlier attempt, is turned away.
pub(super) async fn receive(listeners: Listeners, state: String) -> Option<AuthorizationResponse> {
    let (sender, mut answers) = mpsc::channel(1);
    let page = move |Query(answer): Query<AuthorizationResponse>| {
        let page = if answer.state.as_ref() == Some(&state) {
            let _ = sender.try_send(answer);
            (StatusCode::OK, "codecell has the answer. Close this tab and go back to the terminal.")
        } else {
            (StatusCode::BAD_REQUEST, "This belongs to another sign-in. Open the address that codecell printed last.")
        };
        std::future::ready(page)
    };
    let stop = CancellationToken::new();
    let router = Router::new().fallback(get(page));
    let serve = |socket| axum::serve(socket, router.clone()).with_graceful_shutdown(stop.clone().cancelled_owned());
    let servers = listeners.sockets.into_iter().map(|socket| serve(socket).into_future());
    let server = tokio::spawn(futures::future::join_all(servers));
    let stop = stop.drop_guard();
    let answer = answers.recv().await;
    drop(stop);
    let _ = tokio::time::timeout(PAGE_TIMEOUT, server).await;
    answer
}
