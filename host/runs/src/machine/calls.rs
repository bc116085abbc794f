//! The one path of a tool call: an earlier run's answer if there is one, else schema, policy, approval, journal, tool.

use std::{
    collections::{HashMap, HashSet, VecDeque},
    sync::Arc,
};

use codecell_runtime::protocol::{Method, Request};

use super::{
    Command, Machine,
    plan::{Admitted, Plan, Planner},
    state::{HeldCall, Stage},
    write_ahead::{Permit, Survives},
};
use crate::journal::{CallInfo, Entry};
use codecell_tools::{
    policy::Decision,
    tool::{CallContext, CallError, CallErrorCode, Expected, Observation, Reply},
};

/// What the catalog and the policy say of a call.
pub enum Check {
    Admitted(Admitted),
    /// With what was denied.
    Denied(String),
    Invalid(CallError),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Verdict {
    Approved,
    Refused,
    /// There is no way to ask a person.
    NobodyToAsk,
}

/// A call that may go out now.
pub struct PermittedCall {
    pub id: u32,
    pub context: CallContext,
    /// Exactly what a person was shown, if the call was held.
    pub held_input: Option<String>,
    pub decision: Decision,
    _permit: Permit,
}

/// A call whose `Sent` entry may not be stored yet.
struct Outgoing {
    id: u32,
    /// The length of the journal up to that entry.
    entries: usize,
    expected: Option<Expected>,
    held_input: Option<String>,
    decision: Decision,
}

/// A call that has been checked and not yet planned.
struct Checked {
    check: Check,
    located: Option<Result<Observation, CallError>>,
    is_being_located: bool,
}

/// What the journal does not hold. After a restart each call starts again from its last entry.
#[derive(Default)]
pub(super) struct Calls {
    checked: HashMap<u32, Checked>,
    /// In a retry, each call of a tool with state is planned on top of the one before it.
    in_order: VecDeque<u32>,
    approved: HashSet<u32>,
    outgoing: VecDeque<Outgoing>,
}

fn denied(name: &str, reason: &str) -> CallError {
    let message = format!("{name} was not called: {reason}. Do not look for a way around this; tell the user.");
    CallError::new(CallErrorCode::Denied, message)
}

fn is_redirected(held: &HeldCall, check: &Check) -> bool {
    let Check::Admitted(Admitted { destination: Some(now), .. }) = check else { return false };
    held.destination.as_ref().is_some_and(|then| then != now)
}

impl Machine {
    pub(super) fn check(&mut self, request: Arc<Request>) {
        let Method::Call { tool: name } = &request.method else { return };
        match self.journal.head.bindings.as_ref().and_then(|bindings| bindings.get(name)) {
            Some(tool) => self.commands.push_back(Command::Check { tool: tool.clone(), request }),
            None => {
                let message = format!("This run has no tool {name:?}. In a new cell, catalog.search finds tools.");
                self.close(request.id, Decision::Invalid, Arc::new(Reply::not_sent(CallError::tool(message))));
            }
        }
    }

    pub fn admit(&mut self, id: u32, check: Check) {
        let located = match self.state.request(id).map(|open| &open.stage) {
            Some(Stage::Pending) => None,
            // Its server may be back by the time that a person answers.
            Some(Stage::Held(_)) if matches!(check, Check::Invalid(_)) && !self.calls.approved.contains(&id) => return,
            Some(Stage::Held(held)) if is_redirected(held, &check) => {
                let reason = "its server's command or address has changed since it asked for approval. Exec the cell \
                              again, to ask about the new server";
                let error = CallError::tool(format!("{} was not called: {reason}.", held.tool));
                return self.close(id, Decision::Invalid, Arc::new(Reply::not_sent(error)));
            }
            Some(Stage::Held(held)) => Some(Ok(held.located.as_deref().cloned().unwrap_or_default())),
            _ => return,
        };
        let has_state = matches!(&check, Check::Admitted(admitted) if admitted.intent.is_some());
        self.calls.checked.insert(id, Checked { check, located, is_being_located: false });
        if has_state && self.journal.head.retry.is_some() {
            self.calls.in_order.push_back(id);
            self.plan_in_order();
        } else {
            self.plan(id);
        }
    }

    pub fn locate(&mut self, id: u32, located: Result<Observation, CallError>) {
        let Some(checked) = self.calls.checked.get_mut(&id) else { return };
        (checked.located, checked.is_being_located) = (Some(located), false);
        if self.calls.in_order.contains(&id) { self.plan_in_order() } else { self.plan(id) }
    }

    fn plan_in_order(&mut self) {
        while let Some(&id) = self.calls.in_order.front() {
            self.plan(id);
            if self.calls.checked.contains_key(&id) {
                return;
            }
            self.calls.in_order.pop_front();
        }
    }

