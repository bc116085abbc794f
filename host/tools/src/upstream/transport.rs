//! The ways to reach a server. Each sends messages, and gives what comes back to the connection's router.

use std::sync::Arc;

use serde_json::Value;

use super::{
    error::RequestError,
    http::{Http, OldSse},
    message::{self, Request},
    pipe::Pipe,
};

pub(super) enum Transport {
    Pipe(Pipe),
    Http(Arc<Http>),
    OldSse(Arc<OldSse>),
}

impl Transport {
    /// An error means that no reply will come. The future may last until the reply has been routed.
    pub async fn request(&self, request: &Request<'_>) -> Result<(), RequestError> {
        match self {
            Self::Pipe(pipe) => pipe.send(request),
            // Boxed, so that a call on a pipe does not carry its size.
            Self::Http(http) => Box::pin(http.request(request)).await,
            Self::OldSse(sse) => Box::pin(sse.post(Some(request.id), message::encode(request))).await,
        }
    }

    /// Sends a message that gets no reply, without waiting. A server that cannot take it goes without.
    pub fn notify(&self, message: &Value) {
        match self {
            Self::Pipe(pipe) => drop(pipe.send(message)),
            Self::Http(http) => http.notify(message),
            Self::OldSse(sse) => sse.notify(message),
        }
    }

    /// Ends the handshake, in which the server chose `version`.
    pub async fn begin_session(&self, version: &str) -> Result<(), RequestError> {
        match self {
            Self::Pipe(pipe) => pipe.send(&message::initialized()),
            Self::Http(http) => http.begin_session(version).await,
            Self::OldSse(sse) => sse.post(None, message::encode(&message::initialized())).await,
        }
    }

    /// Whether requests need a new handshake first.
    pub fn is_session_expired(&self) -> bool {
        match self {
            Self::Pipe(_) | Self::OldSse(_) => false,
            Self::Http(http) => http.is_session_expired(),
        }
    }
}
