//! Rewrites the ways in which clients restrict tools as `toolFilter` and `approveTools`. In doubt, it restricts more.

use std::collections::BTreeSet;

use codecell_tools::policy::Glob;
use serde_json::{Value, json};

use super::fields::{self, Fields};

const ALLOW_LISTS: [&str; 6] =
    ["includeTools", "enabledTools", "enabled_tools", "allowedTools", "allowed_tools", "tools"];
const DENY_LISTS: [&str; 4] = ["excludeTools", "disabledTools", "disabled_tools", "blockedTools"];

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    Allow,
    Ask,
    Deny,
}

pub(super) fn rewrite_lists(entry: &mut Fields) {
    for key in ALLOW_LISTS.into_iter().chain(DENY_LISTS) {
        let Some(Ok(list)) = entry.get(key).cloned().map(serde_json::from_value::<Option<Vec<String>>>) else {
            continue;
        };
        entry.shift_remove(key);
        let Some(list) = list else { continue };
        // Gemini CLI allows `name(arguments)`, and compares the name.
        let names = list.iter().map(|name| name.split('(').next().unwrap_or_default().to_owned()).collect();
        if DENY_LISTS.contains(&key) { exclude(entry, names) } else { include_only(entry, names) }
    }
}

/// For rules in which the last one that matches a tool wins.
pub(super) fn apply(entry: &mut Fields, rules: &[(String, Rule)]) {
    let for_all = rules.iter().rposition(|(pattern, _)| pattern == "*");
    let later = &rules[for_all.map_or(0, |position| position + 1)..];
    let with = |wanted: &[Rule]| {
        later.iter().filter(|(_, rule)| wanted.contains(rule)).map(|(name, _)| name.clone()).collect()
    };
    match for_all.map(|position| rules[position].1) {
        Some(Rule::Deny) => include_only(entry, with(&[Rule::Allow, Rule::Ask])),
        Some(Rule::Ask) => approve(entry, vec!["*".into()]),
        _ => {}
    }
    exclude(entry, with(&[Rule::Deny]));
    approve(entry, with(&[Rule::Ask]));
}

/// The patterns of a server's own tool names that stand for `pattern`, which is about `{prefix}{tool}`.
pub(super) fn without_prefix(pattern: &str, prefix: &str) -> Vec<String> {
    if let Some(rest) = pattern.strip_prefix(prefix) {
        return vec![rest.to_owned()];
    }
    let Some((_, rest)) = pattern.split_once('*').filter(|(start, _)| prefix.starts_with(start)) else {
        return Vec::new();
    };
    // What follows the wildcard may begin inside the prefix.
    let overlaps = prefix.char_indices().filter_map(|(at, _)| rest.strip_prefix(&prefix[at..]));
    std::iter::once(format!("*{rest}")).chain(overlaps.map(str::to_owned)).collect()
}

/// Adds the restrictions of another entry for the same server.
pub(crate) fn merge(entry: &mut Value, other: &Value) {
    let Value::Object(entry) = entry else { return };
    let list = |value| Vec::from_iter(fields::strings(value).map(str::to_owned));
    if fields::strings(&other["toolFilter"]["include"]).next().is_some() {
        include_only(entry, list(&other["toolFilter"]["include"]));
    }
    exclude(entry, list(&other["toolFilter"]["exclude"]));
    approve(entry, list(&other["approveTools"]));
}

fn include_only(entry: &mut Fields, mut names: Vec<String>) {
    if names.iter().any(|name| name == "*") {
        return;
    }
    let Some(filter) = fields::object(entry, "toolFilter") else { return };
    match filter.get("include") {
        Some(Value::Array(earlier)) if !earlier.is_empty() => {
            let earlier = Vec::from_iter(earlier.iter().filter_map(Value::as_str).map(String::from));
            let is_in =
                |patterns: &[String], name: &str| patterns.iter().any(|pattern| Glob::new(pattern).matches(name));
            let in_both = names.iter().chain(&earlier).filter(|name| is_in(&names, name) && is_in(&earlier, name));
            let in_both: BTreeSet<_> = in_both.cloned().collect();
            if earlier.iter().all(|name| in_both.contains(name)) {
                return;
            }
            names = Vec::from_iter(in_both);
        }
        Some(Value::Array(_)) | None => {}
        Some(_) => return,
    }
    // An empty `include` restricts nothing.
    if names.is_empty() {
        extend(filter, "exclude", vec!["*".into()])
    } else {
        drop(filter.insert("include".into(), json!(names)))
    }
}

pub(super) fn exclude(entry: &mut Fields, names: Vec<String>) {
    if !names.is_empty()
        && let Some(filter) = fields::object(entry, "toolFilter")
    {
        extend(filter, "exclude", names);
    }
}

pub(super) fn approve(entry: &mut Fields, names: Vec<String>) {
    extend(entry, "approveTools", names);
}

/// A value that is no list stays, and keeps the server down.
fn extend(fields: &mut Fields, key: &str, names: Vec<String>) {
    for name in names.into_iter().map(Value::String) {
        if let Value::Array(list) = fields.entry(key).or_insert(json!([]))
            && !list.contains(&name)
        {
            list.push(name);
        }
    }
}
