//! What a journal means. A live run, a rebuild, a retry and a replay all read it through [`RunState::apply`].

use std::{
    collections::{BTreeMap, VecDeque},
    sync::Arc,
};

use codecell_runtime::protocol::{Method, Request};

use super::sent_calls::SentCalls;
use crate::journal::{Call, Entry, Head, Journal, Record};
use codecell_tools::tool::{Observation, Reply};

/// A request whose reply the cell has not had.
pub struct OpenRequest {
    pub request: Arc<Request>,
    pub made_at: i64,
    pub stage: Stage,
    /// Set once its server has made a task of it.
    pub task: Option<Arc<str>>,
    pub question: Option<OpenQuestion>,
}

/// Orders name a question by its number plus this, which is above the id of any request.
pub const QUESTION_BASE: u32 = 1 << 31;

/// What a call's server asks of a person.
#[derive(Clone)]
pub struct OpenQuestion {
    pub number: u32,
    /// `{ mode, message, requestedSchema }`.
    pub form: Arc<serde_json::Value>,
}

impl OpenQuestion {
    pub fn key(&self) -> u32 {
        QUESTION_BASE | self.number
    }

    pub fn message(&self) -> &str {
        self.form["message"].as_str().unwrap_or_default()
    }
}

impl OpenRequest {
    /// The callable name, if it is a call.
    pub fn name(&self) -> &str {
        if let Method::Call { tool } = &self.request.method { tool } else { "" }
    }
}

pub enum Stage {
    Pending,
    Held(HeldCall),
    Sent { n: usize, at: i64 },
    Answered(Arc<Reply>),
}

/// A call that awaits a person's approval.
pub struct HeldCall {
    pub tool: String,
    /// As the tool would get it, with defaults filled in.
    pub input: String,
    pub located: Option<Box<Observation>>,
    pub destination: Option<String>,
    /// Calls of one round were first shown by the same `waiting` result.
    pub round: usize,
}

impl HeldCall {
    /// What it would do and where, if its tool has said.
    pub fn describe(&self) -> Option<String> {
        let Observation { summary: Some(summary), visit: Some(visit), .. } = self.located.as_deref()? else {
            return None;
        };
        Some(format!("{summary} at {}", visit.location))
    }
}

pub struct RunState {
    open: BTreeMap<u32, OpenRequest>,
    /// The answered requests in their order of arrival, which is the order of delivery.
    answered: VecDeque<u32>,
    pub sent_calls: SentCalls,
    last_request: u32,
    has_begun: bool,
    has_dispatched: bool,
    round: usize,
    last_question: u32,
}

impl RunState {
    pub fn new(head: &Head) -> Self {
        Self {
            open: BTreeMap::new(),
            answered: VecDeque::new(),
            sent_calls: SentCalls::new(head),
            last_request: 0,
            has_begun: false,
            has_dispatched: false,
            round: 0,
            last_question: 0,
        }
    }

    pub fn of(journal: &Journal) -> Self {
        let mut state = Self::new(&journal.head);
        journal.entries().iter().for_each(|entry| state.apply(entry));
        state
    }

