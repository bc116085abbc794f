//! How a call in flight reaches its run.

use std::sync::Arc;

use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use tokio_util::sync::CancellationToken;
use uuid::Uuid;

use crate::trace::TraceContext;

pub enum Notice {
    /// For a person. `form` is `{ mode, message, requestedSchema }`, and the answer `{ action, content? }`.
    Question { form: Value, answer: oneshot::Sender<Value>, withdrawn: CancellationToken },
    /// A question of the call has had its `withdrawn` cancelled.
    Withdrawal,
    /// For the run's next result.
    Warning(String),
    /// Content blocks that the call's value has no place for.
    ExtraContent { tool: String, blocks: Vec<Value> },
    /// What [`super::Tool::resume`] needs to follow the call from another process.
    Task(String),
}

/// What the calls of one run share.
pub struct RunEnd {
    /// Each with the id of its request.
    pub notices: mpsc::Sender<(u32, Notice)>,
    pub id: Uuid,
    /// The name of the token that the run belongs to.
    pub token: String,
    pub closing: CancellationToken,
}

/// The default leads nowhere.
#[derive(Clone, Default)]
pub struct RunLink(Option<(u32, Arc<RunEnd>)>, Option<Arc<TraceContext>>);

impl RunLink {
    pub fn new(request: u32, run: Arc<RunEnd>) -> Self {
        Self(Some((request, run)), None)
    }

    pub fn in_trace(self, trace: Option<TraceContext>) -> Self {
        Self(self.0, trace.map(Arc::new))
    }

    /// The parent of what a server does for the call.
    pub fn trace(&self) -> Option<&TraceContext> {
        self.1.as_deref()
    }

    pub async fn tell(&self, notice: Notice) {
        if let Some((request, run)) = &self.0 {
            // A run that has ended has no use for it.
            let _ = run.notices.send((*request, notice)).await;
        }
    }

    /// Gives nothing if the call ends first, or the question is withdrawn.
    pub async fn ask(&self, form: Value, withdrawn: &CancellationToken) -> Option<Value> {
        let (answer, answered) = oneshot::channel();
        self.tell(Notice::Question { form, answer, withdrawn: withdrawn.clone() }).await;
        let answer = withdrawn.run_until_cancelled(answered).await;
        if answer.is_none() {
            self.tell(Notice::Withdrawal).await;
        }
        answer?.ok()
    }

    pub fn run_id(&self) -> Option<Uuid> {
        self.0.as_ref().map(|(_, run)| run.id)
    }

    pub fn token(&self) -> Option<&str> {
        self.0.as_ref().map(|(_, run)| run.token.as_str())
    }

    /// Whether codecell is ending, so that a dropped call is not one that was given up.
    pub fn is_closing(&self) -> bool {
        self.0.as_ref().is_some_and(|(_, run)| run.closing.is_cancelled())
    }
}
