//! Claude Code's files, whose entries are already in codecell's form.

use std::path::Path;

use serde_json::Value;

use super::{
    fields::{self, Fields},
    restrictions,
};

fn current_project(document: &Value) -> Option<(&String, &Value)> {
    let folder = std::env::current_dir().ok()?;
    let projects = document["projects"].as_object()?.iter();
    projects
        .filter(|(path, _)| Path::new(path).is_absolute() && folder.starts_with(path))
        .max_by_key(|(path, _)| path.len())
}

/// The servers of the project in which codecell runs. Each other project that has some gets a warning.
pub(super) fn project_servers(document: &Value, warnings: &mut Vec<String>) -> Value {
    let current = current_project(document);
    let others = document["projects"].as_object().into_iter().flatten().filter(|project| Some(*project) != current);
    let left_out = others.filter_map(|(path, project)| {
        let names = Vec::from_iter(project["mcpServers"].as_object()?.keys());
        (!names.is_empty()).then(|| format!("the servers {names:?} are left out: they are for the project {path}"))
    });
    warnings.extend(left_out);
    let Some((path, project)) = current else { return Value::Null };
    let mut servers = project["mcpServers"].clone();
    let entries = servers.as_object_mut().into_iter().flat_map(Fields::values_mut).filter_map(Value::as_object_mut);
    for entry in entries.filter(|entry| entry.contains_key("command")) {
        entry.entry("cwd").or_insert_with(|| crate::config::variables::escape(path).into());
    }
    servers
}

pub(super) fn rewrite(entry: &mut Fields, name: &str, document: &Value) {
    let project = current_project(document).map_or(&Value::Null, |(_, project)| project);
    let lists = ["disabledMcpServers", "disabledMcpjsonServers"].map(|key| [&project[key], &document[key]]);
    if lists.into_iter().flatten().flat_map(fields::strings).any(|other| other == name) {
        entry.insert("enabled".into(), false.into());
    }
    let server = format!("mcp__{}", name.replace(|c: char| !c.is_ascii_alphanumeric() && c != '-', "_"));
    let tools = |key| {
        let patterns = fields::strings(&document["permissions"][key]);
        let patterns = patterns.map(|pattern| if pattern == server { "*" } else { pattern });
        patterns.flat_map(|pattern| restrictions::without_prefix(pattern, &format!("{server}__"))).collect()
    };
    restrictions::exclude(entry, tools("deny"));
    restrictions::approve(entry, tools("ask"));
}
