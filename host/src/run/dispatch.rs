//! Where each kind of request gets its answer.

use codecell_runtime::protocol::Method;
use serde_json::value::RawValue;
use tracing::Instrument;

use super::requests::Answer;
use crate::{
    catalog::Catalog,
    client::Client,
    saved::MAX_REFERENCE_BYTES,
    text::prefix_within,
    tool::{CallError, Json, to_json},
};

/// More of a query would cost time and not improve its matches.
const MAX_QUERY_BYTES: usize = 4096;

pub(super) fn dispatch(client: &Client, catalog: &Catalog, method: Method, payload: String) -> Answer {
    let given = (!payload.is_empty()).then_some(payload.as_str());
    Answer::Now(match method {
        Method::Call { tool } => match json(payload).and_then(|input| catalog.prepare(&tool, &input)) {
            Ok(call) => return Answer::Later(Box::pin(call.send().instrument(tracing::debug_span!("call", tool)))),
            Err(refusal) => Err(refusal),
        },
        Method::Sleep { ms } => return Answer::AfterMs(ms),
        Method::Yield => return Answer::OnResume,
        Method::Search { limit } => {
            let limits = &client.host.limits;
            let limit = limit.map_or(limits.search_default_limit, |limit| limit as usize).min(limits.max_search_limit);
            Ok(to_json(&catalog.search(prefix_within(&payload, MAX_QUERY_BYTES), limit)))
        }
        Method::Describe { tool } => catalog.describe(&tool),
        Method::McpApi { server, schema } => catalog.mcp_api(server.as_deref(), given, schema),
        Method::ListFiles => catalog.list_files(given),
        Method::ReadFile => catalog.read_file(&payload),
        Method::SaveResult => {
            json(payload).and_then(|value| client.results.save(value, MAX_REFERENCE_BYTES)).map(|saved| to_json(&saved))
        }
        Method::LoadResult => client.results.load(&payload),
        Method::DeleteResult => client.results.delete(&payload).map(|()| to_json(&true)),
    })
}

fn json(text: String) -> Result<Json, CallError> {
    RawValue::from_string(text).map_err(|error| CallError::invalid_input(format!("The request is not JSON: {error}")))
}
