//! The calls that a run and the runs before it have sent, and where its cell takes each scope to be.

use std::{
    collections::{BTreeMap, HashMap, HashSet, VecDeque},
    sync::Arc,
};

use codecell_runtime::protocol::Request;

use crate::journal::{Call, CallInfo, Head};
use codecell_tools::{
    text::parse_json,
    tool::{CallStatus, IssuedIds, Reply, Target, ToolId},
};

/// The scope of the calls in a format 1 journal, which noted none. Tools take it for one of an earlier instance.
pub const UNKNOWN_SCOPE: &str = "";

/// What a run that has outgrown its journal still knows of its scopes.
const STEPS_KEPT: usize = 256;

pub struct SentCalls {
    /// By number.
    calls: BTreeMap<usize, Call>,
    highest_number: usize,
    /// Calls below this order are recorded: an earlier run sent them.
    first_own_order: u64,
    next_order: u64,
    /// The order of the last recorded call that did more than read.
    last_recorded_effect: Option<u64>,
    recorded_by_input: HashMap<String, Vec<usize>>,
    recorded_names: HashMap<String, ToolId>,
    reused: HashSet<usize>,
    /// The numbers of this run's calls to tools with state, sent or reused, in the order of its requests.
    steps: VecDeque<usize>,
    issued_ids: Vec<IssuedIds>,
    fingerprint: Option<u64>,
    has_read_unwrapped: bool,
}

impl SentCalls {
    pub(super) fn new(head: &Head) -> Self {
        let recorded = head.retry.as_ref().map_or(&[][..], |retry| &retry.record.calls);
        let mut recorded_by_input: HashMap<_, Vec<_>> = HashMap::new();
        for (call, n) in recorded.iter().zip(1..) {
            recorded_by_input
                .entry(call.info.reuse_key.clone().unwrap_or_else(|| canonical(call.input())))
                .or_default()
                .push(n);
        }
        let first_own_order = recorded.iter().map(|call| call.order + 1).max().unwrap_or(0);
        let name = |call: &Call| Some((call.name().to_owned(), call.info.tool.clone()?));
        let mut sent_calls = Self {
            calls: (1..).zip(recorded.iter().cloned()).collect(),
            highest_number: recorded.len(),
            first_own_order,
            next_order: first_own_order,
            last_recorded_effect: recorded.iter().filter(|call| call.had_effect()).map(|call| call.order).max(),
            recorded_by_input,
            recorded_names: recorded.iter().filter_map(name).collect(),
            reused: HashSet::new(),
            steps: VecDeque::new(),
            issued_ids: Vec::new(),
            fingerprint: head.retry.as_ref().map(|retry| retry.fingerprint),
            has_read_unwrapped: false,
        };
        let inherited = head.retry.iter().flat_map(|retry| &retry.record.issued_ids);
        inherited.chain(&head.issued_ids).for_each(|ids| sent_calls.note_ids(ids));
        sent_calls
    }

    pub(super) fn note_sent(&mut self, n: usize, request: Arc<Request>, info: Arc<CallInfo>) {
        self.steps.extend(info.intent.is_some().then_some(n));
        let (order, sent_by) = (self.next_order, self.fingerprint);
        self.calls.insert(n, Call { request, info, reply: None, duration_ms: None, order, after: None, sent_by });
        self.next_order += 1;
        self.highest_number = self.highest_number.max(n);
    }

    pub(super) fn note_reused(&mut self, n: usize) {
        self.reused.insert(n);
        self.has_read_unwrapped |= self.calls.get(&n).and_then(|call| call.reply.as_deref()).is_some_and(is_unwrapped);
        self.steps.extend(self.calls.get(&n).and_then(Call::kind).map(|_| n));
    }

    pub(super) fn note_reply(&mut self, n: usize, reply: Arc<Reply>, duration_ms: i64) {
        self.has_read_unwrapped |= is_unwrapped(&reply);
        if let Some(ids) = reply.observation.as_ref().and_then(|observation| observation.issued_ids.as_ref()) {
            self.note_ids(ids);
        }
        if let Some(call) = self.calls.get_mut(&n) {
            (call.reply, call.duration_ms) = (Some(reply), Some(duration_ms));
        }
    }

    pub(super) fn note_ids(&mut self, ids: &IssuedIds) {
        match self.issued_ids.iter_mut().find(|known| known.instance == ids.instance) {
            Some(known) => known.counts.iter_mut().zip(&ids.counts).for_each(|(own, new)| *own = *new.max(own)),
            None => self.issued_ids.push(ids.clone()),
        }
    }

    /// Frees what only a later retry would need.
    pub(super) fn forget_own_calls(&mut self) {
        self.steps.drain(..self.steps.len().saturating_sub(STEPS_KEPT));
        let is_needed = |n: &usize, call: &Call| call.reply.is_none() || self.steps.contains(n);
        self.calls.retain(|n, call| call.order < self.first_own_order || is_needed(n, call));
        for call in self.calls.values_mut().filter(|call| call.order >= self.first_own_order) {
            if let Some(reply) = call.reply.as_mut().filter(|reply| reply.bytes() > "null".len()) {
                let outcome = Ok(serde_json::value::RawValue::NULL.to_owned());
                *reply = Arc::new(Reply { outcome, effect: reply.effect, observation: reply.observation.clone() });
                call.request =
                    Arc::new(Request { payload: String::new(), method: call.request.method.clone(), ..*call.request });
            }
        }
    }

