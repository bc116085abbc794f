//! Puts a run's questions to its caller's user.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use crate::{
    machine::{HeldCall, Machine, OpenQuestion},
    result::Question,
};
use codecell_tools::text::printable;

/// Asks a person. It gives nothing if they could not be asked.
pub type Asker = Arc<dyn Fn(Question) -> BoxFuture<'static, Option<Value>> + Send + Sync>;

/// Each `{ action, content? }`, with its question's id.
pub type Answers = Vec<(String, Value)>;

/// How a caller reaches a person.
#[derive(Clone, Default)]
pub enum Asking {
    #[default]
    Nobody,
    /// One question at a time, while the call stays open.
    DuringCall(Asker),
    /// The run is suspended, and its result has the questions. The next caller brings the answers.
    InResult,
}

#[derive(Default)]
pub(super) struct Questions {
    asking: Asking,
    open: Option<(String, BoxFuture<'static, Option<Value>>)>,
}

impl Questions {
    pub fn set_asking(&mut self, asking: Asking) {
        (self.asking, self.open) = (asking, None);
    }

    pub fn is_open(&self) -> bool {
        self.open.is_some()
    }

    pub fn can_ask(&self) -> bool {
        !matches!(self.asking, Asking::Nobody)
    }

    fn unanswered<'a>(&'a self, machine: &'a Machine) -> impl Iterator<Item = Question> + 'a {
        let of_server = |(_, open): (_, &OpenQuestion)| Question {
            id: format!("{QUESTION}{}", open.key()),
            form: (*open.form).clone(),
        };
        machine
            .awaiting_approval()
            .map(|(id, call)| approval(id, call))
            .chain(machine.state().questions().map(of_server))
    }

    /// What a result must ask now.
    pub fn for_result(&self, machine: &Machine) -> Vec<Question> {
        if matches!(self.asking, Asking::InResult) { self.unanswered(machine).collect() } else { Vec::new() }
    }

    /// Withdraws a question that has been answered another way, and puts the next. `draining` withdraws it too.
    pub fn ask(&mut self, machine: &Machine, draining: &CancellationToken) {
        let Asking::DuringCall(asker) = &self.asking else { return };
        if self.open.as_ref().is_some_and(|(id, _)| self.unanswered(machine).any(|question| question.id == *id)) {
            return;
        }
        let next = self.unanswered(machine).next();
        self.open = next.map(|question| {
            let (id, answer) = (question.id.clone(), draining.clone().run_until_cancelled_owned(asker(question)));
            (id, Box::pin(async move { answer.await.flatten() }) as BoxFuture<_>)
        });
    }

    /// Null stands for no answer. Nothing is lost if the future is dropped.
    pub async fn next_answer(&mut self) -> (String, Value) {
        let Some((id, question)) = &mut self.open else { return std::future::pending().await };
        let answer = (id.clone(), question.await.unwrap_or_default());
        self.open = None;
        answer
    }

    /// Gives the request or key that an answer settles. A person who dismisses an approval is asked nothing more
    /// during this call.
    pub fn accept(&mut self, id: &str, answer: &Value) -> Option<u32> {
        let number = id.strip_prefix(APPROVAL).or(id.strip_prefix(QUESTION))?.parse().ok()?;
        match answer["action"].as_str() {
            Some("accept" | "decline") => return Some(number),
            Some("cancel") if id.starts_with(QUESTION) => return Some(number),
            _ => self.asking = Asking::Nobody,
        }
        None
    }
}

const APPROVAL: &str = "approval-";
const QUESTION: &str = "question-";

fn approval(id: u32, call: &HeldCall) -> Question {
    let (tool, input) = (&call.tool, &call.input);
    let what = call.describe().map(|words| format!(" ({words})")).unwrap_or_default();
    let message = printable(&format!("Allow this call of {tool}{what}? It has exactly these arguments:\n\n{input}"));
    let form = json!({ "mode": "form", "message": message, "requestedSchema": { "type": "object", "properties": {} } });
    Question { id: format!("{APPROVAL}{id}"), form }
}
