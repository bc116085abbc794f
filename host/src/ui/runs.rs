//! The list of runs, one run, and one of its calls.

use std::sync::Arc;

use axum::{
    Extension, Json,
    extract::{Path, Query, State},
    http::StatusCode,
    response::{IntoResponse, Response},
};
use serde::Deserialize;
use serde_json::json;
use uuid::Uuid;

use super::{Answer, Person, Refusal, Ui};
use codecell_runs::{
    history::{KeptRun, Listed, Timeline},
    storage::Page,
};

/// Of a call's arguments, or of its result. The recording has all of it.
const MAX_SHOWN_BYTES: usize = 256 << 10;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Filter {
    status: String,
    search: String,
    /// The `next` of the page before.
    after: String,
}

pub(super) async fn list(State(ui): State<Arc<Ui>>, Query(Filter { status, search, after }): Query<Filter>) -> Answer {
    let after = after.split_once('_').and_then(|(time, id)| time.parse().ok().zip(id.parse().ok()));
    let (runs, next) = ui.records.list(Page { after, search, ..Page::default() }, status.parse().ok()).await?;
    let next = next.map(|(time, id)| format!("{time}_{id}"));
    Ok(Json(json!({ "runs": runs, "next": next, "hasHistory": ui.records.history.is_some() })))
}

async fn load(ui: &Ui, run: Uuid) -> Result<(Listed, KeptRun), Refusal> {
    let gone = match ui.records.history {
        Some(_) => "This run is not in the history. It may have been dropped as one of the oldest.",
        None => "This run has ended, and is not kept. Set `history` in the configuration to keep runs.",
    };
    ui.records.load(run).await?.ok_or(Refusal(StatusCode::NOT_FOUND, gone.into()))
}

pub(super) async fn show(State(ui): State<Arc<Ui>>, Path(run): Path<Uuid>) -> Result<Response, Refusal> {
    let (listed, KeptRun { journal, ending, pictures, is_cut }) = load(&ui, run).await?;
    // A long run takes a while, and under `serve` this thread runs cells too.
    let describe = tokio::task::spawn_blocking(move || {
        let (source, timeline) = (&journal.head.source, Timeline::of(&journal));
        let run = json!({ "run": listed, "source": source, "timeline": timeline, "ending": ending, "pictures": pictures, "isCut": is_cut });
        Json(run).into_response()
    });
    describe.await.map_err(|error| Refusal(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))
}

/// Request 0 stands for the run's failure, which has only a picture.
pub(super) async fn call(State(ui): State<Arc<Ui>>, Path((run, request)): Path<(Uuid, u32)>) -> Answer {
    let picture = match &ui.records.history {
        Some(history) => history.picture(run, request).await?,
        None => None,
    };
    let calls = if request == 0 { Vec::new() } else { Timeline::of(&load(&ui, run).await?.1.journal).calls };
    let Some(call) = calls.into_iter().find(|call| call.request == request) else {
        return Ok(Json(json!({ "picture": picture })));
    };
    let shown = |text: &str| json!({ "text": text[..text.floor_char_boundary(MAX_SHOWN_BYTES)], "isCut": text.len() > MAX_SHOWN_BYTES });
    let outcome = call.reply.as_ref().map(|reply| reply.outcome.as_ref());
    Ok(Json(json!({
        "arguments": shown(&call.made.payload),
        "result": outcome.and_then(Result::ok).map(|json| shown(json.get())),
        "error": outcome.and_then(Result::err).map(|error| shown(&error.message)),
        "picture": picture.or(call.held_picture),
    })))
}

pub(super) async fn recording(State(ui): State<Arc<Ui>>, Path(run): Path<Uuid>) -> Result<String, Refusal> {
    let recording = load(&ui, run).await?.1.recording();
    recording.map_err(|cause| Refusal(StatusCode::CONFLICT, format!("This run has no recording: {cause}.")))
}

#[derive(Deserialize)]
pub(super) struct Name {
    name: String,
}

pub(super) async fn save(
    State(ui): State<Arc<Ui>>,
    Extension(Person(by)): Extension<Person>,
    Path(run): Path<Uuid>,
    Json(Name { name }): Json<Name>,
) -> Answer {
    let files = ui.records.save(&load(&ui, run).await?, name.trim());
    let [cell, test] = files.map_err(|cause| Refusal(StatusCode::CONFLICT, format!("Nothing was saved: {cause}.")))?;
    ui.audit.note(run, "saved", &by);
    Ok(Json(json!({ "cell": cell.to_string_lossy(), "test": test.to_string_lossy() })))
}
