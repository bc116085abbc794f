//! Takes each message of one connection to where it belongs, whichever transport brought it.

use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    error::RequestError,
    log::ServerLog,
    message::{self, FOREIGN_ID, Incoming, PARSE_ERROR, RequestId, Response},
    open_requests::{MAX_OPEN_REQUESTS, OpenRequests},
    pending::Pending,
    questions::{self, Candidate},
};
use crate::{text::parse_json, tool::Json};

pub(super) struct Router {
    pub log: Arc<ServerLog>,
    /// Told when a call or a stream fails over HTTP, where nothing else shows that the server has gone.
    pub health_check: Notify,
    pending: Mutex<Pending>,
    open_requests: Mutex<OpenRequests>,
    closed: CancellationToken,
    on_tools_changed: Box<dyn Fn() + Send + Sync>,
}

impl Router {
    pub fn new(log: Arc<ServerLog>, on_tools_changed: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            log,
            health_check: Notify::new(),
            pending: Mutex::default(),
            open_requests: Mutex::default(),
            closed: CancellationToken::new(),
            on_tools_changed: Box::new(on_tools_changed),
        })
    }

    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock()
    }

    pub fn register(&self, call: Option<Candidate>) -> Result<(RequestId, oneshot::Receiver<Response>), RequestError> {
        // Checked under the lock, so that `close` cannot miss the request.
        let mut pending = self.pending();
        if self.is_closed() { Err(RequestError::Closed) } else { Ok(pending.add(call)) }
    }

    /// Gives the reply that the transport must send, if the message is a request that the server does not withdraw.
    /// It came in the response to `origin`.
    pub fn receive(&self, message: Incoming, origin: Option<RequestId>) -> Option<BoxFuture<'static, Option<Value>>> {
        match message {
            Incoming::Reply { id, response } => self.pending().complete(id, response),
            Incoming::Unreadable { id: None | Some(FOREIGN_ID), error }
            | Incoming::AnonymousError { code: PARSE_ERROR, error } => {
                self.log.record(&error.to_string());
                self.pending().complete_anonymous(&error);
            }
            Incoming::Unreadable { id: Some(id), error } => self.pending().complete(id, Err(error)),
            // Any other code is a careless server's reply to a notification.
            Incoming::AnonymousError { error, .. } => self.log.record(&error.to_string()),
            Incoming::Request { id, method, params } => {
                let Some(open) = self.open_requests.lock().add(id, origin) else {
                    self.log.record(&format!("its {method} is ignored: {MAX_OPEN_REQUESTS} of its requests are open"));
                    return None;
                };
                let (server, calls) = (self.log.server.clone(), self.pending().candidates(origin));
                let params = parse(params);
                return Some(Box::pin(async move {
                    let result = questions::answer(&server, &method, &params, &calls, &open.withdrawn).await;
                    (!open.withdrawn.is_cancelled()).then(|| message::reply_to(&open.id, &method, result))
                }));
            }
            // Noted at once, so that it is known before the reply that follows it.
            Incoming::Notification { method, .. } if method == "notifications/tools/list_changed" => {
                (self.on_tools_changed)();
            }
            Incoming::Notification { method, params } if method == "notifications/cancelled" => {
                self.open_requests.lock().withdraw(&parse(params)["requestId"], origin);
            }
            Incoming::Notification { .. } => {}
        }
        None
    }

    /// Fails the requests that are waiting, and all later ones.
    pub fn close(&self) {
        self.closed.cancel();
        self.pending().clear();
    }

    pub fn is_closed(&self) -> bool {
        self.closed.is_cancelled()
    }

    pub async fn closed(&self) {
        self.closed.cancelled().await;
    }
}

fn parse(params: Option<Json>) -> Value {
    params.and_then(|params| parse_json(params.get()).ok()).unwrap_or_default()
}
