//! A digest of what a call does, which leaves out how it names its tab and elements. It keeps no typed text.

use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};

use crate::action::{ActKind, Action};
use crate::args::{Args, REF_KEYS};
use crate::page::Label;
use crate::tabs::Tab;

const LEFT_OUT: [&str; 7] = ["action", "request", "profile", "targetId", "tabId", "timeoutMs", "after"];
/// The strings that an action takes exactly as they are given. It trims the others.
const EXACT: [&str; 4] = ["text", "value", "key", "promptText"];

/// One for each act of a batch, so that an act is known again inside another batch or outside any.
pub(super) fn signatures(args: Args<'_>, tab: &Tab) -> Vec<String> {
    let (action, args) = action_and_fields(args);
    let (mut pending, mut signatures) = (vec![args], Vec::new());
    while let Some(act) = pending.pop() {
        match ActKind::named_in(act) {
            Some(ActKind::Batch) => pending.extend(act.objects("actions").into_iter().flatten()),
            Some(ActKind::Wait) if act.word("fn").is_none() => {}
            _ => signatures.push(digest(json!([action, canonical(act, Some(tab))]))),
        }
    }
    signatures
}

/// Equal for two calls that differ only in their timeouts, their defaults, or being flat or nested.
pub(crate) fn reuse_key(call: Args<'_>) -> String {
    let (action, args) = action_and_fields(call);
    digest(json!([
        action,
        call.word("profile"),
        call.word("targetId").or(args.word("targetId")),
        canonical(args, None)
    ]))
}

fn action_and_fields(args: Args<'_>) -> (&str, Args<'_>) {
    let action = args.word("action").unwrap_or_default();
    (action, if Action::named_in(args) == Some(Action::Act) { args.of_act().unwrap_or(args) } else { args })
}

fn digest(value: Value) -> String {
    format!("{:.32x}", Sha256::digest(value.to_string()))
}

/// With a tab, each ref gives way to its element's role and name.
fn canonical(args: Args<'_>, tab: Option<&Tab>) -> Value {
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
                match REF_KEYS.contains(&key).then(|| tab?.label_of(word)).flatten() {
                    Some(Label { role, name }) => json!([role, name]),
                    None => word.into(),
                }
            }
            _ if REF_KEYS.contains(&key) => value.get("locator").unwrap_or(value).clone(),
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
