//! Why a request gave no result, and what that tells of its effect.

use crate::tool::Effect;

pub(super) const MISSHAPEN: &str = "it replied, but the result does not have the form that MCP requires";

#[derive(Debug, thiserror::Error)]
pub(super) enum RequestError {
    /// The connection, or the stream of this reply, has ended.
    #[error("the connection ended before the reply")]
    Closed,
    /// The request never left.
    #[error("{0}")]
    Unsent(String),
    /// The server turned away the client or its session, and so the request.
    #[error("{0}")]
    NotAdmitted(String),
    /// The server turned this request away, or reported its own error for it.
    #[error("{0}")]
    Refused(String),
    /// The server is too busy for the request, and keeps the session.
    #[error("{0}")]
    RateLimited(String),
    /// The server does not know the session, and so has not run the request.
    #[error("its session has ended (HTTP 404)")]
    SessionExpired,
    /// No reply came.
    #[error("{0}")]
    Unanswered(String),
    /// Anything else, such as a reply that cannot be read.
    #[error("{0}")]
    Other(String),
}

impl RequestError {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Unsent(_) => Effect::NotSent,
            Self::NotAdmitted(_) | Self::Refused(_) | Self::RateLimited(_) | Self::SessionExpired => Effect::Refused,
            Self::Closed | Self::Unanswered(_) | Self::Other(_) => Effect::Unknown,
        }
    }

    pub fn needs_sign_in(&self) -> bool {
        matches!(self, Self::NotAdmitted(reason) if reason.contains("`codecell login "))
    }

    /// The same words, with no claim that the request did not run.
    pub fn with_unknown_effect(self) -> Self {
        Self::Other(self.to_string())
    }

    /// Absent if the connection just ended.
    pub fn reason(self) -> Option<String> {
        (!matches!(self, Self::Closed)).then(|| self.to_string())
    }
}

impl From<serde_json::Error> for RequestError {
    /// serde's message would quote the data.
    fn from(_: serde_json::Error) -> Self {
        Self::Other(MISSHAPEN.into())
    }
}
