//! `codecell runs approve` and `deny`.

use serde_json::json;

use super::{Problem, runs::until_noted};
use crate::{
    durable::{Database, Summary},
    journal::{AwaitingApproval, Journal},
    text::{parse_json, printable},
};

pub(super) fn describe(AwaitingApproval { id, tool, input, .. }: &AwaitingApproval) -> serde_json::Value {
    json!({ "request": id, "tool": tool, "arguments": parse_json(input).unwrap_or_else(|_| input.as_str().into()) })
}

/// Answers for the calls that have awaited approval longest, or for the one `request`, and says exactly which those are.
pub(super) async fn answer(
    database: &Database,
    run: &Summary,
    journal: &Journal,
    request: Option<u32>,
    approved: bool,
    as_json: bool,
) -> Result<String, Problem> {
    let mut calls = journal.awaiting_approval();
    // A call of a later round may have come since the person looked.
    let oldest = calls.iter().map(|call| call.round).min();
    calls.retain(|call| request.map_or(Some(call.round) == oldest, |request| request == call.id));
    let id = run.id;
    if calls.is_empty() {
        let advice = format!("`codecell runs show {id}` lists its calls");
        return Err(Problem::Failed(format!("no such call of this run awaits approval. {advice}.")));
    }
    let requests: Vec<u32> = calls.iter().map(|call| call.id).collect();
    database.write(move |storage| storage.decide(id, &requests, approved)).await?;
    until_noted(database, move |storage| storage.owes_verdicts(id)).await?;
    if as_json {
        let calls: Vec<_> = calls.iter().map(describe).collect();
        return Ok(json!({ "runId": id.to_string(), "approved": approved, "calls": calls }).to_string());
    }
    let verb = if approved { "Approved" } else { "Denied" };
    let lines: Vec<_> = calls.iter().map(|call| format!("{verb} {}({})", call.tool, call.input)).collect();
    Ok(printable(&lines.join("\n")))
}
