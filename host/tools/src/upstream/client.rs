//! The MCP client of one connection. Every request to a server goes through here, on any transport.

use std::{
    collections::HashSet,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
    time::Duration,
};

use serde_json::{Value, json};
use tokio::{
    sync::Mutex,
    time::{sleep, timeout},
};

use super::{
    error::RequestError,
    handshake::{self, Offer},
    http::SavedSession,
    message::{self, INITIALIZE, MAX_MESSAGE_BYTES, Request, RequestId, Response, member},
    questions::{self, Candidate},
    router::Router,
    transport::Transport,
};
use crate::tool::{Json, RunLink};

const MAX_PAGES: usize = 10_000;
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);
/// An older server may leave a method that it does not know unanswered.
const DISCOVERY_TIMEOUT: Duration = Duration::from_secs(3);
/// Of `input_required`, for one call.
const MAX_ROUNDS: usize = 100;
/// Before a round that brings no answer, and only goes on from a state.
const ROUND_PAUSE: Duration = Duration::from_millis(250);

/// What goes with the requests of a cell's call.
#[derive(Clone, Copy, Default)]
pub(super) struct Extras<'a> {
    pub link: Option<&'a RunLink>,
    pub parameter_headers: &'a [(String, String)],
}

pub(super) struct Client {
    pub router: Arc<Router>,
    pub transport: Transport,
    /// The tasks that have neither ended nor been cancelled.
    pub open_tasks: AtomicUsize,
    is_stateless: AtomicBool,
    /// The revision that the entry asks for.
    version: Option<String>,
    /// Makes the requests that find the session expired share one new session.
    /// Absent for a client that keeps to one session.
    renewal: Option<Mutex<()>>,
}

impl Client {
    pub fn new(router: Arc<Router>, transport: Transport, version: Option<String>) -> Self {
        let renewal = Some(Mutex::default());
        Self { router, transport, open_tasks: 0.into(), is_stateless: false.into(), version, renewal }
    }

    pub fn saved_session(&self) -> Option<SavedSession> {
        if let Transport::Http(http) = &self.transport { http.saved_session() } else { None }
    }

    /// A client on this connection that speaks in that session, and makes no other.
    pub fn in_session(&self, saved: &SavedSession) -> Option<Arc<Self>> {
        let Transport::Http(http) = &self.transport else { return None };
        let client = Self::new(self.router.clone(), Transport::Http(http.in_session(saved)), None);
        Some(Arc::new(Self { renewal: None, ..client }))
    }

    pub fn is_stateless(&self) -> bool {
        self.is_stateless.load(Ordering::Relaxed)
    }

    /// Finds out which revision the server speaks.
    pub async fn connect(&self) -> Result<Offer, RequestError> {
        match self.version.as_deref() {
            Some(message::STATELESS_VERSION) => return self.discover().await,
            Some(_) => return self.initialize().await,
            None => {}
        }
        // Some older programs exit on any first message but `initialize`. Over HTTP, asking does no harm,
        // and the stateless revision forbids a request without its headers, as `initialize` is.
        let mut discovery = None;
        if let Transport::Http(_) = self.transport {
            match timeout(DISCOVERY_TIMEOUT, self.discover()).await {
                Ok(settled @ (Ok(_) | Err(RequestError::Unsent(_)))) => return settled,
                outcome => discovery = outcome.ok().and_then(Result::err),
            }
        }
        match (self.initialize().await, discovery) {
            (Err(refusal @ (RequestError::Refused(_) | RequestError::NotAdmitted(_))), None) => {
                timeout(RENEWAL_TIMEOUT, self.discover()).await.ok().and_then(Result::ok).ok_or(refusal)
            }
            (Err(_), Some(refusal)) if refusal.needs_sign_in() => Err(refusal),
            (settled, _) => settled,
        }
    }

    async fn discover(&self) -> Result<Offer, RequestError> {
        let params = handshake::with_meta(json!({}));
        let ask = || self.send("server/discover", &params, Extras::default(), true);
        let result = match ask().await {
            Err(refusal) if handshake::invites_retry(&refusal) => ask().await,
            result => result,
        };
        let offer = handshake::read_discovery(&result?)?;
        self.is_stateless.store(true, Ordering::Relaxed);
        Ok(offer)
    }

    async fn initialize(&self) -> Result<Offer, RequestError> {
        let result = self
            .send(INITIALIZE, &handshake::initialize_params(self.version.as_deref()), Extras::default(), false)
            .await?;
        let (version, offer) = handshake::read_initialize(&result)?;
        if version == message::STATELESS_VERSION {
            self.is_stateless.store(true, Ordering::Relaxed);
        } else {
            self.transport.begin_session(&version).await?;
        }
        Ok(offer)
    }

    /// Asks a stateless server to announce changes of its tools, for as long as it will.
    pub async fn subscribe(&self) -> Result<(), RequestError> {
        let params = handshake::with_meta(json!({ "notifications": { "toolsListChanged": true } }));
        // It is not among the pending requests, since an error that names no request is never for it.
        let id = self.router.pending().next_id();
        let mut request = Request::new(id, "subscriptions/listen", &params);
        request.parameter_headers = Some(&[]);
        match &self.transport {
            Transport::Http(http) => http.subscribe(&request).await,
            other => {
                other.request(&request).await?;
                std::future::pending().await
            }
        }
    }

