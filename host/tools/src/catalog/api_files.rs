//! The virtual TypeScript declaration files behind `API.list` and `API.read`, and the one file of `codecell types`.

use std::{collections::BTreeMap, sync::Arc};

use serde_json::{Value, json};

use super::{
    Catalog, CatalogTool, Companions, Manual, Server,
    typescript::{self, block, comment},
};
use crate::tool::{CallError, Outcome, to_json};

const MCP_INDEX: &str = "mcp/index.d.ts";

pub(super) type Files = BTreeMap<String, ApiFile>;

/// How a tool is declared.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Form {
    /// The shorter to read.
    Function,
    /// With the members of its handle, for a compiler.
    Handle,
}

pub(super) struct ApiFile {
    description: String,
    content: String,
}

impl Catalog {
    /// `API.list`: the files below `directory`, or all of them.
    pub fn list_files(&self, directory: Option<&str>) -> Outcome {
        let directory = relative(directory.unwrap_or_default())?.trim_end_matches('/');
        let inside = |path: &str| {
            directory.is_empty()
                || path.strip_prefix(directory).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
        };
        let files: Vec<Value> = (self.files().iter().filter(|(path, _)| inside(path)))
            .map(|(path, file)| json!({ "path": path, "description": file.description, "bytes": file.content.len() }))
            .collect();
        Ok(to_json(&json!({ "files": files })))
    }

    /// `API.read`.
    pub fn read_file(&self, path: &str) -> Outcome {
        let files = self.files();
        let (path, ApiFile { description, content }) = files.get_key_value(relative(path)?).ok_or_else(|| {
            CallError::invalid_input(format!("There is no API file {path:?}. API.list() gives the paths."))
        })?;
        Ok(to_json(&json!({ "path": path, "description": description, "content": content, "bytes": content.len() })))
    }

    /// Everything that a cell can use, as one file.
    pub fn declarations(&self) -> String {
        use codecell_js::cell::{GLOBAL_DECLARATIONS, MCP_DECLARATIONS, RESULTS_DECLARATIONS};
        let heading =
            "// The globals of a cell, from `codecell types`. Compile with \"lib\": [\"esnext\"] and \"types\": [].\n";
        let mut parts: Vec<String> = [heading, GLOBAL_DECLARATIONS, RESULTS_DECLARATIONS].map(String::from).into();
        // A tool may take this name.
        if self.entry("image").is_err() {
            parts.push("declare const image: ShowImage;\n".into());
        }
        let with_instructions =
            self.configured.iter().filter(|server| server.is_global && !server.instructions.is_empty());
        parts.extend(with_instructions.map(|server| instructions(&server.name, &server.instructions)));
        parts.extend(self.globals().map(|entry| match entry.manual() {
            Some(Manual { type_name, declarations, companions, .. }) => {
                let companions = self.companion_declarations(companions);
                format!(
                    "declare const {}: {type_name} & ToolHandle;\n\n{declarations}\n{companions}",
                    entry.callable_name
                )
            }
            None => function(entry, "declare ", Form::Handle),
        }));
        parts.extend(self.cell_declarations());
        if self.servers.is_empty() {
            parts.push("declare const namespaces: {};\n".into());
        } else {
            parts.extend(["declare const namespaces: { MCP: typeof MCP };\n".into(), MCP_DECLARATIONS.into()]);
            parts.extend(self.servers.iter().map(|server| namespace(server, &server.members, Form::Handle)));
        }
        parts.join("\n")
    }

    fn companion_declarations(&self, companions: &Companions) -> String {
        let free = companions.globals.iter().filter(|(name, _)| self.entry(name).is_err());
        let constants: String = free.map(|(name, type_name)| format!("declare const {name}: {type_name};\n")).collect();
        format!("{constants}\n{}", companions.declarations)
    }

    fn files(&self) -> Arc<Files> {
        let revision = self.shapes_revision();
        let mut cached = self.files.lock();
        cached.take_if(|(shown, _)| *shown != revision);
        cached.get_or_insert_with(|| (revision, Arc::new(self.write_files()))).1.clone()
    }

