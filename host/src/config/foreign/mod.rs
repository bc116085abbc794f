//! Finds the servers in a file of any client, and rewrites each entry as codecell's own file would have it.
//!
//! A key that cannot be rewritten stays, so that the reader reports it.

mod claude;
mod codex;
mod companions;
mod editors;
mod fields;
mod gemini;
mod opencode;
pub(crate) mod restrictions;
mod workspace;

use std::path::Path;

use serde_json::Value;

use self::{fields::Fields, workspace::Workspace};

pub(crate) struct Entry {
    /// The keys under which it stands.
    pub block: &'static [&'static str],
    pub name: String,
    pub value: Value,
}

pub(crate) struct Found {
    /// In the order in which they take their names.
    pub entries: Vec<Entry>,
    /// The file is plainly another program's.
    pub is_foreign: bool,
    pub warnings: Vec<String>,
}

type Rewrite = fn(&mut Fields, &str, &Value);

pub(crate) fn find(document: &Value, file: &Path) -> Found {
    let mut warnings = Vec::new();
    let document = &*companions::with_rules(document, file, &mut warnings);
    let in_project = claude::project_servers(document, &mut warnings);
    let is_gemini = gemini::is_its_file(document, file);
    let plain: Rewrite = if is_gemini { gemini::rewrite } else { claude::rewrite };
    // OpenClaw has its servers under the same keys as VS Code's settings.
    let nested: Rewrite = if file.ends_with("settings.json") { editors::rewrite_vs_code } else { |_, _, _| {} };
    let blocks: [(&[&str], &Value, Rewrite); 8] = [
        (&["mcpServers"], &in_project, plain),
        (&["mcpServers"], &document["mcpServers"], plain),
        (&["servers"], &document["servers"], editors::rewrite_vs_code),
        (&["mcp", "servers"], &document["mcp"]["servers"], nested),
        (&["mcp.servers"], &document["mcp.servers"], editors::rewrite_vs_code),
        (&["mcp_servers"], &document["mcp_servers"], codex::rewrite),
        (&["context_servers"], &document["context_servers"], editors::rewrite_zed),
        (&["mcp"], &document["mcp"], opencode::rewrite),
    ];
    let (workspace, mut entries) = (Workspace::of(file), Vec::new());
    for (block, servers, rewrite) in blocks {
        for (name, value) in servers.as_object().into_iter().flatten() {
            let is_comment = value.is_string() && name.starts_with(['/', '_', '$', '#']);
            if is_comment || (block == ["mcp"] && !opencode::is_entry(name, value)) {
                continue;
            }
            let mut value = value.clone();
            if let Value::Object(entry) = &mut value {
                rewrite(entry, name, document);
                restrictions::rewrite_lists(entry);
                fields::rewrite_oauth(entry);
                workspace.apply(entry);
            }
            entries.push(Entry { block, name: name.clone(), value });
        }
    }
    let is_foreign = is_gemini
        || super::file::is_toml(file)
        || ["context_servers", "projects", "numStartups"].iter().any(|key| document.get(key).is_some())
        || entries.iter().any(|entry| entry.block == ["mcp"]);
    Found { entries, is_foreign, warnings }
}
