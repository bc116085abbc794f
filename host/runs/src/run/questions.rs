//! Asks a caller's user about the calls that await approval, one at a time.

use futures::future::BoxFuture;
use tokio_util::sync::CancellationToken;

use super::caller::Approver;
use crate::machine::{Machine, Verdict};

#[derive(Default)]
pub(super) struct Questions {
    approver: Option<Approver>,
    open: Option<(u32, BoxFuture<'static, Option<Verdict>>)>,
}

impl Questions {
    pub fn new(approver: Option<Approver>) -> Self {
        Self { approver, open: None }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn can_ask(&self) -> bool {
        self.approver.is_some()
    }

    /// Withdraws a question that has been answered another way, and puts the next. `draining` withdraws it too.
    pub fn ask(&mut self, machine: &Machine, draining: &CancellationToken) {
        let Some(approver) = &self.approver else { return };
        self.open.take_if(|(id, _)| machine.awaiting_approval().all(|(held, _)| held != *id));
        if let (None, Some((id, held))) = (&self.open, machine.awaiting_approval().next()) {
            let answer = draining.clone().run_until_cancelled_owned(approver(held));
            self.open = Some((id, Box::pin(async move { answer.await.flatten() })));
        }
    }

    /// A person who gives no answer is asked nothing more. Nothing is lost if the future is dropped.
    pub async fn answer(&mut self) -> Option<(u32, Verdict)> {
        let Some((id, question)) = &mut self.open else { return std::future::pending().await };
        let answer = question.await.map(|verdict| (*id, verdict));
        self.open = None;
        self.approver.take_if(|_| answer.is_none());
        answer
    }
}
