//! A call of `exec` or `wait` that awaits its result.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::sync::{oneshot, watch};
use tokio_util::sync::CancellationToken;

use crate::{
    machine::{HeldCall, Verdict},
    result::{CellResult, Failure, Reason},
};

/// Asks a person about a call. It gives nothing if they could not be asked, or did not answer.
pub type Approver = Arc<dyn Fn(&HeldCall) -> BoxFuture<'static, Option<Verdict>> + Send + Sync>;

#[derive(Default)]
pub struct CallOptions {
    /// Holds the call open until the cell ends or yields.
    pub await_results: bool,
    /// Is kept up to date with the names of the tools that are running.
    pub activity: Option<watch::Sender<Vec<String>>>,
    pub approver: Option<Approver>,
    /// Fires if the result can no longer be delivered. The run goes on, and keeps its output for the next caller.
    pub disconnected: Option<CancellationToken>,
}

pub(super) struct Caller {
    result: oneshot::Sender<CellResult>,
    pub options: CallOptions,
}

impl Caller {
    /// Dropping the future cancels the run.
    pub fn new(options: CallOptions) -> (Self, impl Future<Output = CellResult>) {
        let (sender, result) = oneshot::channel();
        let lost = |_| {
            let error = "The run ended without a result: codecell is closing, or its log names a fault.";
            Failure::new(Reason::Closing, error).into()
        };
        (Self { result: sender, options }, async move { result.await.unwrap_or_else(lost) })
    }

    /// Returns whether the caller was still there.
    pub fn answer(self, result: impl Into<CellResult>) -> bool {
        self.result.send(result.into()).is_ok()
    }

    pub async fn cancelled(&mut self) {
        self.result.closed().await;
    }

    pub fn is_connected(&self) -> bool {
        !self.options.disconnected.as_ref().is_some_and(CancellationToken::is_cancelled)
    }
}
