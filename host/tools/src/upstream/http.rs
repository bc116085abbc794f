//! Servers on streamable HTTP.

use std::{collections::HashMap, error::Error, path::Path, sync::Arc, time::Duration};

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::transport::common::client_side_sse::SseRetryPolicy;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpClientTransport, StreamableHttpClientTransportConfig, StreamableHttpError,
};
use tokio::sync::Notify;

use super::{
    failure::Failure,
    http_client::{HttpClient, Rejection},
    oauth,
    server::Server,
    transport::MAX_MESSAGE_BYTES,
};
use crate::upstream::settings::Remote;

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
    let http = match HttpClient::new(&remote.url) {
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
fn explain(server: &str, error: StreamableHttpError<reqwest::Error>) -> Failure {
    match error {
        StreamableHttpError::Io(error) => match error.downcast::<Rejection>() {
            Ok(rejection) => explain_rejection(server, rejection),
            Err(error) => Failure::Unanswered(error.to_string()),
        },
        StreamableHttpError::AuthRequired(_) => sign_in(server),
        StreamableHttpError::Auth(error) => {
            Failure::Unsent(format!("{error}. If that lasts, run `codecell login {server}`"))
        }
        StreamableHttpError::InsufficientScope(_) => {
            Failure::NotAdmitted(format!("its token does not allow this (HTTP 403): run `codecell login {server}`"))
        }
        StreamableHttpError::Client(error) if error.is_connect() || error.is_builder() => {
            Failure::Unsent(format!("it cannot be reached: {}", root_cause(&error.without_url())))
        }
        StreamableHttpError::Client(error) => {
            Failure::Unanswered(format!("the connection broke: {}", root_cause(&error.without_url())))
        }
        StreamableHttpError::UnexpectedServerResponse(_) => Failure::Unanswered("its reply is not MCP".into()),
        StreamableHttpError::UnexpectedContentType(_) => {
            Failure::Unanswered("its reply is neither JSON nor an event stream".into())
        }
        error @ StreamableHttpError::SessionExpired => Failure::NotAdmitted(error.to_string()),
        error @ StreamableHttpError::ReservedHeaderConflict(_) => Failure::Unsent(error.to_string()),
        other => Failure::Unanswered(other.to_string()),
    }
}

fn explain_rejection(server: &str, Rejection { status, retry_after, error, names_request }: Rejection) -> Failure {
    let has_error = error.is_some();
    let mut reason = match (status, error) {
        (401, _) => return sign_in(server),
        (200..=299, Some(error)) => Failure::from(error).to_string(),
        (200..=299, None) => format!("it answered HTTP {status}, with no reply to the request"),
        (_, Some(error)) => format!("it answered HTTP {status}: {}", Failure::from(error)),
        (404 | 405, None) => format!(
            "its \"url\" does not serve streamable HTTP (HTTP {status}). The older SSE transport is not \
             supported: use the server's streamable HTTP address, which often ends in /mcp"
        ),
        (300..=399, None) => format!("it redirects (HTTP {status}): give the final \"url\""),
        (_, None) => format!("it answered HTTP {status}"),
    };
    if let Some(delay) = retry_after {
        reason += &format!(" (Retry-After: {delay})");
    }
    let is_refusal = match status {
        200..=299 => has_error,
        // A server may send these two redirects after it has run a POST, and a proxy may time out while it does.
        302 | 303 | 408 => false,
        _ => (300..500).contains(&status),
    };
    match is_refusal {
        true if names_request || status == 429 => Failure::Refused(reason),
        true => Failure::NotAdmitted(reason),
        false if has_error => Failure::Other(reason),
        false => Failure::Unanswered(reason),
    }
}

fn sign_in(server: &str) -> Failure {
    Failure::NotAdmitted(format!(
        "sign-in is needed (HTTP 401): run `codecell login {server}`, or correct the token in its \"headers\""
    ))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
