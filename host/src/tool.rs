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
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum CallErrorCode {
    InputContract,
    OutputContract,
    InvalidContract,
    InvalidInput,
    ToolError,
}

impl CallError {
    pub fn new(code: CallErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn tool(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::ToolError, message)
    }

    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::InvalidInput, message)
    }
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
        }
    }
}
