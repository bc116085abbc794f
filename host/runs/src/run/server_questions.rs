//! Takes the questions of a run's calls to the journal, one for each call at a time, and the answers back.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use crate::machine::Machine;
use codecell_tools::text::prefix_within;

const MAX_QUOTED_BYTES: usize = 300;

pub(super) struct Asked {
    pub form: Value,
    pub answer: oneshot::Sender<Value>,
    pub withdrawn: CancellationToken,
}

impl Asked {
    fn warn_of_withdrawal(&self, machine: &mut Machine) {
        let message = self.form["message"].as_str().unwrap_or_default();
        let quoted = prefix_within(message, MAX_QUOTED_BYTES);
        let cut = if quoted.len() < message.len() { "…" } else { "" };
        machine.warn(format!("A server withdrew its question, and got no answer to it. {quoted}{cut}"));
    }
}

/// The upstream client bounds how many a server has open.
#[derive(Default)]
pub(super) struct ServerQuestions {
    /// By the id of the call's request. The first is the open one.
    queues: HashMap<u32, VecDeque<Asked>>,
    /// The form and its answer, which came before the resumed task had asked again.
    early: HashMap<u32, (Value, Value)>,
}

impl ServerQuestions {
    pub fn add(&mut self, machine: &mut Machine, call: u32, asked: Asked) {
        if machine.state().sent_call(call).is_none() {
            return;
        }
        match self.early.remove(&call).filter(|(form, _)| *form == asked.form) {
            Some((_, answer)) => drop(asked.answer.send(answer)),
            None => {
                self.queues.entry(call).or_default().push_back(asked);
                self.open_next(machine, call);
            }
        }
    }

    fn open_next(&self, machine: &mut Machine, call: u32) {
        if let Some(Asked { form, .. }) = self.queues.get(&call).and_then(VecDeque::front) {
            machine.ask(call, form);
        }
    }

    /// A second answer changes nothing.
    pub fn answer(&mut self, machine: &mut Machine, key: u32, answer: Value) {
        let Some((call, question)) = machine.state().questions().find(|(_, question)| question.key() == key) else {
            return;
        };
        match self.queues.get_mut(&call).and_then(VecDeque::pop_front) {
            Some(asked) if asked.withdrawn.is_cancelled() => asked.warn_of_withdrawal(machine),
            Some(asked) => drop(asked.answer.send(answer)),
            None => drop(self.early.insert(call, ((*question.form).clone(), answer))),
        }
        machine.settle_question(call);
        self.open_next(machine, call);
    }

    /// For a run that no person can reach.
    pub fn cancel_all(&mut self, machine: &mut Machine) {
        for question in Vec::from_iter(machine.state().questions().map(|(_, question)| question.clone())) {
            machine.warn(format!(
                "A question was cancelled, because this client cannot ask its user, and with `codeMode.durable` off \
                 neither can `codecell runs`. {}",
                question.message()
            ));
            self.answer(machine, question.key(), json!({ "action": "cancel" }));
        }
    }

    pub fn drop_withdrawn(&mut self, machine: &mut Machine, call: u32) {
        let Some(queue) = self.queues.get_mut(&call) else { return };
        let (withdrawn, kept): (VecDeque<_>, _) =
            std::mem::take(queue).into_iter().enumerate().partition(|(_, asked)| asked.withdrawn.is_cancelled());
        queue.extend(kept.into_iter().map(|(_, asked)| asked));
        withdrawn.iter().for_each(|(_, asked)| asked.warn_of_withdrawal(machine));
        if let Some((0, _)) = withdrawn.front() {
            machine.settle_question(call);
            self.open_next(machine, call);
        }
    }

    pub fn end_call(&mut self, machine: &mut Machine, call: u32) {
        // The reply may overtake the notice of a withdrawal.
        let open = self.queues.remove(&call).into_iter().flatten();
        open.filter(|asked| asked.withdrawn.is_cancelled()).for_each(|asked| asked.warn_of_withdrawal(machine));
        self.early.remove(&call);
    }
}
