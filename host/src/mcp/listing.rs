//! The instructions and the two tools. This is all that a model knows of codecell, and it pays for every word.

use rmcp::model::{JsonObject, MetaObject, Tool};
use serde_json::{Value, json};

use super::known_clients::ClientTraits;
use codecell_runs::limits::Limits;
use codecell_tools::{catalog::Catalog, text::printable};

/// Claude Code cuts a description here, and its older versions at half of this.
const MAX_DESCRIPTION_BYTES: usize = 4096;
const MAX_SERVER_NAMES_BYTES: usize = 1200;
/// Of a result, besides its output and value.
const RESULT_FRAME_BYTES: usize = 32 << 10;

/// Clients show this from the first prompt on, and a tool's description only once it is searched for.
pub(super) fn instructions(has_browser: bool, servers: &[&str]) -> String {
    let mut text = String::from(
        "codecell's `exec` tool runs JavaScript that calls other tools, so that one call does a whole job and returns \
         only what matters. Read the description of `exec` before you use it.",
    );
    if has_browser {
        text += "\nUse it for any web page: it has a real browser, driven with Playwright's `page`, to read, click, fill \
                 in forms and take screenshots.";
    }
    let mut bytes = 0;
    let named: Vec<_> = (servers.iter().map(|name| printable(name).replace('\n', " ")))
        .take_while(|name| {
            bytes += name.len() + ", ".len();
            bytes <= MAX_SERVER_NAMES_BYTES
        })
        .collect();
    if !servers.is_empty() {
        let more = Some(servers.len() - named.len()).filter(|more| *more > 0).map(|more| format!("{more} more"));
        let names = Vec::from_iter(named.into_iter().chain(more)).join(", ");
        text += &format!("\nUse it for the tools of these MCP servers, which `catalog.search(query)` finds: {names}.");
    }
    text
}

pub(super) fn tools(catalog: &Catalog, limits: &Limits, traits: ClientTraits) -> Vec<Tool> {
    let output_bytes = traits.output_bytes(limits);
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
    let mut tools = vec![
        Tool::new("exec", describe_exec(catalog, limits, output_bytes), exec),
        Tool::new(
            "wait",
            "Resume a cell whose status is `waiting`, with its variables intact. Answers as exec does.",
            wait,
        ),
    ];
    for tool in &mut tools {
        // A schema promises `structuredContent` in every result.
        tool.output_schema = (!traits.hides_pictures).then(|| result_schema().into());
        // Without it, Claude Code puts a large result in a file.
        let size = ("anthropic/maxResultSizeChars".to_owned(), json!(output_bytes + RESULT_FRAME_BYTES));
        tool.meta = Some(MetaObject([size].into_iter().collect()));
    }
    tools
}

/// It leaves other fields open, since later releases may add some.
fn result_schema() -> JsonObject {
    let text = json!({ "type": "string" });
    let properties = json!({
        "status": { "type": "string", "enum": ["completed", "waiting", "failed"] },
        "value": { "description": "What the cell returned." },
        "output": { "type": "array", "items": { "type": "object" } },
        "runId": text,
        "error": text,
        "retryId": text,
        "warnings": { "type": "array", "items": text },
    });
    object(properties, "status")
}

fn object(properties: Value, required: &str) -> JsonObject {
    let fields = [("type", json!("object")), ("properties", properties), ("required", json!([required]))];
    fields.into_iter().map(|(name, value)| (name.to_owned(), value)).collect()
}

fn describe_exec(catalog: &Catalog, limits: &Limits, output_bytes: usize) -> String {
    let essentials = format!(
        include_str!("exec-description.txt"),
        timeout_ms = limits.timeout.as_millis(),
        memory_mib = limits.memory_bytes >> 20,
        output_bytes = output_bytes,
        max_pending = limits.max_pending_calls,
        max_requests = limits.max_pending_calls + codecell_runtime::protocol::MAX_QUEUED_REQUESTS,
        ttl_seconds = limits.waiting_ttl.as_secs(),
        introductions = catalog.introductions(),
    );
    let index = catalog.index(MAX_DESCRIPTION_BYTES - essentials.len() - 1);
    format!("{essentials}\n{index}").trim_end().to_owned()
}
