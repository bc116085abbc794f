//! What a cell is told about tools: the fields of handles, `describe()` and `$api()`.

use serde_json::{Map, Value, json};

use codecell_js::strings::clip_utf16;

use super::{Catalog, CatalogTool, HINT_BYTES, Place, Server, api_files, typescript};
use crate::tool::{CallError, Outcome, to_json};

const MAX_METHOD_DESCRIPTION_UNITS: usize = 512;

impl Catalog {
    /// The JSON from which a cell's globals are built: `{ tools, servers }`.
    pub fn manifest(&self) -> &str {
        self.manifest.get_or_init(|| {
            let tools: Vec<Value> =
                self.globals().map(|entry| entry.handle("toolName")).chain(self.manifest_of_cells()).collect();
            let servers: Vec<Value> = self.servers.iter().map(Server::manifest).collect();
            json!({ "tools": tools, "servers": servers }).to_string()
        })
    }

    /// A handle's `describe()`.
    pub fn describe(&self, callable_name: &str) -> Outcome {
        let entry = self.entry(callable_name)?;
        if let Place::Method { server, .. } | Place::Operation { server, .. } = &entry.place {
            return self.mcp_api(Some(server), Some(entry.method()), true);
        }
        let mut description = entry.handle("name");
        description["parameters"] = entry.definition.input_schema.clone();
        if let Some(schema) = &entry.definition.output_schema {
            description["outputSchema"] = schema.clone();
        }
        if let Some(instructions) = self.instructions(entry) {
            description["serverInstructions"] = instructions.into();
        }
        entry.add_observed_output(&mut description);
        Ok(to_json(&description))
    }

    /// For `codecell tools`: the tools of these callable names, or else every tool.
    pub fn listing(&self, names: Option<&[&str]>) -> Vec<Value> {
        let entries: Vec<_> = match names {
            Some(names) => names.iter().filter_map(|name| self.entry(name).ok()).collect(),
            None => self.entries.iter().filter(|entry| entry.operation().is_none()).collect(),
        };
        let row = |entry: &std::sync::Arc<CatalogTool>| {
            let mut row = entry.handle("toolName");
            if let Place::Method { .. } = entry.place {
                row["source"] = "mcp".into();
                if let Some(output) = row["output"].as_str() {
                    row["output"] = format!("McpToolResult<{output}>").into();
                }
            }
            entry.add_observed_output(&mut row);
            row
        };
        entries.into_iter().map(row).collect()
    }

    /// `MCP.$api()`, or with a server `MCP.<server>.$api(name, { schema })`.
    pub fn mcp_api(&self, server_identifier: Option<&str>, name: Option<&str>, schema: bool) -> Outcome {
        let Some(identifier) = server_identifier else { return Ok(to_json(&self.root_api())) };
        let server = self.servers.iter().find(|server| server.identifier == identifier).ok_or_else(|| {
            CallError::invalid_input(format!("There is no server MCP.{identifier}. MCP.$api() lists the servers."))
        })?;
        Ok(to_json(&server.api(name, schema)))
    }

    fn root_api(&self) -> Value {
        let summary = |server: &Server| json!({ "identifier": server.identifier, "serverName": server.name, "toolCount": server.tools().count() });
        json!({
            "kind": "mcp_api",
            "scope": "root",
            "header": self.mcp_index(),
            "servers": self.servers.iter().map(summary).collect::<Vec<_>>(),
            "note": "MCP.<server>.$api() declares a server's methods.",
        })
    }
}

impl CatalogTool {
    /// The fields of a catalog tool's handle, with the tool's own name under `name_key`.
    pub(super) fn handle(&self, name_key: &str) -> Value {
        let definition = &self.definition;
        let mut fields = json!({
            "callableName": self.callable_name,
            name_key: definition.name,
            "label": definition.label.as_ref().unwrap_or(&definition.name),
            "description": definition.description,
            "source": if self.cell().is_some() { "cell" } else { "codecell" },
            "input": self.input_hint(HINT_BYTES),
        });
        if let Some(schema) = self.closed_output() {
            fields["output"] = typescript::hint(schema, HINT_BYTES).into();
        }
        fields
    }

    fn add_observed_output(&self, fields: &mut Value) {
        if let Some(hint) = self.observed_output() {
            fields["observedOutput"] = hint.into();
        }
    }

    fn short_description(&self) -> &str {
        clip_utf16(&self.definition.description, MAX_METHOD_DESCRIPTION_UNITS)
    }
}

impl Server {
    fn manifest(&self) -> Value {
        let handle = |entry: &CatalogTool| {
            json!({
                "method": entry.method(),
                "callableName": entry.callable_name,
                "toolName": entry.definition.name,
                "description": entry.short_description(),
                "source": "mcp",
                "apiPath": self.api_path(),
            })
        };
        let operations: Vec<&str> = self.members.iter().filter_map(|entry| Some(entry.operation()?.method())).collect();
        json!({
            "identifier": self.identifier,
            "serverName": self.name,
            "tools": self.tools().map(handle).collect::<Vec<_>>(),
            "operations": operations,
        })
    }

    fn api(&self, name: Option<&str>, with_schemas: bool) -> Value {
        let (scope, members, note) = match name.map(|name| self.member(name)) {
            None => ("server", &self.members[..], "Each method takes one object. $api(name) declares one method."),
            Some(Some(entry)) => ("tool", std::slice::from_ref(entry), "The method takes one object."),
            Some(None) => ("server", &[][..], "No method has that name. $api() without a name lists them all."),
        };
        let summaries = members.iter().map(|entry| {
            json!({
                "method": entry.method(),
                "path": entry.method().split('.').collect::<Vec<_>>(),
                "mcpTool": entry.definition.name,
                "operation": if entry.operation().is_some() { entry.definition.name.as_str() } else { "tool" },
                "description": entry.short_description(),
            })
        });
        let mut api = json!({
            "kind": "mcp_api",
            "scope": scope,
            "server": { "identifier": self.identifier, "serverName": self.name },
            "header": api_files::namespace(self, members, api_files::Form::Function),
            "tools": summaries.collect::<Vec<_>>(),
            "note": note,
        });
        if let ("tool", [entry]) = (scope, members) {
            entry.add_observed_output(&mut api);
        }
        if with_schemas {
            let schemas =
                members.iter().map(|entry| (entry.method().to_owned(), entry.definition.input_schema.clone()));
            api["schemas"] = schemas.collect::<Map<_, _>>().into();
        }
        api
    }

    fn member(&self, name: &str) -> Option<&std::sync::Arc<CatalogTool>> {
        let by_method = self.members.iter().find(|entry| entry.method() == name);
        by_method.or_else(|| self.members.iter().find(|entry| entry.definition.name == name))
    }
}
