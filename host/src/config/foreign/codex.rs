//! Codex's `mcp_servers`.

use serde_json::{Value, json};

use super::{
    fields::{self, Fields},
    restrictions::{self, Rule},
};
use crate::config::variables::escape;

pub(super) fn rewrite(entry: &mut Fields, _name: &str, _document: &Value) {
    // Codex replaces no variables.
    fields::rewrite_strings(entry, escape);
    fields::remove(entry, &["required", "startup_timeout_sec", "startup_timeout_ms"]);
    fields::rename(entry, "http_headers", "headers");
    fields::rename(entry, "supports_parallel_tool_calls", "supportsParallelToolCalls");
    if let Some(seconds) = entry.get("tool_timeout_sec").and_then(Value::as_f64) {
        entry.shift_remove("tool_timeout_sec");
        entry.insert("timeoutMs".into(), json!((seconds * 1000.0).ceil() as u64));
    }
    if let Some(scopes) = entry.shift_remove("scopes") {
        fields::object(entry, "oauth").into_iter().for_each(|oauth| drop(oauth.insert("scope".into(), scopes.clone())));
    }

    let from_variables = entry.shift_remove("env_http_headers").unwrap_or_default();
    let from_variables = from_variables.as_object().into_iter().flatten();
    let headers =
        from_variables.filter_map(|(header, name)| Some((header.clone(), format!("${{{}:-}}", name.as_str()?))));
    let token = entry.shift_remove("bearer_token_env_var");
    let token = token.and_then(|name| Some(("Authorization".to_owned(), format!("Bearer ${{{}}}", name.as_str()?))));
    for (header, value) in headers.chain(token) {
        if let Some(headers) = fields::object(entry, "headers") {
            headers.insert(header, value.into());
        }
    }

    let rule = |settings: &Value| match settings["approval_mode"].as_str() {
        _ if settings["enabled"] == false => Rule::Deny,
        None | Some("auto" | "approve") => Rule::Allow,
        Some(_) => Rule::Ask,
    };
    let mut rules =
        vec![("*".to_owned(), rule(&json!({ "approval_mode": entry.shift_remove("default_tools_approval_mode") })))];
    if let Some(Value::Object(tools)) = entry.get("tools") {
        rules.extend(tools.iter().map(|(name, settings)| (name.clone(), rule(settings))));
        entry.shift_remove("tools");
    }
    restrictions::apply(entry, &rules);
}
