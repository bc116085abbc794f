//! Where each kind of request gets its answer.

use std::sync::Arc;

use codecell_runtime::protocol::{Method, Request};
use serde_json::{Value, value::RawValue};
use tracing::Instrument;

use super::{
    images::{self, Images},
    requests::Answer,
};
use crate::{
    client::Client,
    host::Generation,
    journal::{Entry, Found, Head, Journal, Reuse, now_ms},
    saved::{MAX_REFERENCE_BYTES, Writes},
    text::prefix_within,
    tool::{CallError, Json, Outcome, to_json},
};

/// More of a query would cost time and not improve its matches.
const MAX_QUERY_BYTES: usize = 4096;

/// What a run's requests reach, and what they have left for its results.
pub(super) struct Dispatcher {
    pub client: Arc<Client>,
    pub generation: Arc<Generation>,
    pub writes: Writes,
    pub images: Images,
    pub reuse: Reuse,
}

impl Dispatcher {
    pub fn new(client: Arc<Client>, generation: Arc<Generation>, head: &Head) -> Self {
        let reuse = Reuse::new(head.retry.as_deref());
        Self { client, generation, writes: Writes::default(), images: Images::default(), reuse }
    }

    /// The one path of a tool call: the earlier run's answer if there is one, else schema, mark as sent, tool.
    fn call(&mut self, id: u32, tool: &str, input: &str, journal: &mut Journal) -> Answer {
        let found = self.reuse.find(journal.head.retry.as_deref(), tool, input);
        if let Found::Done(n, outcome) = found {
            self.note(journal, Entry::Reused { id, n });
            return Answer::Recorded(outcome);
        }
        let call = match json(input).and_then(|input| self.generation.catalog.prepare(tool, &input)) {
            Ok(call) => call,
            Err(refusal) => return Answer::Now(Err(refusal)),
        };
        let n = match found {
            Found::Unknown(n) if !call.is_repeatable() => {
                return Answer::Now(Err(CallError::effect_unknown(format!(
                    "{tool} was not called: the earlier run sent this call, as number {n}, and got no answer. Check \
                     whether it took effect. To send it again, pass `rerun: [{n}]` to exec."
                ))));
            }
            Found::Unknown(n) | Found::ToSend(n) => n,
            _ => self.reuse.next_number(),
        };
        self.note(journal, Entry::Sent { id, n, at: now_ms() });
        let span = tracing::debug_span!("call", id, tool);
        let outcome = if span.is_disabled() { call.send() } else { Box::pin(logged(call.send()).instrument(span)) };
        Answer::Later { tool: tool.to_owned(), outcome }
    }

    fn note(&mut self, journal: &mut Journal, entry: Entry) {
        self.reuse.observe(&entry);
        journal.push(entry);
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
            Method::Call { tool } => return self.call(request.id, &tool, payload, journal),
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

/// Arguments, results and error messages hold the user's data, so they stay out of the log.
async fn logged(call: impl Future<Output = Outcome>) -> Outcome {
    let start = std::time::Instant::now();
    let outcome = call.await;
    let code = outcome.as_ref().err().map(|error| tracing::field::debug(error.code));
    tracing::debug!(ok = outcome.is_ok(), code, ms = start.elapsed().as_millis() as u64, "call ended");
    outcome
}

fn json(text: &str) -> Result<Json, CallError> {
    RawValue::from_string(text.to_owned())
        .map_err(|error| CallError::invalid_input(format!("The request is not JSON: {error}")))
}
