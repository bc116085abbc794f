//! Where each kind of request gets its answer.

use std::sync::Arc;

use codecell_runtime::protocol::Method;
use serde_json::value::RawValue;
use tracing::Instrument;

use super::{
    images::{self, Images},
    requests::Answer,
};
use crate::{
    client::Client,
    host::Generation,
    saved::{MAX_REFERENCE_BYTES, Writes},
    text::prefix_within,
    tool::{CallError, Json, to_json},
};

/// More of a query would cost time and not improve its matches.
const MAX_QUERY_BYTES: usize = 4096;

/// What a run's requests reach, and what they have left for its results.
pub(super) struct Dispatcher {
    pub client: Arc<Client>,
    pub generation: Arc<Generation>,
    pub writes: Writes,
    pub images: Images,
}

impl Dispatcher {
    pub fn new(client: Arc<Client>, generation: Arc<Generation>) -> Self {
        Self { client, generation, writes: Writes::default(), images: Images::default() }
    }

    pub fn dispatch(&mut self, method: Method, payload: String) -> Answer {
        let (client, catalog) = (&self.client, &self.generation.catalog);
        let given = (!payload.is_empty()).then_some(payload.as_str());
        Answer::Now(match method {
            Method::Call { tool } => match json(payload).and_then(|input| catalog.prepare(&tool, &input)) {
                Ok(call) => {
                    let outcome = Box::pin(call.send().instrument(tracing::debug_span!("call", tool)));
                    return Answer::Later { tool, outcome };
                }
                Err(refusal) => Err(refusal),
            },
            Method::Sleep { ms } => return Answer::AfterMs(ms),
            Method::Yield => return Answer::OnResume,
            Method::Search { limit } => {
                let limits = &client.host.limits;
                let limit = limit.map_or(limits.search_default_limit, |limit| limit as usize);
                let query = prefix_within(&payload, MAX_QUERY_BYTES);
                Ok(to_json(&catalog.search(query, limit.min(limits.max_search_limit))))
            }
            Method::Describe { tool } => catalog.describe(&tool),
            Method::McpApi { server, schema } => catalog.mcp_api(server.as_deref(), given, schema),
            Method::ListFiles => catalog.list_files(given),
            Method::ReadFile => catalog.read_file(&payload),
            Method::SaveResult => json(payload)
                .and_then(|value| client.results.save(value, MAX_REFERENCE_BYTES))
                .map(|saved| to_json(&saved)),
            Method::LoadResult => client.results.load(&payload),
            Method::DeleteResult => client.results.delete(&payload).map(|()| to_json(&true)),
            Method::Store { key } => (given.is_some().then(|| json(payload)).transpose())
                .and_then(|value| client.store.write(&mut self.writes, key, value))
                .map(|()| to_json(&())),
            Method::Load { key } => Ok(to_json(&client.store.load(&self.writes, &key).as_slice())),
            Method::ShowImage { mime_type, is_path } => {
                let data = if is_path { images::screenshot(client, &payload) } else { Ok(payload) };
                data.and_then(|data| self.images.add(mime_type, data)).map(|()| to_json(&()))
            }
        })
    }
}

fn json(text: String) -> Result<Json, CallError> {
    RawValue::from_string(text).map_err(|error| CallError::invalid_input(format!("The request is not JSON: {error}")))
}