    /// An entry about a request that is not open changes nothing.
    pub fn apply(&mut self, entry: &Entry) {
        match entry {
            Entry::Turn { delivered, cancelled, requests, at, .. } => {
                self.has_begun = true;
                for id in delivered.iter().chain(cancelled) {
                    self.open.remove(id);
                    self.answered.retain(|answered| answered != id);
                }
                for request in requests {
                    self.last_request = request.id;
                    self.has_dispatched |= !matches!(request.method, Method::Sleep { .. } | Method::ShowImage { .. });
                    let (request, stage) = (request.clone(), Stage::Pending);
                    self.open
                        .insert(request.id, OpenRequest { request, made_at: *at, stage, task: None, question: None });
                }
            }
            Entry::Held { id, tool, input, located, destination } => {
                let Some(open) = self.open.get_mut(id) else { return };
                let round = if let Stage::Held(earlier) = &open.stage { earlier.round } else { self.round };
                open.stage = Stage::Held(HeldCall {
                    tool: tool.clone(),
                    input: input.clone(),
                    located: located.clone(),
                    destination: destination.clone(),
                    round,
                });
                if let Some(ids) = located.as_ref().and_then(|located| located.issued_ids.as_ref()) {
                    self.sent_calls.note_ids(ids);
                }
            }
            Entry::Sent { id, n, at, info } => {
                let Some(open) = self.open.get_mut(id) else { return };
                open.stage = Stage::Sent { n: *n, at: *at };
                self.sent_calls.note_sent(*n, open.request.clone(), info.clone());
            }
            Entry::Reused { n, .. } => self.sent_calls.note_reused(*n),
            Entry::Answered { id, reply, at } => {
                let Some(open) = self.open.get_mut(id) else { return };
                match std::mem::replace(&mut open.stage, Stage::Answered(reply.clone())) {
                    Stage::Answered(_) => return,
                    Stage::Sent { n, at: sent_at } => self.sent_calls.note_reply(n, reply.clone(), at - sent_at),
                    Stage::Pending | Stage::Held(_) => {}
                }
                self.answered.push_back(*id);
            }
            Entry::Task { id, task } => {
                self.open.get_mut(id).into_iter().for_each(|open| open.task = Some(task.clone()))
            }
            Entry::Asked { id, number, form } => {
                let Some(open) = self.open.get_mut(id) else { return };
                (self.last_question, open.question) =
                    (*number, Some(OpenQuestion { number: *number, form: form.clone() }));
            }
            Entry::Settled { id, .. } => self.open.get_mut(id).into_iter().for_each(|open| open.question = None),
            Entry::Suspended | Entry::Reported => self.round += 1,
        }
    }

    pub fn request(&self, id: u32) -> Option<&OpenRequest> {
        self.open.get(&id)
    }

    /// In the order in which the cell made them.
    pub fn requests(&self) -> impl ExactSizeIterator<Item = &OpenRequest> {
        self.open.values()
    }

    pub fn reply(&self, id: u32) -> Option<&Arc<Reply>> {
        if let Stage::Answered(reply) = &self.open.get(&id)?.stage { Some(reply) } else { None }
    }

    /// The call of a request that is in flight.
    pub fn sent_call(&self, id: u32) -> Option<&Call> {
        if let Stage::Sent { n, .. } = self.open.get(&id)?.stage { Some(self.sent_calls.call(n)) } else { None }
    }

    /// The replies that the cell has yet to take, in order.
    pub fn replies(&self) -> impl Iterator<Item = (u32, &Arc<Reply>)> {
        self.answered.iter().filter_map(|id| Some((*id, self.reply(*id)?)))
    }

    pub fn held_calls(&self) -> impl Iterator<Item = (u32, &HeldCall)> {
        self.open
            .iter()
            .filter_map(|(id, open)| if let Stage::Held(held) = &open.stage { Some((*id, held)) } else { None })
    }

    /// Each with the id of its call's request.
    pub fn questions(&self) -> impl Iterator<Item = (u32, &OpenQuestion)> {
        self.open.iter().filter_map(|(id, open)| Some((*id, open.question.as_ref()?)))
    }

    pub fn awaits_a_person(&self) -> bool {
        self.held_calls().next().is_some() || self.questions().next().is_some()
    }

    pub(super) fn last_question(&self) -> u32 {
        self.last_question
    }

    pub(super) fn last_request(&self) -> u32 {
        self.last_request
    }

    /// Whether the cell's first turn has ended.
    pub(super) fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// Whether a request other than a timer was made, so that effects may exist.
    pub fn has_dispatched(&self) -> bool {
        self.has_dispatched
    }

    /// What a retry starts from. `journal` is the one that this state has read, and is whole.
    pub fn record(&self, journal: &Journal) -> Record {
        Record {
            seed: journal.head.seed,
            clock: journal.clock(),
            calls: self.sent_calls.to_record(),
            issued_ids: self.sent_calls.issued_ids().to_vec(),
        }
    }
}
