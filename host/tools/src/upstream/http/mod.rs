//! The streamable HTTP transport: a POST for each message, and a GET for what the server says of its own accord.

mod body;
mod old_sse;
mod rejection;
mod sender;
mod session;
mod stateless;
mod stream;

use std::{
    convert::Infallible,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use parking_lot::Mutex;
use reqwest::{Response, StatusCode, header::HeaderValue};
use serde_json::Value;
use tokio::{
    runtime::Handle,
    sync::{Semaphore, watch},
    time::{sleep, timeout},
};

pub(super) use self::{old_sse::OldSse, sender::Sender, session::SavedSession};
use self::{
    session::{SESSION_ID, Session},
    stream::MessageStream,
};
use super::{
    error::RequestError,
    message::{self, INITIALIZE, Incoming, Request, RequestId},
    router::Router,
};

const MAX_REQUESTS_IN_FLIGHT: usize = 1024;
const MAX_NOTIFICATIONS_IN_FLIGHT: u32 = 1024;
/// For a notification, and for the DELETE that ends a session.
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);
/// How long that DELETE waits for the notifications before it.
const FLUSH_TIMEOUT: Duration = Duration::from_millis(100);
/// How long a request in a session that has expired may still get its own 404, which shows that it did not run.
const EXPIRY_GRACE: Duration = Duration::from_secs(5);
/// How long a stream is still read after its reply. One that ends by then leaves its connection fit for reuse.
const DRAIN_TIMEOUT: Duration = Duration::from_millis(250);

pub(super) struct Http {
    sender: Arc<Sender>,
    router: Arc<Router>,
    session: watch::Sender<Session>,
    /// The session id in the response to `initialize`, until the handshake is complete.
    offered_id: Mutex<Option<HeaderValue>>,
    /// Set for a server that, against the protocol, accepts even `tools/list` with a 202 and replies on another stream.
    replies_elsewhere: AtomicBool,
    requests: Semaphore,
    notifications: Arc<Semaphore>,
    /// A call may be dropped, and so cancelled, outside the runtime.
    runtime: Handle,
}

impl Http {
    pub fn new(sender: Arc<Sender>, router: Arc<Router>) -> Arc<Self> {
        Arc::new(Self {
            sender,
            router,
            session: watch::Sender::default(),
            offered_id: Mutex::default(),
            replies_elsewhere: AtomicBool::new(false),
            requests: Semaphore::new(MAX_REQUESTS_IN_FLIGHT),
            notifications: Arc::new(Semaphore::new(MAX_NOTIFICATIONS_IN_FLIGHT as usize)),
            runtime: Handle::current(),
        })
    }

    fn session(&self) -> Session {
        self.session.borrow().clone()
    }

    pub fn saved_session(&self) -> Option<SavedSession> {
        self.session.borrow().saved()
    }

    /// A transport for that session alone. It shares the router, so no two requests have one id.
    pub fn in_session(&self, saved: &SavedSession) -> Arc<Self> {
        let http = Self::new(self.sender.clone(), self.router.clone());
        http.session.send_replace(Session::restore(saved));
        http.replies_elsewhere.store(self.replies_elsewhere.load(Ordering::Relaxed), Ordering::Relaxed);
        http
    }

    pub fn is_session_expired(&self) -> bool {
        self.session.borrow().expired.is_cancelled()
    }

    /// Posts the request, and routes what the response holds until the reply has come.
    pub async fn request(self: &Arc<Self>, request: &Request<'_>) -> Result<(), RequestError> {
        let _permit = self.requests.acquire().await;
        let session = if request.method == INITIALIZE { Session::default() } else { self.session() };
        let expired = session.expired.clone();
        let abandoned = async {
            expired.cancelled().await;
            sleep(EXPIRY_GRACE).await;
        };
        tokio::select! {
            outcome = self.exchange(request, session) => outcome,
            () = abandoned => Err(RequestError::Closed),
        }
    }

    async fn post(&self, request: &Request<'_>, session: &Session) -> Result<Response, RequestError> {
        let headers = stateless::headers(request).unwrap_or_else(|| session.headers());
        self.sender.post(headers, message::encode(request)).await
    }

    /// Routes what a subscription brings, until its stream ends.
    pub async fn subscribe(self: &Arc<Self>, request: &Request<'_>) -> Result<(), RequestError> {
        let response = self.post(request, &Session::default()).await?;
        if !body::is_stream(&response) {
            return Err(rejection::explain(&self.sender.server_name, Some(request.id), response).await);
        }
        self.route_all(&mut MessageStream::new(response)).await
    }

    async fn exchange(self: &Arc<Self>, request: &Request<'_>, mut session: Session) -> Result<(), RequestError> {
        let is_handshake = request.method == INITIALIZE;
        let response = self.post(request, &session).await?;
        let status = response.status();
        if status == StatusCode::NOT_FOUND && session.id.is_some() {
            session.expired.cancel();
            return Err(RequestError::SessionExpired);
        }
        if !status.is_success() {
            return Err(rejection::explain(&self.sender.server_name, Some(request.id), response).await);
        }
        if is_handshake {
            session.id = response.headers().get(SESSION_ID).cloned();
            self.offered_id.lock().clone_from(&session.id);
        }
        if matches!(status, StatusCode::ACCEPTED | StatusCode::NO_CONTENT) {
            if request.method == "tools/list" {
                self.replies_elsewhere.store(true, Ordering::Relaxed);
            }
            if is_handshake || !self.replies_elsewhere.load(Ordering::Relaxed) {
                return Err(no_reply(status));
            }
            session.expired.cancelled().await;
            Err(RequestError::Closed)
        } else if body::has_type(&response, body::EVENT_STREAM) {
            let read = self.read_stream(request.id, &session, MessageStream::new(response));
            session.expired.run_until_cancelled(read).await.unwrap_or(Err(RequestError::Closed))
        } else if body::has_type(&response, body::JSON) {
            self.read_json(request.id, response).await
        } else {
            Err(RequestError::Unanswered("its reply is neither JSON nor an event stream".into()))
        }
    }

