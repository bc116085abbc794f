//! A digest of what a call does, which leaves out how it names its tab and elements. It keeps no typed text.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::args::{Args, REF_KEYS};
use crate::tabs::{Label, Tab};

const LEFT_OUT: [&str; 5] = ["action", "request", "profile", "targetId", "timeoutMs"];
/// The strings that an action takes exactly as they are given. It trims the others.
const EXACT: [&str; 4] = ["text", "value", "key", "promptText"];

pub(super) fn signature(args: Args<'_>, tab: &Tab) -> String {
    let action = args.word("action").unwrap_or_default();
    let args = if action == "act" { args.of_act().unwrap_or(args) } else { args };
    format!("{:x}", Sha256::digest(json!([action, canonical(args, tab)]).to_string()))
}

fn canonical(args: Args<'_>, tab: &Tab) -> Value {
    let mut fields = Map::new();
    for key in args.all_keys().filter(|key| !LEFT_OUT.contains(key)) {
        let Some(value) = args.get(key).filter(|value| !is_default(key, value)) else { continue };
        let value = match (key, value) {
            ("actions" | "fields", _) => match args.objects(key) {
                Ok(entries) => entries.into_iter().map(|entry| canonical(entry, tab)).collect(),
                Err(_) => value.clone(),
            },
            (_, Value::String(_)) if !EXACT.contains(&key) => {
                let Some(word) = args.word(key) else { continue };
                match REF_KEYS.contains(&key).then(|| tab.label_of(word)).flatten() {
                    Some(Label { role, name }) => json!([role, name]),
                    None => word.into(),
                }
            }
            _ => value.clone(),
        };
        fields.insert(if key == "targetUrl" && args.word("url").is_none() { "url" } else { key }.into(), value);
    }
    fields.sort_keys();
    fields.into()
}

/// Whether an act does the same without this field.
fn is_default(key: &str, value: &Value) -> bool {
    match key {
        "doubleClick" | "submit" | "slowly" => *value == false,
        "stopOnError" => *value == true,
        "button" => *value == "left",
        "delayMs" => *value == 0,
        "modifiers" => value.as_array().is_some_and(Vec::is_empty),
        _ => false,
    }
}
