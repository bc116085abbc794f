//! The transport of MCP 2024-11-05: one event stream brings every message, and names the address for POSTs.

use std::{sync::Arc, time::Duration};

use serde_json::Value;
use tokio::{runtime::Handle, time::timeout};
use url::Url;

use super::{
    body::{self, Events},
    rejection,
    sender::Sender,
    session::Session,
    stream::MessageStream,
};
use crate::upstream::{
    error::RequestError,
    message::{self, RequestId},
    router::Router,
};

const ENDPOINT_TIMEOUT: Duration = Duration::from_secs(5);
const DELIVERY_TIMEOUT: Duration = Duration::from_secs(5);

pub(in crate::upstream) struct OldSse {
    sender: Arc<Sender>,
    endpoint: Url,
    /// A call may be dropped, and so cancelled, outside the runtime.
    runtime: Handle,
}

impl OldSse {
    /// The future routes the server's messages until the stream ends. An error of `None` means another transport.
    pub async fn open(
        sender: Arc<Sender>,
        router: Arc<Router>,
    ) -> Result<(Arc<Self>, impl Future<Output = RequestError>), Option<RequestError>> {
        let (endpoint, events) = timeout(ENDPOINT_TIMEOUT, find_endpoint(&sender)).await.map_err(|_| None)??;
        let sse = Arc::new(Self { sender, endpoint, runtime: Handle::current() });
        Ok((sse.clone(), sse.read(events.into(), router)))
    }

    async fn read(self: Arc<Self>, mut stream: MessageStream, router: Arc<Router>) -> RequestError {
        loop {
            match stream.next().await {
                Ok(Some(message)) => {
                    if let Some(reply) = router.receive(message, None) {
                        let sse = self.clone();
                        tokio::spawn(async move { reply.await.map(|reply| sse.notify(&reply)) });
                    }
                }
                Ok(None) => return RequestError::Other("its event stream has ended".into()),
                Err(error) => return error,
            }
        }
    }

    pub async fn post(&self, request: Option<RequestId>, body: Vec<u8>) -> Result<(), RequestError> {
        let response = self.sender.post_to(self.endpoint.clone(), body).await?;
        if response.status().is_success() {
            return Ok(());
        }
        Err(rejection::explain(&self.sender.server_name, request, response).await)
    }

    /// Each belongs to a call, or to a request of the server's, and so they are as few as those.
    pub fn notify(self: &Arc<Self>, message: &Value) {
        let (sse, body) = (self.clone(), message::encode(message));
        self.runtime.spawn(async move { timeout(DELIVERY_TIMEOUT, sse.post(None, body)).await });
    }
}

async fn find_endpoint(sender: &Sender) -> Result<(Url, Events), Option<RequestError>> {
    let response = sender.get(&Session::default(), None).await?;
    if matches!(response.status().as_u16(), 401 | 403) {
        return Err(Some(rejection::explain(&sender.server_name, None, response).await));
    }
    let address = response.url().clone();
    let mut events = body::is_stream(&response).then(|| Events::new(response)).ok_or(None)?;
    loop {
        let event = events.next().await?.ok_or(None)?;
        if event.event.as_deref() == Some("endpoint") {
            // The entry's headers and the token go there.
            let endpoint = address.join(event.data.unwrap_or_default().trim()).ok();
            let elsewhere = "its event stream names an endpoint on another origin: give that origin in its \"url\"";
            let endpoint = endpoint.filter(|endpoint| endpoint.origin() == address.origin());
            return Ok((endpoint.ok_or(Some(RequestError::Unsent(elsewhere.into())))?, events));
        }
    }
}
