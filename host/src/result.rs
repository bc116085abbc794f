//! The one object with which `exec` and `wait` answer.

use serde::Serialize;
use serde_json::Value;

use crate::{text::json_bytes, tool::CallStatus};

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct CellResult {
    #[serde(flatten)]
    pub status: Status,
    /// The items emitted since the run's previous result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    #[serde(flatten)]
    pub retry: Option<RetryOffer>,
    /// Of a retry: how many calls were answered from the earlier run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reused_calls: Option<usize>,
    /// The pictures behind the output's `image` items. They travel beside the JSON.
    #[serde(skip)]
    pub images: Vec<Image>,
}

/// What a run that failed or was cut has done, and how to go on from there.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct RetryOffer {
    pub retry_id: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<ListedCall>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted_calls: Option<usize>,
    pub retry_hint: &'static str,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct ListedCall {
    pub n: usize,
    pub tool: String,
    pub status: CallStatus,
}

#[derive(Debug, Clone, PartialEq)]
pub(crate) struct Image {
    pub mime_type: String,
    /// As base64.
    pub data: String,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "status", rename_all = "snake_case", rename_all_fields = "camelCase")]
pub(crate) enum Status {
    Completed { value: Value },
    Waiting { run_id: String, reason: WaitReason, pending_tool_calls: Vec<PendingCall> },
    Failed(Failure),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum WaitReason {
    Yield,
    PendingTools,
    Approval,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct PendingCall {
    pub id: String,
    pub method: &'static str,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Failure {
    pub code: FailureCode,
    pub error: String,
    pub failure_phase: Phase,
    /// Whether a request other than a timer went out, so that effects may exist.
    pub bridge_dispatch_started: bool,
    /// The final result of the run that a `wait` came too late for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_result: Option<Box<LastResult>>,
}

/// A result as its caller was sent it, or would have been.
#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(transparent)]
pub(crate) struct LastResult {
    pub json: Value,
    #[serde(skip)]
    pub images: Vec<Image>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FailureCode {
    InvalidInput,
    InternalError,
    Timeout,
    Aborted,
    RuntimeUnavailable,
    Overloaded,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Input,
    Guest,
    Bridge,
    Host,
}

impl Status {
    /// What the value or the error takes of the run's budget.
    pub fn ending_bytes(&self) -> usize {
        match self {
            Self::Completed { value } => json_bytes(value),
            Self::Failed(failure) => json_bytes(&failure.error),
            Self::Waiting { .. } => 0,
        }
    }
}

impl Failure {
    pub fn new(code: FailureCode, failure_phase: Phase, error: impl Into<String>) -> Self {
        Self { code, error: error.into(), failure_phase, bridge_dispatch_started: false, last_result: None }
    }

    pub fn invalid_input(error: impl Into<String>) -> Self {
        Self::new(FailureCode::InvalidInput, Phase::Input, error)
    }

    pub fn unavailable(error: impl Into<String>) -> Self {
        Self::new(FailureCode::RuntimeUnavailable, Phase::Host, error)
    }
}

impl From<Status> for CellResult {
    fn from(status: Status) -> Self {
        Self { status, output: Vec::new(), warnings: Vec::new(), retry: None, reused_calls: None, images: Vec::new() }
    }
}

impl From<Failure> for CellResult {
    fn from(failure: Failure) -> Self {
        Status::Failed(failure).into()
    }
}
