//! What a server asks of codecell, and through it of a person.

use rmcp::model::ElicitRequestParams;
use serde_json::{Map, Value, json};
use tokio_util::sync::CancellationToken;

use super::message::ELICIT;
use crate::{
    text::{json_bytes, prefix_within, printable},
    tool::{Notice, RunLink},
};

const MAX_FORM_BYTES: usize = 64 << 10;
const MAX_QUOTED_BYTES: usize = 300;
const MAX_LISTED_CALLS: usize = 10;

/// A call that a server's request may be about.
#[derive(Clone)]
pub(super) struct Candidate {
    pub link: RunLink,
    /// The tool's name, or else the method.
    pub what: String,
}

/// The result of a server's request, or nothing if codecell lacks its method. `calls` are those that it may be about.
pub(super) async fn answer(
    server: &str,
    method: &str,
    params: &Value,
    calls: &[Candidate],
    withdrawn: &CancellationToken,
) -> Option<Value> {
    match method {
        "ping" => Some(json!({})),
        // codecell declares no roots, but some servers ask all the same.
        "roots/list" => Some(json!({ "roots": [] })),
        ELICIT => Some(ask(server, params, calls, withdrawn).await.unwrap_or_else(|| json!({ "action": "cancel" }))),
        _ => {
            let method = prefix_within(method, MAX_QUOTED_BYTES);
            warn(calls, format!("MCP server {server:?} asked for {method}, which codecell does not offer.")).await;
            None
        }
    }
}

/// The `inputResponses` for some `inputRequests`, or else the method that codecell lacks.
pub(super) async fn answer_all(server: &str, requests: Map<String, Value>, call: &RunLink) -> Result<Value, String> {
    let (mut responses, calls) = (Map::new(), [Candidate { link: call.clone(), what: String::new() }]);
    for (key, request) in requests {
        let method = request["method"].as_str().unwrap_or_default();
        let response = answer(server, method, &request["params"], &calls, &CancellationToken::new()).await;
        responses.insert(key, response.ok_or(format!("it needs {method}, which codecell does not offer"))?);
    }
    Ok(responses.into())
}

async fn ask(server: &str, params: &Value, calls: &[Candidate], withdrawn: &CancellationToken) -> Option<Value> {
    let form = form(server, params, calls);
    let quoted = prefix_within(params["message"].as_str().unwrap_or_default(), MAX_QUOTED_BYTES);
    let obstacle = match calls {
        [] => Some("no call to it was running"),
        [first, rest @ ..] if rest.iter().any(|call| call.link.token() != first.link.token()) => {
            Some("the calls of several tokens were running, and it did not say which one it meant")
        }
        _ if json_bytes(&form) > MAX_FORM_BYTES => Some("the form is over 64 KiB"),
        _ if serde_json::from_value::<ElicitRequestParams>(form.clone()).is_err() => Some("the form is not valid MCP"),
        _ => None,
    };
    if let Some(obstacle) = obstacle {
        // It may be about another token's call.
        let about = if calls.len() > 1 { String::new() } else { format!(" ({quoted:?})") };
        warn(calls, format!("MCP server {server:?} had a question{about} that nobody was asked: {obstacle}.")).await;
        return None;
    }
    // A call that ends with the question open was not the one that it was about.
    for call in calls.iter().take_while(|_| !withdrawn.is_cancelled()) {
        if let Some(answer) = call.link.ask(form.clone(), withdrawn).await {
            return Some(completed(answer, params));
        }
    }
    None
}

async fn warn(calls: &[Candidate], warning: String) {
    if calls.is_empty() {
        tracing::warn!("{warning}");
    }
    for call in calls {
        call.link.tell(Notice::Warning(warning.clone())).await;
    }
}

/// The question is shown under one run, which may be the wrong one.
fn doubt(calls: &[Candidate]) -> Option<String> {
    calls.iter().find(|call| call.link.run_id() != calls[0].link.run_id())?;
    let describe =
        |Candidate { link, what }: &Candidate| format!("{what} in run {}", link.run_id().unwrap_or_default());
    let mut listed = calls.iter().take(MAX_LISTED_CALLS).map(describe).collect::<Vec<_>>().join(", ");
    if calls.len() > MAX_LISTED_CALLS {
        listed += &format!(", and {} more", calls.len() - MAX_LISTED_CALLS);
    }
    Some(format!("\n\nThe server did not name its call, so this may be about any of: {listed}."))
}

/// It names the server, so that the question cannot pass for one of codecell's. A page to open becomes a plain form.
fn form(server: &str, params: &Value, calls: &[Candidate]) -> Value {
    let mut message = format!("MCP server {server:?} asks: {}", params["message"].as_str().unwrap_or_default());
    if let Some(url) = params["url"].as_str() {
        message += &format!("\n\nIf you trust this address, open it, and accept when you are done: {url}");
    }
    message.extend(doubt(calls));
    let mut schema = params.get("requestedSchema").and_then(Value::as_object).cloned().unwrap_or_default();
    schema.entry("type").or_insert(json!("object"));
    schema.entry("properties").or_insert(json!({}));
    json!({ "mode": "form", "message": printable(&message), "requestedSchema": schema })
}

/// For an answer that no client's form has checked.
pub fn check_answer(form: &Value, content: Option<&Map<String, Value>>) -> Result<(), String> {
    let content = completed(json!({ "action": "accept", "content": content }), form)["content"].take();
    let schema = &form["requestedSchema"];
    if let Some(name) =
        content.as_object().into_iter().flat_map(Map::keys).find(|name| schema["properties"].get(name).is_none())
    {
        return Err(format!("the form has no field {name:?}"));
    }
    // A schema that cannot be read is left to its server.
    let Ok(validator) = jsonschema::options().offline().build(schema) else { return Ok(()) };
    validator
        .validate(&content)
        .map_err(|fault| format!("the answer{} does not fit the form: {fault}", fault.instance_path()))
}

/// Fields that the person left out get their defaults.
fn completed(answer: Value, params: &Value) -> Value {
    if answer["action"] != "accept" || params["url"].is_string() {
        return json!({ "action": answer["action"] });
    }
    let mut content = answer["content"].as_object().cloned().unwrap_or_default();
    for (name, field) in params["requestedSchema"]["properties"].as_object().into_iter().flatten() {
        if let Some(default) = field.get("default").filter(|default| !default.is_null()) {
            content.entry(name).or_insert_with(|| default.clone());
        }
    }
    json!({ "action": "accept", "content": content })
}
