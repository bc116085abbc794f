//! What an HTTP status outside 2xx says of a request's effect.

use reqwest::{
    Response,
    header::{RETRY_AFTER, WWW_AUTHENTICATE},
};

use super::body;
use crate::upstream::{
    error::RequestError,
    message::{Incoming, RequestId},
    oauth,
};

const MAX_RETRY_AFTER_BYTES: usize = 128;

/// Of the body it quotes only a JSON-RPC error, since a page may repeat a credential.
pub(super) async fn explain(server: &str, request: Option<RequestId>, response: Response) -> RequestError {
    let status = response.status().as_u16();
    let retry_after = (response.headers().get(RETRY_AFTER))
        .filter(|delay| matches!(status, 429 | 500..) && delay.len() <= MAX_RETRY_AFTER_BYTES)
        .and_then(|delay| Some(format!(" (Retry-After: {})", delay.to_str().ok()?)));
    let bare = format!("it answered HTTP {status}{}", retry_after.unwrap_or_default());
    let message = match status {
        401 => {
            return RequestError::NotAdmitted(format!(
                "sign-in is needed (HTTP 401): run `codecell login {server}`, or correct the token in its \"headers\""
            ));
        }
        403 if response.headers().contains_key(WWW_AUTHENTICATE) => {
            let lack = match oauth::missing_scope(&response) {
                Some(scope) => format!("lacks the scope {scope:?}"),
                None => "does not allow this".into(),
            };
            let reason = format!("its token {lack} (HTTP 403): run `codecell login {server}`");
            return RequestError::NotAdmitted(reason);
        }
        403 => return RequestError::NotAdmitted(bare),
        429 => return RequestError::RateLimited(bare),
        _ if body::has_type(&response, body::JSON) => body::read_json(response).await.ok().flatten(),
        _ => None,
    };
    // A server may send these two redirects after it has run a POST, and a proxy may time out while it does.
    let may_have_run = matches!(status, 302 | 303 | 408) || !(300..500).contains(&status);
    let quoting = |error: RequestError| format!("it answered HTTP {status}: {error}");
    match message {
        Some(Incoming::Reply { id, response: Err(error @ RequestError::Refused(_)) }) if Some(id) == request => {
            if may_have_run {
                RequestError::Other(quoting(error))
            } else {
                RequestError::Refused(quoting(error))
            }
        }
        // An error that names no request is about the session.
        Some(Incoming::AnonymousError { error, .. }) => {
            if may_have_run {
                RequestError::Other(quoting(error))
            } else {
                RequestError::NotAdmitted(quoting(error))
            }
        }
        _ => {
            let reason = match status {
                404 | 405 => format!(
                    "its \"url\" does not serve MCP (HTTP {status}). The right address often ends in /mcp or /sse"
                ),
                300..=399 => format!("it redirects (HTTP {status}): give the final \"url\""),
                _ => bare,
            };
            if may_have_run { RequestError::Unanswered(reason) } else { RequestError::NotAdmitted(reason) }
        }
    }
}
