//! Small changes to the keys of an entry.

use serde_json::{Map, Value, json};

pub(super) type Fields = Map<String, Value>;

/// Does nothing if both keys are there.
pub(super) fn rename(entry: &mut Fields, from: &str, to: &str) {
    if !entry.contains_key(to)
        && let Some(value) = entry.shift_remove(from)
    {
        entry.insert(to.into(), value);
    }
}

/// For keys that mean nothing to codecell, and restrict nothing.
pub(super) fn remove(entry: &mut Fields, keys: &[&str]) {
    entry.retain(|key, _| !keys.contains(&key.as_str()));
}

/// The object under `key`, which is made if need be. Nothing, if another kind of value is there.
pub(super) fn object<'a>(entry: &'a mut Fields, key: &str) -> Option<&'a mut Fields> {
    let value = entry.entry(key).or_insert(Value::Null);
    if value.is_null() {
        *value = json!({});
    }
    value.as_object_mut()
}

pub(super) fn strings(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array().into_iter().flatten().filter_map(Value::as_str)
}

pub(super) fn rewrite_strings(entry: &mut Fields, rewrite: impl Fn(&str) -> String) {
    let mut values = Vec::from_iter(entry.values_mut());
    while let Some(value) = values.pop() {
        match value {
            Value::String(text) => *text = rewrite(text),
            Value::Array(items) => values.extend(items),
            Value::Object(fields) => values.extend(fields.values_mut()),
            _ => {}
        }
    }
}

/// codecell signs in only when it is told to, so a switch for that means nothing.
pub(super) fn rewrite_oauth(entry: &mut Fields) {
    entry.retain(|key, value| key != "oauth" || !value.is_boolean());
    let Some(Value::Object(oauth)) = entry.get_mut("oauth") else { return };
    remove(oauth, &["enabled"]);
    for (from, to) in [("scopes", "scope"), ("client_id", "clientId"), ("client_secret", "clientSecret")] {
        rename(oauth, from, to);
    }
    if let Some(scope @ Value::Array(_)) = oauth.get_mut("scope") {
        *scope = Vec::from_iter(strings(scope)).join(" ").into();
    }
}
