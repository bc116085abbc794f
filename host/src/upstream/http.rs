//! Servers on streamable HTTP.

use std::{collections::HashMap, error::Error, path::Path, sync::Arc, time::Duration};

use reqwest::{
    header::{HeaderName, HeaderValue},
    redirect::Policy,
};
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
};
use tokio::sync::Notify;

use super::{link::Failure, oauth, server::Server, transport::MAX_MESSAGE_BYTES, watched::SendFault};
use crate::config::Remote;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
const MAX_REQUESTS_IN_FLIGHT: usize = 1024;
const MAX_RESUMPTIONS: usize = 6;

/// When to resume a broken event stream. rmcp's default tries forever, so a call to a dead server would never end.
#[derive(Debug)]
struct Resumption {
    doubt: Arc<Notify>,
}

impl SseRetryPolicy for Resumption {
    fn retry(&self, failures: usize) -> Option<Duration> {
        if failures > 0 {
            self.doubt.notify_one();
        }
        (failures < MAX_RESUMPTIONS).then(|| Duration::from_millis(500 << failures))
    }
}

/// Serves one session until it ends.
pub(super) async fn run(server: &Server, remote: &Remote, state_dir: &Path) -> Failure {
    let http = match client() {
        Ok(http) => http,
        Err(error) => return Failure::Other(format!("no HTTP client can be made: {}", root_cause(&error))),
    };
    let Ok(url) = oauth::url_for_sign_in(remote) else { return connect(server, remote, http).await };
    match oauth::authorized_client(server.name(), &url, state_dir, http.clone()).await {
        Ok(Some(authorized)) => connect(server, remote, authorized).await,
        Ok(None) => connect(server, remote, http).await,
        Err(reason) => Failure::Other(reason),
    }
}

fn client() -> reqwest::Result<reqwest::Client> {
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but is the provider that is built in")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // The configured headers must not follow a redirect to another origin.
    let redirects = Policy::custom(|attempt| {
        let is_same_origin = attempt.previous().iter().all(|url| url.origin() == attempt.url().origin());
        let keeps_body = matches!(attempt.status().as_u16(), 307 | 308);
        if is_same_origin && keeps_body && attempt.previous().len() <= MAX_REDIRECTS {
            attempt.follow()
        } else {
            attempt.stop()
        }
    });
    // Servers close idle connections after as little as two seconds, and a call sent just then has no known outcome.
    let builder = reqwest::Client::builder().pool_idle_timeout(Duration::from_secs(1));
    builder.connect_timeout(CONNECT_TIMEOUT).redirect(redirects).referer(false).build()
}

async fn connect(server: &Server, remote: &Remote, http: impl StreamableHttpClient<Error = reqwest::Error>) -> Failure {
    let mut headers = HashMap::new();
    for (name, value) in &remote.headers {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
            return Failure::Other("one of its \"headers\" has a character that HTTP forbids there".into());
        };
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    // After a 404, which says that the request was not run, rmcp makes a new session and sends that request again.
    let mut config = StreamableHttpClientTransportConfig::with_uri(remote.url.as_str())
        .custom_headers(headers)
        .max_concurrent_requests(MAX_REQUESTS_IN_FLIGHT)
        .max_sse_event_size(MAX_MESSAGE_BYTES)
        .max_json_response_size(MAX_MESSAGE_BYTES);
    config.retry_config = Arc::new(Resumption { doubt: server.status.doubt.clone() });
    let name = server.name().to_owned();
    server
        .serve(StreamableHttpClientTransport::with_client(http, config), None, move |error| explain(&name, error))
        .await
}

/// Quotes neither the URL nor a response's body, which may repeat a credential.
fn explain(server: &str, error: StreamableHttpError<reqwest::Error>) -> SendFault {
    let sign_in = || {
        format!("sign-in is needed (HTTP 401): run `codecell login {server}`, or correct the token in its \"headers\"")
    };
    let (reason, may_have_run) = match error {
        StreamableHttpError::AuthRequired(_) => (sign_in(), false),
        StreamableHttpError::Auth(error) => (format!("{error}. If that lasts, run `codecell login {server}`"), false),
        StreamableHttpError::InsufficientScope(_) => {
            (format!("its token does not allow this (HTTP 403): run `codecell login {server}`"), false)
        }
        StreamableHttpError::Client(error) if error.is_connect() || error.is_builder() => {
            (format!("it cannot be reached: {}", root_cause(&error.without_url())), false)
        }
        StreamableHttpError::Client(error) => {
            (format!("the connection broke: {}", root_cause(&error.without_url())), true)
        }
        StreamableHttpError::UnexpectedServerResponse(text) => {
            match text.strip_prefix("HTTP ").and_then(|rest| rest.get(..3)?.parse::<u16>().ok()) {
                Some(401) => (sign_in(), false),
                Some(status @ (404 | 405)) => (
                    format!(
                        "its \"url\" does not serve streamable HTTP (HTTP {status}). The older SSE transport is not \
                         supported: use the server's streamable HTTP address, which often ends in /mcp"
                    ),
                    false,
                ),
                Some(status @ 300..=399) => (format!("it redirects (HTTP {status}): give the final \"url\""), false),
                Some(status) => (format!("it answered HTTP {status}"), status >= 500),
                None => ("its reply is not MCP".into(), true),
            }
        }
        StreamableHttpError::UnexpectedContentType(_) => ("its reply is neither JSON nor an event stream".into(), true),
        error @ (StreamableHttpError::SessionExpired | StreamableHttpError::ReservedHeaderConflict(_)) => {
            (error.to_string(), false)
        }
        other => (other.to_string(), true),
    };
    SendFault { reason, may_have_run }
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