    fn write_files(&self) -> Files {
        let mut files = BTreeMap::new();
        let mut add = |path: String, description: String, content: String| {
            files.insert(path, ApiFile { description, content });
        };
        add("results.d.ts".into(), "Saved results".into(), codecell_js::cell::RESULTS_DECLARATIONS.into());
        for entry in self.globals() {
            let name = &entry.callable_name;
            let content = match entry.manual() {
                Some(Manual { type_name, declarations, guide, companions, .. }) => {
                    let (first, _) = companions.globals[0];
                    add(
                        format!("{first}.d.ts"),
                        format!("The global {first}"),
                        self.companion_declarations(companions),
                    );
                    let own_name = &entry.definition.name;
                    add(format!("guides/{own_name}.md"), format!("How to use {name} well"), guide.to_string());
                    format!(
                        "{}declare const {name}: {type_name};\n\n{declarations}",
                        reference(&format!("../{first}.d.ts"))
                    )
                }
                None => {
                    let server = entry.id.server.as_deref().unwrap_or_default();
                    instructions(server, self.instructions(entry).unwrap_or_default())
                        + &function(entry, "declare ", Form::Function)
                }
            };
            add(format!("tools/{name}.d.ts"), format!("The tool {name}"), content);
        }
        for server in &self.servers {
            let content = format!("{}{}", reference(MCP_INDEX), namespace(server, &server.members, Form::Function));
            add(server.api_path(), format!("The methods of MCP.{}", server.identifier), content);
        }
        if let Some(declarations) = self.cell_declarations() {
            add("cells.d.ts".into(), "The saved cells".into(), declarations);
        }
        if !self.servers.is_empty() {
            add(MCP_INDEX.into(), "The MCP servers and their result types".into(), self.mcp_index());
        }
        files
    }

    pub(super) fn mcp_index(&self) -> String {
        let references: String = self.servers.iter().map(|server| reference(&server.api_path())).collect();
        format!("{references}\n{}", codecell_js::cell::MCP_DECLARATIONS)
    }
}

impl Server {
    pub(super) fn api_path(&self) -> String {
        let path = format!("mcp/{}.d.ts", self.identifier);
        if path == MCP_INDEX { "mcp/index.server.d.ts".into() } else { path }
    }
}

fn relative(path: &str) -> Result<&str, CallError> {
    if path.split('/').any(|segment| matches!(segment, "." | "..")) {
        let message = format!("The API path {path:?} has a \".\" or \"..\" segment. Use a path from API.list().");
        return Err(CallError::invalid_input(message));
    }
    Ok(path.trim_start_matches('/'))
}

fn reference(path: &str) -> String {
    format!("/// <reference path=\"{}\" />\n", path.trim_start_matches("mcp/"))
}

/// Declares `members` of `server`.
pub(super) fn namespace(server: &Server, members: &[Arc<CatalogTool>], form: Form) -> String {
    let mut declarations = vec![format!(
        "const $serverName: {};\nfunction $api(name?: string, options?: {{ schema?: boolean }}): Promise<McpServerApi>;\n",
        typescript::literal(&server.name.as_str().into())
    )];
    declarations.extend(members.iter().map(|entry| match entry.method().split_once('.') {
        Some((group, _)) => format!("namespace {group} {}\n", block(&function(entry, "", Form::Function))),
        None => function(entry, "", form),
    }));
    let instructions = instructions(&server.name, &server.instructions);
    format!("{instructions}declare namespace MCP.{} {}\n", server.identifier, block(&declarations.join("\n")))
}

fn instructions(server: &str, text: &str) -> String {
    if text.is_empty() { String::new() } else { comment(&format!("The server {server:?} says:\n{text}")) }
}

fn function(entry: &CatalogTool, modifier: &str, form: Form) -> String {
    let definition = &entry.definition;
    let name = entry.method().rsplit('.').next().unwrap_or_default();
    let mark = if typescript::required_keys(&definition.input_schema).next().is_some() { "" } else { "?" };
    let input = typescript::documented(&definition.input_schema);
    let result = match (entry.operation(), definition.output_schema.as_ref().map(typescript::documented)) {
        (Some(operation), _) => operation.result_type().to_owned(),
        (None, output) if entry.is_global() => output.unwrap_or("unknown".into()),
        (None, Some(output)) => format!("McpToolResult<{output}>"),
        (None, None) => "McpToolResult".into(),
    };
    let observed =
        entry.observed_output().map(|hint| format!("// Result as observed so far, not guaranteed: {hint}\n"));
    let notes = observed.unwrap_or_default() + comment(&definition.description).as_str();
    match form {
        Form::Function => format!("{notes}{modifier}function {name}(input{mark}: {input}): Promise<{result}>;\n"),
        Form::Handle => {
            format!("{notes}{modifier}const {name}: ToolHandle & ((input{mark}: {input}) => Promise<{result}>);\n")
        }
    }
}
