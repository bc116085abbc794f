//! Requests to one server that has been initialised.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest},
    service::{PeerRequestOptions, RequestHandle},
};
use serde_json::{Value, json};
use tokio::{sync::Notify, task::coop::unconstrained, time::timeout};

use super::{exchange::Exchange, failure::Failure, http_client, transport};
use crate::tool::{Json, to_json};

const MAX_PAGES: usize = 10_000;
const PING_WAIT: Duration = Duration::from_secs(10);

pub(super) const CANCEL_REASON: &str = "the caller no longer waits for the result";

/// A result, with each member as the text that the server wrote.
pub(super) type Members = BTreeMap<String, Json>;

pub(super) struct Link {
    peer: Peer<RoleClient>,
    /// Set for a server on pipes.
    exchange: Option<Arc<Exchange>>,
}

impl Link {
    pub fn new(peer: Peer<RoleClient>, exchange: Option<Arc<Exchange>>) -> Self {
        Self { peer, exchange }
    }

    pub fn is_closed(&self) -> bool {
        self.exchange.as_ref().map_or_else(|| self.peer.is_transport_closed(), |exchange| exchange.is_closed())
    }

    /// Ends once a ping, sent at each `doubt`, shows that the server or the session has gone.
    pub async fn lost(&self, doubt: &Notify) -> Failure {
        loop {
            doubt.notified().await;
            match timeout(PING_WAIT, self.request("ping", json!({}))).await {
                // Many servers refuse an unknown session with an error of their own, where MCP asks for a 404.
                Ok(Err(Failure::Refused(reason) | Failure::Other(reason)))
                    if reason.to_lowercase().contains("session") =>
                {
                    return Failure::Other(reason);
                }
                Ok(Err(failure @ (Failure::Unsent(_) | Failure::NotAdmitted(_)))) => return failure,
                // A busy server keeps its session, and the other calls in it.
                _ => {}
            }
        }
    }

    /// Dropping the future tells the server to cancel.
    pub async fn request(&self, method: &str, params: Value) -> Result<Members, Failure> {
        match &self.exchange {
            Some(exchange) => exchange.request(method, params).await,
            None => Box::pin(self.request_through_rmcp(method, params)).await,
        }
    }

    async fn request_through_rmcp(&self, method: &str, params: Value) -> Result<Members, Failure> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let handle =
            unconstrained(self.peer.send_request_with_option(request, PeerRequestOptions::no_options())).await?;
        let mut sent = CancelOnDrop(Some(handle));
        let reply = (&mut sent.0.as_mut().expect("set just above").rx).await;
        sent.0 = None;
        Ok(serde_json::from_str(to_json(&reply.map_err(|_| Failure::Closed)??).get())?)
    }

    /// The items on every page of `tools/list`, `resources/list` or `prompts/list`, by the word before the slash.
    pub async fn list(&self, kind: &str) -> Result<Vec<Json>, Failure> {
        let method = format!("{kind}/list");
        let mut items = Vec::new();
        let mut bytes = 0;
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let page = self.request(&method, params.clone()).await?;
            bytes += page.values().map(|value| value.get().len()).sum::<usize>();
            let field = |name: &str| page.get(name).map_or("null", |value| value.get());
            items.extend(serde_json::from_str::<Option<Vec<Json>>>(field(kind))?.unwrap_or_default());
            let cursor: Value = serde_json::from_str(field("nextCursor"))?;
            if cursor.is_null() || cursor == "" {
                return Ok(items);
            }
            if bytes > transport::MAX_MESSAGE_BYTES {
                break;
            }
            params["cursor"] = cursor;
        }
        let limit = transport::MAX_MESSAGE_BYTES >> 20;
        Err(Failure::Other(format!("{method} does not end within {MAX_PAGES} pages and {limit} MiB")))
    }
}

impl From<ServiceError> for Failure {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::TransportClosed => Self::Closed,
            // rmcp makes up an error for a request whose session ends while it runs.
            ServiceError::McpError(error) => http_client::sent_by_server(error).map_or(Self::Closed, Self::from),
            ServiceError::TransportSend(failed) => match failed.error.downcast::<Self>() {
                Ok(failure) => *failure,
                Err(other) => Self::Unanswered(other.to_string()),
            },
            other => Self::Other(other.to_string()),
        }
    }
}

struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(handle) = self.0.take() else { return };
        let mut cancel = Box::pin(handle.cancel(Some(CANCEL_REASON.into())));
        // The first poll queues the notification, ahead of the call that takes the next turn.
        if futures::FutureExt::now_or_never(unconstrained(&mut cancel)).is_none()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(cancel);
        }
    }
}
