//! Finds out, after a call or a stream has failed, whether the server or the session has gone.

use std::time::Duration;

use serde_json::json;
use tokio::time::timeout;

use super::{
    client::{Client, Extras},
    error::RequestError,
    handshake::Offer,
};

const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

/// Checks each time that the router asks, and ends when the connection is of no more use.
pub(super) async fn until_lost(client: &Client, offer: &Offer) -> RequestError {
    let listing = match offer {
        Offer { has_tools: false, has_resources: true, .. } => "resources/list",
        Offer { has_tools: false, has_prompts: true, .. } => "prompts/list",
        _ => "tools/list",
    };
    loop {
        client.router.health_check.notified().await;
        let mut error = probe(client, if client.is_stateless() { listing } else { "ping" }).await;
        // Many servers refuse an unknown session with an error of their own, where MCP asks for a 404. Others only
        // lack `ping`. A listing tells them apart.
        if !client.is_stateless() && matches!(error, Some(RequestError::Refused(_) | RequestError::Other(_))) {
            error = probe(client, listing).await;
        }
        match error {
            Some(error @ (RequestError::Unsent(_) | RequestError::NotAdmitted(_) | RequestError::SessionExpired)) => {
                return error;
            }
            // Such an error may be about the session or about load, so no running call is given up for it.
            Some(error @ (RequestError::Refused(_) | RequestError::Other(_))) if client.router.pending().is_empty() => {
                return error;
            }
            // A busy server keeps its session, and the other calls in it.
            _ => {}
        }
    }
}

async fn probe(client: &Client, method: &str) -> Option<RequestError> {
    timeout(PROBE_TIMEOUT, client.request(method, &mut json!({}), Extras::default())).await.ok()?.err()
}
