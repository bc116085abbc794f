//! Requests to one server that has been initialised.

use std::{collections::HashMap, sync::Arc};

use rmcp::{
    Peer, RoleClient, ServiceError,
    model::{ClientRequest, CustomRequest},
    service::{PeerRequestOptions, RequestHandle},
};
use serde_json::{Value, json, value::RawValue};
use tokio::{sync::Mutex, task::coop::unconstrained};

use super::{server::Status, transport};
use crate::{
    config::Exposure,
    tool::{CallError, CallStatus, Json},
};

const MAX_PAGES: usize = 10_000;

pub(super) struct Connection {
    peer: Peer<RoleClient>,
    status: Arc<Status>,
    /// Held for each call, where calls run one at a time. It is fair, so they also keep their order.
    turn: Option<Mutex<()>>,
}

pub(super) enum Failure {
    /// The connection has ended; the server's status will say why.
    Closed,
    Other(String),
}

impl Connection {
    pub fn new(peer: Peer<RoleClient>, status: Arc<Status>) -> Self {
        let serial = status.config.exposure == Exposure::Namespace && !status.config.supports_parallel_calls;
        Self { peer, status, turn: serial.then(Mutex::default) }
    }

    /// Runs the requests of a cell's call to `what` in their turn, and under the server's `timeoutMs`.
    pub async fn call<T>(&self, what: &str, work: impl Future<Output = Result<T, Failure>>) -> Result<T, CallError> {
        let config = &self.status.config;
        let _turn = match &self.turn {
            // A spent task budget would put off joining the queue, and let a later call overtake.
            Some(turn) => Some(unconstrained(turn.lock()).await),
            None => None,
        };
        let failed =
            |reason: String| CallError::tool(format!("{what} failed on MCP server {:?}: {reason}", config.name));
        // A call that finds the connection closed is never sent.
        let if_unanswered = if self.peer.is_transport_closed() { CallStatus::Failed } else { CallStatus::Unknown };
        let outcome = match config.timeout {
            Some(limit) => tokio::time::timeout(limit, work).await.map_err(|_| {
                let ms = limit.as_millis();
                failed(format!("no reply within its timeoutMs of {ms} ms; the call may have had effects"))
                    .with_status(CallStatus::Unknown)
            })?,
            None => work.await,
        };
        match outcome {
            Ok(value) => Ok(value),
            Err(Failure::Closed) => {
                let cause = self.status.cause_of_end().await;
                Err(CallError::tool(format!("{what} got no reply. {cause}")).with_status(if_unanswered))
            }
            Err(Failure::Other(reason)) => Err(failed(reason)),
        }
    }

    /// Gives the result's JSON text. Dropping the future tells the server to cancel.
    pub async fn request(&self, method: &str, params: Value) -> Result<String, Failure> {
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let handle =
            unconstrained(self.peer.send_request_with_option(request, PeerRequestOptions::no_options())).await?;
        let mut sent = CancelOnDrop(Some(handle));
        let reply = (&mut sent.0.as_mut().expect("set just above").rx).await;
        sent.0 = None;
        Ok(transport::result_text(reply.map_err(|_| Failure::Closed)??))
    }

    /// The items on every page of `tools/list`, `resources/list` or `prompts/list`, by the word before the slash.
    pub async fn list(&self, kind: &str) -> Result<Vec<Json>, Failure> {
        let method = format!("{kind}/list");
        let mut items = Vec::new();
        let mut bytes = 0;
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let text = self.request(&method, params.clone()).await?;
            bytes += text.len();
            let page: HashMap<String, &RawValue> = serde_json::from_str(&text)?;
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
            ServiceError::McpError(error) => {
                let data = error.data.map(|data| format!(", data {data}")).unwrap_or_default();
                Self::Other(format!("{} (JSON-RPC error {}{data})", error.message, error.code.0))
            }
            ServiceError::TransportSend(failed) => Self::Other(failed.error.to_string()),
            other => Self::Other(other.to_string()),
        }
    }
}

impl From<serde_json::Error> for Failure {
    /// serde's message would quote the data.
    fn from(_: serde_json::Error) -> Self {
        Self::Other("it replied, but the result does not have the form that MCP requires".into())
    }
}

struct CancelOnDrop(Option<RequestHandle<RoleClient>>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        let Some(handle) = self.0.take() else { return };
        let mut cancel = Box::pin(handle.cancel(Some("the caller no longer waits for the result".into())));
        // The first poll queues the notification, ahead of the call that takes the next turn.
        if futures::FutureExt::now_or_never(unconstrained(&mut cancel)).is_none()
            && let Ok(runtime) = tokio::runtime::Handle::try_current()
        {
            runtime.spawn(cancel);
        }
    }
}
