//! Why a run ended, and how that reads in its result.

use codecell_runtime::{
    WorkerError,
    protocol::{self, Clipped, Ending, FailureKind},
};

use super::budget::Budget;
use crate::{
    config::Limits,
    result::{Failure, FailureCode, Phase, Status},
    saved::SavedResults,
};

#[derive(Clone)]
pub(crate) enum Stop {
    Returned(Clipped),
    Failed(protocol::Failure),
    OutOfMemory,
    TimedOut,
    /// The caller of `exec` or `wait` went away.
    Cancelled,
    Expired,
    /// The host could not keep the run.
    Refused(Failure),
    WorkerLost(String),
}

impl From<WorkerError> for Stop {
    fn from(error: WorkerError) -> Self {
        Self::WorkerLost(error.to_string())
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
    pub fn nonsense(what: impl ToString) -> Self {
        WorkerError::Nonsense(what.to_string()).into()
    }

    pub fn into_status(self, budget: &Budget, results: &SavedResults, limits: &Limits) -> Status {
        let out_of_memory = |frames: &str| {
            let error = format!(
                "The cell ran out of memory: its limit is {} MiB (codeMode.memoryLimitBytes). \
                 Work on less data at a time.{frames}",
                limits.memory_bytes >> 20
            );
            Failure::new(FailureCode::RuntimeUnavailable, Phase::Guest, error)
        };
        let mut failure = match self {
            Self::Returned(value) => match budget.fit_value(value, results) {
                Ok(value) => return Status::Completed { value },
                Err(error) => return Self::nonsense(error).into_status(budget, results, limits),
            },
            Self::Failed(protocol::Failure { kind, from_request, message }) => {
                let (code, phase) = match kind {
                    FailureKind::InvalidInput => (FailureCode::InvalidInput, Phase::Input),
                    FailureKind::Uncaught => (FailureCode::InternalError, Phase::Guest),
                    FailureKind::OutOfMemory => {
                        return Self::Refused(out_of_memory(&message.text)).into_status(budget, results, limits);
                    }
                };
                let phase = if from_request { Phase::Bridge } else { phase };
                return Status::Failed(Failure::new(code, phase, budget.fit_error(message)));
            }
            Self::OutOfMemory => out_of_memory(""),
            Self::TimedOut => Failure::new(
                FailureCode::Timeout,
                Phase::Guest,
                format!(
                    "The cell was still running JavaScript after {} ms (codeMode.timeoutMs), and was stopped. \
                     Look for an endless loop, or split long work with `await yield_control()`.",
                    limits.timeout.as_millis()
                ),
            ),
            Self::Cancelled | Self::Expired => {
                Failure::new(FailureCode::Aborted, Phase::Host, "The run was cancelled.")
            }
            Self::Refused(failure) => failure,
            Self::WorkerLost(cause) => Failure::unavailable(format!(
                "The cell's engine was lost: {cause}. Calls that it had made may have taken effect; \
                 check them before you exec it again."
            )),
        };
        failure.error = budget.fit_error(failure.error.into());
        Status::Failed(failure)
    }
}