    pub fn count(&self) -> usize {
        self.highest_number
    }

    /// Those that its cell made, whether they were sent or reused.
    pub fn count_of_this_run(&self) -> usize {
        (self.next_order - self.first_own_order) as usize + self.reused.len()
    }

    /// Each call with its number.
    pub fn calls(&self) -> impl DoubleEndedIterator<Item = (usize, &Call)> {
        self.calls.iter().map(|(n, call)| (*n, call))
    }

    /// Those that its cell made, whether they were sent or reused.
    pub fn calls_of_this_run(&self) -> impl Iterator<Item = &Call> {
        self.calls().filter(|(n, call)| !self.is_recorded(call) || self.is_reused(*n)).map(|(_, call)| call)
    }

    pub(super) fn call(&self, n: usize) -> &Call {
        &self.calls[&n]
    }

    /// Whether this run, and not only an earlier one, did more than read.
    pub fn has_own_effects(&self) -> bool {
        self.calls().any(|(_, call)| !self.is_recorded(call) && call.had_effect())
    }

    /// How many calls got an earlier run's result.
    pub fn reused_count(&self) -> usize {
        self.reused.iter().filter_map(|n| self.calls.get(n)).filter(|call| call.status() != CallStatus::Unknown).count()
    }

    /// Whether the cell has been given a web page's text with no wrapper around it.
    pub fn has_read_unwrapped(&self) -> bool {
        self.has_read_unwrapped
    }

    pub fn issued_ids(&self) -> &[IssuedIds] {
        &self.issued_ids
    }

    /// All calls, for a retry of this run.
    pub(super) fn to_record(&self) -> Vec<Call> {
        let mut calls = self.calls.clone();
        // The key `None` is for all scopes together.
        let mut latest_change: HashMap<Option<&str>, u64> = HashMap::new();
        for (n, step) in self.steps() {
            let is_about_all = step.info.intent.as_ref().is_some_and(|intent| intent.target == Target::All);
            if !self.is_recorded(step) && (is_about_all || step.scope().is_some()) {
                let after = latest_change.get(&step.scope().filter(|_| !is_about_all)).copied();
                calls.entry(n).and_modify(|call| call.after = after);
            }
            if step.had_effect() {
                latest_change.extend([(step.scope(), step.order), (None, step.order)]);
            }
        }
        calls.into_values().collect()
    }

    pub(super) fn is_recorded(&self, call: &Call) -> bool {
        call.order < self.first_own_order
    }

    pub(super) fn is_reused(&self, n: usize) -> bool {
        self.reused.contains(&n)
    }

    /// Whether a recorded call that did more than read came after this one.
    pub(super) fn is_followed_by_effect(&self, call: &Call) -> bool {
        self.last_recorded_effect > Some(call.order)
    }

    /// The tool that this name meant in the earlier runs.
    pub(super) fn recorded_tool(&self, name: &str) -> Option<&ToolId> {
        self.recorded_names.get(name)
    }

    /// The recorded calls of this tool with these arguments, which this run has not sent again.
    pub(super) fn equal_calls(
        &self,
        name: &str,
        tool: &ToolId,
        input: &str,
        reuse_key: Option<&str>,
    ) -> Vec<(usize, &Call)> {
        let key = reuse_key.map_or_else(|| canonical(input), str::to_owned);
        let numbers = self.recorded_by_input.get(&key).into_iter().flatten();
        let calls = numbers.filter_map(|n| Some((*n, self.calls.get(n)?)));
        let is_of_tool = |call: &Call| call.info.tool.as_ref().map_or(call.name() == name, |own| own == tool);
        calls.filter(|(_, call)| self.is_recorded(call) && is_of_tool(call)).collect()
    }

    pub(super) fn steps(&self) -> impl DoubleEndedIterator<Item = (usize, &Call)> {
        self.steps.iter().filter_map(|n| Some((*n, self.calls.get(n)?)))
    }

    /// The last act or navigation that the cell has made in a scope, whether it was sent or reused.
    pub(super) fn latest_change(&self, scope: &str) -> Option<&Call> {
        self.steps().rev().map(|(_, step)| step).find(|step| step.changed(scope))
    }

    /// The scope that a handle last meant for this cell, unless one of its own calls has ended that scope.
    pub(super) fn scope_of(&self, handle: &str) -> Option<&str> {
        let mut visits = self.steps().rev().filter_map(|(_, step)| step.visit()).peekable();
        if visits.peek()?.scope == UNKNOWN_SCOPE {
            return Some(UNKNOWN_SCOPE);
        }
        let mut ended = Vec::new();
        let visit = visits.find(|visit| {
            ended.extend(visit.handles.is_empty().then_some(&visit.scope));
            visit.handles.iter().any(|own| own == handle)
        })?;
        (!ended.contains(&&visit.scope)).then_some(&visit.scope)
    }
}

fn is_unwrapped(reply: &Reply) -> bool {
    reply.observation.as_ref().is_some_and(|observation| observation.is_unwrapped)
}

/// Equal for the same arguments in any order of their keys.
fn canonical(input: &str) -> String {
    let sorted = parse_json(input).map(|mut value| {
        value.sort_all_objects();
        value.to_string()
    });
    sorted.unwrap_or_else(|_| input.to_owned())
}
