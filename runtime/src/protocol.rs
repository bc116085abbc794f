//! The messages between host and worker.
//!
//! The worker takes one [`ToWorker`] at a time, runs until it has nothing left to do, and ends that turn with
//! [`FromWorker::Turn`]. Replies may queue in the socket meanwhile, and each still gets a turn of its own. So the host
//! alone decides what a cell sees, and in which order.

use serde::{Deserialize, Serialize};

/// The most requests that wait in the worker for one of the `max_in_flight` slots.
pub const MAX_QUEUED_REQUESTS: usize = 128;

/// What every cell of one template has in common.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Setup {
    /// The catalog, as the JSON that js/cell/protocol.d.ts calls `Manifest`.
    pub manifest: String,
    pub memory_bytes: usize,
    /// An IANA name, such as `Europe/Paris`.
    pub time_zone: String,
    /// A BCP 47 tag, such as `fr-FR`.
    pub locale: String,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum ToWorker {
    Start(Start),
    Resolve { id: u32, json: String },
    Reject { id: u32, code: String, message: String },
}

impl ToWorker {
    /// The request that this is the reply to.
    pub(crate) fn answers(&self) -> Option<u32> {
        match self {
            Self::Start(_) => None,
            Self::Resolve { id, .. } | Self::Reject { id, .. } => Some(*id),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Start {
    pub source: String,
    pub seed: [u32; 4],
    /// Readings of an earlier run, which the cell gets before any of the real clock.
    pub clock: Vec<ClockReading>,
    pub limits: CellLimits,
    pub mode: StartMode,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum StartMode {
    Live,
    /// The cell is played back from a journal, and each request carries its position in the source.
    Playback {
        /// The catalog that the cell had, as in [`Setup`], if the template has none.
        manifest: Option<String>,
    },
    /// As `Live`, and each request carries its position.
    Located,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct CellLimits {
    pub max_in_flight: usize,
    /// Output and errors beyond this are only counted.
    pub output_bytes: usize,
    /// Bounds one request, the requests in flight together, and a value that is sent whole.
    pub data_bytes: usize,
}

impl CellLimits {
    /// The largest frame that a worker within these limits sends.
    pub(crate) fn max_frame_bytes(&self) -> usize {
        const ENVELOPE_BYTES: usize = 1 << 20;
        2 * self.data_bytes + self.output_bytes + ENVELOPE_BYTES
    }
}

/// The clock read `millis` since the epoch, `times` times in a row.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct ClockReading {
    pub millis: i64,
    pub times: u32,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum FromWorker {
    Clock(#[serde(deserialize_with = "crate::frames::bounded_list")] Vec<ClockReading>),
    /// One output item, as JSON. It is sent at once, so that it survives a kill.
    Output(Clipped),
    Turn(Turn),
    /// The engine gave up on an allocation, and the process is ending.
    OutOfMemory,
    /// A fault in the worker itself, or a fatal signal that is not about memory. The process is ending.
    Crashed(String),
    /// Opens the first turn, on a system that lacks these layers.
    Unconfined(Vec<SandboxLayer>),
}

/// A part of a worker's confinement that a system may lack.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum SandboxLayer {
    Seccomp,
    LandlockFiles,
    LandlockTcp,
    LandlockScopes,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Turn {
    /// Timers of earlier turns that the cell cleared.
    #[serde(deserialize_with = "crate::frames::bounded_list")]
    pub cancelled: Vec<u32>,
    #[serde(deserialize_with = "crate::frames::bounded_list")]
    pub requests: Vec<Request>,
    /// Absent while the cell waits for a reply.
    pub ending: Option<Ending>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub enum Ending {
    /// The returned value, as JSON.
    Completed(Clipped),
    Failed(CellFailure),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct CellFailure {
    pub kind: FailureKind,
    pub reason: FailureReason,
    /// Whether the error that ended the cell came from a request.
    pub from_request: bool,
    /// For `OutOfMemory`, just the stack frames.
    pub message: Clipped,
}

impl CellFailure {
    /// One that came from no request.
    pub(crate) fn new(kind: FailureKind, reason: FailureReason, message: impl Into<String>) -> Self {
        Self { kind, reason, from_request: false, message: message.into().into() }
    }

    /// The cell was not run.
    pub(crate) fn refusal(reason: FailureReason, message: impl Into<String>) -> Self {
        Self::new(FailureKind::InvalidInput, reason, message)
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum FailureKind {
    InvalidInput,
    Uncaught,
    OutOfMemory,
}

/// Why a cell failed, more finely than [`FailureKind`]. Results show these names, so none may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum FailureReason {
    SyntaxError,
    /// TypeScript that needs generated code, or a decorator.
    UnsupportedSyntax,
    /// Too large, or nested too deeply, to be parsed.
    SourceTooComplex,
    ShellCommand,
    ModuleAccess,
    /// The catalog of a stored or recorded run cannot be read.
    DamagedCatalog,
    TooManyRequests,
    /// The cell awaits a promise that nothing can settle.
    NeverSettles,
    /// The cell threw it, or left a promise of its own rejected.
    Exception,
    OutOfMemory,
    /// A request rejected with `invalid_input`. The rest are the other codes of a rejection.
    InvalidRequest,
    InputContract,
    OutputContract,
    InvalidContract,
    ToolError,
    Denied,
    EffectUnknown,
    RetryConflict,
}

impl FailureReason {
    pub fn name(self) -> &'static str {
        match self {
            Self::SyntaxError => "syntax_error",
            Self::UnsupportedSyntax => "unsupported_syntax",
            Self::SourceTooComplex => "source_too_complex",
            Self::ShellCommand => "shell_command",
            Self::ModuleAccess => "module_access",
            Self::DamagedCatalog => "damaged_catalog",
            Self::TooManyRequests => "too_many_requests",
            Self::NeverSettles => "never_settles",
            Self::Exception => "exception",
            Self::OutOfMemory => "out_of_memory",
            Self::InvalidRequest => "invalid_request",
            Self::InputContract => "input_contract",
            Self::OutputContract => "output_contract",
            Self::InvalidContract => "invalid_contract",
            Self::ToolError => "tool_error",
            Self::Denied => "denied",
            Self::EffectUnknown => "effect_unknown",
            Self::RetryConflict => "retry_conflict",
        }
    }
}

/// The start of a text, and the size of all of it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Clipped {
    pub text: String,
    pub total_bytes: usize,
}

impl Clipped {
    pub fn is_whole(&self) -> bool {
        self.text.len() >= self.total_bytes
    }
}

impl From<String> for Clipped {
    fn from(text: String) -> Self {
        Self { total_bytes: text.len(), text }
    }
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    pub id: u32,
    pub method: Method,
    /// The part that can be large. Each method says what it holds.
    pub payload: String,
    /// The line and column of the cell that made it.
    pub position: Option<(u32, u32)>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
pub enum Method {
    /// The arguments, as JSON.
    Call {
        tool: String,
    },
    /// The query.
    Search {
        limit: Option<u32>,
    },
    Describe {
        tool: String,
    },
    /// A method's name, or nothing.
    McpApi {
        server: Option<String>,
        schema: bool,
    },
    /// A directory, or nothing.
    ListFiles,
    /// A path.
    ReadFile,
    /// The value, as JSON.
    SaveResult,
    /// The result's id.
    LoadResult,
    /// The result's id.
    DeleteResult,
    /// The value as JSON, or nothing to delete the key.
    Store {
        key: String,
    },
    /// The reply is a list of one value or none.
    Load {
        key: String,
    },
    /// The picture, as base64, or the path of a screenshot.
    ShowImage {
        mime_type: String,
        is_path: bool,
    },
    Sleep {
        ms: f64,
    },
    Yield,
}
