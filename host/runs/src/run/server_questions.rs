//! Takes the questions of a run's calls to the journal, one for each call at a time, and the answers back.

use std::collections::{HashMap, VecDeque};

use serde_json::{Value, json};
use tokio::sync::oneshot;

use crate::machine::Machine;

/// The upstream client bounds how many a server has open.
#[derive(Default)]
pub(super) struct ServerQuestions {
    /// By the id of the call's request. The first is the open one.
    queues: HashMap<u32, VecDeque<(Value, oneshot::Sender<Value>)>>,
    /// The form and its answer, which came before the resumed task had asked again.
    early: HashMap<u32, (Value, Value)>,
}

impl ServerQuestions {
    pub fn add(&mut self, machine: &mut Machine, call: u32, form: Value, asker: oneshot::Sender<Value>) {
        if machine.state().sent_call(call).is_none() {
            return;
        }
        match self.early.remove(&call).filter(|(asked, _)| *asked == form) {
            Some((_, answer)) => drop(asker.send(answer)),
            None => {
                self.queues.entry(call).or_default().push_back((form, asker));
                self.open_next(machine, call);
            }
        }
    }

    fn open_next(&self, machine: &mut Machine, call: u32) {
        if let Some((form, _)) = self.queues.get(&call).and_then(VecDeque::front) {
            machine.ask(call, form);
        }
    }

    /// A second answer changes nothing.
    pub fn answer(&mut self, machine: &mut Machine, key: u32, answer: Value) {
        let Some((call, question)) = machine.state().questions().find(|(_, question)| question.key() == key) else {
            return;
        };
        match self.queues.get_mut(&call).and_then(VecDeque::pop_front) {
            Some((_, asker)) => drop(asker.send(answer)),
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

    pub fn end_call(&mut self, call: u32) {
        self.queues.remove(&call);
        self.early.remove(&call);
    }
}
