//! The calls and questions that await a person, and that person's answers.

use std::{collections::HashMap, sync::Arc};

use axum::{
    Extension, Json,
    extract::{Path, State},
    http::StatusCode,
};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::{Map, Value, json};
use uuid::Uuid;

use super::{Answer, Person, Refusal, Ui};
use codecell_runs::{
    history::Listed,
    journal::Journal,
    machine::{HeldCall, OpenQuestion, RunState, Verdict},
    storage::{Details, Order, Page, StorageError},
};
use codecell_tools::upstream::check_answer;

/// The items of each run that was last listed, with its expiry, which every write changes.
#[derive(Default)]
pub(crate) struct Cache(Mutex<HashMap<Uuid, (i64, Vec<Value>)>>);

fn items(journal: &Journal) -> Vec<Value> {
    let state = RunState::of(journal);
    let approval = |(request, call): (u32, &HeldCall)| {
        let tool = journal.head.bindings.as_ref().and_then(|bindings| bindings.get(&call.tool));
        let seen = call.located.as_deref();
        json!({
            "request": request,
            "tool": tool.map_or(&call.tool, |tool| &tool.tool),
            "server": tool.and_then(|tool| tool.server.as_ref()),
            "summary": seen.and_then(|seen| seen.summary.as_ref()),
            "location": seen.and_then(|seen| Some(&seen.visit.as_ref()?.location)),
            "picture": seen.and_then(|seen| seen.picture.as_ref()),
            "arguments": call.input,
        })
    };
    let question = |(_, question): (u32, &OpenQuestion)| json!({ "request": question.key(), "form": question.form });
    state.held_calls().map(approval).chain(state.questions().map(question)).collect()
}

/// Less those that have been decided while no process had the run.
async fn undecided(ui: &Ui, run: Uuid, mut items: Vec<Value>) -> Result<Vec<Value>, StorageError> {
    for order in ui.records.storage.pending_orders(run).await? {
        items.retain(|item| !matches!(order, Order::Decide { request, .. } if item["request"] == request));
    }
    Ok(items)
}

pub(super) async fn list(State(ui): State<Arc<Ui>>) -> Answer {
    let storage = &ui.records.storage;
    let waiting = storage.page(Page { only_awaiting_a_person: true, ..Page::default() }).await?;
    let (has_more, mut known, mut runs) = (waiting.len() == Page::SIZE as usize, HashMap::new(), Vec::new());
    for summary in waiting {
        let (id, expires_at) = (summary.id, summary.expires_at);
        let cached = ui.inbox.0.lock().get(&id).filter(|(time, _)| *time == expires_at).map(|(_, items)| items.clone());
        let all = match cached {
            Some(items) => items,
            // One damaged run must not hide the others.
            None => (storage.load(id).await.inspect_err(|error| tracing::warn!("{error}")).ok().flatten())
                .map_or_else(Vec::new, |journal| items(&journal)),
        };
        let open = undecided(&ui, id, all.clone()).await?;
        known.insert(id, (expires_at, all));
        runs.extend(
            (!open.is_empty()).then(|| json!({ "run": Listed::from(summary), "expiresAt": expires_at, "items": open })),
        );
    }
    *ui.inbox.0.lock() = known;
    Ok(Json(json!({ "runs": runs, "hasMore": has_more })))
}

#[derive(Deserialize)]
pub(super) struct Decision {
    request: u32,
    approves: bool,
    reason: Option<String>,
    content: Option<Map<String, Value>>,
}

pub(super) async fn decide(
    State(ui): State<Arc<Ui>>,
    Extension(Person(by)): Extension<Person>,
    Path(run): Path<Uuid>,
    Json(Decision { request, approves, reason, content }): Json<Decision>,
) -> Answer {
    let journal = ui.records.storage.load(run).await?;
    let all = journal.as_ref().map_or_else(Vec::new, items);
    let item = undecided(&ui, run, all).await?.into_iter().find(|item| item["request"] == request);
    let item =
        item.ok_or(Refusal(StatusCode::CONFLICT, "That has been answered already, or its run has ended.".into()))?;
    let form = item.get("form");
    // Only a task asks again in the next process.
    let is_of_task = |state: RunState| {
        state
            .questions()
            .any(|(id, open)| open.key() == request && state.request(id).is_some_and(|call| call.task.is_some()))
    };
    if form.is_some()
        && !journal.as_ref().map(RunState::of).is_some_and(is_of_task)
        && !ui.records.storage.is_held(run).await?
    {
        let cause = "Nothing was sent: the codecell that had this question has ended. The call's outcome is unknown.";
        return Err(Refusal(StatusCode::CONFLICT, cause.into()));
    }
    if let Some(form) = form.filter(|_| approves) {
        check_answer(form, content.as_ref())
            .map_err(|fault| Refusal(StatusCode::BAD_REQUEST, format!("Nothing was sent: {fault}.")))?;
    }
    let verdict = if approves { Verdict::Approved } else { Verdict::Refused };
    let reason = reason.filter(|reason| !approves && !reason.trim().is_empty());
    let details = Details { by: Some(by.clone()), reason, content };
    ui.records.storage.order(run, vec![Order::Decide { request, verdict, details }]).await?;
    // A call has a line of its own.
    if form.is_some() {
        ui.audit.note(run, if approves { "answered" } else { "declined" }, &by);
    }
    Ok(Json(json!({})))
}

pub(super) async fn cancel(
    State(ui): State<Arc<Ui>>,
    Extension(Person(by)): Extension<Person>,
    Path(run): Path<Uuid>,
) -> Answer {
    if ui.records.storage.page(Page { run: Some(run), ..Page::default() }).await?.is_empty() {
        return Err(Refusal(
            StatusCode::CONFLICT,
            "Only a waiting run can be cancelled here, and this one is not.".into(),
        ));
    }
    ui.records.cancel(run).await?;
    ui.audit.note(run, "cancelled", &by);
    Ok(Json(json!({})))
}