    /// The call stays among the checked ones only while it is being located.
    fn plan(&mut self, id: u32) {
        let Some(checked) = self.calls.checked.get(&id).filter(|checked| !checked.is_being_located) else { return };
        let Some(open) = self.state.request(id) else { return };
        let Method::Call { tool: name } = &open.request.method else { return };
        let Some(tool) = self.journal.head.bindings.as_ref().and_then(|bindings| bindings.get(name)) else { return };
        let planner = Planner {
            sent_calls: &self.state.sent_calls,
            rerun: self.journal.head.retry.as_ref().map(|retry| &retry.rerun[..]),
            request: &open.request,
            name,
            tool,
            admitted: if let Check::Admitted(admitted) = &checked.check { Some(admitted) } else { None },
            located: checked.located.as_ref().map(Result::as_ref),
        };
        let plan = planner.plan();
        if let Plan::Locate = plan {
            let context = self.context(planner.expected_when_locating());
            self.calls.checked.entry(id).and_modify(|checked| checked.is_being_located = true);
            return self.commands.push_back(Command::Locate { id, context });
        }
        let (name, tool, presumed_scope) = (name.clone(), tool.clone(), planner.presumed_scope().map(str::to_owned));
        let held_input = if let Stage::Held(held) = &open.stage { Some(held.input.clone()) } else { None };
        let Some(Checked { check, located, .. }) = self.calls.checked.remove(&id) else { return };
        let (located, is_approved) = (located.and_then(Result::ok), self.calls.approved.remove(&id));
        let (decision, error) = match (plan, check) {
            (Plan::Reuse { n, reply, warning }, _) => {
                warning.into_iter().for_each(|warning| self.warn(warning));
                self.record(Entry::Reused { id, n });
                // The reply is in memory already, so no allowance applies.
                return self.close(id, Decision::Reused, reply);
            }
            (Plan::Reject(error), _) if error.code == CallErrorCode::EffectUnknown => (Decision::Reused, error),
            (Plan::Reject(error), _) | (_, Check::Invalid(error)) => (Decision::Invalid, error),
            (_, Check::Denied(subject)) => (Decision::Denied, denied(&name, &format!("the policy denies {subject}"))),
            (_, Check::Admitted(Admitted { needs_approval: Some(input), destination, .. })) if !is_approved => {
                if held_input.is_none() {
                    self.record(Entry::Held { id, tool: name, input, located: located.map(Box::new), destination });
                    self.write_ahead.require(self.journal.entries().len(), Survives::Crash);
                }
                return;
            }
            (Plan::Send { replaces, expected, warning }, Check::Admitted(admitted)) => {
                warning.into_iter().for_each(|warning| self.warn(warning));
                let Observation { summary, visit, .. } = located.unwrap_or_default();
                let info = CallInfo {
                    tool: Some(tool),
                    summary: summary.unwrap_or(admitted.summary),
                    is_read_only: admitted.is_read_only,
                    intent: admitted.intent,
                    reuse_key: admitted.reuse_key,
                    presumed_scope,
                    located: visit,
                };
                let n = replaces.unwrap_or(self.state.sent_calls.count() + 1);
                self.record(Entry::Sent { id, n, at: self.now, info: Arc::new(info) });
                let entries = self.journal.entries().len();
                self.write_ahead.require(entries, Survives::PowerLoss);
                let decision = if is_approved { Decision::Approved } else { Decision::Allowed };
                return self.calls.outgoing.push_back(Outgoing { id, entries, expected, held_input, decision });
            }
            (Plan::Locate | Plan::NotAdmitted, Check::Admitted(_)) => unreachable!("an admitted call has a plan"),
        };
        self.close(id, decision, Arc::new(Reply::not_sent(error)));
    }

    fn close(&mut self, id: u32, decision: Decision, reply: Arc<Reply>) {
        self.commands.push_back(Command::Close { id, decision });
        self.accept_reply(id, reply);
    }

    fn context(&self, expected: Option<Expected>) -> CallContext {
        let issued_ids = self.state.sent_calls.issued_ids().to_vec();
        CallContext { run: self.journal.head.run, issued_ids, expected, ..CallContext::default() }
    }

    /// Calls go out in the order of their entries.
    pub(super) fn next_send(&mut self) -> Option<PermittedCall> {
        let permit = self.write_ahead.permit(self.calls.outgoing.front()?.entries)?;
        let Outgoing { id, expected, held_input, decision, .. } = self.calls.outgoing.pop_front()?;
        Some(PermittedCall { id, context: self.context(expected), held_input, decision, _permit: permit })
    }

    /// The held calls that no person has answered.
    pub fn awaiting_approval(&self) -> impl Iterator<Item = (u32, &HeldCall)> {
        self.state.held_calls().filter(|(id, _)| !self.calls.approved.contains(id))
    }

    /// An approved call takes the whole path again, less the approval. A second verdict changes nothing.
    pub fn decide(&mut self, id: u32, verdict: Verdict, remark: Option<&str>) {
        let Some((_, held)) = self.awaiting_approval().find(|(held, _)| *held == id) else { return };
        let reason = match verdict {
            Verdict::Approved => {
                self.calls.approved.insert(id);
                let request = self.state.request(id).map(|open| open.request.clone());
                return request.into_iter().for_each(|request| self.check(request));
            }
            Verdict::Refused => match remark {
                Some(remark) => &format!("a person refused it, saying {remark:?}"),
                None => "a person refused it",
            },
            Verdict::NobodyToAsk => {
                "it needs a person's approval, but this client cannot ask for that, and with `codeMode.durable` off \
                 neither can `codecell runs approve`"
            }
        };
        let reply = Reply::not_sent(denied(&held.tool, reason));
        self.calls.checked.remove(&id);
        self.close(id, Decision::Refused, Arc::new(reply));
    }

    pub fn is_locating(&self) -> bool {
        !self.calls.checked.is_empty()
    }

    /// Whether a call is in flight, or on its way there without a person's help.
    pub fn has_active_calls(&self) -> bool {
        self.is_locating() || self.state.requests().any(|open| matches!(open.stage, Stage::Sent { .. }))
    }

    /// The run is ending. Calls that were still waiting for storage are noted as never sent.
    pub fn stop_calls(&mut self) {
        for Outgoing { id, .. } in std::mem::take(&mut self.calls).outgoing {
            let error = CallError::tool("The call was not sent, because its run ended first.");
            self.record(Entry::Answered { id, reply: Arc::new(Reply::not_sent(error)), at: self.now });
        }
    }
}
