//! Makes HTTP requests to one server, with its headers and its token.

use std::{error::Error, path::Path, time::Duration};

use reqwest::{
    Method, Response, StatusCode,
    header::{ACCEPT, CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, WWW_AUTHENTICATE},
    redirect::Policy,
};

use super::session::{SESSION_ID, Session};
use crate::upstream::{
    error::RequestError,
    oauth::{self, TokenSource},
    settings::Remote,
    tls,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Servers close idle connections after as little as two seconds, and a call sent just then has no known outcome.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
const MAX_REDIRECTS: usize = 10;
const LAST_EVENT_ID: HeaderName = HeaderName::from_static("last-event-id");

pub(super) struct Sender {
    pub server_name: String,
    client: reqwest::Client,
    url: String,
    headers: HeaderMap,
    tokens: Option<TokenSource>,
}

impl Sender {
    pub async fn new(server_name: &str, remote: &Remote, state_dir: &Path) -> Result<Self, String> {
        let client = client().map_err(|error| format!("no HTTP client can be made: {}", root_cause(&error)))?;
        let tokens = match oauth::url_for_sign_in(remote) {
            Ok(url) => TokenSource::restore(server_name, &url, state_dir).await?,
            Err(_) => None,
        };
        Ok(Self { server_name: server_name.into(), client, url: remote.url.clone(), headers: headers(remote)?, tokens })
    }

    pub async fn post(&self, session: &Session, body: Vec<u8>) -> Result<Response, RequestError> {
        let request = self.request(Method::POST, session).header(CONTENT_TYPE, "application/json");
        self.send(request.body(body)).await
    }

    pub async fn get(&self, session: &Session, last_event_id: Option<&str>) -> Result<Response, RequestError> {
        let request = self.request(Method::GET, session);
        self.send(last_event_id.into_iter().fold(request, |request, id| request.header(LAST_EVENT_ID, id))).await
    }

    pub async fn delete(&self, session: &Session) -> Result<Response, RequestError> {
        self.send(self.request(Method::DELETE, session)).await
    }

    fn request(&self, method: Method, session: &Session) -> reqwest::RequestBuilder {
        self.client.request(method, &self.url).headers(self.headers.clone()).headers(session.headers())
    }

    /// Sends it a second time only after a 401, which says that it did not run, and only with a new token.
    async fn send(&self, request: reqwest::RequestBuilder) -> Result<Response, RequestError> {
        let Some(tokens) = &self.tokens else { return request.send().await.map_err(explain) };
        let unsent =
            |error| RequestError::Unsent(format!("{error}. If that lasts, run `codecell login {}`", self.server_name));
        // Without a token, the server's 401 tells the user to sign in.
        let Some(token) = tokens.current().await.map_err(unsent)? else { return request.send().await.map_err(explain) };
        let again = request.try_clone();
        let response = request.bearer_auth(&token).send().await.map_err(explain)?;
        if response.status() == StatusCode::UNAUTHORIZED
            && response.headers().contains_key(WWW_AUTHENTICATE)
            && let Some(again) = again
            && let Some(fresh) = tokens.replace(token).await.map_err(unsent)?
        {
            return again.bearer_auth(fresh).send().await.map_err(explain);
        }
        Ok(response)
    }
}

fn client() -> reqwest::Result<reqwest::Client> {
    tls::install_provider();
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
    let builder = reqwest::Client::builder().pool_idle_timeout(IDLE_TIMEOUT).connect_timeout(CONNECT_TIMEOUT);
    builder.redirect(redirects).retry(reqwest::retry::never()).referer(false).build()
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

/// Leaves out the URL, which may hold a credential.
fn explain(error: reqwest::Error) -> RequestError {
    if error.is_connect() || error.is_builder() {
        RequestError::Unsent(format!("it cannot be reached: {}", root_cause(&error.without_url())))
    } else {
        broken(error)
    }
}

pub(super) fn broken(error: reqwest::Error) -> RequestError {
    RequestError::Unanswered(format!("the connection broke: {}", root_cause(&error.without_url())))
}

fn root_cause(error: &(dyn Error + 'static)) -> String {
    error.source().map_or_else(|| error.to_string(), root_cause)
}
