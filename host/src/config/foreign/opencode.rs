//! opencode's `mcp`.

use serde_json::{Value, json};

use super::{
    fields::{self, Fields},
    restrictions::{self, Rule},
};
use crate::config::variables::escape;

/// Other programs keep settings under the same key.
pub(super) fn is_entry(name: &str, value: &Value) -> bool {
    let has = |key| value.get(key).is_some_and(|value: &Value| !value.is_object());
    name != "servers" && (has("type") || has("command") || has("url") || value["enabled"] == false)
}

pub(super) fn rewrite(entry: &mut Fields, name: &str, document: &Value) {
    fields::rewrite_strings(entry, |text| escape(text).replace("{env:", "${").replace("{file:", "${file:"));
    fields::rename(entry, "environment", "env");
    // It bounds the listing of tools.
    fields::remove(entry, &["timeout"]);
    if let Some((command, args)) = entry.get("command").and_then(Value::as_array).and_then(|words| words.split_first())
    {
        let parts = [("command".to_owned(), command.clone()), ("args".to_owned(), json!(args))];
        entry.extend(parts);
    }

    let agent = &document["agent"][document["default_agent"].as_str().unwrap_or("build")];
    let as_rules = |setting: &Value| if setting.is_string() { json!({ "*": setting }) } else { setting.clone() };
    let settings = [&document["tools"], &document["permission"], &agent["tools"], &agent["permission"]].map(as_rules);
    let settings = settings.iter().filter_map(Value::as_object).flatten();
    let prefix = format!("{}_", name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"));
    let rules = settings.flat_map(|(pattern, setting)| {
        let setting = setting.get("*").unwrap_or(setting);
        let rule = match setting.as_str() {
            Some("allow") => Rule::Allow,
            Some("deny") => Rule::Deny,
            None if setting.is_boolean() => {
                if setting == true {
                    Rule::Allow
                } else {
                    Rule::Deny
                }
            }
            _ => Rule::Ask,
        };
        restrictions::without_prefix(pattern, &prefix).into_iter().map(move |tool| (tool, rule))
    });
    restrictions::apply(entry, &Vec::from_iter(rules));
}
