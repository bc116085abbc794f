//! How results describe a run's requests and calls.

use codecell_runtime::protocol::Method;
use hashlink::LinkedHashMap;
use uuid::Uuid;

use crate::{
    journal::Call,
    machine::{RunState, SentCalls, Stage},
    result::{ListedCall, PendingCall, RetryOffer, Status, WaitReason},
};
use codecell_tools::tool::{CallStatus, Kind};

const FEW_CALLS: usize = 10;
const MAX_PLACE_BYTES: usize = 200;
const MAX_LISTED_CALLS: usize = 50;
const MAX_NAMED_TOOLS: usize = 20;
const AFTER_FAILURE: &str = "Fix the cell, and exec all of it with retryOf: this retryId. A call that is `done` then \
                             gets its recorded result and is not sent again, unless its n is in `rerun`. One that is `unknown` may have taken effect: put its n in `rerun` to go past it.";
const AFTER_CUT: &str = "To see another part, exec the changed cell with retryOf: this retryId. No effect is repeated.";

/// Says why a run waits. Its yields are still unanswered.
pub(super) fn waiting(run: Uuid, state: &RunState) -> Status {
    let unanswered = state.requests().filter(|open| !matches!(open.stage, Stage::Answered(_)));
    let pending = unanswered
        .map(|open| PendingCall { id: open.request.id.to_string(), method: method_name(&open.request.method).into() });
    let only_yields = state.requests().all(|open| match open.request.method {
        Method::Yield => matches!(open.stage, Stage::Pending),
        Method::ShowImage { .. } => true,
        _ => false,
    });
    let reason = match only_yields {
        _ if state.awaits_a_person() => WaitReason::Approval,
        true => WaitReason::Yield,
        false => WaitReason::PendingTools,
    };
    Status::Waiting { run_id: run.to_string(), reason, pending_tool_calls: pending.collect() }
}

/// The names in `pendingToolCalls`.
fn method_name(method: &Method) -> &'static str {
    match method {
        Method::Call { tool } if tool.starts_with("MCP.") => "namespace",
        Method::Call { .. } => "callValue",
        Method::McpApi { .. } => "namespace",
        Method::Search { .. } => "search",
        Method::Describe { .. } | Method::ListFiles | Method::ReadFile => "describe",
        Method::SaveResult => "resultSave",
        Method::LoadResult => "resultLoad",
        Method::DeleteResult => "resultDelete",
        Method::Store { .. } => "store",
        Method::Load { .. } => "load",
        Method::ShowImage { .. } => "image",
        Method::Sleep { .. } => "sleep",
        Method::Yield => "yield",
    }
}

fn shortened(place: &str) -> String {
    let kept = &place[..place.floor_char_boundary(MAX_PLACE_BYTES)];
    format!("{kept}{}", if kept.len() < place.len() { "…" } else { "" })
}

/// For a run that did not complete. The calls that are not done are listed first, and then the latest.
pub(super) fn retry_after_failure(run: Uuid, sent_calls: Option<&SentCalls>) -> RetryOffer {
    let mut calls: Vec<_> = sent_calls.iter().flat_map(|sent_calls| sent_calls.calls()).collect();
    let count = calls.len();
    // A cell that drives a page reads it all the time, and a retry decides by itself which reads to make again.
    let is_plain_read =
        |call: &Call| call.is_of_page() && call.kind() == Some(Kind::Read) && call.status() == CallStatus::Done;
    calls.retain(|(_, call)| count <= FEW_CALLS || !is_plain_read(call));
    calls.sort_by_key(|(n, call)| (call.status() == CallStatus::Done, std::cmp::Reverse(*n)));
    calls.truncate(MAX_LISTED_CALLS);
    calls.sort_by_key(|(n, _)| *n);
    let omitted_calls = Some(count - calls.len()).filter(|omitted| *omitted > 0);
    let mut last_place = None;
    let calls = calls.into_iter().map(|(n, call)| {
        // A locator means another element on each page, so the first act on a page is listed with its address.
        let visit = call.visit().filter(|_| call.is_of_page() && call.kind() == Some(Kind::Act));
        let place = visit.map(|visit| &visit.location).filter(|place| last_place.replace(*place) != Some(place));
        let summary =
            call.summary().to_owned() + &place.map(|place| format!(" at {}", shortened(place))).unwrap_or_default();
        ListedCall { n, tool: call.name().to_owned(), status: call.status(), summary }
    });
    RetryOffer { retry_id: run.to_string(), calls: calls.collect(), omitted_calls, retry_hint: AFTER_FAILURE.into() }
}

/// For a completed run whose result was cut.
pub(super) fn retry_after_cut(run: Uuid) -> RetryOffer {
    RetryOffer { retry_id: run.to_string(), calls: Vec::new(), omitted_calls: None, retry_hint: AFTER_CUT.into() }
}

/// Each tool once for each way that its calls ended, such as `add ×3` and `pay (failed)`.
pub(super) fn called(sent_calls: &SentCalls) -> Vec<String> {
    let mut counts = LinkedHashMap::new();
    for call in sent_calls.calls_of_this_run() {
        let ending = match call.status() {
            CallStatus::Done => "",
            CallStatus::Failed => " (failed)",
            CallStatus::Unknown => " (unknown)",
        };
        match counts.get_mut(&(call.name(), ending)) {
            Some(count) => *count += 1,
            None => drop(counts.insert((call.name(), ending), 1)),
        }
    }
    let named = counts.iter().take(MAX_NAMED_TOOLS).map(|((name, ending), count)| match count {
        1 => format!("{name}{ending}"),
        _ => format!("{name} ×{count}{ending}"),
    });
    let more = counts.len().saturating_sub(MAX_NAMED_TOOLS);
    named.chain((more > 0).then(|| format!("and {more} more"))).collect()
}
