//! What a handshake over HTTP agrees on, and later requests repeat.

use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use serde::{Deserialize, Serialize};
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

/// What another connection needs to speak in a session. It is stored in the run database, so it only grows.
#[derive(Clone, Serialize, Deserialize)]
pub(in crate::upstream) struct SavedSession {
    pub id: String,
    version: String,
}

impl Session {
    pub fn saved(&self) -> Option<SavedSession> {
        let text = |value: &Option<HeaderValue>| Some(value.as_ref()?.to_str().ok()?.to_owned());
        Some(SavedSession { id: text(&self.id)?, version: text(&self.version)? })
    }

    pub fn restore(SavedSession { id, version }: &SavedSession) -> Self {
        Self { id: id.parse().ok(), version: version.parse().ok(), ..Self::default() }
    }

    pub fn headers(&self) -> HeaderMap {
        let headers = [(SESSION_ID, &self.id), (PROTOCOL_VERSION, &self.version)];
        headers.into_iter().filter_map(|(name, value)| Some((name, value.clone()?))).collect()
    }
}
