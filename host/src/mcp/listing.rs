//! The two tools as a model reads them. This is all that it knows of codecell, and it pays for every word.

use rmcp::model::{JsonObject, Tool};
use serde_json::{Value, json};

use codecell_runs::limits::Limits;
use codecell_tools::catalog::Catalog;

pub(super) fn tools(catalog: &Catalog, limits: &Limits) -> Vec<Tool> {
    let await_results =
        json!({ "type": "boolean", "description": "Stay open through slow tools, rather than answer `waiting`." });
    let exec = object(
        json!({
            "code": { "type": "string", "description": "The body of an async function." },
            "title": { "type": "string", "maxLength": 120, "description": "A few words for the user on what the cell does." },
            "awaitResults": await_results,
            "retryOf": { "type": "string", "description": "A result's retryId. Calls that it has done are not sent again." },
            "rerun": { "type": "array", "items": { "type": "integer" }, "description": "With retryOf: the n of calls to send again." },
        }),
        "code",
    );
    let wait = object(
        json!({ "runId": { "type": "string", "description": "From the `waiting` result." }, "awaitResults": await_results }),
        "runId",
    );
    vec![
        Tool::new("exec", describe_exec(catalog, limits), exec),
        Tool::new(
            "wait",
            "Resume a cell whose status is `waiting`, with its variables intact. Answers as exec does.",
            wait,
        ),
    ]
}

fn object(properties: Value, required: &str) -> JsonObject {
    let fields = [("type", json!("object")), ("properties", properties), ("required", json!([required]))];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn describe_exec(catalog: &Catalog, limits: &Limits) -> String {
    format!(
        include_str!("exec-description.txt"),
        timeout_ms = limits.timeout.as_millis(),
        memory_mib = limits.memory_bytes >> 20,
        output_bytes = limits.max_output_bytes,
        max_pending = limits.max_pending_calls,
        max_requests = limits.max_pending_calls + codecell_runtime::protocol::MAX_QUEUED_REQUESTS,
        ttl_seconds = limits.waiting_ttl.as_secs(),
        introductions = catalog.introductions(),
        index = catalog.index(),
    )
}
