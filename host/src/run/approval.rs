//! Calls that wait for a person, who answers through the caller's client or with `codecell runs`.

use std::sync::Arc;

use futures::future::BoxFuture;
use tokio::time::Instant;

use super::{Run, Stop};
use crate::policy::AuditLine;

const REFUSED: &str = "a person refused it";
const NOBODY_TO_ASK: &str = "it needs a person's approval, but this client cannot ask for that, and with \
                             `codeMode.durable` off neither can `codecell runs approve`";

/// Asks a person about a tool and its arguments. It gives nothing if they could not be asked, or did not answer.
pub(crate) type Approver = Arc<dyn Fn(&str, &str) -> BoxFuture<'static, Option<bool>> + Send + Sync>;

pub(super) struct Held {
    pub line: AuditLine,
    /// As the cell gave it.
    pub input: String,
    /// As the tool would get it, with defaults filled in.
    pub shown: String,
    /// Whether a `waiting` result has said that approval is needed.
    pub is_announced: bool,
}

/// One caller's questions, which are put one at a time.
pub(super) struct Questions {
    approver: Option<Approver>,
    open: Option<(u32, BoxFuture<'static, Option<bool>>)>,
}

impl Questions {
    pub fn new(approver: Option<Approver>) -> Self {
        Self { approver, open: None }
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    /// Nothing is lost if the future is dropped.
    pub async fn answer(&mut self) -> (u32, Option<bool>) {
        let Some((id, question)) = &mut self.open else { return std::future::pending().await };
        let answer = (*id, question.await);
        self.open = None;
        if answer.1.is_none() {
            self.approver = None;
        }
        answer
    }
}

impl Run {
    /// Puts the next question. Returns whether the run must be suspended, to say that it needs approval.
    pub(super) async fn seek_approval(&mut self, questions: &mut Questions) -> Result<bool, Stop> {
        questions.open.take_if(|(id, _)| !self.requests.held.contains_key(id));
        let Some((&id, first)) = self.requests.held.first_key_value() else { return Ok(false) };
        if let Some(approver) = &questions.approver {
            questions.open.get_or_insert_with(|| {
                let question = approver(&first.line.tool, &first.shown);
                let draining = self.client.host.draining.clone();
                (id, Box::pin(async move { draining.run_until_cancelled(question).await.flatten() }))
            });
            return Ok(false);
        }
        if self.client.host.database.is_none() {
            for id in Vec::from_iter(self.requests.held.keys().copied()) {
                self.release(id, Err(NOBODY_TO_ASK)).await?;
            }
        }
        Ok(self.requests.held.values().any(|held| !held.is_announced))
    }

    pub(super) async fn decide(&mut self, id: u32, approved: bool) -> Result<(), Stop> {
        self.release(id, if approved { Ok(()) } else { Err(REFUSED) }).await
    }

    /// Acts on what `codecell runs approve` and `deny` have left in the database.
    pub(super) async fn take_verdicts(&mut self) -> Result<(), Stop> {
        for (id, approved) in self.keeper.take_verdicts().await {
            self.decide(id, approved).await?;
        }
        Ok(())
    }

    async fn release(&mut self, id: u32, verdict: Result<(), &str>) -> Result<(), Stop> {
        let Some(held) = self.requests.held.remove(&id) else { return Ok(()) };
        let answer = self.dispatcher.release(id, held, verdict, &mut self.journal);
        self.requests.answer(id, answer, Instant::now());
        self.catch_up(true).await
    }
}
