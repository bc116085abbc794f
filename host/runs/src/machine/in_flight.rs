//! What a call says before its reply: that it has become a task, or has a question for a person.

use serde_json::Value;

use super::{Command, Machine, Stage, Survives};
use crate::journal::Entry;

impl Machine {
    fn is_in_flight(&self, id: u32) -> bool {
        self.state.request(id).is_some_and(|open| matches!(open.stage, Stage::Sent { .. }))
    }

    pub fn note_task(&mut self, id: u32, task: String) {
        if self.is_in_flight(id) {
            self.record(Entry::Task { id, task: task.into() });
            self.write_ahead.require(self.journal.entries().len(), Survives::PowerLoss);
        }
    }

    /// For a call that was in flight when its process ended, if it can be followed.
    pub(super) fn resumption(&self, id: u32) -> Option<Command> {
        let open = self.state.request(id)?;
        let tool = self.state.sent_call(id)?.info.tool.clone()?;
        Some(Command::Resume { request: open.request.clone(), tool, task: open.task.clone()? })
    }

    /// A task that asks again what it asked before a restart keeps that question.
    pub fn ask(&mut self, id: u32, form: &Value) {
        let is_open = self.state.questions().any(|(call, question)| call == id && *question.form == *form);
        if self.is_in_flight(id) && !is_open {
            self.settle_question(id);
            self.record(Entry::Asked { id, number: self.state.last_question() + 1, form: form.clone().into() });
            self.write_ahead.require(self.journal.entries().len(), Survives::Crash);
        }
    }

    pub fn settle_question(&mut self, id: u32) {
        if let Some(question) = self.state.request(id).and_then(|open| open.question.as_ref()) {
            self.record(Entry::Settled { id, number: question.number });
            self.write_ahead.require(self.journal.entries().len(), Survives::Crash);
        }
    }
}
