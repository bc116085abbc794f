//! The MCP client of one connection. Every request to a server goes through here, on any transport.

use std::{sync::Arc, time::Duration};

use rmcp::model::{InitializeResult, ProtocolVersion, ServerCapabilities};
use serde_json::{Value, json};
use tokio::{sync::Mutex, time::timeout};

use super::{
    error::RequestError,
    message::{self, INITIALIZE, MAX_MESSAGE_BYTES, Request, RequestId, Response},
    router::Router,
    transport::Transport,
};
use crate::tool::{Json, to_json};

const MAX_PAGES: usize = 10_000;
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) struct Client {
    pub router: Arc<Router>,
    transport: Transport,
    /// Makes the requests that find the session expired share one new session.
    renewal: Mutex<()>,
}

impl Client {
    pub fn new(router: Arc<Router>, transport: Transport) -> Arc<Self> {
        Arc::new(Self { router, transport, renewal: Mutex::default() })
    }

    pub async fn initialize(&self) -> Result<ServerCapabilities, RequestError> {
        let params = json!({
            "protocolVersion": ProtocolVersion::LATEST_WITH_INITIALIZE,
            "capabilities": {},
            "clientInfo": { "name": "codecell", "version": env!("CARGO_PKG_VERSION") },
        });
        let members = self.send(INITIALIZE, &params).await?;
        let result: InitializeResult = serde_json::from_str(to_json(&members).get())
            .map_err(|error| RequestError::Other(format!("its reply to initialize is not MCP ({error})")))?;
        if !ProtocolVersion::KNOWN_VERSIONS.contains(&result.protocol_version) {
            let version = result.protocol_version.as_str();
            return Err(RequestError::Other(format!(
                "it speaks MCP version {version:?}, which codecell does not know"
            )));
        }
        self.transport.begin_session(result.protocol_version.as_str()).await?;
        Ok(result.capabilities)
    }

    /// On a pipe the request is queued at the first poll. Dropping the future tells the server to cancel.
    pub async fn request(&self, method: &str, params: &Value) -> Response {
        let mut resends = 0..1;
        loop {
            if self.transport.is_session_expired() {
                Box::pin(self.renew_session()).await?;
            }
            match self.send(method, params).await {
                // The server did not run the request, so it is safe to send it to a new session.
                Err(RequestError::SessionExpired) if resends.next().is_some() => {}
                response => return response,
            }
        }
    }

    async fn send(&self, method: &str, params: &Value) -> Response {
        let (id, mut reply) = self.router.register()?;
        let _cancel = CancelOnDrop { client: self, id, method };
        let request = Request::new(id, method, params);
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
        let renew = async {
            let _renewal = self.renewal.lock().await;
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
        let mut items = Vec::new();
        let mut bytes = 0;
        let mut params = json!({});
        for _ in 0..MAX_PAGES {
            let page = self.request(&method, &params).await?;
            bytes += page.values().map(|value| value.get().len()).sum::<usize>();
            let field = |name: &str| page.get(name).map_or("null", |value| value.get());
            items.extend(serde_json::from_str::<Option<Vec<Json>>>(field(kind))?.unwrap_or_default());
            let cursor: Value = serde_json::from_str(field("nextCursor"))?;
            if cursor.is_null() || cursor == "" {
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
    method: &'a str,
}

impl Drop for CancelOnDrop<'_> {
    fn drop(&mut self) {
        let was_waiting = self.client.router.pending().cancel(self.id);
        // MCP forbids cancelling the handshake.
        if was_waiting && self.method != INITIALIZE {
            self.client.transport.notify(&message::cancelled(self.id));
        }
    }
}
