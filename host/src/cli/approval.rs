//! `codecell runs approve` and `deny`.

use serde_json::json;
use uuid::Uuid;

use super::Problem;
use codecell_runs::{
    machine::{HeldCall, RunState, Verdict},
    storage::{Order, Storage},
};
use codecell_tools::text::{parse_json, printable};

pub(super) fn describe((id, call): (u32, &HeldCall)) -> serde_json::Value {
    let arguments = parse_json(&call.input).unwrap_or_else(|_| call.input.as_str().into());
    let mut fields = json!({ "request": id, "tool": call.tool, "arguments": arguments });
    if let Some(words) = call.describe() {
        fields["summary"] = words.into();
    }
    fields
}

pub(super) fn in_words(call: &HeldCall) -> String {
    let summary = call.describe().map(|words| format!("\n   {words}")).unwrap_or_default();
    format!("{}({}){summary}", call.tool, call.input)
}

/// Answers for the calls that have awaited approval longest, or for the one `request`, and says exactly which those are.
pub(super) async fn answer(
    storage: &dyn Storage,
    run: Uuid,
    state: &RunState,
    request: Option<u32>,
    verdict: Verdict,
    as_json: bool,
) -> Result<String, Problem> {
    // A call of a later round may have come since the person looked.
    let oldest = state.held_calls().map(|(_, call)| call.round).min();
    let is_meant = |(id, call): &(u32, &HeldCall)| request.map_or(Some(call.round) == oldest, |request| request == *id);
    let calls: Vec<_> = state.held_calls().filter(is_meant).collect();
    if calls.is_empty() {
        let advice = format!("`codecell runs show {run}` lists its calls");
        return Err(Problem::Failed(format!("no such call of this run awaits approval. {advice}.")));
    }
    storage.order(run, calls.iter().map(|&(request, _)| Order::Decide { request, verdict }).collect()).await?;
    let approved = verdict == Verdict::Approved;
    if as_json {
        let calls: Vec<_> = calls.into_iter().map(describe).collect();
        return Ok(json!({ "runId": run.to_string(), "approved": approved, "calls": calls }).to_string());
    }
    let verb = if approved { "Approved" } else { "Denied" };
    let lines: Vec<_> = calls.iter().map(|(_, call)| format!("{verb} {}", in_words(call))).collect();
    Ok(printable(&lines.join("\n")))
}
