//! The one object with which `exec` and `wait` answer.

use serde::Serialize;
use serde_json::Value;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub(crate) struct CellResult {
    #[serde(flatten)]
    pub status: Status,
    /// The items emitted since the run's previous result.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub output: Vec<Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
    /// The pictures behind the output's `image` items. They travel beside the JSON.
    #[serde(skip)]
    pub images: Vec<Image>,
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
    pub last_result: Option<Box<CellResult>>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum FailureCode {
    InvalidInput,
    InternalError,
    Timeout,
    Aborted,
    RuntimeUnavailable,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Phase {
    Input,
    Guest,
    Bridge,
    Host,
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
        Self { status, output: Vec::new(), warnings: Vec::new(), images: Vec::new() }
    }
}

impl From<Failure> for CellResult {
    fn from(failure: Failure) -> Self {
        Status::Failed(failure).into()
    }
}
