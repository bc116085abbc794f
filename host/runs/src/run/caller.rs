//! A call of `exec` or `wait` that awaits its result.

use tokio::{
    sync::{oneshot, watch},
    time::Instant,
};
use tokio_util::sync::CancellationToken;

use super::questions::{Answers, Asking};
use crate::result::{CellResult, Failure, Reason};
use codecell_tools::trace::TraceContext;

#[derive(Clone, Default)]
pub struct CallOptions {
    /// For a new run: what its author called it, and the program that sent it.
    pub title: Option<String>,
    pub program: Option<String>,
    /// Holds the call open until the cell ends or yields.
    pub await_results: bool,
    /// When the run is suspended at the latest, since the caller is known to give up soon after.
    pub answer_by: Option<Instant>,
    /// Stands in for `maxOutputBytes` in a new run.
    pub output_bytes: Option<usize>,
    /// Is kept up to date with the names of the tools that are running.
    pub activity: Option<watch::Sender<Vec<String>>>,
    pub asking: Asking,
    /// To the questions of the run's last result.
    pub answers: Answers,
    /// Fires if the result can no longer be delivered. The run goes on, and keeps its output for the next caller.
    pub disconnected: Option<CancellationToken>,
    /// The parent of the tool calls from here on.
    pub trace: Option<TraceContext>,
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
