//! Why a run ended, and how that reads in its result.

use codecell_runtime::{
    WorkerError,
    protocol::{self, Clipped, Ending, FailureKind},
};

use super::budget::Budget;
use crate::{
    limits::Limits,
    result::{Failure, FailureCode, Phase, Reason, Status},
    saved::SavedResults,
};

#[derive(Clone)]
pub enum Stop {
    Returned(Clipped),
    Failed(protocol::CellFailure),
    OutOfMemory,
    TimedOut,
    /// The caller of `exec` or `wait` went away.
    Cancelled,
    Expired,
    /// The host could not keep the run.
    Refused(Failure),
    /// From outside. The run goes on in another worker if its journal is whole.
    WorkerKilled,
    /// It crashed or broke the protocol, and would do so again.
    WorkerFailed(String),
    /// Another process has the run, or another retry has succeeded the run that this one retries.
    ClaimLost,
}

impl From<WorkerError> for Stop {
    fn from(error: WorkerError) -> Self {
        if let WorkerError::Gone = error { Self::WorkerKilled } else { Self::WorkerFailed(error.to_string()) }
    }
}

impl From<Ending> for Stop {
    fn from(ending: Ending) -> Self {
        match ending {
            Ending::Completed(value) => Self::Returned(value),
            Ending::Failed(failure) => Self::Failed(failure),
        }
    }
}

impl Stop {
    pub fn protocol_violation(what: impl ToString) -> Self {
        WorkerError::ProtocolViolation(what.to_string()).into()
    }

    pub fn into_status(self, budget: &Budget, results: &SavedResults, limits: &Limits) -> Status {
        let out_of_memory = |frames: &str| {
            let error = format!(
                "The cell ran out of memory: its limit is {} MiB (codeMode.memoryLimitBytes). \
                 Work on less data at a time.{frames}",
                limits.memory_bytes >> 20
            );
            Failure::new(Reason::OutOfMemory, error)
        };
        let mut failure = match self {
            Self::Returned(value) => match budget.fit_value(value, results) {
                Ok(value) => return Status::Completed { value },
                Err(error) => return Self::protocol_violation(error).into_status(budget, results, limits),
            },
            Self::Failed(protocol::CellFailure { kind, from_request, reason, message }) => {
                let (code, phase) = match kind {
                    FailureKind::InvalidInput => (FailureCode::InvalidInput, Phase::Input),
                    FailureKind::Uncaught => (FailureCode::InternalError, Phase::Guest),
                    FailureKind::OutOfMemory => {
                        return Self::Refused(out_of_memory(&message.text)).into_status(budget, results, limits);
                    }
                };
                let phase = if from_request { Phase::Bridge } else { phase };
                return Status::Failed(Failure::of_cell(code, phase, reason.name(), budget.fit_error(message)));
            }
            Self::OutOfMemory => out_of_memory(""),
            Self::TimedOut => Failure::new(
                Reason::Timeout,
                format!(
                    "The cell was still running JavaScript after {} ms (codeMode.timeoutMs), and was stopped. \
                     Look for an endless loop, or split long work with `await yield_control()`.",
                    limits.timeout.as_millis()
                ),
            ),
            Self::Cancelled | Self::Expired => Failure::new(Reason::Cancelled, "The run was cancelled."),
            Self::Refused(failure) => failure,
            Self::WorkerKilled => Failure::new(
                Reason::EngineKilled,
                "The cell's engine was lost: its process was killed, and the run could not be rebuilt. Calls that it \
                 had made may have taken effect; check them before you exec it again.",
            ),
            Self::WorkerFailed(cause) => Failure::new(
                Reason::EngineCrashed,
                format!(
                    "The cell's engine was lost: {cause}. Calls that it had made may have taken effect; \
                     check them before you exec it again."
                ),
            ),
            Self::ClaimLost => Failure::new(
                Reason::ClaimLost,
                "Another codecell process has taken this run over, so this one stopped and sent nothing more. Call \
                 wait there, or here once that process has ended.",
            ),
        };
        failure.error = budget.fit_error(failure.error.into());
        Status::Failed(failure)
    }
}
