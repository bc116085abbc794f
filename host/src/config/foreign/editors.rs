//! VS Code's `servers` and Zed's `context_servers`.

use serde_json::Value;

use super::{
    fields::{self, Fields},
    restrictions::{self, Rule},
};

pub(super) fn rewrite_vs_code(entry: &mut Fields, _name: &str, document: &Value) {
    if let Some(Value::String(path)) = entry.get_mut("env").and_then(|env| env.get_mut("PATH"))
        && !path.contains("PATH}")
    {
        *path = format!("${{PATH}}:{path}");
    }
    let has_rules = |sandbox: &Value| sandbox.as_object().is_some_and(|rules| !rules.is_empty());
    let own = entry.shift_remove("sandbox").unwrap_or_default();
    if entry.contains_key("command")
        && ([&document["sandbox"], &document["mcp"]["sandbox"], &own].into_iter().any(has_rules) || own == true)
    {
        entry.entry("sandboxEnabled").or_insert(true.into());
    }
}

pub(super) fn rewrite_zed(entry: &mut Fields, name: &str, document: &Value) {
    // The older form: `command: { path, args, env }`.
    if let Some(Value::Object(mut program)) = entry.get("command").cloned() {
        fields::rename(&mut program, "path", "command");
        entry.shift_remove("command");
        entry.extend(program);
    }
    fields::remove(entry, &["timeout", "remote"]);

    let agent = &document["agent"];
    let profile = &agent["profiles"][agent["default_profile"].as_str().unwrap_or("write")];
    let switch = |is_on: &Value| if is_on == false { Rule::Deny } else { Rule::Allow };
    let mut rules = vec![("*".to_owned(), switch(&profile["enable_all_context_servers"]))];
    let switches = profile["context_servers"][name]["tools"].as_object().into_iter().flatten();
    rules.extend(switches.map(|(tool, is_on)| (tool.clone(), switch(is_on))));
    restrictions::apply(entry, &rules);

    let prefix = format!("mcp:{name}:");
    let permissions = agent["tool_permissions"]["tools"].as_object().into_iter().flatten();
    let rules = permissions.filter_map(|(tool, settings)| {
        let rule = match settings["default"].as_str()? {
            "deny" => Rule::Deny,
            "allow" => Rule::Allow,
            _ => Rule::Ask,
        };
        Some((tool.strip_prefix(&prefix)?.to_owned(), rule))
    });
    let for_all = (agent["tool_permissions"]["default"] == "deny").then(|| ("*".to_owned(), Rule::Deny));
    restrictions::apply(entry, &Vec::from_iter(for_all.into_iter().chain(rules)));
}
