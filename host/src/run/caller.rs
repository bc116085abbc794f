//! A call of `exec` or `wait` that awaits its result.

use tokio::sync::{oneshot, watch};

use crate::result::{CellResult, Failure};

#[derive(Default)]
pub(crate) struct CallOptions {
    /// Holds the call open until the cell ends or yields.
    pub await_results: bool,
    /// Is kept up to date with the names of the tools that are running.
    pub activity: Option<watch::Sender<Vec<String>>>,
    pub approver: Option<super::Approver>,
}

pub(crate) struct Caller {
    pub answer: oneshot::Sender<CellResult>,
    pub(super) options: CallOptions,
}

impl Caller {
    /// Dropping the future cancels the run.
    pub fn new(options: CallOptions) -> (Self, impl Future<Output = CellResult>) {
        let (answer, result) = oneshot::channel();
        let lost = |_| {
            Failure::unavailable("The run ended without a result: codecell is closing, or its log names a fault.")
                .into()
        };
        (Self { answer, options }, async move { result.await.unwrap_or_else(lost) })
    }

    /// Nothing was done, so a caller that has gone has missed nothing.
    pub(super) fn refuse(&mut self, failure: Failure) {
        let _ = std::mem::replace(&mut self.answer, oneshot::channel().0).send(failure.into());
    }
}
