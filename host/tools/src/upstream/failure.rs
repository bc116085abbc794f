//! Why a request gave no result, and what that tells of its effect.

use rmcp::model::ErrorData;

use crate::tool::Effect;

pub(super) const MISSHAPEN: &str = "it replied, but the result does not have the form that MCP requires";

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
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
    /// No reply came.
    #[error("{0}")]
    Unanswered(String),
    /// Anything else, such as a reply that cannot be read.
    #[error("{0}")]
    Other(String),
}

impl Failure {
    pub fn effect(&self) -> Effect {
        match self {
            Self::Unsent(_) => Effect::NotSent,
            Self::NotAdmitted(_) | Self::Refused(_) => Effect::Refused,
            Self::Closed | Self::Unanswered(_) | Self::Other(_) => Effect::Unknown,
        }
    }

    /// The same words, with no claim that the request did not run.
    pub fn in_doubt(self) -> Self {
        Self::Other(self.to_string())
    }

    /// Absent if the connection just ended.
    pub fn reason(self) -> Option<String> {
        (!matches!(self, Self::Closed)).then(|| self.to_string())
    }
}

/// For an error that the server itself sent.
impl From<ErrorData> for Failure {
    fn from(error: ErrorData) -> Self {
        let data = error.data.map(|data| format!(", data {data}")).unwrap_or_default();
        Self::Refused(format!("{} (JSON-RPC error {}{data})", error.message, error.code.0))
    }
}

impl From<serde_json::Error> for Failure {
    /// serde's message would quote the data.
    fn from(_: serde_json::Error) -> Self {
        Self::Other(MISSHAPEN.into())
    }
}
