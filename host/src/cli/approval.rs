//! `codecell runs approve` and `deny`.

use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::Problem;
use codecell_runs::{
    machine::{HeldCall, OpenQuestion, RunState, Verdict},
    storage::{Details, Order, Storage},
};
use codecell_tools::{
    text::{parse_json, printable},
    upstream::check_answer,
};

#[derive(clap::Args)]
pub(super) struct Choice {
    /// Only the call with this request number, as `show` gives it
    #[arg(long, value_name = "N")]
    request: Option<u32>,
    /// Only the server's question with this number, as `show` gives it
    #[arg(long, value_name = "N", conflicts_with = "request")]
    question: Option<u32>,
}

pub(super) fn parse_answer(text: &str) -> Result<Map<String, Value>, String> {
    serde_json::from_str(text).map_err(|error| format!("{error}. Give a JSON object with the form's fields"))
}

pub(super) fn describe((id, call): (u32, &HeldCall)) -> Value {
    let arguments = parse_json(&call.input).unwrap_or_else(|_| call.input.as_str().into());
    let mut fields = json!({ "request": id, "tool": call.tool, "arguments": arguments });
    if let Some(words) = call.describe() {
        fields["summary"] = words.into();
    }
    fields
}

pub(super) fn describe_question((id, question): (u32, &OpenQuestion)) -> Value {
    let schema = &question.form["requestedSchema"];
    json!({ "question": question.number, "request": id, "message": question.message(), "requestedSchema": schema })
}

pub(super) fn in_words(call: &HeldCall) -> String {
    let summary = call.describe().map(|words| format!("\n   {words}")).unwrap_or_default();
    format!("{}({}){summary}", call.tool, call.input)
}

/// Answers for the calls that have awaited approval longest, else for the oldest question, or for what `choice` names.
/// It says exactly which those are.
pub(super) async fn answer(
    storage: &dyn Storage,
    (run, state): (Uuid, &RunState),
    choice: &Choice,
    (verdict, details): (Verdict, Details),
    as_json: bool,
) -> Result<String, Problem> {
    // A call of a later round may have come since the person looked.
    let oldest = state.held_calls().map(|(_, call)| call.round).min();
    let is_about_question = choice.question.is_some() || details.content.is_some();
    let is_meant =
        |(id, call): &(u32, &HeldCall)| choice.request.map_or(Some(call.round) == oldest, |request| request == *id);
    let calls: Vec<_> = state.held_calls().filter(is_meant).filter(|_| !is_about_question).collect();
    let questions = state.questions().filter(|(id, open)| {
        calls.is_empty()
            && choice.request.is_none_or(|request| request == *id)
            && choice.question.is_none_or(|n| n == open.number)
    });
    let is_live = storage.is_held(run).await?;
    // Only a task asks again in the next process.
    let is_lost = |id: u32| !is_live && state.request(id).is_none_or(|open| open.task.is_none());
    let question = questions.min_by_key(|(id, open)| (is_lost(*id), open.number));
    let approved = verdict == Verdict::Approved;
    match question {
        None if calls.is_empty() => {
            let advice = format!("`codecell runs show {run}` lists its calls");
            return Err(Problem::Failed(format!("no such call of this run awaits approval or an answer. {advice}.")));
        }
        Some((id, _)) if is_lost(id) => {
            return Err(Problem::Failed(
                "nothing was sent: the codecell that had this question has ended, and its connection to the server \
                 with it. Have the client `wait` for the run, where that call's status is `unknown`."
                    .into(),
            ));
        }
        Some((_, open)) if approved => check_answer(&open.form, details.content.as_ref()).map_err(|fault| {
            Problem::WrongUse(format!(
                "{}. Give --answer JSON; `codecell runs show {run}` has the form.",
                printable(&fault)
            ))
        })?,
        _ => {}
    }
    let requests = calls.iter().map(|(id, _)| *id).chain(question.map(|(_, open)| open.key()));
    storage
        .order(run, requests.map(|request| Order::Decide { request, verdict, details: details.clone() }).collect())
        .await?;
    if as_json {
        let calls: Vec<_> = calls.into_iter().map(describe).collect();
        let mut fields = json!({ "runId": run.to_string(), "approved": approved, "calls": calls });
        question.into_iter().for_each(|question| fields["question"] = describe_question(question));
        return Ok(fields.to_string());
    }
    let (verb, verb_of_question) = if approved { ("Approved", "Answered") } else { ("Denied", "Declined") };
    let lines = calls.iter().map(|(_, call)| format!("{verb} {}", in_words(call)));
    let lead = if is_live { verb_of_question } else { "Saved for when the run goes on, if its server still asks" };
    let lines = lines.chain(question.map(|(_, open)| format!("{lead}: {}", open.message())));
    let later = (!is_live && approved && !calls.is_empty()).then(|| "It goes out at the run's next wait.".to_owned());
    Ok(printable(&lines.chain(later).collect::<Vec<_>>().join("\n")))
}
