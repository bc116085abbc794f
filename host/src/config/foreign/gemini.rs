//! Gemini CLI's settings.

use std::path::Path;

use serde_json::Value;

use super::{
    fields::{self, Fields},
    restrictions,
};

pub(super) fn is_its_file(document: &Value, file: &Path) -> bool {
    let mut entries = document["mcpServers"].as_object().into_iter().flat_map(Fields::values);
    let own_keys =
        ["/mcp/allowed", "/mcp/excluded", "/allowMCPServers", "/excludeMCPServers", "/excludeTools", "/tools/exclude"];
    file.ends_with(".gemini/settings.json")
        || own_keys.iter().chain(&["/security/auth", "/selectedAuthType"]).any(|key| document.pointer(key).is_some())
        || entries.any(|entry| {
            ["httpUrl", "trust", "includeTools", "excludeTools"].iter().any(|key| entry.get(key).is_some())
        })
}

pub(super) fn rewrite(entry: &mut Fields, name: &str, document: &Value) {
    fields::rewrite_strings(entry, with_braces);
    // Other clients give seconds under this key.
    if entry.get("timeout").and_then(Value::as_u64) > Some(3600) {
        fields::rename(entry, "timeout", "timeoutMs");
    }
    // With these left in, a file that the entry is copied to would pass for Gemini CLI's.
    fields::remove(entry, &["trust"]);
    if let Some(url) = entry.shift_remove("httpUrl") {
        entry.insert("url".into(), url);
    }
    let names_it = |list: &Value| fields::strings(list).any(|other| other.eq_ignore_ascii_case(name));
    let is_excluded = [&document["mcp"]["excluded"], &document["excludeMCPServers"]].into_iter().any(names_it);
    let mut allowed = [&document["mcp"]["allowed"], &document["allowMCPServers"]].into_iter();
    if is_excluded || allowed.any(|list| fields::strings(list).next().is_some() && !names_it(list)) {
        entry.insert("enabled".into(), false.into());
    }
    // These lists name a tool alone, or with its server.
    let excluded = [&document["tools"]["exclude"], &document["excludeTools"]].into_iter().flat_map(fields::strings);
    let prefixes = [format!("mcp_{name}_"), format!("{name}__")];
    let own_name = |tool: &str| prefixes.iter().find_map(|prefix| tool.strip_prefix(prefix)).unwrap_or(tool).to_owned();
    restrictions::exclude(entry, excluded.map(own_name).collect());
}

/// `$NAME` becomes `${NAME}`. One that is not set stays as it is written, as it does in Gemini CLI.
fn with_braces(text: &str) -> String {
    let mut pieces = text.split('$');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |done, piece| {
        let (name, rest) =
            piece.split_at(piece.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(piece.len()));
        if name.starts_with(|first: char| !first.is_ascii_digit()) && !done.ends_with(":-") {
            format!("{done}${{{name}:-${name}}}{rest}")
        } else {
            format!("{done}${piece}")
        }
    })
}
