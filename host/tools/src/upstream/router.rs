//! Takes each message of one connection to where it belongs, whichever transport brought it.

use std::sync::Arc;

use futures::future::BoxFuture;
use parking_lot::{Mutex, MutexGuard};
use serde_json::Value;
use tokio::sync::{Notify, Semaphore, oneshot};
use tokio_util::sync::CancellationToken;

use super::{
    error::RequestError,
    log::ServerLog,
    message::{self, FOREIGN_ID, Incoming, PARSE_ERROR, RequestId, Response},
    pending::Pending,
    questions,
};
use crate::{text::parse_json, tool::RunLink};

/// Of one server's own requests, which may wait for a person.
const MAX_OPEN_REQUESTS: usize = 256;

pub(super) struct Router {
    pub log: Arc<ServerLog>,
    /// Told when a call or a stream fails over HTTP, where nothing else shows that the server has gone.
    pub health_check: Notify,
    pending: Mutex<Pending>,
    open_requests: Arc<Semaphore>,
    closed: CancellationToken,
    on_tools_changed: Box<dyn Fn() + Send + Sync>,
}

impl Router {
    pub fn new(log: Arc<ServerLog>, on_tools_changed: impl Fn() + Send + Sync + 'static) -> Arc<Self> {
        Arc::new(Self {
            log,
            health_check: Notify::new(),
            pending: Mutex::default(),
            open_requests: Arc::new(Semaphore::new(MAX_OPEN_REQUESTS)),
            closed: CancellationToken::new(),
            on_tools_changed: Box::new(on_tools_changed),
        })
    }

    pub fn pending(&self) -> MutexGuard<'_, Pending> {
        self.pending.lock()
    }

    pub fn register(&self, link: Option<RunLink>) -> Result<(RequestId, oneshot::Receiver<Response>), RequestError> {
        // Checked under the lock, so that `close` cannot miss the request.
        let mut pending = self.pending();
        if self.is_closed() { Err(RequestError::Closed) } else { Ok(pending.add(link)) }
    }

    /// Gives the reply that the transport must send, if the message is a request. It came in the response to `origin`.
    pub fn receive(&self, message: Incoming, origin: Option<RequestId>) -> Option<BoxFuture<'static, Value>> {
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
                let Ok(permit) = self.open_requests.clone().try_acquire_owned() else {
                    self.log.record(&format!("its {method} is ignored: {MAX_OPEN_REQUESTS} of its requests are open"));
                    return None;
                };
                let (server, links) = (self.log.server.clone(), self.pending().links(origin));
                let params = params.and_then(|params| parse_json(params.get()).ok()).unwrap_or_default();
                return Some(Box::pin(async move {
                    let result = questions::answer(&server, &method, &params, &links).await;
                    drop(permit);
                    message::reply_to(&id, &method, result)
                }));
            }
            // Noted at once, so that it is known before the reply that follows it.
            Incoming::Notification { method } if method == "notifications/tools/list_changed" => {
                (self.on_tools_changed)();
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
