//! Answers the requests that reach no tool: the catalog, saved values and pictures.

use std::sync::Arc;

use base64::{Engine, engine::general_purpose::STANDARD};
use codecell_runtime::protocol::{Method, Request};
use serde_json::{Value, value::RawValue};

use super::{client::ClientContext, images::Images, services::RunServices};
use crate::{
    journal::Entry,
    machine::RunState,
    saved::{MAX_REFERENCE_BYTES, SavedBy, Writes},
};
use codecell_tools::{
    catalog::Catalog,
    text::prefix_within,
    tool::{CallError, Json, Outcome, to_json},
};

/// More of a query would cost time and not improve its matches.
const MAX_QUERY_BYTES: usize = 4096;

pub(super) struct LocalRequests {
    services: Arc<RunServices>,
    client: Arc<ClientContext>,
    /// What the requests have left for the run's results.
    pub writes: Writes,
    pub images: Images,
}

impl LocalRequests {
    pub fn new(services: Arc<RunServices>, client: Arc<ClientContext>) -> Self {
        Self { services, client, writes: Writes::default(), images: Images::default() }
    }

    /// Does again, for a run from storage, what this entry did. A client that `has_results` still has what it saved.
    pub fn restore(&mut self, catalog: &Catalog, state: &RunState, entry: &Entry, has_results: bool) {
        let (open, reply) = match entry {
            Entry::Answered { id, reply, .. } => (state.request(*id), &reply.outcome),
            Entry::Reported => return self.images = Images::default(),
            _ => return,
        };
        let Some(open) = open else { return };
        let Ok(reply) = reply else {
            if let Method::ShowImage { .. } = open.request.method {
                self.images.count_request();
            }
            return;
        };
        match open.request.method {
            Method::SaveResult | Method::DeleteResult if has_results => {}
            Method::SaveResult => {
                let reference: Value = serde_json::from_str(reply.get()).unwrap_or_default();
                if let (Some(id), Ok(value)) = (reference["id"].as_str(), json(&open.request.payload)) {
                    self.client.results.restore(id.to_owned(), value);
                }
            }
            Method::DeleteResult | Method::Store { .. } | Method::ShowImage { .. } => {
                drop(self.serve(catalog, &open.request));
            }
            _ => {}
        }
    }

    pub fn search_limit(&self, asked: Option<u32>) -> usize {
        let limits = &self.services.limits;
        asked.map_or(limits.search_default_limit, |limit| limit as usize).min(limits.max_search_limit)
    }

    pub fn serve(&mut self, catalog: &Catalog, request: &Request) -> Outcome {
        let (client, payload) = (&self.client, request.payload.as_str());
        let given = (!payload.is_empty()).then_some(payload);
        match request.method.clone() {
            Method::Search { limit } => {
                Ok(to_json(&catalog.search(prefix_within(payload, MAX_QUERY_BYTES), self.search_limit(limit))))
            }
            Method::Describe { tool } => catalog.describe(&tool),
            Method::McpApi { server, schema } => catalog.mcp_api(server.as_deref(), given, schema),
            Method::ListFiles => catalog.list_files(given),
            Method::ReadFile => catalog.read_file(payload),
            Method::SaveResult => {
                Ok(to_json(&client.results.save(json(payload)?, SavedBy::Cell, MAX_REFERENCE_BYTES)?))
            }
            Method::LoadResult => client.results.load(payload),
            Method::DeleteResult => client.results.delete(payload).map(|()| to_json(&true)),
            Method::Store { key } => {
                client.store.write(&mut self.writes, key, given.map(json).transpose()?).map(|()| to_json(&()))
            }
            Method::Load { key } => Ok(to_json(&client.store.load(&self.writes, &key).as_slice())),
            Method::ShowImage { mime_type, is_path } => {
                let read = || (self.services.read_picture)(client, payload).map_err(CallError::invalid_input);
                let data = if is_path { read().map(|bytes| STANDARD.encode(bytes)) } else { Ok(payload.to_owned()) };
                let added = data.and_then(|data| self.images.add(mime_type, data));
                self.images.count_request();
                added.map(|()| to_json(&()))
            }
            Method::Call { .. } | Method::Sleep { .. } | Method::Yield => unreachable!("the machine handles these"),
        }
    }
}

fn json(text: &str) -> Result<Json, CallError> {
    RawValue::from_string(text.to_owned())
        .map_err(|error| CallError::invalid_input(format!("The request is not JSON: {error}")))
}
