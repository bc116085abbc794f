//! What a call gives the cell, and what it did to the world.

use serde::{Deserialize, Serialize};

use super::{Json, Observation};

/// What the cell's promise resolves or rejects with.
pub type Outcome = Result<Json, CallError>;

/// It has no default, because a wrong guess would make a retry repeat an effect.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    /// Nothing reached the target.
    NotSent,
    /// The target turned the call away, or ran it and reported its own error.
    Refused,
    Done,
    /// The call may have reached its target, and its outcome was not learned.
    Unknown,
}

/// An effect, as results name it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum CallStatus {
    Done,
    Failed,
    Unknown,
}

impl Effect {
    pub fn status(self) -> CallStatus {
        match self {
            Self::NotSent | Self::Refused => CallStatus::Failed,
            Self::Done => CallStatus::Done,
            Self::Unknown => CallStatus::Unknown,
        }
    }
}

/// The two parts are independent: a call may have run and still reject, or resolve with a result that reports an error.
#[derive(Debug, Clone)]
pub struct Reply {
    pub outcome: Outcome,
    pub effect: Effect,
    /// From a tool with state.
    pub observation: Option<Box<Observation>>,
}

impl Reply {
    pub fn new(outcome: Outcome, effect: Effect) -> Self {
        Self { outcome, effect, observation: None }
    }

    pub fn done(value: Json) -> Self {
        Self::new(Ok(value), Effect::Done)
    }

    pub fn not_sent(error: CallError) -> Self {
        Self::new(Err(error), Effect::NotSent)
    }

    /// The size of what the cell is sent.
    pub fn bytes(&self) -> usize {
        self.outcome.as_ref().map_or_else(|error| error.message.len(), |json| json.get().len())
    }
}

/// Why a request failed. The cell sees it as an `Error` with this `code` and `message`.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CallError {
    pub code: CallErrorCode,
    pub message: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::IntoStaticStr, strum::EnumString)]
#[strum(serialize_all = "snake_case")]
pub enum CallErrorCode {
    InputContract,
    OutputContract,
    InvalidContract,
    InvalidInput,
    ToolError,
    EffectUnknown,
    Denied,
    /// A retry can neither reuse the call nor safely send it.
    RetryConflict,
}

impl CallError {
    pub fn new(code: CallErrorCode, message: impl Into<String>) -> Self {
        Self { code, message: message.into() }
    }

    pub fn effect_unknown(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::EffectUnknown, message)
    }

    pub fn tool(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::ToolError, message)
    }

    pub fn invalid_input(message: impl Into<String>) -> Self {
        Self::new(CallErrorCode::InvalidInput, message)
    }
}
