//! Saved cells as entries of the catalog. They run in their caller's isolate, so the manifest carries their text.

use std::sync::Arc;

use futures::future::BoxFuture;
use serde_json::{Value, json};

use super::{Catalog, CatalogTool, DefinedTool, Place, ToolDefinition, typescript};
use crate::{
    saved_cells::{SavedCell, method_of},
    tool::{CallContext, CallError, Input, Reply, Tool, ToolId},
};

/// A cell's own code never sends it a call.
struct InIsolate;

impl Tool for InIsolate {
    fn call(&self, _context: CallContext, _input: Input) -> BoxFuture<'_, Reply> {
        Box::pin(async { Reply::not_sent(CallError::tool("A saved cell runs in the cell that calls it.")) })
    }
}

pub(super) fn entries(cells: &[Arc<SavedCell>]) -> Vec<Arc<CatalogTool>> {
    let entry = |cell: &Arc<SavedCell>| {
        let method = method_of(&cell.name);
        let definition = Arc::new(ToolDefinition {
            name: cell.name.clone(),
            label: None,
            description: cell.description.clone(),
            input_schema: json!({ "type": "object", "description": cell.input_type }),
            output_schema: None,
            is_repeatable: false,
            is_read_only: false,
        });
        let callable_name = format!("cells.{method}");
        let id = ToolId { server: None, tool: callable_name.clone(), is_operation: true };
        let place = Place::Cell { method, cell: cell.clone() };
        Arc::new(CatalogTool::new(callable_name, id, place, DefinedTool { definition, tool: Arc::new(InIsolate) }))
    };
    cells.iter().map(entry).collect()
}

fn in_manifest((entry, cell): (&CatalogTool, &SavedCell)) -> Value {
    let mut fields = entry.handle("toolName");
    fields["saved"] = json!({ "method": entry.method(), "file": cell.file_name, "text": cell.source });
    fields
}

/// A manifest with these saved cells in place of its own.
pub fn with_saved_cells(manifest: &str, cells: &[Arc<SavedCell>]) -> String {
    let mut manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    if let Some(tools) = manifest.get_mut("tools").and_then(Value::as_array_mut) {
        tools.retain(|tool| tool.get("saved").is_none());
        tools.extend(entries(cells).iter().filter_map(|entry| Some(in_manifest((entry, entry.cell()?)))));
    }
    manifest.to_string()
}

impl Catalog {
    /// Gives its cells a global `input`.
    pub fn with_input(self, json: Option<String>) -> Self {
        Self { input: json, ..self }
    }

    pub(super) fn saved_cells(&self) -> impl Iterator<Item = (&CatalogTool, &SavedCell)> {
        self.entries.iter().filter_map(|entry| Some((&**entry, entry.cell()?)))
    }

    /// They stand among the manifest's tools, which recordings keep as they are.
    pub(super) fn manifest_of_cells(&self) -> impl Iterator<Item = Value> {
        let input = |json| json!({ "callableName": "input", "toolName": "input", "source": "input", "json": json });
        self.saved_cells().map(in_manifest).chain(self.input.iter().map(input))
    }

    /// Absent if there are no saved cells, or a tool has their name.
    pub(super) fn cell_declarations(&self) -> Option<String> {
        let member = |(entry, cell): (&CatalogTool, &SavedCell)| {
            let comment = typescript::comment(&cell.description);
            format!("{comment}{}(input?: {}): Promise<unknown>;\n", entry.method(), cell.input_type)
        };
        let members: String = self.saved_cells().map(member).collect();
        let is_declared = !members.is_empty() && self.entry("cells").is_err();
        is_declared.then(|| format!("declare const cells: {};\n", typescript::block(&members)))
    }
}
