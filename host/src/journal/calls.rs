//! The tool calls that a run, and the runs that it retries, have sent.

use std::collections::{BTreeMap, HashMap};

use codecell_runtime::protocol::Method;

use super::{Entry, Journal};
use crate::{
    result::{ListedCall, RetryOffer},
    tool::{CallStatus, Outcome},
};

const MAX_LISTED_CALLS: usize = 50;
const AFTER_FAILURE: &str = "Mend the cell, and exec all of it with retryOf: this retryId. A call that is `done` then \
                             gets its recorded result and is not sent again, unless its n is in `rerun`.";
const AFTER_CUT: &str = "To see another part, exec the changed cell with retryOf: this retryId. No call is sent twice.";

#[derive(Debug, Clone)]
pub(crate) struct Call {
    pub tool: String,
    /// As JSON.
    pub input: String,
    pub outcome: Option<Outcome>,
    pub duration_ms: Option<i64>,
}

impl Call {
    pub fn status(&self) -> CallStatus {
        self.outcome.as_ref().map_or(CallStatus::Unknown, |outcome| status_of(&self.tool, outcome))
    }
}

pub(crate) fn status_of(tool: &str, outcome: &Outcome) -> CallStatus {
    match outcome {
        Err(error) => error.status,
        // A method under `MCP` resolves even when its tool fails. upstream/tools.rs writes this field last.
        Ok(json) if tool.starts_with("MCP.") && json.get().ends_with(r#""isError":true}"#) => CallStatus::Failed,
        Ok(_) => CallStatus::Done,
    }
}

pub(crate) struct AwaitingApproval {
    pub id: u32,
    pub tool: String,
    pub input: String,
    /// How many `waiting` results came before it.
    pub round: usize,
}

impl Journal {
    pub fn awaiting_approval(&self) -> Vec<AwaitingApproval> {
        let (mut held, mut round) = (BTreeMap::new(), 0);
        for entry in self.entries() {
            match entry {
                Entry::Held { id, tool, input } => {
                    let round = held.get(id).map_or(round, |earlier: &AwaitingApproval| earlier.round);
                    held.insert(id, AwaitingApproval { id: *id, tool: tool.clone(), input: input.clone(), round });
                }
                Entry::Sent { id, .. } | Entry::Answered { id, .. } => drop(held.remove(id)),
                Entry::Reported => round += 1,
                _ => {}
            }
        }
        held.into_values().collect()
    }

    /// Call number `n` is at `n - 1`. One that a retry sent again keeps its number, and has its latest outcome.
    pub fn calls(&self) -> Vec<Call> {
        let mut calls = self.head.retry.as_ref().map_or_else(Vec::new, |retry| retry.past.calls.clone());
        let (mut requested, mut sent) = (HashMap::new(), HashMap::new());
        for entry in self.entries() {
            match entry {
                Entry::Turn { requests, .. } => {
                    requested.extend(requests.iter().filter_map(|request| match &request.method {
                        Method::Call { tool } => Some((request.id, (tool, &request.payload))),
                        _ => None,
                    }));
                }
                Entry::Sent { id, n, at } => {
                    let Some((tool, input)) = requested.remove(id) else { continue };
                    let call = Call { tool: tool.clone(), input: input.clone(), outcome: None, duration_ms: None };
                    let index = n.saturating_sub(1).min(calls.len());
                    calls.splice(index..calls.len().min(index + 1), [call]);
                    sent.insert(id, (index, at));
                }
                Entry::Answered { id, outcome, at } => {
                    let Some((index, sent_at)) = sent.remove(id) else { continue };
                    calls[index].outcome = Some(outcome.clone());
                    calls[index].duration_ms = Some(at - sent_at);
                }
                Entry::Reused { .. } | Entry::Held { .. } | Entry::Reported => {}
            }
        }
        calls
    }
}

/// For a run that failed, `calls` are listed: first those that are not done, and then the latest.
pub(crate) fn offer(retry_id: String, calls: Option<&[Call]>) -> RetryOffer {
    let retry_hint = if calls.is_some() { AFTER_FAILURE } else { AFTER_CUT };
    let list = |(call, n): (&Call, usize)| ListedCall { n, tool: call.tool.clone(), status: call.status() };
    let mut calls: Vec<_> = calls.unwrap_or_default().iter().zip(1..).map(list).collect();
    let omitted_calls = Some(calls.len().saturating_sub(MAX_LISTED_CALLS)).filter(|omitted| *omitted > 0);
    calls.sort_by_key(|call| (call.status == CallStatus::Done, std::cmp::Reverse(call.n)));
    calls.truncate(MAX_LISTED_CALLS);
    calls.sort_by_key(|call| call.n);
    RetryOffer { retry_id, calls, omitted_calls, retry_hint }
}
