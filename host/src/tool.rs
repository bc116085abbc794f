//! The one trait behind which every tool stands.

use futures::future::BoxFuture;
use serde::Serialize;
use serde_json::{Map, Value, value::RawValue};

/// JSON text, passed on without being parsed again.
pub(crate) type Json = Box<RawValue>;

pub(crate) type Outcome = Result<Json, CallError>;

pub(crate) trait Tool: Send + Sync {
    /// Runs one call. Calls start in the order in which their futures are first polled.
    /// Dropping the future cancels the call, and tells whoever is running it to stop.
    fn call(&self, input: Map<String, Value>) -> BoxFuture<'_, Outcome>;
}

/// Why a request failed. The cell sees it as an `Error` with this `code` and `message`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub(crate) struct CallError {
    pub code: CallErrorCode,
    pub message: String,
    /// What became of the call itself. It may have run, and still reject.
    pub status: CallStatus,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum CallStatus {
    Done,
    Failed,
    /// Sent, and never answered.
    Unknown,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallErrorCode {
    InputContract,
    OutputContract,
    InvalidContract,
    InvalidInput,
    ToolError,
    EffectUnknown,
    Denied,
}

impl CallError {
    pub fn new(code: CallErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), status: CallStatus::Failed }
    }

    pub fn with_status(self, status: CallStatus) -> Self {
        Self { status, ..self }
    }

    pub fn effect_unknown(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::EffectUnknown, message).with_status(CallStatus::Unknown)
    }

    pub fn tool(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::ToolError, message)
    }

    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::InvalidInput, message)
    }
}

pub(crate) fn size(outcome: &Outcome) -> usize {
    outcome.as_ref().map_or_else(|error| error.message.len(), |json| json.get().len())
}

pub(crate) fn to_json(value: &impl Serialize) -> Json {
    serde_json::value::to_raw_value(value).expect("the host's own types serialise to JSON")
}

impl CallErrorCode {
    pub fn name(self) -> &'static str {
        match self {
            Self::InputContract => "input_contract",
            Self::OutputContract => "output_contract",
            Self::InvalidContract => "invalid_contract",
            Self::InvalidInput => "invalid_input",
            Self::ToolError => "tool_error",
            Self::EffectUnknown => "effect_unknown",
            Self::Denied => "denied",
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        use CallErrorCode::*;
        let all = [InputContract, OutputContract, InvalidContract, InvalidInput, ToolError, EffectUnknown, Denied];
        all.into_iter().find(|code| code.name() == name)
    }
}
