//! Fills in what a journal of format 1 lacks: which tool each name meant, and what each call did to a tool's state.

use std::sync::Arc;

use crate::{
    generation::Generation,
    journal::{CallInfo, Entry, Head, Journal, Record, Retry},
    machine::{RunState, UNKNOWN_SCOPE},
};
use codecell_tools::{
    catalog::Admission,
    policy::Policy,
    tool::{Bindings, Effect, IssuedIds, Kind, Reply, Visit},
};

pub(super) fn upgrade(journal: Journal, generation: &Generation, policy: &Policy) -> Journal {
    if journal.head.bindings.is_some() {
        return journal;
    }
    let bindings = generation.catalog.bindings_of_manifest(&journal.head.setup.manifest);
    let describe = |name: &str, input: &str| Arc::new(describe(name, input, &bindings, generation, policy));
    let mut head = Head { bindings: None, ..(*journal.head).clone() };
    head.retry = head.retry.map(|retry| {
        let (mut calls, mut latest_change) = (retry.record.calls.clone(), None);
        for call in &mut calls {
            call.info = describe(call.name(), call.input());
            call.reply = call.reply.take().map(|reply| with_true_effect(reply, call.name(), &call.info));
            call.after = call.kind().and(latest_change);
            latest_change = if call.changed(UNKNOWN_SCOPE) { Some(call.order) } else { latest_change };
        }
        let record = Record { calls, clock: retry.record.clock.clone(), issued_ids: Vec::new(), ..*retry.record };
        Arc::new(Retry { record: Arc::new(record), rerun: retry.rerun.clone(), ..*retry })
    });
    let (mut state, mut entries) = (RunState::new(&head), journal.entries().to_vec());
    for entry in &mut entries {
        match entry {
            Entry::Sent { id, info, .. } => {
                *info =
                    state.request(*id).map_or_else(Arc::default, |open| describe(open.name(), &open.request.payload));
            }
            Entry::Answered { id, reply, .. } => {
                if let Some(call) = state.sent_call(*id) {
                    *reply = with_true_effect(reply.clone(), call.name(), &call.info);
                }
            }
            _ => {}
        }
        state.apply(entry);
    }
    // With no source or counts, this stands for any id that any earlier instance may have given.
    head.issued_ids.push(IssuedIds { source: String::new(), instance: String::new(), counts: Vec::new() });
    Journal::new(Head { bindings: Some(Arc::new(bindings)), ..head }, entries)
}

fn describe(name: &str, input: &str, bindings: &Bindings, generation: &Generation, policy: &Policy) -> CallInfo {
    let tool = bindings.get(name);
    let Some(Admission::Allowed(call) | Admission::NeedsApproval(call)) =
        tool.map(|tool| generation.catalog.admit(policy, name, tool, input))
    else {
        return CallInfo { tool: tool.cloned(), ..CallInfo::default() };
    };
    let intent = call.intent();
    let visit = || Visit {
        scope: UNKNOWN_SCOPE.into(),
        handles: Vec::new(),
        location: String::new(),
        signatures: Vec::new(),
        revision: 0,
        is_own_revision: true,
    };
    CallInfo {
        tool: tool.cloned(),
        summary: call.summary(),
        is_read_only: call.is_read_only(),
        reuse_key: call.reuse_key(),
        presumed_scope: None,
        located: intent.is_some().then(visit),
        intent,
    }
}

/// Format 1 noted every failed act as refused, and told a namespaced tool's error only by the end of its result.
fn with_true_effect(reply: Arc<Reply>, name: &str, info: &CallInfo) -> Arc<Reply> {
    let is_act = info.intent.as_ref().is_some_and(|intent| intent.kind == Kind::Act);
    let effect = match &reply.outcome {
        Ok(json) if name.starts_with("MCP.") && json.get().ends_with(r#""isError":true}"#) => Effect::Refused,
        Err(_) if is_act && reply.effect == Effect::Refused => Effect::Unknown,
        _ => return reply,
    };
    Arc::new(Reply { effect, ..Arc::unwrap_or_clone(reply) })
}
