//! What a handshake over HTTP agrees on, and later requests repeat.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use tokio_util::sync::CancellationToken;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub(super) const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

#[derive(Clone, Default)]
pub(super) struct Session {
    /// Absent for a server that keeps no sessions.
    pub id: Option<HeaderValue>,
    pub version: Option<HeaderValue>,
    /// Cancelled when the server answers a request with a 404.
    pub expired: CancellationToken,
}

impl Session {
    pub fn headers(&self) -> HeaderMap {
        let headers = [(SESSION_ID, &self.id), (PROTOCOL_VERSION, &self.version)];
        headers.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
    }
}
