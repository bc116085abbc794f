//! Serves many clients over streamable HTTP.

mod auth;
mod connection;
mod tenant;

use std::{io, sync::Arc, time::Duration};

use axum::{
    Router,
    body::Body,
    extract::{Request, State},
    http::{
        HeaderMap, Method, StatusCode,
        header::{CONTENT_TYPE, WWW_AUTHENTICATE},
    },
    response::{IntoResponse, Response},
    routing::{any, get},
};
use futures::StreamExt;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::{sync::watch, time::timeout};
use tokio_util::sync::CancellationToken;

pub(crate) use self::auth::Auth;
use self::{connection::Connection, tenant::Tenant};
use super::{Disconnected, transport::MAX_MESSAGE_BYTES};
use crate::{
    config::Serve,
    host::Host,
    http_checks::Rejection,
    http_server::{Listener, trust},
};

/// Added to `timeoutMs` when closing, for calls that `awaitResults` holds open.
const SLOW_TOOLS: Duration = Duration::from_secs(15);
/// For clients to read their last answers.
const LAST_ANSWERS: Duration = Duration::from_secs(2);

struct HttpServer {
    host: Arc<Host>,
    auth: Auth,
    tenants: Vec<Arc<Tenant>>,
    transport: StreamableHttpServerConfig,
    /// Has a receiver for each POST whose answer is not yet written.
    unanswered: watch::Sender<()>,
}

/// Serves until `stop`, and then until the running cells have been answered.
pub(crate) async fn serve_http(
    host: Arc<Host>,
    listener: Listener,
    auth: Auth,
    settings: &Serve,
    page: Router,
    stop: impl Future,
) -> io::Result<()> {
    host.metrics.enable();
    let names = auth.tenants();
    let tenants =
        names.iter().map(|name| Arc::new(Tenant::new(host.clone(), name, settings, names.len() == 1))).collect();
    // `auth` checks `Host` and `Origin`, for /metrics too.
    let mut transport = StreamableHttpServerConfig::default().disable_allowed_hosts();
    transport.max_request_body_bytes = MAX_MESSAGE_BYTES;
    let state =
        Arc::new(HttpServer { host: host.clone(), auth, tenants, transport, unanswered: watch::Sender::new(()) });
    let server = Arc::downgrade(&state);
    crate::client::Client::answer_other_hosts(&host, move |token| {
        Some(server.upgrade()?.tenants.iter().find(|tenant| tenant.name == token)?.sessionless_server().client)
    });
    let routes = Router::new()
        .route("/mcp", any(mcp))
        .route("/healthz", get(health))
        .route("/metrics", get(metrics))
        .fallback((StatusCode::NOT_FOUND, "codecell serves /mcp, /ui, /healthz and /metrics.\n"))
        .with_state(state.clone())
        .merge(page);
    let streams = state.transport.cancellation_token.clone();
    let server = tokio::spawn(listener.serve(routes, streams.clone()));

    stop.await;
    host.runs.draining.cancel();
    if timeout(host.limits.timeout + SLOW_TOOLS, host.concurrency.drain()).await.is_err() {
        tracing::warn!("closing with {} cells still waiting for their tools", host.concurrency.running());
    }
    // Each waiting run is handed over once its calls have answered.
    if host.runs.shared.is_some() && timeout(SLOW_TOOLS, host.runs.tasks.closed()).await.is_err() {
        tracing::warn!("closing with calls in flight, whose outcomes the next host takes as unknown");
    }
    host.runs.closing.cancel();
    // A client that does not read its answer holds up nothing.
    let _ = timeout(LAST_ANSWERS, state.unanswered.closed()).await;
    streams.cancel();
    Ok(timeout(LAST_ANSWERS, server).await.unwrap_or(Ok(()))?)
}

async fn mcp(State(state): State<Arc<HttpServer>>, mut request: Request) -> Response {
    let tenant = match state.auth.admit(request.headers()) {
        Ok(position) => state.tenants[position].clone(),
        Err(rejection) => return refuse(rejection),
    };
    trust(&request);
    let unanswered = (request.method() == Method::POST).then(|| state.unanswered.subscribe());
    // The server drops this function's future, or the response's body, when the client hangs up.
    let disconnected = CancellationToken::new();
    request.extensions_mut().insert(Disconnected(disconnected.clone()));
    let connection = disconnected.drop_guard();
    let sessions = tenant.sessions.clone();
    let connect = move || Ok(Connection::new(tenant.clone()));
    let response = StreamableHttpService::new(connect, sessions, state.transport.clone()).handle(request).await;
    response.map(|body| {
        Body::from_stream(Body::new(body).into_data_stream().inspect(move |_| {
            let _held_until_the_end = (&unanswered, &connection);
        }))
    })
}

async fn health(State(state): State<Arc<HttpServer>>) -> impl IntoResponse {
    if state.host.concurrency.is_closed() {
        (StatusCode::SERVICE_UNAVAILABLE, "closing\n")
    } else {
        (StatusCode::OK, "ok\n")
    }
}

async fn metrics(State(state): State<Arc<HttpServer>>, headers: HeaderMap) -> Response {
    if let Err(rejection) = state.auth.admit(&headers) {
        return refuse(rejection);
    }
    let (host, sessions) = (&state.host, state.tenants.iter().map(|tenant| tenant.open_sessions()).sum());
    let report = host.metrics.report(host.concurrency.running(), host.runs.waiting.count(), sessions);
    ([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], report).into_response()
}

fn refuse(rejection: Rejection) -> Response {
    let challenge = (rejection.0 == StatusCode::UNAUTHORIZED).then_some([(WWW_AUTHENTICATE, "Bearer")]);
    (rejection.0, challenge, rejection.1).into_response()
}
