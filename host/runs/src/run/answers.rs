//! What a run does with a person's word, whether its client brings it or storage does.

use serde_json::{Value, json};
use tokio::time::Instant;

use super::Run;
use crate::{
    cell::Stop,
    machine::{QUESTION_BASE, Verdict},
    storage::{Details, Order},
};

impl Run {
    pub(super) fn apply_order(&mut self, order: Order) -> Result<(), Stop> {
        let Order::Decide { request, verdict, details } = order else { return Err(Stop::Cancelled) };
        let Details { by, reason, content } = details;
        if request < QUESTION_BASE {
            self.calls.note_decider(request, by);
            self.machine.decide(request, verdict, reason.as_deref());
        } else {
            if let Some(reason) =
                reason.filter(|_| self.machine.state().questions().any(|(_, open)| open.key() == request))
            {
                self.machine.warn(format!("A person declined a server's question, saying {reason:?}."));
            }
            let action = if verdict == Verdict::Approved { "accept" } else { "decline" };
            self.server_questions.answer(&mut self.machine, request, json!({ "action": action, "content": content }));
        }
        self.expires = self.expires.max(Instant::now() + self.services.limits.waiting_ttl);
        Ok(())
    }

    /// `answer` is `{ action, content? }`, from the client.
    pub(super) fn accept_answer(&mut self, id: &str, answer: Value) {
        match self.questions.accept(id, &answer) {
            Some(key @ QUESTION_BASE..) => self.server_questions.answer(&mut self.machine, key, answer),
            Some(request) => {
                let verdict = if answer["action"] == "accept" { Verdict::Approved } else { Verdict::Refused };
                self.calls.note_decider(request, Some("client".into()));
                self.machine.decide(request, verdict, None);
            }
            None => {}
        }
    }

    /// With no client that asks, and no storage, nobody can be reached.
    pub(super) fn refuse_for_want_of_a_person(&mut self) {
        let held = Vec::from_iter(self.machine.awaiting_approval().map(|(id, _)| id));
        held.into_iter().for_each(|id| self.machine.decide(id, Verdict::NobodyToAsk, None));
        self.server_questions.cancel_all(&mut self.machine);
    }

    /// A person gets their time, even if the run was waiting for something else before.
    pub(super) fn leave_time_to_answer(&mut self) {
        if self.machine.has_unannounced_call() {
            self.expires = self.expires.max(Instant::now() + self.services.approval_ttl);
        }
    }
}
