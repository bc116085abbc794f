//! Where each kind of request gets its answer.

use std::sync::Arc;

use codecell_runtime::protocol::{Method, Request};
use serde_json::{Value, value::RawValue};
use uuid::Uuid;

use super::{
    images::{self, Images},
    requests::Answer,
};
use crate::{
    client::Client,
    host::Generation,
    journal::{Head, Journal, Reuse},
    saved::{MAX_REFERENCE_BYTES, Writes},
    text::prefix_within,
    tool::{CallError, Json, to_json},
};

/// More of a query would cost time and not improve its matches.
const MAX_QUERY_BYTES: usize = 4096;

/// What a run's requests reach, and what they have left for its results.
pub(super) struct Dispatcher {
    pub run: Uuid,
    pub client: Arc<Client>,
    pub generation: Arc<Generation>,
    pub writes: Writes,
    pub images: Images,
    pub reuse: Reuse,
}

impl Dispatcher {
    pub fn new(run: Uuid, client: Arc<Client>, generation: Arc<Generation>, head: &Head) -> Self {
        let reuse = Reuse::new(head.retry.as_deref());
        Self { run, client, generation, writes: Writes::default(), images: Images::default(), reuse }
    }

    /// Does again, for a rebuilt run, what an answered request did within codecell.
    pub fn restore(&mut self, request: &Request, reply: &Json, journal: &mut Journal) {
        match &request.method {
            Method::SaveResult => {
                let reference: Value = serde_json::from_str(reply.get()).unwrap_or_default();
                if let (Some(id), Ok(value)) = (reference["id"].as_str(), json(&request.payload)) {
                    self.client.results.restore(id.to_owned(), value);
                }
            }
            Method::DeleteResult | Method::Store { .. } | Method::ShowImage { .. } => {
                self.dispatch(request, journal);
            }
            _ => {}
        }
    }

    /// A call is only prepared here. It goes out when its future is polled.
    pub fn dispatch(&mut self, request: &Request, journal: &mut Journal) -> Answer {
        let (client, catalog, payload) = (&self.client, &self.generation.catalog, request.payload.as_str());
        let given = (!payload.is_empty()).then_some(payload);
        Answer::Now(match request.method.clone() {
            Method::Call { tool } => return self.call(request.id, tool, payload, journal),
            Method::Sleep { ms } => return Answer::AfterMs(ms),
            Method::Yield => return Answer::OnResume,
            Method::Search { limit } => {
                let limits = &client.host.limits;
                let limit = limit.map_or(limits.search_default_limit, |limit| limit as usize);
                let query = prefix_within(payload, MAX_QUERY_BYTES);
                Ok(to_json(&catalog.search(query, limit.min(limits.max_search_limit))))
            }
            Method::Describe { tool } => catalog.describe(&tool),
            Method::McpApi { server, schema } => catalog.mcp_api(server.as_deref(), given, schema),
            Method::ListFiles => catalog.list_files(given),
            Method::ReadFile => catalog.read_file(payload),
            Method::SaveResult => json(payload)
                .and_then(|value| client.results.save(value, MAX_REFERENCE_BYTES))
                .map(|saved| to_json(&saved)),
            Method::LoadResult => client.results.load(payload),
            Method::DeleteResult => client.results.delete(payload).map(|()| to_json(&true)),
            Method::Store { key } => (given.is_some().then(|| json(payload)).transpose())
                .and_then(|value| client.store.write(&mut self.writes, key, value))
                .map(|()| to_json(&())),
            Method::Load { key } => Ok(to_json(&client.store.load(&self.writes, &key).as_slice())),
            Method::ShowImage { mime_type, is_path } => {
                let data = if is_path { images::screenshot(client, payload) } else { Ok(payload.to_owned()) };
                data.and_then(|data| self.images.add(mime_type, data)).map(|()| to_json(&()))
            }
        })
    }
}

pub(super) fn json(text: &str) -> Result<Json, CallError> {
    RawValue::from_string(text.to_owned())
        .map_err(|error| CallError::invalid_input(format!("The request is not JSON: {error}")))
}
