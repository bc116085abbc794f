//! rmcp's HTTP client, made to tell what a request's effect depends on.
//!
//! rmcp alone drops the status of a response that holds a JSON-RPC error, waits forever after one that holds no reply,
//! and makes up errors that look like the server's.

use std::{
    cell::Cell,
    collections::HashMap,
    io,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use futures::{StreamExt, TryStreamExt};
use reqwest::{
    header::{HeaderName, HeaderValue},
    redirect::Policy,
};
use rmcp::{
    model::{ClientJsonRpcMessage, ErrorData, JsonRpcMessage, RequestId},
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Response,
            StreamableHttpResponseLimits,
        },
    },
};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{Value, json};

use super::transport::MAX_MESSAGE_BYTES;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
const MAX_REDIRECTS: usize = 10;
/// The `data` of an error in an event stream is put under this key, which marks the error as the server's.
const SENT_BY_SERVER: &str = "codecell/sentByServer";

type Headers = HashMap<HeaderName, HeaderValue>;
type Error = StreamableHttpError<reqwest::Error>;

tokio::task_local! {
    /// The status of the latest response to the POST that is being polled.
    static STATUS: Cell<Option<u16>>;
}

/// A response that ends a request without a result. It travels through rmcp in an [`io::Error`].
#[derive(Debug, thiserror::Error)]
#[error("it answered HTTP {status}")]
pub(super) struct Rejection {
    pub status: u16,
    pub retry_after: Option<String>,
    pub error: Option<ErrorData>,
    /// Whether `error` has the request's id. One without is about the session.
    pub names_request: bool,
}

#[derive(Clone)]
pub(super) struct HttpClient {
    inner: reqwest::Client,
    /// Set for a server that, against the protocol, accepts even `tools/list` with a 202 and replies on another stream.
    replies_elsewhere: Arc<AtomicBool>,
}

impl HttpClient {
    pub fn new(url: &str) -> reqwest::Result<Self> {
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
        // This never sends a request again. It is also the one place where reqwest shows a status before rmcp has it.
        let host = url::Url::parse(url).ok().and_then(|url| url.host_str().map(str::to_owned)).unwrap_or_default();
        let retries = reqwest::retry::for_host(host).no_budget().classify_fn(|attempt| {
            // Only a POST asks.
            let _ = STATUS.try_with(|status| status.set(attempt.status().map(|status| status.as_u16())));
            attempt.success()
        });
        // Servers close idle connections after as little as two seconds, and a call sent just then has no known outcome.
        let builder = reqwest::Client::builder().pool_idle_timeout(Duration::from_secs(1));
        let inner =
            builder.connect_timeout(CONNECT_TIMEOUT).redirect(redirects).retry(retries).referer(false).build()?;
        Ok(Self { inner, replies_elsewhere: Arc::default() })
    }

    /// Lets through only what holds the result of the request `id`, or may still bring it.
    fn check(&self, id: &RequestId, status: u16, response: Result<Response, Error>) -> Result<Response, Error> {
        // Some servers give a number back as a string.
        let is_own = |other: &RequestId| other.to_string() == id.to_string();
        let bare = Rejection { status, retry_after: None, error: None, names_request: false };
        let rejection = match response {
            // rmcp reacts to these, with a new token or a new session.
            Err(Error::AuthRequired(_) | Error::InsufficientScope(_) | Error::SessionExpired) => return response,
            Err(Error::HttpStatus(error)) => Rejection { retry_after: error.retry_after, ..bare },
            Ok(Response::Json(JsonRpcMessage::Error(reply), _)) if reply.id.as_ref().is_none_or(is_own) => {
                Rejection { names_request: reply.id.is_some(), error: Some(reply.error), ..bare }
            }
            _ if !(200..300).contains(&status) => bare,
            Ok(Response::Sse(events, session)) => return Ok(Response::Sse(with_marked_errors(events), session)),
            Ok(Response::Json(JsonRpcMessage::Response(ref reply), _)) if is_own(&reply.id) => return response,
            Ok(Response::Accepted) if self.replies_elsewhere.load(Ordering::Relaxed) => return response,
            Ok(_) => bare,
            Err(_) => return response,
        };
        Err(Error::Io(io::Error::other(rejection)))
    }
}

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<Response, Error> {
        self.post_message_with_response_limits(uri, message, session, token, headers, Default::default()).await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Result<Response, Error> {
        let request = match &message {
            JsonRpcMessage::Request(sent) => Some((sent.id.clone(), sent.request.method() == "tools/list")),
            _ => None,
        };
        let post = self.inner.post_message_with_response_limits(uri, message, session, token, headers, limits);
        let (response, status) = STATUS.scope(Cell::new(None), async { (post.await, STATUS.with(Cell::get)) }).await;
        let (Some((id, lists_tools)), Some(status)) = (request, status) else { return response };
        if lists_tools && matches!(response, Ok(Response::Accepted)) {
            self.replies_elsewhere.store(true, Ordering::Relaxed);
        }
        self.check(&id, status, response)
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, Error> {
        self.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, MAX_MESSAGE_BYTES).await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
        max_bytes: usize,
    ) -> Result<BoxedSseResponse, Error> {
        let events = self.inner.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, max_bytes);
        events.await.map(with_marked_errors)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        self.inner.delete_session(uri, session, token, headers).await
    }
}

fn with_marked_errors(events: BoxedSseResponse) -> BoxedSseResponse {
    let events = events.map_ok(|mut event| {
        event.data = event.data.map(|data| marked_error(&data).unwrap_or(data));
        event
    });
    events.boxed()
}

fn marked_error(message: &str) -> Option<String> {
    #[derive(Deserialize)]
    struct Outline {
        error: Option<IgnoredAny>,
    }
    // Most results are spared a second reading.
    if !message.contains("\"error\"") {
        return None;
    }
    serde_json::from_str::<Outline>(message).ok()?.error?;
    let mut message: Value = serde_json::from_str(message).ok()?;
    let error = message.get_mut("error")?.as_object_mut()?;
    let data = error.remove("data");
    error.insert("data".into(), json!({ SENT_BY_SERVER: data }));
    Some(message.to_string())
}

/// The error as the server sent it, or nothing if rmcp made it up.
pub(super) fn sent_by_server(mut error: ErrorData) -> Option<ErrorData> {
    let data = error.data.as_mut()?.get_mut(SENT_BY_SERVER)?.take();
    error.data = Some(data).filter(|data| !data.is_null());
    Some(error)
}
