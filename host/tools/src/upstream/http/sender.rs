//! Makes HTTP requests to one server, with its headers and its token.

use std::{path::Path, time::Duration};

use reqwest::{
    Method, RequestBuilder, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE},
    redirect::Policy,
};
use url::Url;

use super::session::{SESSION_ID, Session};
use crate::{
    http_client::{self, root_cause},
    upstream::{
        error::RequestError,
        oauth::{self, Credentials},
        settings::Remote,
    },
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Servers close idle connections after as little as two seconds, and a call sent just then has no known outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REDIRECTS: usize = 10;
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

pub(in crate::upstream) struct Sender {
    pub server_name: String,
    client: reqwest::Client,
    url: String,
    headers: HeaderMap,
    /// Absent if OAuth does not apply.
    credentials: Option<Credentials>,
}

impl Sender {
    pub async fn new(server_name: &str, remote: &Remote, state_dir: &Path) -> Result<Self, String> {
        let client = client().map_err(|error| format!("no HTTP client can be made: {}", root_cause(error)))?;
        let credentials = match oauth::url_for_sign_in(remote) {
            Ok(url) => Some(Credentials::restore(server_name, url, state_dir).await?),
            Err(_) => None,
        };
        let (url, headers) = (remote.url.clone(), headers(remote)?);
        Ok(Self { server_name: server_name.into(), client, url, headers, credentials })
    }

    pub(super) async fn post(&self, headers: HeaderMap, body: Vec<u8>) -> Result<Response, RequestError> {
        self.send(self.request(Method::POST, headers).header(CONTENT_TYPE, "application/json").body(body)).await
    }

    /// `endpoint` has the server's origin.
    pub(super) async fn post_to(&self, endpoint: Url, body: Vec<u8>) -> Result<Response, RequestError> {
        let request = self.client.post(endpoint).headers(self.headers.clone());
        self.send(request.header(CONTENT_TYPE, "application/json").body(body)).await
    }

    pub(super) async fn get(&self, session: &Session, last_event_id: Option<&str>) -> Result<Response, RequestError> {
        let request = self.request(Method::GET, session.headers());
        self.send(last_event_id.into_iter().fold(request, |request, id| request.header(LAST_EVENT_ID, id))).await
    }

    pub(super) async fn delete(&self, session: &Session) -> Result<Response, RequestError> {
        self.send(self.request(Method::DELETE, session.headers())).await
    }

    fn request(&self, method: Method, headers: HeaderMap) -> RequestBuilder {
        self.client.request(method, &self.url).headers(self.headers.clone()).headers(headers)
    }

    /// Sends it a second time only after a 401 or 403, which say that it did not run, and only with a new token.
    async fn send(&self, request: RequestBuilder) -> Result<Response, RequestError> {
        let Some(credentials) = &self.credentials else { return request.send().await.map_err(explain) };
        let unsent =
            |error| RequestError::Unsent(format!("{error}. If that lasts, run `codecell login {}`", self.server_name));
        // Without a token, the server's 401 tells the user to sign in.
        let (token, again) = (credentials.token().await.map_err(unsent)?, request.try_clone());
        let request = token.iter().fold(request, RequestBuilder::bearer_auth);
        let mut response = request.send().await.map_err(explain)?;
        let is_expired = response.status() == StatusCode::UNAUTHORIZED;
        if !is_expired && response.status() != StatusCode::FORBIDDEN {
            return Ok(response);
        }
        let may_refresh = is_expired && response.headers().contains_key(WWW_AUTHENTICATE);
        if let Some((again, fresh)) = again.zip(credentials.other_token(token, may_refresh).await.map_err(unsent)?) {
            response = again.bearer_auth(fresh).send().await.map_err(explain)?;
        }
        credentials.note_challenge(&response);
        Ok(response)
    }
}

fn client() -> reqwest::Result<reqwest::Client> {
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
    let builder = http_client::builder().pool_idle_timeout(IDLE_TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
    builder.redirect(redirects).retry(reqwest::retry::never()).build()
}

fn headers(remote: &Remote) -> Result<HeaderMap, String> {
    let mut headers = HeaderMap::new();
    for (name, value) in &remote.headers {
        let (Ok(name), Ok(mut value)) = (HeaderName::try_from(name), HeaderValue::try_from(value.trim())) else {
            return Err("one of its \"headers\" has a character that HTTP forbids there".into());
        };
        if [ACCEPT, SESSION_ID, LAST_EVENT_ID].contains(&name) {
            return Err(format!("its \"headers\" set {name}, which is reserved for the protocol. Remove that header"));
        }
        value.set_sensitive(true);
        headers.insert(name, value);
    }
    headers.remove(CONTENT_TYPE);
    headers.insert(ACCEPT, HeaderValue::from_static("text/event-stream, application/json"));
    Ok(headers)
}

fn explain(error: reqwest::Error) -> RequestError {
    if error.is_connect() || error.is_builder() {
        RequestError::Unsent(format!("it cannot be reached: {}", root_cause(error)))
    } else {
        broken(error)
    }
}

pub(super) fn broken(error: reqwest::Error) -> RequestError {
    RequestError::Unanswered(format!("the connection broke: {}", root_cause(error)))
}
