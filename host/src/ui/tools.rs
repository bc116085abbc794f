//! The tools, and the state of each server, as the process that serves the page finds them.

use std::sync::Arc;

use axum::{Json, extract::State, http::StatusCode};
use serde_json::json;

use super::{Answer, Refusal, Ui};

pub(super) async fn list(State(ui): State<Arc<Ui>>) -> Answer {
    let host = ui.host.clone().await.map_err(|cause| Refusal(StatusCode::INTERNAL_SERVER_ERROR, cause))?;
    let tools = host.tools.ready().await.catalog.listing(None);
    let server = |(name, state, warning)| json!({ "name": name, "state": state, "warning": warning });
    let servers: Vec<_> = host.tools.upstreams.states().into_iter().map(server).collect();
    Ok(Json(json!({ "tools": tools, "servers": servers, "isOwnProcess": ui.access.kind() == "key" })))
}