    async fn read_json(self: &Arc<Self>, request: RequestId, response: Response) -> Result<(), RequestError> {
        let status = response.status();
        match body::read_json(response).await? {
            Some(reply @ Incoming::Reply { id, .. }) if id == request => {
                self.route(reply, None);
                Ok(())
            }
            Some(Incoming::AnonymousError { error: RequestError::Refused(reason), .. }) => {
                Err(RequestError::NotAdmitted(reason))
            }
            None | Some(Incoming::Unreadable { .. }) => Err(RequestError::Unanswered("its reply is not MCP".into())),
            Some(_) => Err(no_reply(status)),
        }
    }

    async fn read_stream(
        self: &Arc<Self>,
        request: RequestId,
        session: &Session,
        mut stream: MessageStream,
    ) -> Result<(), RequestError> {
        let mut is_reply_lost = false;
        while self.router.pending().contains(request) {
            match stream.next().await? {
                Some(Incoming::AnonymousError { error, .. }) => return Err(error.with_unknown_effect()),
                Some(Incoming::Unreadable { id, .. }) => is_reply_lost |= id == Some(request),
                Some(message) => self.route(message, Some(request)),
                None if is_reply_lost || !stream.has_event_id() => return Err(RequestError::Closed),
                None => stream.resume(&self.sender, session, &self.router.health_check).await?,
            }
        }
        let http = self.clone();
        self.runtime.spawn(async move { timeout(DRAIN_TIMEOUT, http.route_all(&mut stream)).await });
        Ok(())
    }

    async fn route_all(self: &Arc<Self>, stream: &mut MessageStream) -> Result<(), RequestError> {
        while let Some(message) = stream.next().await? {
            self.route(message, None);
        }
        Ok(())
    }

    fn route(self: &Arc<Self>, message: Incoming, origin: Option<RequestId>) {
        // Outside a request's own response, an error that names none is about the session.
        if let Incoming::AnonymousError { error, .. } | Incoming::Unreadable { id: None, error } = &message {
            self.router.log.record(&error.to_string());
            self.router.health_check.notify_one();
            if self.replies_elsewhere.load(Ordering::Relaxed) {
                self.router.pending().complete_anonymous(error);
            }
        } else if let Some(reply) = self.router.receive(message, origin) {
            let http = self.clone();
            self.runtime.spawn(async move { reply.await.map(|reply| http.notify(&reply)) });
        }
    }

    pub fn notify(self: &Arc<Self>, message: &Value) {
        let Ok(permit) = self.notifications.clone().try_acquire_owned() else { return };
        let (http, session, body) = (self.clone(), self.session(), message::encode(message));
        self.runtime.spawn(async move {
            let _ = timeout(DELIVERY_TIMEOUT, http.sender.post(session.headers(), body)).await;
            drop(permit);
        });
    }

    /// Other requests see the session only once the server has been told that the handshake is complete.
    pub async fn begin_session(&self, version: &str) -> Result<(), RequestError> {
        let id = self.offered_id.lock().take();
        let session = Session { id, version: HeaderValue::from_str(version).ok(), ..Session::default() };
        let response = self.sender.post(session.headers(), message::encode(&message::initialized())).await?;
        // The next request finds that out too, and makes another session.
        let has_expired = response.status() == StatusCode::NOT_FOUND && session.id.is_some();
        if !response.status().is_success() && !has_expired {
            return Err(rejection::explain(&self.sender.server_name, None, response).await);
        }
        self.session.send_replace(session);
        Ok(())
    }

    /// Follows the event stream of each session in turn.
    pub async fn listen(self: &Arc<Self>) -> Infallible {
        let mut sessions = self.session.subscribe();
        loop {
            let session = sessions.borrow_and_update().clone();
            if session.id.is_some() {
                session.expired.run_until_cancelled(self.follow(&session)).await;
            }
            sessions.changed().await.expect("`self` holds the sender");
        }
    }

    async fn follow(self: &Arc<Self>, session: &Session) -> Result<(), RequestError> {
        let Some(mut stream) = MessageStream::open(&self.sender, session).await else { return Ok(()) };
        loop {
            self.route_all(&mut stream).await?;
            stream.resume(&self.sender, session, &self.router.health_check).await?;
        }
    }

    /// Lets the last cancellations arrive, and tells the server that the session is over.
    pub async fn end_session(self: Arc<Self>) {
        let _ = timeout(FLUSH_TIMEOUT, self.notifications.acquire_many(MAX_NOTIFICATIONS_IN_FLIGHT)).await;
        let session = self.session();
        if session.id.is_some() && !session.expired.is_cancelled() {
            let _ = timeout(DELIVERY_TIMEOUT, self.sender.delete(&session)).await;
        }
    }
}

fn no_reply(status: StatusCode) -> RequestError {
    RequestError::Unanswered(format!("it answered HTTP {}, with no reply to the request", status.as_u16()))
}
