//! The loopback address to which the user's browser brings the authorization server's answer.

use std::time::Duration;

use axum::{Router, extract::Query, http::StatusCode, routing::get};
use serde::Deserialize;
use tokio::{net::TcpListener, sync::mpsc};
use tokio_util::sync::CancellationToken;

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

pub(super) fn address(port: u16) -> String {
    format!("http://127.0.0.1:{port}/callback")
}

/// Waits for the answer that carries `state`. Any other request, as from the tab of an earlier attempt, is turned away.
pub(super) async fn receive(listener: TcpListener, state: String) -> Option<AuthorizationResponse> {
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
    let server = axum::serve(listener, Router::new().route("/callback", get(page)));
    let server = tokio::spawn(server.with_graceful_shutdown(stop.clone().cancelled_owned()).into_future());
    let stop = stop.drop_guard();
    let answer = answers.recv().await;
    drop(stop);
    let _ = tokio::time::timeout(PAGE_TIMEOUT, server).await;
    answer
}