    /// On a pipe the request is queued at the first poll. Dropping the future tells the server to cancel.
    pub async fn request(&self, method: &str, params: &mut Value, extras: Extras<'_>) -> Response {
        if self.is_stateless() {
            *params = handshake::with_meta(params.take());
        }
        let mut resends = 0..1;
        loop {
            if self.transport.is_session_expired() {
                Box::pin(self.renew_session()).await?;
            }
            match self.send(method, params, extras, self.is_stateless()).await {
                // The server did not run the request, so it is safe to send it to a new session.
                Err(RequestError::SessionExpired) if resends.next().is_some() => {}
                response => return response,
            }
        }
    }

    /// Repeats a request with the answers, for as long as its result is `input_required`.
    pub async fn complete(&self, method: &str, mut params: Value, extras: Extras<'_>) -> Response {
        if let Some(trace) = extras.link.and_then(|link| link.trace()) {
            trace.add_to(&mut params);
        }
        for _ in 0..MAX_ROUNDS {
            let result = self.request(method, &mut params, extras).await?;
            if member::<String>(&result, "resultType").is_none_or(|kind| kind != "input_required") {
                return Ok(result);
            }
            let requests: serde_json::Map<_, _> = member(&result, "inputRequests").unwrap_or_default();
            let fields = params.as_object_mut().expect("parameters are an object");
            fields.retain(|name, _| name != "inputResponses" && name != "requestState");
            fields.extend(member::<String>(&result, "requestState").map(|state| ("requestState".into(), state.into())));
            if requests.is_empty() {
                sleep(ROUND_PAUSE).await;
                continue;
            }
            let link = extras.link.cloned().unwrap_or_default();
            let responses = Box::pin(questions::answer_all(&self.router.log.server, requests, &link)).await;
            fields.insert("inputResponses".into(), responses.map_err(RequestError::Refused)?);
        }
        Err(RequestError::Other(format!("it still asks for input after {MAX_ROUNDS} rounds")))
    }

    async fn send(&self, method: &str, params: &Value, extras: Extras<'_>, is_stateless: bool) -> Response {
        let what = params["name"].as_str().unwrap_or(method);
        let call = extras.link.map(|link| Candidate { link: link.clone(), what: what.into() });
        let (id, mut reply) = self.router.register(call)?;
        // MCP forbids cancelling the handshake, and a stateless server hears of it by the closed connection.
        let is_silent = method == INITIALIZE || (is_stateless && matches!(self.transport, Transport::Http(_)));
        let _cancel = CancelOnDrop { client: self, id, is_silent };
        let mut request = Request::new(id, method, params);
        request.parameter_headers = is_stateless.then_some(extras.parameter_headers);
        let reply = tokio::select! {
            biased;
            sent = self.transport.request(&request) => {
                if let Err(error) = sent {
                    self.router.pending().complete(id, Err(error));
                }
                reply.await
            }
            reply = &mut reply => reply,
        };
        reply.unwrap_or(Err(RequestError::Closed))
    }

    /// Whatever became of the handshake, the request that waits for it has not run.
    async fn renew_session(&self) -> Result<(), RequestError> {
        let renewal = self.renewal.as_ref().ok_or(RequestError::SessionExpired)?;
        let renew = async {
            let _renewal = renewal.lock().await;
            if self.transport.is_session_expired() { self.initialize().await.map(drop) } else { Ok(()) }
        };
        let reason = match timeout(RENEWAL_TIMEOUT, renew).await {
            Ok(done @ (Ok(()) | Err(RequestError::Unsent(_)))) => return done,
            Ok(Err(error)) => error.to_string(),
            Err(_) => format!("no reply within {} s", RENEWAL_TIMEOUT.as_secs()),
        };
        Err(RequestError::NotAdmitted(format!("its session has ended, and no new one could be made: {reason}")))
    }

    /// The items on every page of `tools/list`, `resources/list` or `prompts/list`, by the word before the slash.
    pub async fn list(&self, kind: &str) -> Result<Vec<Json>, RequestError> {
        let method = format!("{kind}/list");
        let (mut items, mut cursors) = (Vec::<Json>::new(), HashSet::new());
        let mut bytes = 0;
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let page = match self.request(&method, &mut params, Extras::default()).await {
                // It meant "no more" by the empty cursor.
                Err(RequestError::Refused(_)) if params["cursor"] == "" => return Ok(items),
                page => page?,
            };
            bytes += page.values().map(|value| value.get().len()).sum::<usize>();
            let field = |name: &str| page.get(name).map_or("null", |value| value.get());
            items.extend(serde_json::from_str::<Option<Vec<Json>>>(field(kind))?.unwrap_or_default());
            let cursor: Value = serde_json::from_str(field("nextCursor"))?;
            // A server that means "no more" by an empty cursor starts over, and so repeats its items and a cursor.
            if cursor.is_null() || !cursors.insert(cursor.to_string()) {
                let mut seen = HashSet::new();
                items.retain(|item| cursors.is_empty() || seen.insert(item.get().to_owned()));
                return Ok(items);
            }
            if bytes > MAX_MESSAGE_BYTES {
                break;
            }
            params["cursor"] = cursor;
        }
        let limit = MAX_MESSAGE_BYTES >> 20;
        Err(RequestError::Other(format!("{method} does not end within {MAX_PAGES} pages and {limit} MiB")))
    }
}

struct CancelOnDrop<'a> {
    client: &'a Client,
    id: RequestId,
    is_silent: bool,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let was_waiting = self.client.router.pending().cancel(self.id);
        if was_waiting && !self.is_silent {
            self.client.transport.notify(&message::cancelled(self.id));
        }
    }
}
